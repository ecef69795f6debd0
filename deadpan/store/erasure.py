"""Carries a removal to every copy of the text, and to those that come later.

`copies` says which names take which others with them, and `erasures` remembers the names that
are gone. So the result is the same whether a copy comes before the removal or after it.
"""

from collections.abc import Iterable, Sequence
from itertools import permutations
from sqlite3 import Connection
from typing import NamedTuple

from deadpan.identity import PostKey, author_name, post_name, reaches, removed_ids
from deadpan.records import ANY_SOURCE, Notice
from deadpan.store import mentions, totals
from deadpan.store.labels import Labels
from deadpan.store.rows import AMONG, as_json

#: Removed names by source, each with the time after which an author's posts are spared.
Gone = dict[PostKey, float | None]
_REJECT = "reject:"


class Copy(NamedTuple):
    """A row of `copies`: a removal of `name` erases `holder` too."""

    name: str
    source: str
    holder: str
    same_post: bool = False
    created: float | None = None


def reject_name(seq: int) -> str:
    return f"{_REJECT}{seq}"


def same_post(source: str, ids: Sequence[str]) -> list[Copy]:
    """The removal of any of these ids removes them all."""
    first, *others = dict.fromkeys(map(post_name, ids))
    pairs = (pair for other in others for pair in permutations((first, other)))
    return [Copy(name, source, holder, True) for name, holder in pairs]


def other_ids(connection: Connection, key: PostKey) -> list[str]:
    """The names of a post: the one given, and all that are known to be the same post's."""
    found = connection.execute(
        """WITH RECURSIVE same (id) AS (SELECT :name UNION SELECT holder FROM same JOIN copies
            ON name = same.id AND source = :source AND same_post) SELECT id FROM same""",
        {"source": key[0], "name": post_name(key[1])},
    )
    return [name for (name,) in found]


def remembered(connection: Connection, names: Iterable[str]) -> Gone:
    """The removals of these names, in any source."""
    query = f"SELECT source, id, until FROM erasures WHERE id {AMONG}"
    found = connection.execute(query, (as_json(list(names)),))
    return {(source, name): until for source, name, until in found}


def takes(gone: Gone, source: str, name: str, created: float | None) -> bool:
    """Whether a removal of this name takes a post of that date."""
    return any(
        (each, name) in gone and reaches(gone[each, name], created) for each in (source, ANY_SOURCE)
    )


class Erasure:
    """The erasing that one write does, within its transaction."""

    def __init__(self, connection: Connection, labels: Labels, now: float, kept: bool) -> None:
        #: The verdicts and turns that have lost their text.
        self.reached: list[PostKey] = []
        #: Whether anything was overwritten, of which the write-ahead log has the old bytes.
        self.overwrote = False
        self._connection = connection
        self._labels = labels
        self._stamp = (now, int(kept))

    def apply(self, notices: Iterable[Notice]) -> None:
        """Carry out notices whose authors have been hashed."""
        gone: Gone = {}
        copies: list[Copy] = []
        for notice in notices:
            source, ids = notice.source, removed_ids(notice)
            gone |= dict.fromkeys((source, post_name(post_id)) for post_id in ids)
            if notice.erases_author is not None:
                key = source, author_name(notice.erases_author)
                gone[key] = _later(notice.until, gone.get(key, notice.until))
            if not ids and notice.aliases:
                copies += same_post(source, notice.aliases)
        self.hold(copies)
        self.remove(gone)

    def hold(self, copies: Sequence[Copy]) -> None:
        """Note copies, and erase those whose name is gone already."""
        if not copies:
            return
        self._connection.executemany(
            "INSERT INTO copies VALUES (?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET stored_at = excluded.stored_at,"
            " kept = max(kept, excluded.kept)",
            [(*copy, *self._stamp) for copy in copies],
        )
        gone = remembered(self._connection, {copy.name for copy in copies})
        taken = (copy for copy in copies if takes(gone, copy.source, copy.name, copy.created))
        self.remove(dict.fromkeys((copy.source, copy.holder) for copy in taken))

    def remove(self, gone: Gone) -> None:
        """Erase all that these names reach."""
        done: set[PostKey] = set()
        while gone:
            done.update(gone)
            self._remember(gone)
            following = self._holders(gone) | self._authors_posts(gone)
            before = self._connection.total_changes
            following.update(self._blank_verdicts(gone))
            self._blank_others(gone)
            self._labels.erase(gone)
            self.overwrote |= self._connection.total_changes > before
            gone = dict.fromkeys(following - done)

    def _remember(self, gone: Gone) -> None:
        self._connection.executemany(
            """INSERT INTO erasures (source, id, until, stored_at, kept) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE
            SET kept = max(kept, excluded.kept), until = max(until, excluded.until)""",
            [
                (*key, until, *self._stamp)
                for key, until in gone.items()
                if not key[1].startswith(_REJECT)
            ],
        )

    def _holders(self, gone: Gone) -> set[PostKey]:
        names = as_json([name for _, name in gone])
        everywhere = {name for _, name in gone}
        found = self._connection.execute(
            f"SELECT source, name, holder, created FROM copies WHERE name {AMONG}", (names,)
        )
        holders = {
            (source, holder)
            for source, name, holder, created in found
            if takes(gone, source, name, created) or (source == ANY_SOURCE and name in everywhere)
        }
        # What would have erased these is of no more use, and ties them to their authors.
        self._connection.executemany(
            "DELETE FROM copies WHERE source = ? AND holder = ? AND NOT same_post", list(gone)
        )
        return holders

    def _authors_posts(self, gone: Gone) -> set[PostKey]:
        prefix = author_name("")
        authors = [name.removeprefix(prefix) for _, name in gone if name.startswith(prefix)]
        found = self._connection.execute(
            "SELECT source, id, author, iif(created_at IS NULL, NULL, at) FROM verdicts"
            f" WHERE author {AMONG}",
            (as_json(authors),),
        )
        return {
            (source, post_name(post_id))
            for source, post_id, author, created in found
            if takes(gone, source, author_name(author), created)
        }

    def _blank_verdicts(self, gone: Gone) -> list[PostKey]:
        """Returns their names, since an account's name reaches posts that it does not give."""
        connection = self._connection
        found = connection.execute(
            f"SELECT seq, source, id FROM verdicts WHERE NOT erased AND id {AMONG}",
            (as_json([name for _, name in gone]),),
        )
        rows = [
            (seq, (source, post_id))
            for seq, source, post_id in found
            if mentions.is_among(source, [post_id], gone)
        ]
        rows += mentions.hide(connection, gone)
        seqs = as_json([seq for seq, _ in rows])
        totals.remove_words(connection, seqs)
        # Rows are blanked, not deleted. Deleting makes SQLite move their neighbours between
        # pages, and even secure_delete leaves copies of those behind for a later erasure to miss.
        connection.execute(
            "UPDATE verdicts SET text = '', xphemisms = '[]', author = NULL, url = NULL,"
            f" columns = '{{}}', erased = 1 WHERE seq {AMONG}",
            (seqs,),
        )
        self.reached += [key for _, key in rows]
        return [(source, post_name(post_id)) for _, (source, post_id) in rows]

    def _blank_others(self, gone: Gone) -> None:
        connection = self._connection
        turns = connection.execute(
            f"SELECT source, id FROM turns WHERE text IS NOT NULL AND id {AMONG}",
            (as_json([name for _, name in gone]),),
        )
        taken = [
            (source, name)
            for source, name in turns
            if source == ANY_SOURCE or mentions.is_among(source, [name], gone)
        ]
        connection.executemany("UPDATE turns SET text = NULL WHERE source = ? AND id = ?", taken)
        self.reached += taken
        connection.executemany(
            "UPDATE rejects SET raw = x'' WHERE seq = ?",
            [(name.removeprefix(_REJECT),) for _, name in gone if name.startswith(_REJECT)],
        )


def _later(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else max(one, other)
