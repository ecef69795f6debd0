"""Keeps on disk what has been read from an input that cannot be read again, until it is stored."""

import glob
import os
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Condition

import msgspec
from msgspec import Struct

from deadpan.records import Gap, Notice, Post, Reject
from deadpan.streams.pipeline.limits import BATCH_BYTES, BATCH_RECORDS, batches, record_bytes
from deadpan.streams.sources.source import Arrivals, Record

#: Past this, inputs are no longer read, and their writers are made to wait.
SPOOL_BYTES = 16 * 2**20
#: Once there is something, more is given this long to gather: a batch costs less than its posts.
_GATHER_SECONDS = 0.03
_RETRY_SECONDS = 0.5
SPOOL_BOOKMARK = "spool"
#: Begins the key of a bookmark that is a live service's cursor.
CURSOR = "listen:"
_LENGTH_BYTES = 4


class _Entry(Struct):
    at: float
    #: A reject has no tag, so a tuple tells it apart.
    records: list[Post | Notice | Gap | tuple[Reject]]
    bookmarks: dict[str, bytes]


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Entry).decode


@dataclass
class _Segment:
    """One file, which becomes one batch."""

    number: int
    size: int = 0
    records: int = 0


class Spool:
    """A queue of files, each deleted once its batch is safe. Any thread may `put`.

    A post's file is thus gone before, or with, that of the notice which erases the post.
    """

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._changed = Condition()
        self._segments: deque[_Segment] = deque()
        self._taken: list[_Segment] = []
        #: The last segment's descriptor, while it may still be added to.
        self._file: int | None = None
        self._last = 0
        self._bytes = 0
        self._bounded = True
        #: Since when a pipe's writer has been made to wait. Nothing else tells its backlog's age.
        self._held_up_since: float | None = None
        #: Why nothing can be put, if so.
        self.problem: str | None = None

    def __bool__(self) -> bool:
        return bool(self._segments)

    @property
    def full(self) -> bool:
        return self._bounded and self._bytes >= SPOOL_BYTES

    def resume(self, bookmarks: Mapping[str, bytes]) -> dict[str, bytes]:
        """Take up what an earlier run left. Returns the bookmarks as they will be after it."""
        self._last = stored = int(bookmarks.get(SPOOL_BOOKMARK, b"0"))
        later = dict(bookmarks)
        left = self._prefix.parent.glob(f"{glob.escape(self._prefix.name)}.[0-9]*")
        for path in sorted(left):
            number = int(path.suffix[1:])
            if number <= stored:
                path.unlink()
                continue
            self._last = number
            self._segments.append(_Segment(number, path.stat().st_size))
            self._bytes += self._segments[-1].size
            for entry in _entries(path):
                later |= entry.bookmarks
        return later

    def wait_for_room(self) -> None:
        """Call it before reading, so that nothing which was read is kept waiting in memory."""
        with self._changed:
            if self.full:
                self._held_up_since = self._held_up_since or time.time()
            self._changed.wait_for(lambda: not self.full)

    def lift_limit(self) -> None:
        """Let inputs hand over their last."""
        with self._changed:
            self._bounded = False
            self._changed.notify_all()

    def put(
        self, records: Sequence[Record | Gap], bookmarks: Mapping[str, bytes] | None = None
    ) -> None:
        """Once it returns, the records outlast the process. It outwaits a full disk."""
        parts = list(batches(records, _size)) or ([[]] if bookmarks else [])
        for part in parts:
            tagged = [(each,) if isinstance(each, Reject) else each for each in part]
            marks = dict(bookmarks or {}) if part is parts[-1] else {}
            entry = _encode(_Entry(time.time(), tagged, marks))
            while not self._append(len(entry).to_bytes(_LENGTH_BYTES) + entry, len(part)):
                time.sleep(_RETRY_SECONDS)

    def wake(self) -> None:
        """End the wait of `take`."""
        with self._changed:
            self._changed.notify_all()

    def take(self, seconds: float) -> Arrivals:
        """The oldest batch, waiting up to `seconds` for one."""
        with self._changed:
            if not self._segments and seconds and self._changed.wait(seconds):
                self._changed.wait_for(lambda: self._file is None, _GATHER_SECONDS)
            if not self._segments:
                return Arrivals()
            segment = self._segments.popleft()
            if not self._segments:
                self._seal()
            self._taken.append(segment)
            arrivals = Arrivals(at=self._held_up_since or time.time(), more=bool(self._segments))
        for entry in _entries(self._path(segment)):
            arrivals.at = min(arrivals.at, entry.at)
            arrivals.bookmarks |= entry.bookmarks
            for each in entry.records:
                if isinstance(each, Gap):
                    arrivals.gaps.append(each)
                else:
                    arrivals.records.append(each[0] if isinstance(each, tuple) else each)
        arrivals.bookmarks[SPOOL_BOOKMARK] = b"%d" % segment.number
        return arrivals

    def acknowledge(self) -> None:
        """Delete what has been taken."""
        while self._taken:
            segment = self._taken.pop()
            self._path(segment).unlink(missing_ok=True)
            with self._changed:
                self._bytes -= segment.size
                if self._bytes < SPOOL_BYTES / 2:
                    self._held_up_since = None
                self._changed.notify_all()

    def _append(self, frame: bytes, records: int) -> bool:
        with self._changed:
            try:
                if self._file is None:
                    segment = _Segment(self._last + 1)
                    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
                    self._file = os.open(self._path(segment), flags, 0o600)
                    self._last += 1
                    self._segments.append(segment)
                segment, written = self._segments[-1], 0
                while written < len(frame):
                    written += os.pwrite(self._file, frame[written:], segment.size + written)
            except OSError as error:
                self.problem = f"cannot write to {self._prefix.parent}: {error.strerror}"
                if self._file is not None:
                    with suppress(OSError):
                        os.ftruncate(self._file, self._segments[-1].size)
                return False
            self.problem = None
            first = not segment.size
            segment.size += len(frame)
            segment.records += records
            self._bytes += len(frame)
            if segment.size >= BATCH_BYTES or segment.records >= BATCH_RECORDS:
                self._seal()
            if first or self._file is None:
                self._changed.notify_all()
            return True

    def _seal(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _path(self, segment: _Segment) -> Path:
        return self._prefix.with_name(f"{self._prefix.name}.{segment.number:012}")


def _size(record: Record | Gap) -> int:
    return 0 if isinstance(record, Gap) else record_bytes(record)


def _entries(path: Path) -> Iterator[_Entry]:
    """A gap stands in for what a crash of the machine, or somebody's tidying, has destroyed."""
    try:
        data = memoryview(path.read_bytes())
        while data:
            end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES])
            yield _decode(data[_LENGTH_BYTES:end])
            data = data[end:]
    except (FileNotFoundError, msgspec.DecodeError):
        reason = "Posts that had been read and not yet stored are lost: their spool is damaged."
        yield _Entry(time.time(), [Gap("spool", str(path), reason, time.time())], {})
