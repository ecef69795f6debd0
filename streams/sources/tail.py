"""Keeps the place in one file, through growth, rotation and restarts."""

import glob
import logging
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from deadpan.records import Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats.feed import Position
from deadpan.streams.sources.arrivals import read_arrivals
from deadpan.streams.sources.identical_rows import IdenticalRows
from deadpan.streams.sources.source import Record

#: By now the reader takes a last line that has no line break to be whole.
_SETTLED_SECONDS = 5.5
_HEAD_BYTES = 1024
#: Finding the place again may mean reading up to it. That gets at most a tenth of the time.
_REST = 10

logger = logging.getLogger(__name__)


class _Bookmark(Struct):
    position: Position | None = None
    #: A file is known by its first bytes, which outlast a move and tell a replacement apart.
    head: bytes = sha256().digest()
    size: int = 0
    #: Whether all of `size` has been read.
    finished: bool = False


class Tail:
    """One path. It holds the file open only while there is something to read."""

    def __init__(self, path: Path, bookmark: bytes | None, reading: Reading, follow: bool) -> None:
        self.path = path
        self._mark = msgspec.msgpack.decode(bookmark, type=_Bookmark) if bookmark else _Bookmark()
        self._reading = reading
        self._follow = follow
        self._twins = IdenticalRows()
        self._seen: object = None
        self._resting_until = 0.0

    @property
    def bookmark(self) -> bytes:
        """The place just past the last item that the caller of `read` has moved on from."""
        return msgspec.msgpack.encode(self._mark)

    def changed(self) -> bool:
        """Whether there may be something new since the last time that this said so."""
        if time.monotonic() < self._resting_until:
            return False
        try:
            status = self.path.stat()
        except FileNotFoundError:  # Between the steps of a rotation, or gone for good.
            return False
        seen = (status.st_ino, status.st_size, status.st_mtime, _is_settled(status.st_mtime))
        changed, self._seen = seen != self._seen, seen
        return changed

    def read(self) -> Generator[list[Record], None, None]:
        """What each new line or row holds. Raises `DeadpanError` as `read_arrivals` does."""
        if not self._is_same(self.path):
            siblings = self.path.parent.glob(f"{glob.escape(self.path.stem)}*")
            if rotated := next(filter(self._is_same, sorted(siblings)), None):
                yield from self._read(rotated, growing=False)
            logger.info("Reading a replaced file from its start", extra={"file": self.path})
            self._mark, self._twins = _Bookmark(), IdenticalRows()
        yield from self._read(self.path, growing=self._follow)

    def _read(self, path: Path, growing: bool) -> Iterator[list[Record]]:
        mark, status, began = self._mark, path.stat(), time.monotonic()
        if not status.st_size or (mark.finished and status.st_size == mark.size):
            return
        mark.size, mark.head, mark.finished = status.st_size, _head(path, status.st_size), False
        wait = (lambda: False) if growing else None
        # A reject is held back: at the very end, it may be a line that is still being written.
        held: tuple[list[Record], Position] | None = None
        items = read_arrivals(
            path, self._reading, start=mark.position, wait=wait, identical=self._twins
        )
        for number, (records, position) in enumerate(items):
            if number == 0:
                self._resting_until = began + _REST * (time.monotonic() - began)
            if held:
                yield held[0]
                mark.position, held = held[1], None
            if records and isinstance(records[-1], Reject):
                held = records, position
            else:
                yield records
                mark.position = position
        if held and growing and _ends_mid_line(path, held[1].offset):
            return
        settled = _is_settled(status.st_mtime)
        if growing and settled and not (held or mark.position or _ends_mid_line(path, mark.size)):
            # While it follows, the reader goes on hoping for a header. This makes it say so.
            yield from self._read(path, growing=False)
        if held:
            yield held[0]
            mark.position = held[1]
        mark.finished = not growing or settled

    def _is_same(self, path: Path) -> bool:
        mark = self._mark
        with suppress(OSError):
            return path.stat().st_size >= mark.size and _head(path, mark.size) == mark.head
        return False


def _is_settled(modified: float) -> bool:
    return time.time() - modified > _SETTLED_SECONDS


def _head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return sha256(file.read(min(size, _HEAD_BYTES))).digest()


def _ends_mid_line(path: Path, offset: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, offset - 1))
        rest = file.read(2)
    return len(rest) == 1 and rest != b"\n"
