"""The lexicon database: reviewed changes and their history, the queue, and discovery's counts.

Only changes are stored, never the lexicon itself, so they carry over to a newer built-in lexicon
and to edited files.
"""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.records import Stats
from deadpan.lexicon_updater.review.schema import LEXICON
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.lexicon_file import read_entries
from deadpan.store.connection import explained

FILE_NAME = "lexicon.db"
_WAIT_SECONDS = 60.0

Key = tuple[str, str]
logger = logging.getLogger(__name__)


class LexiconDatabase:
    """Safe in any thread and process: each call has a connection of its own.

    `files` are the user's lexicon files. Given None, they are those that the daemon last ran
    with, so that a reviewer's commands see what it sees.
    """

    def __init__(self, path: Path, files: Sequence[Path] | None = ()) -> None:
        self.path = path
        with self._connected(create=True) as db:
            self.files = _daemons_files(db) if files is None else tuple(map(Path.absolute, files))
        self._stamps = self._stamp_files()
        self._own = self._read_files()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. Keep it short: it holds writers up."""
        with self._connected() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is undone if the block fails or the process dies."""
        with self._connected() as db:
            db.execute("PRAGMA foreign_keys = ON")
            # Readers are locked out only once pages reach the file, so put that off to the end.
            db.execute("PRAGMA cache_spill = OFF")
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.commit()

    def revision(self) -> int:
        """Grows with every change, rollbacks included. Cheap enough to poll."""
        with self.reading() as db:
            return latest_revision(db)

    def lexicon(self) -> Lexicon:
        """The built-in lexicon and the user's files, with the reviewed changes."""
        with self.reading() as db:
            return Lexicon(self.entries(db).values())

    def entries(self, db: sqlite3.Connection, *, muting: bool = True) -> dict[Key, Entry]:
        """Where a file and a review disagree on a phrase, the later of the two stands."""
        own = self.own_entries()
        unreviewed = Lexicon([*Lexicon.builtin().entries, *self._own])
        entries = {entry.key: entry for entry in unreviewed.entries}
        edits = db.execute(
            "SELECT phrase, topic, entry, shadowed FROM edits"
            " WHERE until IS NULL ORDER BY entry IS NULL"
        )
        for phrase, topic, entry, shadowed in edits:
            key = phrase, topic
            if entry is None:
                if muting and key in entries:
                    entries[key] = msgspec.structs.replace(entries[key], prior=0.0)
            elif key not in own or own[key] == msgspec.json.decode(shadowed, type=Entry | None):
                entries[key] = msgspec.json.decode(entry, type=Entry)
        return entries

    def own_entries(self) -> dict[Key, Entry]:
        """The user's files as they now are. A file that an edit has broken keeps its last state."""
        stamps = self._stamp_files()
        if stamps != self._stamps:
            try:
                self._own = self._read_files()
            except DeadpanError as error:
                logger.warning("Keeping the lexicon files as they were: %s", error)
            self._stamps = stamps
        return {entry.key: entry for entry in self._own}

    def take_daemons_files(self) -> None:
        """Use the files that the daemon now runs with."""
        with self.reading() as db:
            self.files = _daemons_files(db)

    def follow_files(self) -> None:
        """Make these the daemon's files, and make a revision if their content has changed.

        It is for the recorder alone: two callers with different files would take turns for ever.
        """
        now = {
            "files": msgspec.json.encode(list(map(str, self.files))),
            "files_version": Lexicon(self.own_entries().values()).version,
        }
        with self.reading() as db:
            before = {name: get_state(db, name, None) for name in now}
        if now == before:
            return
        with self.writing() as db:
            set_state(db, **now)
            if before["files_version"] not in (None, now["files_version"]):
                add_revision(db, "Read the changed lexicon files", undo_of(db, latest_revision(db)))

    def stats(self) -> Stats:
        """What the metrics report."""
        with self.reading() as db:
            return Stats(
                revision=latest_revision(db),
                cycles=get_state(db, "cycles", 0),
                failures=get_state(db, "failures", 0),
                last_success=get_state(db, "last_success", None),
                last_seconds=get_state(db, "last_seconds", None),
                waiting=db.execute("SELECT count(*) FROM queue WHERE NOT decided").fetchone()[0],
            )

    def verdicts_path(self) -> Path | None:
        """The verdict database of the daemon that last ran with this one."""
        with self.reading() as db:
            path = get_state(db, "verdicts", None)
        return Path(os.fsdecode(path)) if path else None

    def tidy(self) -> None:
        """Rewrite the file if text was removed: SQLite leaves stray copies of moved rows."""
        with self._connected() as db:
            if get_state(db, "untidy", False):
                db.execute("VACUUM")
                set_state(db, untidy=False)

    @contextmanager
    def _connected(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        # It keeps the default rollback journal, which unlike a write-ahead log holds no old text.
        with (
            closing(LEXICON.open(self.path, _WAIT_SECONDS, create=create)) as db,
            explained(self.path),
        ):
            yield db.conn

    def _stamp_files(self) -> list[tuple[int, int]]:
        found = [file.stat() for file in self.files if file.exists()]
        return [(status.st_mtime_ns, status.st_size) for status in found]

    def _read_files(self) -> list[Entry]:
        return [entry for file in self.files for entry in read_entries(file)]


def get_state(db: sqlite3.Connection, name: str, default: Any) -> Any:
    """A single named value."""
    row = db.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
    return row[0] if row else default


def set_state(db: sqlite3.Connection, **values: object) -> None:
    """Store single named values."""
    db.executemany("REPLACE INTO state VALUES (?, ?)", values.items())


def latest_revision(db: sqlite3.Connection) -> int:
    """0 until the first change."""
    return int(db.execute("SELECT coalesce(max(revision), 0) FROM revisions").fetchone()[0])


def undo_of(db: sqlite3.Connection, revision: int) -> int | None:
    """The revision before the last reviewed change that still holds in this one, if any does."""
    row = db.execute("SELECT undo FROM revisions WHERE revision = ?", (revision,)).fetchone()
    return row[0] if row else None


def add_revision(db: sqlite3.Connection, description: str, undo: int | None) -> int:
    """Number a change."""
    revision = latest_revision(db) + 1
    db.execute(
        "INSERT INTO revisions VALUES (?, ?, ?, ?)", (revision, time.time(), description, undo)
    )
    return revision


def _daemons_files(db: sqlite3.Connection) -> tuple[Path, ...]:
    return tuple(map(Path, msgspec.json.decode(get_state(db, "files", "[]"))))
