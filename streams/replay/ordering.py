"""The second pass: merges the input by time, and keeps each reply behind its parent."""

import heapq
import math
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path

import msgspec
from msgspec.structs import replace

from deadpan.context import prior_id
from deadpan.errors import DeadpanError
from deadpan.identity import post_name, removed_ids
from deadpan.records import Notice, Post
from deadpan.settings.reading import Reading
from deadpan.streams.pipeline.linking import entries
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.survey import Key, Run, Survey, key_of
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.arrivals import read_arrivals
from deadpan.streams.sources.files import Paths, find_files
from deadpan.streams.sources.kept_columns import check_kept_columns
from deadpan.streams.sources.scratch import scratch_database

_encode = msgspec.msgpack.Encoder().encode
_decode: Callable[[bytes], Post | Notice] = msgspec.msgpack.Decoder(Post | Notice).decode


def read_ordered(
    paths: Paths, reading: Reading | None = None, account: Account | None = None
) -> Iterator[Post | Notice]:
    """Yield each distinct post in time order, a parent always before its replies.

    Undated posts come last, in the order of their files. Only a post's winning version is
    yielded, and only the notices that have an effect, after the post that they name.
    All the input is read once before anything is yielded.
    A file that is cut off or unrecognised raises `DeadpanError` after all that could be read.
    """
    account = account or Account()
    with scratch_database() as database:
        yield from Timeline(database, find_files(paths), reading or Reading(), account, Filters())
    account.raise_problems()


class Timeline:
    """The input, surveyed on construction and then iterated once. Memory does not grow with it."""

    def __init__(
        self,
        database: sqlite3.Connection,
        files: Mapping[Path, bool],
        reading: Reading,
        account: Account,
        filters: Filters,
        on_bytes: Callable[[int], object] = int,
    ) -> None:
        check_kept_columns(files, reading)
        self._execute = database.execute
        self._reading = reading
        self.filters = filters
        self.survey = Survey(database, reading, account, filters)
        for path, required in files.items():
            self.survey.read(path, required, on_bytes)
        self.survey.finish()
        if not account.read and not account.problems:
            account.problems.append("The input holds no posts.")
        # Records whose turn has come before that of the post they depend on.
        self._execute("CREATE TABLE held (id BLOB UNIQUE, awaits BLOB, time REAL, record BLOB)")
        self._execute("CREATE INDEX held_by_awaited ON held (awaits)")
        self._held = 0
        self._time = -math.inf

    def earliest_to_come(self) -> float:
        """No reply that is still to come is dated before this."""
        if self.survey.has_undated_replies:
            return -math.inf
        (held,) = self._execute("SELECT min(time) FROM held WHERE id IS NOT NULL").fetchone()
        return self._time if held is None else min(float(held), self._time)

    def __iter__(self) -> Iterator[Post | Notice]:
        runs = [self._reread(run) for run in self.survey.runs if run.last >= 0]
        for key, record in heapq.merge(self._spooled(), *runs, key=itemgetter(0)):
            if record is None:
                continue
            self._time = key[0]
            self.survey.bound_memory()
            due = self._unless_held(record, key)
            if due is None:
                continue
            yield due
            if self._held and isinstance(due, Post):
                yield from self._release(_name(due.source, due.id))
        # Only posts that are each other's ancestors are left.
        while self._held:
            query = "SELECT awaits FROM held ORDER BY rowid LIMIT 1"
            yield from self._release(self._execute(query).fetchone()[0])

    def _unless_held(self, record: Post | Notice, key: Key) -> Post | Notice | None:
        """The record, naming what it depends on by the id under which that is passed on."""
        given = prior_id(record) if isinstance(record, Post) else record.erases
        if given is None:
            return record
        source = record.source
        entry = self.survey.register.find(source, given, getattr(record, "file", None))
        if entry is None or entry.checksum is None:
            return record
        if post_name(entry.id) != post_name(given):
            record = _depending_on(record, entry.id)
        own = _name(source, record.id) if isinstance(record, Post) else None
        awaits = _name(source, entry.id)
        turn = key_of(source, entry.id, entry.created, entry.number)
        if awaits == own or (turn < key and not self._is_held(awaits)):
            return record
        self._execute(
            "INSERT INTO held VALUES (?, ?, ?, ?)", (own, awaits, key[0], _encode(record))
        )
        self._held += 1
        return None

    def _is_held(self, name: bytes) -> bool:
        query = "SELECT 1 FROM held WHERE id = ?"
        return self._held > 0 and self._execute(query, (name,)).fetchone() is not None

    def _release(self, name: bytes) -> Iterator[Post | Notice]:
        query = "SELECT rowid, record FROM held WHERE awaits = ? ORDER BY rowid LIMIT 1"
        ancestors = [name]
        while ancestors:
            row = self._execute(query, (ancestors[-1],)).fetchone()
            if row is None:
                ancestors.pop()
                continue
            record = _decode(row[1])
            yield record
            self._execute("DELETE FROM held WHERE rowid = ?", (row[0],))
            self._held -= 1
            if isinstance(record, Post):
                ancestors.append(_name(record.source, record.id))

    def _spooled(self) -> Iterator[tuple[Key, Post | Notice | None]]:
        self._execute("CREATE INDEX spool_order ON spool (time, tie)")
        query = "SELECT time, tie, record FROM spool ORDER BY time, tie"
        for time, tie, record in self._execute(query):
            yield (time, tie), _decode(record)

    def _reread(self, run: Run) -> Iterator[tuple[Key, Post | Notice | None]]:
        yield run.first_key, None  # So that a file is not opened before its time has come.
        gaps = self._execute("SELECT number FROM gaps WHERE number >= ?", (run.first,))
        (gap,) = gaps.fetchone() or (None,)
        arrivals = read_arrivals(run.path, self._reading, start=run.start)
        posts = (each for records, _ in arrivals for each in records if isinstance(each, Post))
        key = None
        for number, post in zip(range(run.first, run.last + 1), posts, strict=False):
            key = key_of(post.source, post.id, post.created, number)
            if number == gap:
                (gap,) = gaps.fetchone() or (None,)
            else:
                yield key, post
        if key != run.last_key:
            raise DeadpanError(f"{run.path} changed while it was being read. Run this again.")


def _name(source: str, post_id: str) -> bytes:
    return entries.key_of(source, post_name(post_id)).encode()


def _depending_on(record: Post | Notice, post_id: str) -> Post | Notice:
    if isinstance(record, Notice):
        return replace(record, erases=post_id, aliases=tuple(removed_ids(record)))
    if record.parent_id is not None:
        return replace(record, parent_id=post_id)
    return replace(record, quoted_id=post_id)
