"""Follows inputs whose reading blocks, each from a thread of its own."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

from deadpan.streams.sources.source import Arrivals, Record

#: Past this, the writer at the other end is made to wait.
_READ_AHEAD = 1000
#: Once there is something, more is given this long to gather: a batch costs less than its posts.
_GATHER_SECONDS = 0.03
_CLOSING_SECONDS = 0.2


class Pipes:
    """A `Source` that ends when all its inputs have. It cannot resume."""

    def __init__(self, inputs: Sequence[Iterable[Sequence[Record]]]) -> None:
        self._queue: Queue[tuple[float, Sequence[Record]] | None] = Queue(_READ_AHEAD)
        self._inputs = list(inputs)
        self._open = len(inputs)
        self._failure: Exception | None = None

    @property
    def ended(self) -> bool:
        return not self._open

    def resume(self, bookmarks: Mapping[str, bytes]) -> None:
        pass

    def take(self, most: int, seconds: float) -> Arrivals:
        while self._inputs:
            Thread(target=self._read, args=[self._inputs.pop()], name="pipe", daemon=True).start()
        arrivals = Arrivals()
        deadline = time.monotonic() + seconds
        with suppress(Empty):
            while self._open and len(arrivals.records) < most:
                item = self._queue.get(timeout=max(0, deadline - time.monotonic()))
                if item is None:
                    self._open -= 1
                    continue
                if not arrivals.records:
                    arrivals.at = item[0]
                    deadline = min(deadline, time.monotonic() + _GATHER_SECONDS)
                arrivals.records += item[1]
        arrivals.more = len(arrivals.records) >= most
        return arrivals

    def close(self) -> Arrivals:
        """Take what the pipe holds, within reason: its writer may never stop."""
        arrivals = Arrivals()
        while self._open and not self._inputs and len(arrivals.records) < 3 * _READ_AHEAD:
            last = self.take(_READ_AHEAD, _CLOSING_SECONDS)
            arrivals.records += last.records
            if not last.records or time.time() - arrivals.at > 5 * _CLOSING_SECONDS:
                break
        return arrivals

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _read(self, source: Iterable[Sequence[Record]]) -> None:
        try:
            for records in source:
                self._queue.put((time.time(), records))
        except Exception as error:
            self._failure = error
        self._queue.put(None)
