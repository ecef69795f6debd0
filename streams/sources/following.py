"""Follows files and folders. Files are merged by date, so parents tend to come first."""

import heapq
import logging
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.logs import describe
from deadpan.records import Gap, Post
from deadpan.settings.reading import Reading
from deadpan.streams.pipeline.limits import BATCH_BYTES, record_bytes
from deadpan.streams.sources.arrivals import UnrecognisedError
from deadpan.streams.sources.files import find_files
from deadpan.streams.sources.fingerprints import ReplacedError
from deadpan.streams.sources.listing import name_of
from deadpan.streams.sources.places import Places
from deadpan.streams.sources.source import Arrivals, Record
from deadpan.streams.sources.tail import SETTLED_SECONDS, FileId, Tail, quiet_seconds

_POLL_SECONDS = 0.05
_LISTING_SECONDS = 2.0
#: A file that is still being written is given this long to become readable.
_PATIENCE_SECONDS = 60.0
#: Looking at very many files gets at most a tenth of the time.
_REST = 10
#: Past this many open files, the next is read to its end rather than merged.
_MAX_OPEN = 64

logger = logging.getLogger(__name__)


@dataclass(order=True)
class _Head:
    """A file with something to read, and the date of its next post."""

    date: float
    #: Among undated posts, a file's earlier parts come before it.
    order: tuple[float, Path]
    tail: Tail = field(compare=False)
    items: Generator[list[Record], None, None] | None = field(default=None, compare=False)
    records: list[Record] = field(default_factory=list, compare=False)
    merged: bool = field(default=True, compare=False)
    since: float = field(default_factory=time.time, compare=False)


class FollowedFiles:
    """A `Source` that ends, unless it follows, when each file has been read once."""

    def __init__(self, paths: Sequence[Path], reading: Reading, *, follow: bool) -> None:
        # A folder that is followed may be empty at first.
        find_files([path for path in paths if not (follow and path.is_dir())])
        self._follow = follow
        self._places = Places(paths, reading, follow)
        self._folders = {path if path.is_dir() else path.parent for path in paths}
        self._folder_times: list[int] = []
        self._heads: list[_Head] = []
        self._open = 0
        self._polls = 0
        self._next_poll = self._next_listing = self._earliest_listing = 0.0
        self._failures: list[str] = []
        self._gaps: list[Gap] = []
        #: Files that may not be read, and why.
        self._refused: dict[FileId, str] = {}
        #: Files whose content cannot be understood, and since when.
        self._damaged: dict[FileId, float] = {}
        self._stopped = False

    @property
    def ended(self) -> bool:
        return not (self._follow or self._heads or self._stopped) and self._polls > 0

    def resume(self, bookmarks: Mapping[str, bytes]) -> None:
        self._places.resume(bookmarks)

    def take(self, most: int, seconds: float) -> Arrivals:
        if self._stopped:
            return Arrivals()
        deadline = time.monotonic() + seconds
        self._poll()
        while self._follow and not self._heads and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            self._poll()

        arrivals, size = Arrivals(), 0
        moved: dict[FileId, Tail] = {}
        while self._heads and len(arrivals.records) < most and size < BATCH_BYTES:
            head = heapq.heappop(self._heads)
            arrivals.records += head.records
            arrivals.at = min(arrivals.at, head.since)
            size += sum(map(record_bytes, head.records))
            moved[head.tail.identity] = head.tail
            if self._advance(head):
                heapq.heappush(self._heads, head)
        for tail in moved.values():
            self._places.save(tail)
            tail.measure()
        arrivals.bookmarks, gaps = self._places.news()
        arrivals.gaps, self._gaps = gaps + self._gaps, []
        arrivals.more = bool(self._heads)
        arrivals.unread_bytes = sum(head.tail.unread_bytes for head in self._heads)
        return arrivals

    def acknowledge(self) -> None:
        pass

    def problems(self) -> list[str]:
        return [*self._places.problems, *self._refused.copy().values()]

    def stop(self) -> None:
        for head in self._heads:
            if head.items:
                head.items.close()
        self._stopped = not self.ended
        self._places.close()

    def raise_failure(self) -> None:
        if failures := self._failures + ([] if self._follow else self.problems()):
            raise DeadpanError("\n".join(failures))

    def _poll(self) -> None:
        began = time.monotonic()
        if began < self._next_poll or (self._polls and not self._follow):
            return
        busy = {head.tail.identity for head in self._heads}
        if began >= self._earliest_listing and (
            self._folders_changed() or self._places.unsettled or began >= self._next_listing
        ):
            self._places.look(busy)
            tails = self._places.tails
            self._refused = {key: why for key, why in self._refused.items() if key in tails}
            self._earliest_listing = began + _REST * (time.monotonic() - began)
            self._next_listing = began + _LISTING_SECONDS
        began = time.monotonic()
        changed = [
            _Head(-inf, _order(tail), tail)
            for identity, tail in self._places.tails.items()
            if identity not in busy and tail.key is not None and tail.changed()
        ]
        self._next_poll = began + _REST * (time.monotonic() - began)
        for head in changed:
            # Only its date is wanted until its turn comes, and a decompressor may be huge.
            if len(changed) > 2:
                if not self._advance(head):
                    self._places.save(head.tail)
                    continue
                if head.items:
                    head.items.close()
                head.items, head.records = None, []
                self._open -= 1
            heapq.heappush(self._heads, head)
        self._polls += 1

    def _folders_changed(self) -> bool:
        """Whether a file has been added, renamed or removed."""
        before, self._folder_times = self._folder_times, []
        for folder in self._folders:
            with suppress(OSError):
                self._folder_times.append(folder.stat().st_mtime_ns)
        return self._folder_times != before

    def _advance(self, head: _Head) -> bool:
        """Move on to a file's next item. False at its end."""
        if head.items is None:
            head.items, head.merged = head.tail.read(), self._open < _MAX_OPEN
            self._open += 1
        try:
            head.records = next(head.items)
        except (StopIteration, ReplacedError, DeadpanError, OSError) as end:
            head.items, head.records = None, []
            self._open -= 1
            self._finish(head.tail, end)
            return False
        first = head.records[0] if head.records else None
        date = first.created if isinstance(first, Post) and head.merged else None
        head.date = -inf if date is None or date > time.time() else date
        return True

    def _finish(self, tail: Tail, end: Exception) -> None:
        if isinstance(end, OSError):
            tail.retry()
            if not (self._follow and isinstance(end, FileNotFoundError)):
                self._refused[tail.identity] = f"cannot read {name_of(tail.path)}: {describe(end)}"
            return
        self._refused.pop(tail.identity, None)
        if isinstance(end, DeadpanError):
            self._report(tail, end)
            return
        self._damaged.pop(tail.identity, None)
        if isinstance(end, ReplacedError):
            logger.info("A file was replaced", extra={"file": tail.path})
            self._places.displace(tail)
            if not self._follow:  # One more look is needed, to find its copy.
                self._next_poll = self._next_listing = self._earliest_listing = self._polls = 0

    def _report(self, tail: Tail, error: DeadpanError) -> None:
        unrecognised = isinstance(error, UnrecognisedError)
        listed = self._places.listed.get(tail.identity)
        required = listed is None or listed.required
        # That message quotes the file.
        reason = "It holds no posts." if unrecognised else describe(error)
        if required and not self._follow:
            if str(error) not in self._failures:
                self._failures.append(str(error))
        elif required and unrecognised and self._polls <= 1 and not tail.mark.rotated:
            raise error
        elif not required and tail.mark.position is None:
            logger.warning("Cannot read a file", extra={"file": tail.path, "reason": reason})
        elif self._is_hopeless(tail):
            self._gaps.append(Gap("unreadable", name_of(tail.path), reason, time.time()))
            tail.mark.finished = True

    def _is_hopeless(self, tail: Tail) -> bool:
        """A download is unreadable until it is whole."""
        since = self._damaged.setdefault(tail.identity, time.monotonic())
        status = tail.status()
        settled = status is None or quiet_seconds(status) > SETTLED_SECONDS
        if settled or not self._follow or time.monotonic() - since > _PATIENCE_SECONDS:
            del self._damaged[tail.identity]
            return True
        return False


def _order(tail: Tail) -> tuple[float, Path]:
    mark = tail.mark
    return (mark.modified or 0.0) if mark.rotated else inf, tail.path
