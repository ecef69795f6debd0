"""The embedded daemon's tables. They are in the verdict database, and share its commits."""

from collections.abc import Iterable, Mapping

from deadpan.store import Store
from deadpan.streams.pipeline.linking.state import ENTRY, Changes

# Turns have a table to themselves, since deleting rows makes SQLite leave copies of their
# neighbours behind, which an erasure would miss. Only the oldest turns are ever deleted.
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS state_turns (key BLOB UNIQUE, value BLOB)",
    "CREATE TABLE IF NOT EXISTS state_linking (key BLOB UNIQUE, value BLOB)",
    "CREATE TABLE IF NOT EXISTS state_bookmarks (input TEXT PRIMARY KEY, bookmark BLOB)",
)


class SqliteState:
    """A `linking.state.State`, with the positions in the inputs."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._connection = store.db.conn
        with store.transaction():
            for statement in _SCHEMA:
                self._connection.execute(statement)

    def get(self, key: bytes) -> bytes | None:
        """The value of a key. With a write-ahead log, no lock can make this fail."""
        query = f"SELECT value FROM {_table(key)} WHERE key = ?"
        row = self._connection.execute(query, (key,)).fetchone()
        return row[0] if row else None

    def scan(self, prefix: bytes) -> Iterable[bytes]:
        """The values of the keys that begin with `prefix`."""
        query = f"SELECT value FROM {_table(prefix)} WHERE key BETWEEN ? AND ?"
        return (row[0] for row in self._connection.execute(query, (prefix, prefix + b"\xff")))

    def bookmarks(self) -> dict[str, bytes]:
        """How far each input has been read."""
        return dict(self._store.query("SELECT input, bookmark FROM state_bookmarks"))

    def write(self, changes: Changes, bookmarks: Mapping[str, bytes]) -> None:
        """Call it within the transaction that stores the verdicts."""
        run = self._connection.executemany
        self._make_room(changes)
        for table in ("state_turns", "state_linking"):
            own = [(key, value) for key, value in changes.items() if _table(key) == table]
            run(
                f"INSERT INTO {table} VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2",
                [(key, value) for key, value in own if value is not None],
            )
            run(f"DELETE FROM {table} WHERE key = ?", [(key,) for key, v in own if v is None])
        run("REPLACE INTO state_bookmarks VALUES (?, ?)", bookmarks.items())
        if not all(bookmarks.values()):
            self._connection.execute("DELETE FROM state_bookmarks WHERE bookmark = x''")

    def _make_room(self, changes: Changes) -> None:
        """A turn that grows is written anew at the end, since growing would move its neighbours.

        Its old row is emptied, and goes when the rows around it are evicted.
        """
        turns = [(key, value) for key, value in changes.items() if key.startswith(ENTRY)]
        self._connection.executemany(
            "UPDATE state_turns SET key = NULL, value = NULL WHERE key = ? AND length(value) < ?",
            [(key, len(value)) for key, value in turns if value is not None],
        )
        self._connection.executemany(
            "DELETE FROM state_turns WHERE key IS NULL"
            " AND rowid < (SELECT rowid FROM state_turns WHERE key = ?)",
            [(key,) for key, value in turns if value is None][:1],
        )


def _table(key: bytes) -> str:
    return "state_turns" if key.startswith(ENTRY) else "state_linking"
