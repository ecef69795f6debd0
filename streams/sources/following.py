"""Follows files and folders. Files are merged by date, so parents tend to come first."""

import heapq
import logging
import os
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.logs import describe
from deadpan.records import Post
from deadpan.settings.reading import Reading
from deadpan.streams.sources.arrivals import UnrecognisedError
from deadpan.streams.sources.files import find_files
from deadpan.streams.sources.source import Arrivals, Record
from deadpan.streams.sources.tail import Tail

_POLL_SECONDS = 0.05
_LISTING_SECONDS = 2.0
#: Looking at very many files gets at most a tenth of the time.
_REST = 10
#: Past this many open files, the next is read to its end rather than merged.
_MAX_OPEN = 64

logger = logging.getLogger(__name__)


@dataclass(order=True)
class _Head:
    """A file with something to read, and the date of its next post."""

    date: float
    name: str
    tail: Tail = field(compare=False)
    items: Generator[list[Record], None, None] | None = field(default=None, compare=False)
    records: list[Record] = field(default_factory=list, compare=False)
    merged: bool = field(default=True, compare=False)


class FollowedFiles:
    """A `Source` that ends, unless it follows, when each file has been read once."""

    def __init__(self, paths: Sequence[Path], reading: Reading, *, follow: bool) -> None:
        self._paths = paths
        self._reading = reading
        self._follow = follow
        # A folder that is followed may be empty at first.
        self._required = find_files([path for path in paths if not (follow and path.is_dir())])
        self._bookmarks: Mapping[str, bytes] = {}
        self._tails: dict[str, Tail] = {}
        self._heads: list[_Head] = []
        self._open = 0
        self._polls = 0
        self._next_poll = self._next_listing = 0.0
        self._failures: list[str] = []

    @property
    def ended(self) -> bool:
        return not self._follow and self._polls > 0 and not self._heads

    def resume(self, bookmarks: Mapping[str, bytes]) -> None:
        self._bookmarks = bookmarks

    def take(self, most: int, seconds: float) -> Arrivals:
        deadline = time.monotonic() + seconds
        self._poll()
        while self._follow and not self._heads and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            self._poll()

        arrivals = Arrivals()
        moved: dict[str, Tail] = {}
        while self._heads and len(arrivals.records) < most:
            head = heapq.heappop(self._heads)
            arrivals.records += head.records
            moved[head.name] = head.tail
            if self._advance(head):
                heapq.heappush(self._heads, head)
        arrivals.bookmarks = {name: tail.bookmark for name, tail in moved.items()}
        arrivals.more = bool(self._heads)
        return arrivals

    def close(self) -> Arrivals:
        for head in self._heads:
            if head.items:
                head.items.close()
        return Arrivals()

    def raise_failure(self) -> None:
        if self._failures:
            raise DeadpanError("\n".join(self._failures))

    def _poll(self) -> None:
        began = time.monotonic()
        if began < self._next_poll or (self._polls and not self._follow):
            return
        if began >= self._next_listing:
            self._list()
            self._next_listing = began + max(_LISTING_SECONDS, _REST * (time.monotonic() - began))
        began = time.monotonic()
        reading = {head.name for head in self._heads}
        changed = [
            _Head(-inf, name, tail)
            for name, tail in self._tails.items()
            if name not in reading and tail.changed()
        ]
        self._next_poll = began + _REST * (time.monotonic() - began)
        for head in changed:
            # Only its date is wanted until its turn comes, and a decompressor may be huge.
            if len(changed) > 2 and self._advance(head) and head.items:
                head.items.close()
                head.items, head.records = None, []
                self._open -= 1
            heapq.heappush(self._heads, head)
        self._polls += 1

    def _list(self) -> None:
        found = dict(self._required)
        for folder in filter(Path.is_dir, self._paths if self._follow else ()):
            with suppress(DeadpanError, FileNotFoundError):
                found |= find_files([folder])
        names = {
            os.fsencode(path.absolute()).decode(errors="backslashreplace"): path for path in found
        }
        self._tails = {
            name: self._tails.get(name)
            or Tail(path, self._bookmarks.get(name), self._reading, self._follow)
            for name, path in names.items()
        }

    def _advance(self, head: _Head) -> bool:
        """Move on to a file's next item. False at its end."""
        if head.items is None:
            head.items, head.merged = head.tail.read(), self._open < _MAX_OPEN
            self._open += 1
        try:
            head.records = next(head.items)
        except (StopIteration, DeadpanError, OSError) as end:
            head.items, head.records = None, []
            self._open -= 1
            if not isinstance(end, StopIteration):
                self._report(head.tail.path, end)
            return False
        first = head.records[0] if head.records else None
        date = first.created if isinstance(first, Post) and head.merged else None
        head.date = -inf if date is None or date > time.time() else date
        return True

    def _report(self, path: Path, error: Exception) -> None:
        unrecognised = isinstance(error, UnrecognisedError)
        if self._required.get(path) and not self._follow:
            if str(error) not in self._failures:
                self._failures.append(str(error))
        elif self._required.get(path) and unrecognised and self._polls <= 1:
            raise error
        else:
            # That message quotes the file.
            reason = "it holds no posts" if unrecognised else describe(error)
            logger.warning("Cannot read all of a file", extra={"file": path, "reason": reason})
