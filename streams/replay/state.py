"""Thread state in a replay's scratch database."""

import sqlite3
from collections.abc import Iterable

from deadpan.streams.pipeline.linking.state import Changes

#: Of changes held in memory, counting what a dictionary spends on each.
_HELD_BYTES, _BYTES_AN_ENTRY = 12 << 20, 150
#: A byte for each value of a key's hash. Beyond some millions of posts they save little.
_MARKS = 1 << 22


class ScratchState:
    """A `linking.state.State` in a table of its own.

    Most keys that are asked for are new or recent, and neither kind costs a query.
    """

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database = database
        self._table = table
        self._select = f"SELECT value FROM {table} WHERE key = ?"
        self._held: Changes = {}
        self._held_bytes = 0
        #: Where a key's mark is zero, the table has never had it.
        self._marks = bytearray(_MARKS)
        database.execute(f"CREATE TABLE {table} (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID")

    def get(self, key: bytes) -> bytes | None:
        if key in self._held or not self._marks[hash(key) % _MARKS]:
            return self._held.get(key)
        row = self._database.execute(self._select, (key,)).fetchone()
        return row[0] if row else None

    def scan(self, prefix: bytes) -> Iterable[bytes]:
        self._flush()
        query = f"SELECT value FROM {self._table} WHERE key BETWEEN ? AND ?"
        return (row[0] for row in self._database.execute(query, (prefix, prefix + b"\xff")))

    def write(self, changes: Changes) -> None:
        self._held |= changes
        self._held_bytes += _BYTES_AN_ENTRY * len(changes)
        self._held_bytes += sum(map(len, filter(None, changes.values())))
        if self._held_bytes > _HELD_BYTES:
            self._flush()

    def _flush(self) -> None:
        changes, self._held, self._held_bytes = self._held, {}, 0
        for key in changes:
            self._marks[hash(key) % _MARKS] = 1
        run = self._database.executemany
        run(
            f"REPLACE INTO {self._table} VALUES (?, ?)",
            [change for change in changes.items() if change[1] is not None],
        )
        run(
            f"DELETE FROM {self._table} WHERE key = ?",
            [(key,) for key, value in changes.items() if value is None],
        )
