"""Reads, links, scores and stores, with one transaction for each batch."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from threading import Event

from deadpan.identity import references_of
from deadpan.metrics import Metrics
from deadpan.records import Notice, Verdict
from deadpan.settings.daemon import Daemon
from deadpan.streams.pipeline.gaps import report_gap
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.intake import Intake, Sorted
from deadpan.streams.pipeline.limits import BATCH_RECORDS, RejectRun, batches, conversation_bytes
from deadpan.streams.pipeline.linking.linker import BACKLOG_PATIENCE, Linker, Step
from deadpan.streams.pipeline.scoring import Judge
from deadpan.streams.pipeline.sqlite_state import SqliteState
from deadpan.streams.pipeline.storing import Storage
from deadpan.streams.pipeline.tracking import tracked
from deadpan.streams.sources.source import Arrivals, Source

_TICK_SECONDS = 0.25
#: A longer gap between ticks was a fault or a suspended machine, and is not running time.
_LONGEST_TICK = 10.0
#: On a stop, spooled posts are worked off for this long, well within the time allowed for stopping.
_FINISHING_SECONDS = 15.0

logger = logging.getLogger(__name__)


class Embedded:
    """Runs in a thread of its own, which alone uses `storage`."""

    def __init__(
        self,
        daemon: Daemon,
        storage: Storage,
        intake: Intake,
        judge: Judge,
        metrics: Metrics,
        health: RoleHealth,
        show: Callable[[Sequence[Verdict]], None] | None = None,
    ) -> None:
        self._storage = storage
        self._intake = intake
        self._judge = judge
        self._metrics = metrics
        self._health = health
        self._show = show
        self._state = storage.persist(lambda: SqliteState(storage.store))
        self._linker = Linker(self._state, daemon)
        self._reject_run = RejectRun(daemon.max_rejects)
        self._problems: set[str] = set()
        self._behind_since: float | None = None
        self._unread_since: float | None = None
        metrics.lag_seconds.labels("intake").set_function(self._lag_seconds)

    def run(self, source: Source, stop: Event) -> None:
        """Work until the source ends or `stop` is set. Raises what the source could not read."""
        source.resume(self._state.bookmarks())
        self._health.watch(source.problems)
        try:
            self._follow(source, stop)
        finally:
            source.stop()
        # What this does not reach stays in the spool, for the next start.
        deadline = time.monotonic() + _FINISHING_SECONDS
        while (more := self._take(source, 0).more) and time.monotonic() < deadline:
            pass
        if more:
            logger.warning("Left spooled posts to the next start")
        # A tick overwrites the threads of authors who were removed at the last moment.
        self._commit(self._linker.tick(0, waited=0), Sorted(), {})
        if source.ended:
            self._linker.flush()
            while self._linker.has_more and not stop.is_set():
                self._handle(Arrivals())
            logger.info("The input has ended")
        source.raise_failure()

    def _follow(self, source: Source, stop: Event) -> None:
        ticked = time.monotonic()
        while not (stop.is_set() or source.ended):
            arrivals = self._take(source, 0 if self._linker.has_more else _TICK_SECONDS)
            self._reject_run.check(arrivals.records)
            if (elapsed := time.monotonic() - ticked) >= _TICK_SECONDS:
                ticked += elapsed
                seconds = min(elapsed, _LONGEST_TICK)
                waited = seconds / BACKLOG_PATIENCE if arrivals.more else seconds
                self._commit(self._linker.tick(seconds, waited=waited), Sorted(), {})
                self._storage.prune_if_due()
                self._note_unread(source.problems())

    def _take(self, source: Source, seconds: float) -> Arrivals:
        arrivals = source.take(BATCH_RECORDS, seconds)
        if arrivals.records:
            self._judge.expect_work()
            self._behind_since = arrivals.at
        self._metrics.lag_bytes.labels("intake").set(arrivals.unread_bytes)
        # Before the bookmarks, which would forget them.
        for gap in arrivals.gaps:
            self._storage.persist(partial(report_gap, gap, self._metrics, self._storage.store))
        self._handle(arrivals)
        source.acknowledge()
        if not arrivals.more:
            self._behind_since = None
        return arrivals

    def _note_unread(self, problems: list[str]) -> None:
        for problem in set(problems) - self._problems:
            logger.warning("Input is not being read", extra={"reason": problem})
        self._problems = set(problems)
        self._unread_since = (self._unread_since or time.time()) if problems else None

    def _handle(self, arrivals: Arrivals) -> None:
        self._health.beat()
        batch = self._intake.sort(arrivals.records)
        step = self._linker.link(batch.accepted, time.time())
        self._commit(step, batch, arrivals.bookmarks)
        self._metrics.observe_latency(time.time() - arrivals.at, len(step.conversations))
        self._metrics.waiting.set(self._linker.waiting)

    def _commit(self, step: Step, batch: Sorted, bookmarks: dict[str, bytes]) -> None:
        step = tracked(step, self._intake.tracking.tracks)
        verdicts = []
        for part in batches(step.conversations, conversation_bytes):
            verdicts += self._judge.judge(part)
            self._health.beat()
        references = list(filter(None, map(references_of, step.conversations)))

        def write() -> list[Verdict]:
            store = self._storage.store
            with store.transaction():
                store.erase(step.notices)
                new = store.add(verdicts, references)
                store.add_rejects(batch.rejects)
                self._state.write(step.changes, bookmarks)
            return new

        if step.changes or step.notices or bookmarks or batch.rejects:
            new = self._storage.persist(write)
            self._metrics.count(new)
            self._metrics.stored.inc(len(new))
            if self._show:
                self._show(new)
            self._erase_late_copies(step, new)
        self._intake.count(batch)
        step.count(self._metrics)

    def _erase_late_copies(self, step: Step, new: list[Verdict]) -> None:
        """The database remembers removals for longer than thread state, which is now told."""
        kept = {(each.source, each.id) for each in new if each.text}
        posts = (each.post for each in step.conversations if not each.post.erased)
        if doubtful := {(post.source, post.id) for post in posts} - kept:
            erased = self._storage.persist(partial(self._storage.store.erased, doubtful))
            if notices := [Notice("delete", source, post_id) for source, post_id in erased]:
                self._commit(self._linker.link(notices, time.time()), Sorted(), {})

    def _lag_seconds(self) -> float:
        since = min(filter(None, (self._behind_since, self._unread_since)), default=None)
        return 0.0 if since is None else max(0.0, time.time() - since)
