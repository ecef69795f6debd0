"""Tells apart identical rows that have neither an id nor a date."""

import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from sqlite3 import Connection

from msgspec.structs import replace

from deadpan.records import Post
from deadpan.streams.formats import Decoded
from deadpan.streams.formats.fields import is_content_id
from deadpan.streams.sources.scratch import scratch_database

#: What each line or row holds, with the offset after it.
Earlier = Callable[[], Iterable[tuple[list[Decoded], int]]]


class IdenticalRows:
    """Two rows of a file that both say `lol` are two posts: the second's id ends in `-2`.

    It remembers one file's rows. A reader that resumes often should keep it, or else each time
    the file is read again from its start. A row may be shown to it more than once.
    """

    def __init__(self) -> None:
        self._seen: Connection | None = None

    def distinct(self, records: list[Decoded], offset: int, earlier: Earlier) -> list[Decoded]:
        """The records that end at `offset`, numbered if they have come before.

        `earlier` gives what precedes the place where reading began. It is called at most once,
        and only for a file that has such rows.
        """
        for place, post in enumerate(records):
            if isinstance(post, Post) and post.created is None and is_content_id(post.id):
                seen = self._seen or self._recall(earlier)
                row = (post.id, offset, place)
                (before,) = seen.execute(
                    "SELECT number FROM seen WHERE id = ? AND (offset, place) < (?, ?)"
                    " ORDER BY offset DESC, place DESC LIMIT 1",
                    row,
                ).fetchone() or (0,)
                seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?, ?)", (*row, before + 1))
                if before:
                    records[place] = replace(post, id=f"{post.id}-{before + 1}")
        return records

    def _recall(self, earlier: Earlier) -> Connection:
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        self._seen = stack.enter_context(scratch_database())
        self._seen.execute(
            "CREATE TABLE seen (id, offset, place, number, PRIMARY KEY (id, offset, place))"
            " WITHOUT ROWID"
        )
        for records, offset in earlier():
            self.distinct(records, offset, earlier)
        return self._seen
