"""Reads, links, scores and stores, with one transaction for each batch."""

import logging
import time
from collections.abc import Callable, Sequence
from threading import Event

from deadpan.metrics import Metrics
from deadpan.records import Verdict
from deadpan.settings.daemon import Daemon
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.intake import Intake, Sorted
from deadpan.streams.pipeline.linking.linker import Linker, Step, payload_turns
from deadpan.streams.pipeline.scoring import Judge
from deadpan.streams.pipeline.sqlite_state import SqliteState
from deadpan.streams.pipeline.storing import Storage
from deadpan.streams.sources.source import Arrivals, Source

_BATCH = 1000
_TICK_SECONDS = 0.25
#: A longer gap between ticks was a fault or a suspended machine, and is not running time.
_LONGEST_TICK = 10.0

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
        self._behind_since: float | None = None
        metrics.lag_seconds.labels("intake").set_function(self._lag_seconds)

    def run(self, source: Source, stop: Event) -> None:
        """Work until the source ends or `stop` is set. Raises what the source could not read."""
        source.resume(self._state.bookmarks())
        ticked = time.monotonic()
        while not (stop.is_set() or source.ended):
            self._health.beat()
            arrivals = source.take(_BATCH, 0 if self._linker.has_more else _TICK_SECONDS)
            self._behind_since = (self._behind_since or arrivals.at) if arrivals.more else None
            self._handle(arrivals)
            if (elapsed := time.monotonic() - ticked) >= _TICK_SECONDS:
                ticked += elapsed
                step = self._linker.tick(min(elapsed, _LONGEST_TICK), behind=arrivals.more)
                self._commit(step, Sorted(), {})
                self._storage.prune_if_due(self._state.prune_rejects)
        # What has been taken from a pipe cannot be read again.
        self._handle(source.close())
        if source.ended:
            self._linker.flush()
            while self._linker.has_more and not stop.is_set():
                self._health.beat()
                self._handle(Arrivals())
            logger.info("The input has ended")
        source.raise_failure()

    def _handle(self, arrivals: Arrivals) -> None:
        batch = self._intake.sort(arrivals.records)
        step = self._linker.link(batch.accepted, time.time())
        self._commit(step, batch, arrivals.bookmarks)
        self._metrics.observe_latency(time.time() - arrivals.at, len(step.conversations))
        self._metrics.waiting.set(self._linker.waiting)

    def _commit(self, step: Step, batch: Sorted, bookmarks: dict[str, bytes]) -> None:
        verdicts = self._judge.judge(step.conversations)
        turns = [turn for pair in step.conversations for turn in payload_turns(pair)]

        def write() -> list[Verdict]:
            store = self._storage.store
            with store.transaction():
                new = store.add(verdicts, turns)
                store.erase(step.erased)
                self._state.write(step.changes, bookmarks, batch.rejects)
            return new

        if step.changes or step.erased or bookmarks or batch.rejects:
            new = self._storage.persist(write)
            self._metrics.count(new)
            self._metrics.stored.inc(len(new))
            if self._show:
                self._show(new)
        self._intake.count(batch)
        step.count(self._metrics)

    def _lag_seconds(self) -> float:
        since = self._behind_since
        return 0.0 if since is None else max(0.0, time.time() - since)
