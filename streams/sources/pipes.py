"""Reads a pipe so that a stop loses nothing, and a kill at most the read that is in hand."""

import io
import os
import select
import stat
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event

from deadpan.errors import DeadpanError
from deadpan.records import Gap, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.sources.arrivals import read_feed
from deadpan.streams.sources.opening import STANDARD_INPUT, FileFeed, StoppedError, display_name
from deadpan.streams.sources.source import Record
from deadpan.streams.sources.spool import Spool

_READ_BYTES = 2**16
_POLL_SECONDS = 0.1
#: On a stop, a pipe is emptied until it has been quiet this long: its writer counts that as sent.
_QUIET_SECONDS = 0.1
#: The writer may never pause.
_DRAIN_SECONDS, _DRAIN_BYTES = 1.0, 8 * 2**20


def is_pipe(path: Path) -> bool:
    """Whether an input can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


class Pipe:
    """A `Feeder` of standard input or a named pipe."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path = path
        self._name = display_name(path)
        self._reading = reading

    def problem(self) -> None:
        return None

    def read(self, spool: Spool, bookmarks: Mapping[str, bytes], stop: Event) -> None:
        decoded: list[Record | Gap] = []
        # This bookmark stands while the pipe is open, so a start that finds it follows a crash.
        key = f"pipe:{self._name}"
        if bookmarks.get(key):
            reason = "Deadpan was killed. What the pipe held at that moment, if anything, is lost."
            decoded.append(Gap("stopped", self._name, reason, time.time()))

        def hand_over() -> None:
            spool.put(decoded)
            decoded.clear()
            spool.wait_for_room()

        feed = None
        with self._open(hand_over, stop) as pipe:
            spool.put(decoded, {key: b"open"})
            decoded.clear()
            try:
                feed = FileFeed(self._path, pipe, self._reading.encoding, None)
                offset = 0
                for records in read_feed(feed, self._reading):
                    decoded += records
                    if feed.offset - offset > _READ_BYTES:  # A compressed read can hold any amount.
                        offset = feed.offset
                        hand_over()
            except StoppedError:
                if feed and feed.data.strip():
                    reason = "the record was cut off when Deadpan stopped"
                    decoded.append(Reject(reason, f"{self._name}:{feed.line}", bytes(feed.data)))
            finally:
                if pipe.interrupted:
                    reason = (
                        "Deadpan stopped while the pipe's writer had not paused, so its last "
                        "writes may be lost. Stop the writer first."
                    )
                    decoded.append(Gap("stopped", self._name, reason, time.time()))
                spool.put(decoded, {key: b""})

    def _open(self, hand_over: Callable[[], None], stop: Event) -> "_PipeFile":
        try:
            if self._path == STANDARD_INPUT:
                return _PipeFile(0, hand_over, stop)
            # Otherwise it would wait for a writer here, where no stop is noticed.
            return _PipeFile(os.open(self._path, os.O_RDONLY | os.O_NONBLOCK), hand_over, stop)
        except OSError as error:
            raise DeadpanError(f"Cannot read {self._name}: {error.strerror}.") from error


class _PipeFile(io.FileIO):
    """Calls `hand_over` before each read. Once stopped and emptied, it raises `StoppedError`."""

    def __init__(self, descriptor: int, hand_over: Callable[[], None], stop: Event) -> None:
        super().__init__(descriptor, closefd=descriptor != 0)
        self._hand_over = hand_over
        self._stop = stop
        self._last_chunks: deque[bytes] | None = None
        #: Whether it was closed on a writer that was still at work.
        self.interrupted = False

    def read(self, size: int | None = -1, /) -> bytes:
        self._hand_over()
        size = _READ_BYTES if size is None or size < 0 else min(size, _READ_BYTES)
        while not self._stop.is_set():
            if (chunk := self._available(size, _POLL_SECONDS)) is not None:
                return chunk
        if self._last_chunks is None:
            self._last_chunks = self._drain()
        if not self._last_chunks:
            raise StoppedError
        chunk = self._last_chunks.popleft()
        if len(chunk) > size or not chunk:
            self._last_chunks.appendleft(chunk[size:])
        return chunk[:size]

    def _available(self, size: int, seconds: float) -> bytes | None:
        return super().read(size) if select.select([self], [], [], seconds)[0] else None

    def _drain(self) -> deque[bytes]:
        """Empty the pipe and close it, so that a later write fails and is not taken for sent."""
        chunks: deque[bytes] = deque()
        if stat.S_ISREG(os.fstat(self.fileno()).st_mode):
            return chunks
        deadline, size = time.monotonic() + _DRAIN_SECONDS, 0
        while (chunk := self._available(_READ_BYTES, _QUIET_SECONDS)) is not None:
            chunks.append(chunk)
            size += len(chunk)
            if not chunk:
                break
            if size > _DRAIN_BYTES or time.monotonic() > deadline:
                self.interrupted = True
                break
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self.fileno())
        return chunks
