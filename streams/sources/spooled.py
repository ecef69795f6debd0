"""Reads the inputs that block, each in a thread of its own, through one spool."""

import time
from collections.abc import Iterable, Mapping, Sequence
from threading import Event, Thread
from typing import Protocol

from deadpan.streams.sources.source import Arrivals, Record
from deadpan.streams.sources.spool import Spool

_STOP_SECONDS = 4.0


class Feeder(Protocol):
    """An input that cannot be read twice."""

    def read(self, spool: Spool, bookmarks: Mapping[str, bytes], stop: Event) -> None:
        """Put all into the spool, until the input ends or `stop` is set."""

    def problem(self) -> str | None:
        """Why it is not being read, if it is not."""


class Generated:
    """A `Feeder` of made-up records."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._records = records

    def read(self, spool: Spool, bookmarks: Mapping[str, bytes], stop: Event) -> None:
        for record in self._records:
            spool.wait_for_room()
            if stop.is_set():
                return
            spool.put([record])

    def problem(self) -> None:
        return None


class Spooled:
    """A `Source` that ends when all its feeders have, or one has failed."""

    def __init__(self, feeders: Sequence[Feeder], spool: Spool) -> None:
        self._feeders = feeders
        self._spool = spool
        self._stop = Event()
        self._threads: list[Thread] = []
        self._finished: list[Feeder] = []
        self._cut_short = False
        self._failure: Exception | None = None

    @property
    def ended(self) -> bool:
        done = len(self._finished) == len(self._feeders) and not self._cut_short
        return (done or self.failed) and not self._spool

    @property
    def failed(self) -> bool:
        return self._failure is not None

    def resume(self, bookmarks: Mapping[str, bytes]) -> None:
        latest = self._spool.resume(bookmarks)
        for feeder in self._feeders:
            thread = Thread(target=self._read, args=[feeder, latest], name="feeder", daemon=True)
            self._threads.append(thread)
            thread.start()

    def take(self, most: int, seconds: float) -> Arrivals:
        return self._spool.take(0 if self.ended else seconds)

    def acknowledge(self) -> None:
        self._spool.acknowledge()

    def problems(self) -> list[str]:
        found = (self._spool.problem, *(feeder.problem() for feeder in self._feeders))
        return [problem for problem in found if problem]

    def stop(self) -> None:
        self._cut_short |= len(self._finished) < len(self._feeders)
        self._stop.set()
        self._spool.lift_limit()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._threads = []

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _read(self, feeder: Feeder, bookmarks: Mapping[str, bytes]) -> None:
        try:
            feeder.read(self._spool, bookmarks, self._stop)
        except Exception as error:
            self._failure = self._failure or error
        self._finished.append(feeder)
        self._spool.wake()
