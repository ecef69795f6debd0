"""Brings a database's verdicts up to a model and a lexicon."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from deadpan.engine import Engine
from deadpan.reader.grading import grade_in, with_grade
from deadpan.records import Context, Conversation, Verdict, Versions
from deadpan.settings.scoring import Scoring
from deadpan.store import Store, rescoring
from deadpan.store.rescoring import READ, Stored
from deadpan.streams.pipeline.limits import batches, conversation_bytes
from deadpan.streams.replay.workers import default_workers, judge_batches


@dataclass
class Rescored:
    """What became of the stored verdicts."""

    versions: Versions
    #: Brought up to date by this run, and found to be so already.
    rescored: int = 0
    current: int = 0
    #: Erased since another model scored them. They keep its numbers.
    erased: int = 0
    #: Of the rescored, those that were read without a turn whose text is no longer stored.
    lost_context: int = 0
    #: Of the rescored, those that were flagged before, and those that are now.
    flagged_before: int = 0
    flagged_after: int = 0
    #: Stored meanwhile by a daemon that has another model or lexicon.
    left: int = 0
    #: Phrases that were tagged before, and that this lexicon lacks.
    dropped_phrases: list[str] = field(default_factory=list)

    def summary(self) -> str:
        """For people."""
        versions = f"model {self.versions.model} and lexicon {self.versions.lexicon}"
        dropped = self.dropped_phrases
        lines = {
            f"Brought {self.rescored:,} verdicts up to {versions}; {self.current:,} were so "
            "already.": True,
            f"Flagged among them: {self.flagged_before:,} before, {self.flagged_after:,} "
            "now.": self.rescored,
            f"Erased posts have no text to read, so {self.erased:,} keep their earlier model's "
            "scores, which rates correct by that model's errors.": self.erased,
            f"Read without a prior turn that is erased, pruned or was never stored: "
            f"{self.lost_context:,}. Their context is now marked incomplete.": self.lost_context,
            f"No longer tagged, since this lexicon lacks them: {', '.join(dropped[:5])}"
            f"{f' and {len(dropped) - 5} more' if dropped[5:] else ''}. If they are your own, "
            "run this again with your --lexicon files.": dropped,
            f"Warning: {self.left:,} more were stored meanwhile with another model or lexicon. "
            "Restart the daemon with these, and run this again.": self.left,
        }
        return "\n".join(line for line, applies in lines.items() if applies)


class Rescoring:
    """One run. Each batch is a transaction, so it may be stopped anyhow and simply run again."""

    def __init__(self, store: Store, engine: Engine, scoring: Scoring) -> None:
        self._store = store
        self._engine = engine
        self._scoring = scoring
        versions = Versions(engine.model.version, engine.tagger.version)
        before = rescoring.census(store, versions)
        #: How many verdicts there are to do.
        self.outdated = before.outdated
        self._outcome = Rescored(versions, current=before.current, erased=before.erased)
        self._in_hand: deque[Stored] = deque()

    def run(self, workers: int | None, on_done: Callable[[int], object] = int) -> Rescored:
        """`workers` is the number of processes, or None to choose."""
        store, engine, outcome = self._store, self._engine, self._outcome
        known = {entry.phrase for entry in engine.tagger.lexicon.entries}
        tagged = self._phrases()
        if self.outdated:
            store.note_calibration(engine.model.version, engine.model.calibration)
            workers = workers or default_workers(self.outdated)
            judged = judge_batches(self._to_score(on_done), engine, self._scoring, workers)
            with closing(judged):
                for _, verdicts in judged:
                    self._write([self._in_hand.popleft() for _ in verdicts], verdicts)
                    on_done(len(verdicts))
            outcome.left = rescoring.census(store, outcome.versions).outdated
        outcome.dropped_phrases = sorted(tagged - known - self._phrases())
        store.tidy()
        return outcome

    def _phrases(self) -> set[str]:
        return {phrase for (phrase,) in self._store.query("SELECT phrase FROM phrases")}

    def _to_score(self, on_done: Callable[[int], object]) -> Iterator[list[Conversation]]:
        """What needs no model is done on the way."""
        versions = self._outcome.versions
        for found in rescoring.outdated(self._store, versions):
            for_model: list[Stored] = []
            others: list[Stored] = []
            for each in found:
                stale = each.verdict.versions.model != versions.model
                again = each.verdict.status == "failed" or (stale and each.verdict.status in READ)
                (for_model if again else others).append(each)
            if others:
                self._write(others, self._retagged([each.verdict for each in others]))
                on_done(len(others))
            self._in_hand += for_model
            yield from batches(rescoring.conversations(self._store, for_model), conversation_bytes)

    def _retagged(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """The model's own scores stand, so they lose nothing to context that has gone."""
        tags = iter(self._engine.tagger.tag([each.text for each in verdicts if each.sarcasm]))
        versions = self._outcome.versions
        return [
            replace(each, xphemisms=next(tags) if each.sarcasm else [], versions=versions)
            for each in verdicts
        ]

    def _write(self, stored: Sequence[Stored], verdicts: Sequence[Verdict]) -> None:
        outcome = self._outcome
        written, retried = {}, []
        with self._store.transaction():
            # A daemon may have erased, edited or graded any of them since they were read.
            members = rescoring.members_at(self._store, [each.seq for each in stored])
            for (seq, old, _), new in zip(stored, verdicts, strict=True):
                if seq not in members:
                    continue
                grade = grade_in(msgspec.json.decode(members[seq] or "{}"))
                if grade is not None and new.sarcasm and grade_in(new.sarcasm.members) is None:
                    new = with_grade(new, grade)
                if len(new.context.ids) < len(old.context.ids):
                    outcome.lost_context += 1
                    new = replace(new, context=Context(old.context.ids, False))
                if new.status != old.status:
                    retried.append(seq)
                outcome.flagged_before += bool(old.sarcasm and old.sarcasm.flagged)
                outcome.flagged_after += bool(new.sarcasm and new.sarcasm.flagged)
                written[seq] = new
            rescoring.rewrite(self._store, written, retried)
        outcome.rescored += len(written)
