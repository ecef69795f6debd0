"""The second pass: merges the input by time, and keeps each reply behind its parent."""

import heapq
import math
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path

import msgspec

from deadpan.errors import DeadpanError
from deadpan.records import Notice, Post
from deadpan.settings.reading import Reading
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.survey import Key, Run, Survey, key_of
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.arrivals import read_arrivals
from deadpan.streams.sources.files import Paths, find_files
from deadpan.streams.sources.scratch import scratch_database

_encode = msgspec.msgpack.Encoder().encode
_decode: Callable[[bytes], Post | Notice] = msgspec.msgpack.Decoder(Post | Notice).decode


def read_ordered(
    paths: Paths, reading: Reading | None = None, account: Account | None = None
) -> Iterator[Post | Notice]:
    """Yield each distinct post in time order, a parent always before its replies.

    Undated posts come last, in the order of their files. Of the notices, only those that erase a
    post are yielded, after that post. All the input is read once before anything is yielded.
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
        self._execute = database.execute
        self._reading = reading
        self.filters = filters
        self.survey = Survey(database, reading, account, filters)
        for path, required in files.items():
            self.survey.read(path, required, on_bytes)
        if not account.read and not account.problems:
            account.problems.append("The input holds no posts.")
        # Records whose turn has come before that of the post they depend on.
        self._execute("CREATE TABLE held (id TEXT UNIQUE, awaits TEXT, time REAL, record BLOB)")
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
            if self._hold(record, key):
                continue
            yield record
            if self._held and isinstance(record, Post):
                yield from self._release(record.id)
        # Only posts that are each other's ancestors are left.
        while self._held:
            query = "SELECT awaits FROM held ORDER BY rowid LIMIT 1"
            yield from self._release(self._execute(query).fetchone()[0])

    def _hold(self, record: Post | Notice, key: Key) -> bool:
        if isinstance(record, Post):
            own_id, awaits = record.id, record.parent_id
        else:
            own_id, awaits = None, record.erases
        if awaits is None or awaits == own_id:
            return False
        turn = self._execute("SELECT time, tie FROM posts WHERE id = ?", (awaits,)).fetchone()
        if turn is None or (turn < key and not self._is_held(awaits)):
            return False
        row = (own_id, awaits, key[0], _encode(record))
        self._execute("INSERT INTO held VALUES (?, ?, ?, ?)", row)
        self._held += 1
        return True

    def _is_held(self, post_id: str) -> bool:
        query = "SELECT 1 FROM held WHERE id = ?"
        return self._held > 0 and self._execute(query, (post_id,)).fetchone() is not None

    def _release(self, post_id: str) -> Iterator[Post | Notice]:
        query = "SELECT rowid, record FROM held WHERE awaits = ? ORDER BY rowid LIMIT 1"
        ancestors = [post_id]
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
                ancestors.append(record.id)

    def _spooled(self) -> Iterator[tuple[Key, Post | Notice | None]]:
        self._execute("CREATE INDEX spool_order ON spool (time, tie)")
        for time, tie, record in self._execute("SELECT * FROM spool ORDER BY time, tie"):
            yield (time, tie), _decode(record)

    def _reread(self, run: Run) -> Iterator[tuple[Key, Post | Notice | None]]:
        yield run.first_key, None  # So that a file is not opened before its time has come.
        gaps = self._execute("SELECT number FROM gaps WHERE number >= ?", (run.first,))
        (gap,) = gaps.fetchone() or (None,)
        arrivals = read_arrivals(run.path, self._reading, start=run.start)
        posts = (each for records, _ in arrivals for each in records if isinstance(each, Post))
        key = None
        for number, post in zip(range(run.first, run.last + 1), posts, strict=False):
            if number == gap:
                (gap,) = gaps.fetchone() or (None,)
            else:
                key = key_of(post, number)
                yield key, post
        if key != run.last_key:
            raise DeadpanError(f"{run.path} changed while it was being read. Run this again.")
