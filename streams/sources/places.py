"""Matches the files that are there with the bookmarks of those that were, and notices a loss."""

import os
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from deadpan.records import Gap
from deadpan.settings.reading import Reading
from deadpan.streams.sources.arrivals import file_number
from deadpan.streams.sources.fingerprints import Content, Fingerprint
from deadpan.streams.sources.listing import Listed, Standing, list_inputs, name_of
from deadpan.streams.sources.tail import ABANDONED_SECONDS, Bookmark, FileId, Tail, quiet_seconds

#: How long the steps of one rotation may take, during which a file can be missing or half copied.
_ROTATION_SECONDS = 1.5
_LONGEST_COPY_SECONDS = 600.0
#: Files that were written within this time are kept open, up to this number.
_HOLD_SECONDS, _MOST_HELD = 3600.0, 128
#: Format 1 kept each bookmark under its file's path, and so is told apart by this prefix.
_KEY = "file:"


class Places:
    """The files to read, each with its place.

    A bookmark belongs to content and not to a name. A file that appears takes over the place in
    whichever known file it continues, and is otherwise read from its start.
    """

    def __init__(self, paths: Sequence[Path], reading: Reading, follow: bool) -> None:
        self._paths = paths
        self._reading = reading
        self._follow = follow
        self.tails: dict[FileId, Tail] = {}
        self.listed: dict[FileId, Listed] = {}
        self.problems: list[str] = []
        #: Bookmarks whose files have not been found, and since when.
        self._lost: dict[str, tuple[Bookmark, float]] = {}
        #: Inputs that are followed for the first time. Their earlier parts were not asked for.
        self._new = set(map(name_of, paths))
        self._known: list[tuple[str, Bookmark]] = []
        self._numbers: set[int | None] = set()
        self._copying = False
        self._changes: dict[str, bytes] = {}
        self._gaps: list[Gap] = []

    def resume(self, bookmarks: Mapping[str, bytes]) -> None:
        origins = set(self._new)
        for key, stored in bookmarks.items():
            if key.startswith((_KEY, "/")):
                mark = msgspec.msgpack.decode(stored, type=Bookmark)
                if mark.origin:
                    self._new.discard(mark.origin)
                else:
                    above = (key, *map(str, Path(key).parents))
                    mark.origin, mark.path = next(filter(origins.__contains__, above), ""), key
                if mark.origin in origins:
                    self._lost[key] = mark, time.monotonic()

    @property
    def unsettled(self) -> bool:
        """Whether a rotation seems to be under way, so that it is worth looking again soon."""
        return bool(self._lost) or self._copying

    def news(self) -> tuple[dict[str, bytes], list[Gap]]:
        """The bookmarks that have changed and the gaps that were found since the last call."""
        news, self._changes, self._gaps = (self._changes, self._gaps), {}, []
        return news

    def save(self, tail: Tail) -> None:
        if tail.key is not None:
            self._changes[tail.key] = msgspec.msgpack.encode(tail.mark)

    def displace(self, tail: Tail) -> None:
        """A file no longer holds what it did. Its bookmark waits for a copy to turn up."""
        if tail.key is not None:
            self.save(tail)
            self._lost[tail.key] = tail.mark, time.monotonic()
        tail.restart(Bookmark(), None)
        tail.found_at = time.monotonic()

    def look(self, busy: set[FileId]) -> None:
        """Bring all up to date with the disk. Files that are `busy` are being read."""
        marks = [mark for mark, _ in self._lost.values()]
        marks += [tail.mark for tail in self.tails.values()]
        self.listed, self.problems = list_inputs(self._paths, marks)
        for identity in self.tails.keys() - self.listed.keys() - busy:
            self._follow_away(self.tails[identity])
        by_path = {mark.path: key for key, (mark, _) in self._lost.items()}
        self._known, self._numbers = self._begun(), {mark.number for mark in marks}
        held = sum(tail.held for tail in self.tails.values())
        copying = False
        for identity, listed in self.listed.items():
            tail = self.tails.get(identity)
            if tail is None and listed.standing == Standing.NEIGHBOUR and not self._lost:
                continue
            tail = tail or Tail(listed.path, identity, self._reading, self._follow)
            self.tails[identity], tail.path = tail, listed.path
            held += self._hold(tail, listed, room=held < _MOST_HELD)
            try:
                if tail.key is None:
                    copying |= not self._place(tail, listed, by_path.get(name_of(listed.path)))
            except FileNotFoundError:
                copying = True
            except OSError as error:
                if listed.standing != Standing.NEIGHBOUR:
                    self.problems.append(f"cannot read {name_of(listed.path)}: {error.strerror}")
            if tail.key is not None:
                self._describe(tail, listed)
            elif listed.standing == Standing.NEIGHBOUR:
                self.tails.pop(identity).release()
        self._new = set()
        self._copying = copying
        if not (copying or self.problems):
            self._give_up()

    def close(self) -> None:
        for tail in self.tails.values():
            tail.release()

    def _hold(self, tail: Tail, listed: Listed, room: bool) -> int:
        """Returns the change in the number of files held."""
        before, status = tail.held, tail.status()
        named = listed.origin == name_of(listed.path)
        if not (status and self._follow and (named or quiet_seconds(status) < _HOLD_SECONDS)):
            tail.release()
        elif room:
            tail.hold()
        return tail.held - before

    def _follow_away(self, tail: Tail) -> None:
        """A file is no longer listed. While it is open, its writer's last lines still arrive."""
        if status := tail.status():
            patience = _HOLD_SECONDS if status.st_nlink else 2 * ABANDONED_SECONDS
            if tail.held and tail.key is not None and not tail.mark.rotated:
                tail.mark.rotated = True
                self.save(tail)
            pending = not tail.mark.ignored and status.st_size != tail.mark.size
            if quiet_seconds(status) < patience or (pending and tail.key is not None):
                return
        self.displace(tail)
        self.tails.pop(tail.identity).release()

    def _describe(self, tail: Tail, listed: Listed) -> None:
        mark = tail.mark
        now = (listed.origin, name_of(listed.path), tail.identity[1], listed.rotated)
        if now != (mark.origin, mark.path, mark.inode, mark.rotated):
            mark.origin, mark.path, mark.inode, mark.rotated = now
            self.save(tail)

    def _place(self, tail: Tail, listed: Listed, likeliest: str | None) -> bool:
        """Give a file its bookmark, if it is to be read. False while it is still being copied."""
        with tail.opened() as descriptor:
            status, content = os.fstat(descriptor), Content(descriptor)
            if not status.st_size and listed.rotated:
                return not self._may_be_copying(tail, status, content)
            if likeliest in self._lost and self._fits(self._lost[likeliest][0], tail, content):
                return self._take_over(tail, likeliest, self._lost[likeliest][0], descriptor)
            copying = listed.rotated and self._may_be_copying(tail, status, content)
            # Comparing with a compressed file means unpacking it, which is done only once.
            if copying and content.compressed:
                return False
            for key, mark in self._known:
                eligible = listed.standing != Standing.NEIGHBOUR or key in self._lost
                if eligible and self._fits(mark, tail, content):
                    return self._take_over(tail, key, mark, descriptor)
            if listed.standing == Standing.NEIGHBOUR:
                return True
            if copying:
                return False
            mark = Bookmark(modified=status.st_mtime, ignored=self._is_history(listed, status))
            mark.number = self._number(listed)
            mark.note(Fingerprint.of(descriptor, status.st_size))
            mark.unread = bool(status.st_size) and not mark.ignored
            tail.restart(mark, _KEY + secrets.token_hex(16))
            return True

    def _number(self, listed: Listed) -> int:
        """A file that replaces another may count its posts from 1 again, so it is another file."""
        name = name_of(listed.path)
        successor = listed.origin == name or listed.standing != Standing.ASKED_FOR
        successor = successor and listed.origin not in self._new
        number = file_number(listed.path)
        return secrets.randbits(32) if successor or number in self._numbers else number

    def _begun(self) -> list[tuple[str, Bookmark]]:
        """Bookmarks that a file may take over, the furthest first."""
        begun = [(key, mark) for key, (mark, _) in self._lost.items()]
        for tail in self.tails.values():
            if tail.key and (tail.mark.position or tail.mark.ignored):
                begun.append((tail.key, tail.mark))
        return sorted(begun, key=lambda pair: -pair[1].size)

    def _fits(self, mark: Bookmark, tail: Tail, content: Content) -> bool:
        same_file = mark.inode == tail.identity[1]
        if mark.ignored:
            asked_for = self.listed[tail.identity].standing == Standing.ASKED_FOR
            return not asked_for and content.continues(mark.fingerprint, exactly=not same_file)
        return content.continues(mark.fingerprint) if mark.size else same_file

    def _take_over(self, tail: Tail, key: str, mark: Bookmark, descriptor: int) -> bool:
        key = key if self._lost.pop(key, None) else _KEY + secrets.token_hex(16)
        mark = replace(mark)
        if not mark.fingerprint.fits(descriptor):  # It has been compressed.
            mark.note(Fingerprint.of(descriptor, os.fstat(descriptor).st_size))
            mark.finished = False
        tail.restart(mark, key)
        self.save(tail)
        return True

    def _may_be_copying(self, tail: Tail, status: os.stat_result, content: Content) -> bool:
        """Half a copy continues nothing, and would be read again from its start."""
        first_look = self.listed[tail.identity].origin in self._new
        if first_look or not self._follow or abs(quiet_seconds(status)) > _ROTATION_SECONDS:
            return False
        waited = time.monotonic() - tail.found_at
        return waited < _ROTATION_SECONDS or (
            waited < _LONGEST_COPY_SECONDS
            and any(content.begins_like(m.fingerprint) for _, m in self._known if m.size)
        )

    def _is_history(self, listed: Listed, status: os.stat_result) -> bool:
        """Whether a rotation was there before its file was first followed."""
        if listed.standing == Standing.ASKED_FOR or listed.origin not in self._new:
            return False
        # Format 1 kept no list of them. Those older than the file that it was reading are.
        for key, mark in self._known:
            if not key.startswith(_KEY) and mark.origin == listed.origin:
                reading = self._continuation(mark)
                return reading is not None and status.st_mtime <= reading.st_mtime
        return True

    def _continuation(self, mark: Bookmark) -> os.stat_result | None:
        """The status of a listed file that holds what a bookmark's did."""
        for listed in self.listed.values():
            with suppress(OSError), listed.path.open("rb", buffering=0) as file:
                if Content(file.fileno()).continues(mark.fingerprint):
                    return os.fstat(file.fileno())
        return None

    def _has_copy(self, mark: Bookmark) -> bool:
        """Any file continues one that was empty, so there a later rotation must do as proof."""
        if mark.size:
            return self._continuation(mark) is not None
        others = (tail.mark for tail in self.tails.values())
        since = mark.modified or 0
        return any(
            other.origin == mark.origin and other.rotated and (other.modified or 0) >= since
            for other in others
        )

    def _give_up(self) -> None:
        """Forget the files that have not turned up, and say which may have held unread posts."""
        taken = {name_of(listed.path) for listed in self.listed.values()}
        for key, (mark, since) in list(self._lost.items()):
            if self._follow and time.monotonic() - since < _ROTATION_SECONDS:
                continue
            del self._lost[key]
            self._changes[key] = b""
            # A file that was read to its end may have grown, if a writer still had its name.
            written = not mark.rotated and (mark.path == mark.origin or mark.path in taken)
            if (mark.unread or written) and not self._has_copy(mark):
                in_place = any(inode == mark.inode for _, inode in self.listed)
                self._gaps.append(_gap(mark, "truncated" if in_place else "rotated"))


def _gap(mark: Bookmark, kind: str) -> Gap:
    what = "truncated or overwritten" if kind == "truncated" else "deleted or moved away"
    lost = "Its last part was never read" if mark.unread else "Any last posts in it were not read"
    reason = (
        f"The file was {what}, and no copy was found beside it. {lost}. "
        "If you have a copy, replay it into the database."
    )
    now = time.time()
    return Gap(kind, mark.path, reason, now, mark.modified and min(mark.modified, now))
