"""Working space that lives in memory while it is small and on disk after that."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from deadpan.errors import DeadpanError

_CACHE_KIB = 64 * 1024


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """A nameless database, which the system removes however the process ends."""
    # A generator that holds it may be resumed by any thread, though by one at a time.
    with closing(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as database:
        database.executescript(
            f"PRAGMA cache_size = -{_CACHE_KIB}; PRAGMA journal_mode = OFF;"
            "PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; BEGIN"
        )
        try:
            yield database
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(
                ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANT")
            ):
                raise
            raise DeadpanError(
                f"Cannot write to disk ({error}). Free some space, or set TMPDIR to a folder with "
                "room for the posts that must be put in order."
            ) from error
