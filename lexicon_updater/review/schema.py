"""The lexicon database's tables, and the check that a file is one."""

import sqlite3
from pathlib import Path

from deadpan.errors import DeadpanError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"DPlx")

# `phrase` is always normalised as in `Entry.key`, and times are seconds since the epoch.
_TABLES = (
    "CREATE TABLE state (name TEXT PRIMARY KEY, value)",
    # `undo` is the revision that a plain rollback returns to.
    """CREATE TABLE revisions (
        revision INTEGER PRIMARY KEY, at REAL NOT NULL, description TEXT NOT NULL, undo INTEGER)""",
    # An edit holds from revision `since` up to, but not in, `until`. It is a mute if `entry` is
    # null. `shadowed` is what the user's files said of the phrase when the edit was made.
    """CREATE TABLE edits (
        phrase TEXT NOT NULL, topic TEXT NOT NULL, entry BLOB, shadowed BLOB,
        since INTEGER NOT NULL, until INTEGER)""",
    # The empty topic stands for every topic.
    """CREATE TABLE rejections (
        phrase TEXT, topic TEXT, PRIMARY KEY (phrase, topic)) WITHOUT ROWID""",
    """CREATE TABLE queue (
        phrase TEXT, topic TEXT, score REAL NOT NULL, proposed REAL NOT NULL,
        candidate BLOB NOT NULL, PRIMARY KEY (phrase, topic))""",
    # `stored` is null where the post came from an archive and not from the daemon's stream.
    """CREATE TABLE examples (
        phrase TEXT, topic TEXT, post_id TEXT NOT NULL, example BLOB NOT NULL, stored REAL,
        FOREIGN KEY (phrase, topic) REFERENCES queue ON DELETE CASCADE)""",
    "CREATE INDEX examples_by_candidate ON examples (phrase, topic)",
    "CREATE INDEX examples_by_post ON examples (post_id)",
    """CREATE TABLE corpus (
        id TEXT NOT NULL UNIQUE, text TEXT NOT NULL, author TEXT, thread TEXT,
        stored REAL NOT NULL)""",
    """CREATE TABLE parses (
        post_id TEXT REFERENCES corpus (id) ON DELETE CASCADE, start INTEGER, parse BLOB NOT NULL,
        PRIMARY KEY (post_id, start))""",
    # `day` counts from the epoch. `polarity` sums that of the posts that used the phrase.
    """CREATE TABLE uses (
        day INTEGER, topic TEXT, phrase TEXT, uses INTEGER NOT NULL, polarity REAL NOT NULL,
        PRIMARY KEY (day, topic, phrase)) WITHOUT ROWID""",
)


def prepare(connection: sqlite3.Connection, path: Path) -> None:
    """Lay out an empty file. Another program's file, or a newer one, is refused untouched."""
    if not _is_empty(connection, path):
        return
    connection.execute("BEGIN IMMEDIATE")
    if _is_empty(connection, path):  # Another process may have got here first.
        for statement in _TABLES:
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")
    connection.commit()


def _is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application == version == tables == 0:
        return True
    if application != _APPLICATION_ID:
        raise DeadpanError(f"{path} is a SQLite file, but not a Deadpan lexicon. Move it away.")
    if version > FORMAT:
        raise DeadpanError(
            f"{path} was written by a newer Deadpan (format {version}; this one reads up to "
            f"{FORMAT}). Upgrade to use it."
        )
    return False
