"""Keeps the place in one file, whatever it is renamed to."""

import io
import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from deadpan.errors import DeadpanError
from deadpan.records import Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats.feed import Position
from deadpan.streams.sources.arrivals import read_feed
from deadpan.streams.sources.fingerprints import Fingerprint, ReplacedError, Snapshot
from deadpan.streams.sources.identical_rows import IdenticalRows
from deadpan.streams.sources.opening import FileFeed, StoppedError
from deadpan.streams.sources.source import Record

#: By now the reader takes a last line that has no line break to be whole.
SETTLED_SECONDS = 5.5
#: By now nobody will finish the last line of a file that has been rotated.
ABANDONED_SECONDS = 300.0
#: Finding the place again may mean reading up to it. That gets at most a tenth of the time.
_REST = 10
_RETRY_SECONDS = 1.0

#: A file's device and inode.
FileId = tuple[int, int]


class Bookmark(Struct):
    """A place in a file, and how to know the file again. Format 1 had the first four fields."""

    position: Position | None = None
    head: bytes = Fingerprint().head
    size: int = 0
    #: Whether `size` bytes hold nothing more to read for now.
    finished: bool = False
    tail: bytes | None = None
    #: The file or folder that the user named, and where this file was last seen.
    origin: str = ""
    path: str = ""
    inode: int = 0
    modified: float | None = None
    #: Whether some of the `size` bytes have not been passed on.
    unread: bool = False
    #: It is no longer the file that its writer opens.
    rotated: bool = False
    #: It had been rotated before its origin was first followed, so it was not asked for.
    ignored: bool = False
    #: Its posts' `Post.file`, which must outlast a new name.
    number: int | None = None

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.size, self.head, self.tail)

    def note(self, fingerprint: Fingerprint) -> None:
        self.size, self.head, self.tail = fingerprint.size, fingerprint.head, fingerprint.tail


def file_id(status: os.stat_result) -> FileId:
    return status.st_dev, status.st_ino


class Tail:
    """One file. Its bookmark is just past the last item that the caller of `read` has left."""

    def __init__(self, path: Path, identity: FileId, reading: Reading, follow: bool) -> None:
        self.path = path
        self.identity = identity
        self.found_at = time.monotonic()
        self._reading = reading
        self._follow = follow
        self._held: io.FileIO | None = None
        self.restart(Bookmark(), None)

    def restart(self, mark: Bookmark, key: str | None) -> None:
        """Go on from a bookmark, which is stored under `key`. None means that it has no place."""
        self.mark, self.key = mark, key
        self._identical = IdenticalRows()
        self._seen: object = None
        self._resting_until = 0.0
        self._size = self._bytes_read = 0

    @property
    def held(self) -> bool:
        return self._held is not None

    def hold(self) -> None:
        """Keep the file open, so that it can be finished even if it is moved away or deleted."""
        with suppress(OSError):  # Reading it will say why.
            self._held = self._held or self._open()

    def release(self) -> None:
        if self._held:
            self._held.close()
        self._held = None

    @contextmanager
    def opened(self) -> Iterator[int]:
        """Its descriptor. Raises `OSError`."""
        with io.FileIO(os.dup(self._held.fileno())) if self._held else self._open() as file:
            yield file.fileno()

    def status(self) -> os.stat_result | None:
        """None if it is out of reach."""
        try:
            status = os.fstat(self._held.fileno()) if self._held else self.path.stat()
        except OSError:
            return None
        return status if file_id(status) == self.identity else None

    @property
    def unread_bytes(self) -> int:
        """How much is left of the file, as it was at the last `read` or `measure`."""
        return max(self.mark.size, self._size) - self._bytes_read

    def measure(self) -> None:
        """Note how far the file has grown while it is being read."""
        if status := self.status():
            self._size = status.st_size

    def changed(self) -> bool:
        """Whether there may be something new since the last time that this said so."""
        if time.monotonic() < self._resting_until or not (status := self.status()):
            return False
        settled = quiet_seconds(status) > SETTLED_SECONDS
        seen = (status.st_size, status.st_mtime_ns, settled, self._may_grow(status))
        changed, self._seen = seen != self._seen, seen
        return changed

    def retry(self) -> None:
        """Be read again soon, changed or not."""
        self._seen, self._resting_until = None, time.monotonic() + _RETRY_SECONDS

    def read(self) -> Generator[list[Record], None, None]:
        """What each new line or row holds.

        Raises `ReplacedError`, `OSError`, and `DeadpanError` as `read_arrivals` does.
        """
        mark = self.mark
        with self.opened() as descriptor:
            status = os.fstat(descriptor)
            # In this order, so that a truncation between the two cannot go unnoticed.
            fingerprint = Fingerprint.of(descriptor, status.st_size)
            if status.st_size < mark.size or not mark.fingerprint.fits(descriptor):
                raise ReplacedError
            growing = self._may_grow(status)
            done = mark.finished and status.st_size == mark.size and (growing or not mark.unread)
            if done or mark.ignored or not status.st_size:
                return
            mark.note(fingerprint)
            mark.modified, mark.finished, mark.unread = status.st_mtime, False, True
            settled = quiet_seconds(status) > SETTLED_SECONDS
            try:
                yield from self._read(descriptor, growing)
                if growing and settled and not (mark.position or _mid_line(descriptor, mark.size)):
                    # While it follows, the reader goes on hoping for a header. Now it says so.
                    yield from self._read(descriptor, growing=False)
            except DeadpanError:
                mark.unread = False  # The caller reports it.
                raise
            mark.finished = settled or not growing

    def _read(self, descriptor: int, growing: bool) -> Iterator[list[Record]]:
        mark, began = self.mark, time.monotonic()
        # A reject is held back: at the very end, it may be a line that is still being written.
        held: tuple[list[Record], Position] | None = None
        with Snapshot(descriptor, mark.fingerprint) as file, suppress(StoppedError):
            wait = (lambda: False) if growing else None
            feed = FileFeed(self.path, file, self._reading.encoding, wait)
            items = read_feed(feed, self._reading, mark.position, self._identical, mark.number)
            for number, records in enumerate(items):
                position, self._bytes_read = feed.position, feed.bytes_read
                if number == 0:
                    self._resting_until = began + _REST * (time.monotonic() - began)
                if held:
                    yield held[0]
                    mark.position, held = held[1], None
                if growing and records and isinstance(records[-1], Reject):
                    held = records, position
                else:
                    yield records
                    mark.position = position
        if held and feed.live and _mid_line(descriptor, held[1].offset):
            return
        if held:
            yield held[0]
            mark.position = held[1]
        mark.unread = growing and bool(feed.data.strip())

    def _may_grow(self, status: os.stat_result) -> bool:
        abandoned = self.mark.rotated and quiet_seconds(status) > ABANDONED_SECONDS
        return self._follow and not abandoned

    def _open(self) -> io.FileIO:
        file = io.FileIO(self.path)
        if file_id(os.fstat(file.fileno())) != self.identity:
            file.close()
            raise FileNotFoundError(f"{self.path} has been replaced")
        return file


def quiet_seconds(status: os.stat_result) -> float:
    """How long ago a file was last written."""
    return time.time() - status.st_mtime


def _mid_line(descriptor: int, offset: int) -> bool:
    """Whether the file ends at `offset`, and with no line break."""
    rest = os.pread(descriptor, 2, max(0, offset - 1))
    return len(rest) == 1 and rest != b"\n"
