"""Opens any of Deadpan's databases, and says plainly why one cannot be used."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqlite_utils import Database, Migrations

from deadpan.errors import DeadpanError

_PASSING_FAULTS = {
    sqlite3.SQLITE_BUSY: "another program has locked it",
    sqlite3.SQLITE_LOCKED: "another program has locked it",
    sqlite3.SQLITE_PROTOCOL: "another program has locked it",
    sqlite3.SQLITE_FULL: "its disk is full",
    # A quota or a file size limit is reported as this, not as a full disk.
    sqlite3.SQLITE_IOERR: "its disk is full or failing",
}
_LASTING_FAULTS = {
    sqlite3.SQLITE_NOTADB: "is not a SQLite database. Name another file",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore a backup, or try sqlite3's .recover",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that it is a file, and its permissions",
    sqlite3.SQLITE_READONLY: "cannot be written. Check its permissions, and its folder's",
}


class StoreUnavailable(DeadpanError):
    """The database is locked or its disk is full. Nothing was written: try again."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's faults into `StoreUnavailable` if they may pass, else `DeadpanError`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _PASSING_FAULTS:
            raise StoreUnavailable(f"Cannot use {path}: {_PASSING_FAULTS[code]}.") from error
        if code in _LASTING_FAULTS:
            raise DeadpanError(f"{path} {_LASTING_FAULTS[code]}.") from error
        raise


@contextmanager
def writing(db: Database) -> Iterator[None]:
    """A transaction that takes the write lock at once, so that it waits rather than fails."""
    db.conn.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.conn.commit()
    except BaseException:
        db.conn.rollback()
        raise


@dataclass(frozen=True)
class Layout:
    """One kind of database. Its format is the number of migrations that it has been through."""

    #: As messages name it.
    kind: str
    #: In the file's header: tells this kind from any other SQLite file.
    application_id: int
    migrations: Migrations

    @cached_property
    def format(self) -> int:
        with closing(Database(memory=True, execute_plugins=False)) as empty:
            return len(self.migrations.pending(empty))

    def open(self, path: Path, timeout: float, *, create: bool = True) -> Database:
        """Create the file, or bring it up to date. Another program's file is left untouched."""
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        with _connected(path, "mode=rwc" if create else "mode=rw", timeout) as db:
            db.execute("PRAGMA secure_delete = ON")
            self._migrate(db, path)
            db.execute("PRAGMA temp_store = MEMORY")
            return db

    def open_for_reading(self, path: Path, timeout: float) -> Database:
        """Open an existing file, even on a read-only disk."""
        # WAL needs a side file even to read. Where none can be made, nobody is writing either.
        frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        with _connected(path, "immutable=1" if frozen else "mode=rw", timeout) as db:
            found = self._format_of(db, path)
            if found == 0:
                raise StoreUnavailable(f"{path} holds nothing yet.")
            if found < self.format and (frozen or not os.access(path, os.W_OK)):
                with closing(db):
                    return self._upgraded_copy(db, path)
            self._migrate(db, path)
            # Not mode=ro, which would leave its side files behind on closing.
            db.execute("PRAGMA query_only = ON")
            return db

    def _upgraded_copy(self, db: Database, path: Path) -> Database:
        """In a nameless file, which the system removes when it is closed."""
        connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        db.conn.backup(connection)
        copy = Database(connection, execute_plugins=False)
        self._migrate(copy, path)
        return copy

    def _migrate(self, db: Database, path: Path) -> None:
        if self._format_of(db, path) == self.format:
            return
        db.execute("PRAGMA secure_delete = ON")
        with writing(db):
            self._format_of(db, path)  # Again under the lock: another release may have been here.
            self.migrations.apply(db)
            db.execute(f"PRAGMA application_id = {self.application_id}")
            db.execute(f"PRAGMA user_version = {self.format}")

    def _format_of(self, db: Database, path: Path) -> int:
        """0 for an empty file."""
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == version == tables == 0:
            return 0
        if application != self.application_id:
            raise DeadpanError(
                f"{path} is a SQLite file, but not a Deadpan {self.kind}. "
                "Name another file, or move this one away."
            )
        if version > self.format:
            raise DeadpanError(
                f"{path} was written by a newer Deadpan (format {version}; this one reads up to "
                f"{self.format}). Upgrade to use it."
            )
        return int(version)


def create_format_1(db: Database, statements: Iterable[str]) -> None:
    """A first migration. Files of format 1 have been through it, but hold no record of that."""
    if db.execute("PRAGMA user_version").fetchone() == (0,):
        for statement in statements:
            db.execute(statement)


@contextmanager
def _connected(path: Path, mode: str, timeout: float) -> Iterator[Database]:
    """Closes the connection only if the block fails."""
    with explained(path):
        connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?{mode}",
            uri=True,
            timeout=timeout,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            yield Database(connection, execute_plugins=False)
        except BaseException:
            connection.close()
            raise
