"""Clears what rewriting leaves behind.

When a row grows, SQLite moves its neighbours to other pages, and leaves copies of their text where
no erasure finds them. So whoever lets rows grow says so, and the file is rebuilt afterwards.
"""

from sqlite3 import Connection


def note_rewriting(connection: Connection) -> None:
    """Call it in the transaction that rewrites, so that no crash can lose the note."""
    connection.execute("DELETE FROM untidy")
    connection.execute("INSERT INTO untidy VALUES (NULL)")


def tidy(connection: Connection) -> bool:
    """False if there was no need. It takes as much free disk again as the file, twice over."""
    (noted,) = connection.execute("SELECT max(seq) FROM untidy").fetchone()
    if noted is None:
        return False
    connection.execute("PRAGMA temp_store = FILE")
    try:
        connection.execute("VACUUM")
    finally:
        connection.execute("PRAGMA temp_store = MEMORY")
    connection.execute("DELETE FROM untidy WHERE seq <= ?", (noted,))
    return True
