"""A daemon's second reader. It follows the database from its own thread, so it delays nothing."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event
from typing import get_args

from deadpan.metrics import Metrics
from deadpan.reader.calls import Caller
from deadpan.reader.failures import BLAMELESS, Failure, FailureKind
from deadpan.reader.grading import may_send, with_grade
from deadpan.reader.rubric import sarcasm_question
from deadpan.records import Verdict
from deadpan.settings.reader import SecondReader
from deadpan.store import Store, StoreUnavailable, grades
from deadpan.streams.pipeline.ungraded import Ungraded

_POLL_SECONDS = 0.5
#: So many new rows at one look mean that a backlog is being read. The reader then waits for a
#: lull, though not for ever, or it would spend its calls on the best of the first few batches.
_RUSH_ROWS, _LULL_SECONDS, _LONGEST_RUSH = 200, 3.0, 60.0

logger = logging.getLogger(__name__)


class Grading:
    """Takes over `store`, which must be a connection of its own."""

    def __init__(self, settings: SecondReader, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._budget = grades.DailyBudget(store, settings.reader_budget)
        self._caller = Caller(settings, self._budget)
        self._waiting = Ungraded(store, settings.reader_above)
        self._metrics = metrics
        self._sent: dict[int, Verdict] = {}
        #: Grades that have been paid for, until the database takes them.
        self._answers: dict[int, int] = {}
        self._rush = (-_LONGEST_RUSH, -_LONGEST_RUSH)
        self._logged: str | None = None
        self._tokens = 0
        self._input_ended, self._finished = Event(), Event()
        for outcome in ("graded", *get_args(FailureKind)):
            metrics.reader_calls.labels(outcome)
        for change in ("raised", "cleared", "kept"):
            metrics.reader_flags.labels(change)

    def run(self, stop: Event) -> None:
        """Grade until told to stop. What is then in hand is asked again at the next start."""
        logger.info("Sending posts to a reader", extra={"reader": self._caller.client.origin})
        try:
            with self._store, closing(self._caller):
                while not stop.is_set():
                    if not self._step():
                        stop.wait(_POLL_SECONDS)
        finally:
            self._finished.set()

    def finish(self, stop: Event, beat: Callable[[], None]) -> None:
        """No more will be stored. Wait while the reader works and the day's budget lasts."""
        self._input_ended.set()
        while not (self._finished.wait(_POLL_SECONDS) or stop.is_set()):
            beat()

    def _step(self) -> bool:
        """Whether there is more to do at once."""
        caller, last_round = self._caller, self._input_ended.is_set()
        self._budget.paced = not last_round
        try:
            self._write_answers()
            self._note_rush(self._waiting.refresh())
            may_begin = self._waiting.complete and (last_round or not self._in_rush())
            nothing_to_send = may_begin and not self._send()
            self._metrics.reader_budget.set(self._budget.left())
        except StoreUnavailable:
            self._metrics.store_errors.inc()
            return False
        self._metrics.reader_waiting.set(len(self._waiting))
        if caller.in_hand:
            self._collect()
            return True
        if last_round and (caller.is_out or (nothing_to_send and not self._waiting.retrying)):
            self._finished.set()
        return not self._waiting.complete

    def _send(self) -> bool:
        """Begin as many calls as there is room for. False if posts or budget ran out."""
        while self._caller.ready:
            if (seq := self._waiting.take()) is None:
                return False
            try:
                # Read only now, so that nothing is sent which was removed while it waited.
                verdict = self._store.at([seq]).get(seq)
                if verdict is None or not may_send(verdict):
                    self._waiting.done(seq)
                    continue
                question = sarcasm_question(verdict.text, self._prior_text(verdict))
                if not self._caller.send(seq, question):
                    self._waiting.put_back(seq)
                    return False
            except StoreUnavailable:
                self._waiting.put_back(seq)
                raise
            self._sent[seq] = verdict
        return True

    def _prior_text(self, verdict: Verdict) -> str | None:
        nearest = [(verdict.source, turn) for turn in verdict.context.ids[-1:]]
        return next(iter(self._store.texts(nearest).values()), None)

    def _collect(self) -> None:
        metrics = self._metrics
        for seq, result in self._caller.collect(_POLL_SECONDS):
            if not isinstance(result, Failure):
                metrics.reader_calls.labels("graded").inc()
                self._answers[seq] = result
                self._log(None)
                continue
            metrics.reader_calls.labels(result.kind).inc()
            self._log(result.reason)
            del self._sent[seq]
            if result.kind in BLAMELESS:
                self._waiting.put_back(seq)
            else:
                self._waiting.put_off(seq)
        metrics.reader_failing.set(self._caller.failing)
        counted, self._tokens = self._tokens, self._caller.client.tokens
        metrics.reader_tokens.inc(self._tokens - counted)

    def _write_answers(self) -> None:
        for seq, grade in list(self._answers.items()):
            before = self._sent[seq]
            after = with_grade(before, grade)
            if grades.write(self._store, after, seq) and before.sarcasm and after.sarcasm:
                change = after.sarcasm.flagged - before.sarcasm.flagged
                self._metrics.reader_flags.labels(("cleared", "kept", "raised")[change + 1]).inc()
            del self._answers[seq], self._sent[seq]
            self._waiting.done(seq)

    def _note_rush(self, rows: int) -> None:
        if rows >= _RUSH_ROWS:
            now, (began, latest) = time.monotonic(), self._rush
            self._rush = (began if now - latest < _LONGEST_RUSH else now), now

    def _in_rush(self) -> bool:
        now, (began, latest) = time.monotonic(), self._rush
        return now - latest < _LULL_SECONDS and now - began < _LONGEST_RUSH

    def _log(self, reason: str | None) -> None:
        """Each cause once, however often it is met."""
        if reason is None and self._logged is not None:
            logger.info("The reader answers again")
        elif reason != self._logged:
            logger.warning("The reader failed; retrying", extra={"reason": reason})
        self._logged = reason
