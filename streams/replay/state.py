"""Thread state in a replay's scratch database."""

import sqlite3
from collections.abc import Iterable

from deadpan.streams.pipeline.linking.state import Changes


class ScratchState:
    """A `linking.state.State` in a table of its own."""

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database = database
        self._table = table
        self._select = f"SELECT value FROM {table} WHERE key = ?"
        database.execute(f"CREATE TABLE {table} (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID")

    def get(self, key: bytes) -> bytes | None:
        row = self._database.execute(self._select, (key,)).fetchone()
        return row[0] if row else None

    def scan(self, prefix: bytes) -> Iterable[bytes]:
        query = f"SELECT value FROM {self._table} WHERE key BETWEEN ? AND ?"
        return (row[0] for row in self._database.execute(query, (prefix, prefix + b"\xff")))

    def write(self, changes: Changes) -> None:
        run = self._database.executemany
        run(
            f"REPLACE INTO {self._table} VALUES (?, ?)",
            [change for change in changes.items() if change[1] is not None],
        )
        run(
            f"DELETE FROM {self._table} WHERE key = ?",
            [(key,) for key, value in changes.items() if value is None],
        )
