"""Follows the database for another program: each verdict in turn, and again when it changes."""

import re
import time
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from deadpan.analysis.scope import EARLIEST, LATEST
from deadpan.errors import DeadpanError
from deadpan.identity import blanked
from deadpan.records import UNTRACKED, Verdict
from deadpan.store import Store, search
from deadpan.tracks.query import Subject
from deadpan.tracks.words import fold
from deadpan.web.asking import DURING
from deadpan.web.listing import Listing, search_query
from deadpan.web.periods import Window
from deadpan.web.selection import POST_FACETS, RANGES, Selection

#: One call looks at no more verdicts than this, however few of them its filters admit.
_MOST_ROWS = 2_000_000
#: An answer ends early once its posts have so much text.
_MOST_CHARACTERS = 4 << 20
_LOADED_AT_ONCE = 100
#: Whether the caller has passed the post of the revision `r`, or a version that an edit replaced.
#: An edit gives a post a new position, which a caller that is behind has yet to reach.
_PASSED = """(r.was <= :seen OR EXISTS (SELECT 1 FROM revisions AS earlier
    WHERE earlier.seq IS r.seq AND earlier.withdrawal IS r.withdrawal AND earlier.was <= :seen))"""


class Cursor(NamedTuple):
    """The last position in `verdicts`, and the last number in `revisions`, that have been seen."""

    seq: int = 0
    revision: int = 0

    @classmethod
    def parse(cls, given: str) -> Self:
        if not (found := re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", given)):
            raise DeadpanError("That is not a cursor. Give `after` the last answer's `cursor`.")
        return cls(int(found[1]), int(found[2] or 0))

    def __str__(self) -> str:
        return f"{self.seq}-{self.revision}"


class Feed(Listing):
    """One call. Use it within one snapshot of the database."""

    def __init__(self, store: Store, selection: Selection, cursor: Cursor, limit: int) -> None:
        #: A range moves on, and leaves behind posts that the caller still holds.
        self._earliest_held = start = EARLIEST if selection.start is None else selection.start
        length = RANGES[selection.range or "all"]
        if length and selection.start is None and selection.end is None:
            start = int(time.time()) - length
        end = LATEST + 1 if selection.end is None else selection.end
        super().__init__(store, selection, Window(start, end, 1))
        last = dict(store.query("SELECT name, seq FROM sqlite_sequence"))
        self._end = Cursor(last.get("verdicts", 0), last.get("revisions", 0))
        if cursor.seq > self._end.seq or cursor.revision > self._end.revision:
            raise DeadpanError("That cursor is from another database. Start again without it.")
        self._query = search_query(selection.q) if selection.q else None
        self._limit = limit
        self._characters = 0
        self.cursor = cursor if cursor.seq else Cursor(0, self._end.revision)
        self.verdicts: list[Verdict] = []

    @property
    def more(self) -> bool:
        """Whether another call has something to look at already."""
        return self.cursor != self._end

    def read(self) -> Self:
        """Changes come first, since they are to verdicts that are older than any new one."""
        while not self._full and self.cursor.revision < self._end.revision:
            self._read_changes()
        last = min(self._end.seq, self.cursor.seq + _MOST_ROWS)
        while not self._full and self.cursor.seq < last:
            self._read_new(last)
        return self

    @property
    def _full(self) -> bool:
        return len(self.verdicts) >= self._limit or self._characters >= _MOST_CHARACTERS

    def _read_changes(self) -> None:
        """Whatever a post says now: the caller may hold it for what it said before."""
        found = self._fetch(
            3,
            f"""SELECT number, coalesce(r.seq, 0), coalesce(withdrawal, '') FROM revisions AS r
            LEFT JOIN verdicts AS t ON t.seq = r.seq
            WHERE number > :number AND {_PASSED}
                AND (:track IS NULL OR :track IN (SELECT value FROM json_each(r.tracks)))
                AND (withdrawal IS NOT NULL OR {DURING} {self._matching(("source", "community"))})
            ORDER BY number LIMIT {_LOADED_AT_ONCE}""",
            number=self.cursor.revision,
            seen=self.cursor.seq,
            start=self._earliest_held,
        )
        stored = self._store.at(seq for _, seq, _ in found)
        for number, seq, withdrawal in found:
            verdict = msgspec.json.decode(withdrawal, type=Verdict) if withdrawal else stored[seq]
            # An edit that is still selected comes in its turn, among the new verdicts.
            ahead = seq > self.cursor.seq and self._selected(seq - 1, seq) and self._says(verdict)
            if not ahead and self._selection.source in (None, verdict.source):
                self._take(self._as_tracked(verdict))
            self.cursor = self.cursor._replace(revision=number)
            if self._full:
                return
        if len(found) < _LOADED_AT_ONCE:
            self.cursor = self.cursor._replace(revision=self._end.revision)

    def _as_tracked(self, verdict: Verdict) -> Verdict:
        """A post that has left the caller's track is withdrawn, since no erasure would follow."""
        if self._selection.track in (None, *verdict.tracks):
            return verdict
        return replace(blanked(verdict), status=UNTRACKED, sarcasm=None, polarity=None, tracks=[])

    def _read_new(self, last: int) -> None:
        found = self._selected(self.cursor.seq, last)
        stored = self._store.at(found)
        for seq in found:
            if self._says(stored[seq]):
                self._take(stored[seq])
            self.cursor = self.cursor._replace(seq=seq)
            if self._full:
                return
        if len(found) < _LOADED_AT_ONCE:
            self.cursor = self.cursor._replace(seq=last)

    def _selected(self, after: int, last: int) -> list[int]:
        match = self._query and search.expression(self._query)
        bounds: dict[str, Any] = {"after": after, "last": last, "match": match}
        seq, posts = "seq", "verdicts AS t NOT INDEXED WHERE"
        if match:
            seq = "search.rowid"
            posts = f"search CROSS JOIN verdicts AS t ON seq = {seq} WHERE search MATCH :match AND"
        found = self._fetch(
            1,
            f"""SELECT seq FROM {posts} {seq} > :after AND {seq} <= :last AND {DURING}
            {self._matching(POST_FACETS)} {self.conditions()}
            ORDER BY {seq} LIMIT {_LOADED_AT_ONCE}""",
            **bounds,
        )
        return [position for (position,) in found]

    def _says(self, verdict: Verdict) -> bool:
        query = self._query
        return query is None or query.matches(
            Subject(fold(verdict.text), verdict.community, verdict.source)
        )

    def _take(self, verdict: Verdict) -> None:
        if verdict not in self.verdicts[-1:]:
            self.verdicts.append(verdict)
            self._characters += len(verdict.text)
