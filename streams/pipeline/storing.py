"""A daemon's use of the verdict database: it outwaits faults, and prunes."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import TypeVar

from deadpan.metrics import Metrics
from deadpan.models.rates import Calibration
from deadpan.store import Store, StoreUnavailable
from deadpan.streams.pipeline.health import RoleHealth, Stopped
from deadpan.streams.pipeline.linking.eviction import DAY

_RETRY_SECONDS = 0.5
_LOCK_SECONDS = 1.0
#: Pruning runs this many times in a retention period, and at least once a minute.
_PRUNINGS = 20
_PRUNE_AT_ONCE = 10_000
#: Purging the search index rests this many times as long as it has worked, and at least this long.
_PURGE_REST, _LEAST_REST_SECONDS = 100, 10.0
_NTH_OLDEST = """SELECT stored_at FROM verdicts WHERE kept = 0 AND stored_at < ?
ORDER BY stored_at LIMIT 1 OFFSET ?"""

T = TypeVar("T")


class Storage:
    """The store, for a writer that may neither drop a batch nor go on without it."""

    def __init__(
        self, path: Path, keep_days: float, metrics: Metrics, health: RoleHealth, stop: Event
    ) -> None:
        self._keep = keep_days * DAY
        self._metrics = metrics
        self._health = health
        self._stop = stop
        self._next_pruning = self._next_purge = self._purging_seconds = 0.0
        self.store = self.persist(lambda: Store.open(path, timeout=_LOCK_SECONDS))

    def persist(self, write: Callable[[], T]) -> T:
        """Repeat a write until a lock is released or the disk has room. Raises `Stopped`."""
        while True:
            try:
                return write()
            except StoreUnavailable as error:
                self._metrics.store_errors.inc()
                self._health.blocked(str(error))
                if self._stop.wait(_RETRY_SECONDS):
                    raise Stopped from error

    def note_model(self, version: str, calibration: Calibration) -> None:
        """Keep a model's error rates beside its verdicts, for the page and for reports."""
        self.persist(lambda: self.store.note_calibration(version, calibration))

    def prune_if_due(self) -> None:
        """Delete what is past its time."""
        self._purge_if_due()
        if not self._keep or time.monotonic() < self._next_pruning:
            return
        before = time.time() - self._keep
        # After an outage there may be days of rows, which must not hold up new ones.
        if limit := self.persist(lambda: self.store.query(_NTH_OLDEST, (before, _PRUNE_AT_ONCE))):
            before = math.nextafter(limit[0][0], math.inf)
        else:
            self._next_pruning = time.monotonic() + min(60, self._keep / _PRUNINGS)
        self._metrics.pruned.inc(self.persist(lambda: self.store.prune(before)))

    def _purge_if_due(self) -> None:
        if (began := time.monotonic()) < self._next_purge:
            return
        more = self.persist(self.store.purge_search)
        self._purging_seconds += time.monotonic() - began
        if not more:
            rest = max(_LEAST_REST_SECONDS, _PURGE_REST * self._purging_seconds)
            self._next_purge, self._purging_seconds = time.monotonic() + rest, 0.0
