"""Opens a database that a command was pointed at, and that a daemon may be using."""

import fcntl
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.store.connection import Layout, explained
from deadpan.store.schema import VERDICTS
from deadpan.store.verdicts import Store

_LOCK_SECONDS = 60


def database_at(path: Path | str) -> Path:
    """A daemon's folder stands for the database in it."""
    path = Path(path)
    return path / "verdicts.db" if path.is_dir() else path


def refuse_early_upgrade(path: Path, layout: Layout) -> None:
    """Opening a file upgrades it, which must wait while a daemon of an earlier release has it."""
    if path.is_file() and 0 < _format_of(path) < layout.format and _has_daemon(path, layout):
        raise DeadpanError(
            f"An earlier release of Deadpan is running on {path}, and could not go on once the "
            "file is upgraded. Restart the daemon with this release first."
        )


def open_existing(path: Path, *, read_only: bool) -> Store:
    """Nothing is created, and no file is upgraded under a daemon of an earlier release."""
    refuse_early_upgrade(path, VERDICTS)
    store = Store.open(path, read_only=True, timeout=_LOCK_SECONDS)
    if read_only:
        return store
    store.close()
    return Store.open(path, keep_forever=True, timeout=_LOCK_SECONDS)


def _format_of(path: Path) -> int:
    """0 if it cannot be told. Opening the file will then say why."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    with suppress(DeadpanError), explained(path), closing(sqlite3.connect(uri, uri=True)) as db:
        return int(db.execute("PRAGMA user_version").fetchone()[0])
    return 0


def _has_daemon(path: Path, layout: Layout) -> bool:
    locks = [Path(f"{path}.lock")]
    if layout is not VERDICTS:
        locks = [path.with_name(f"{role}.lock") for role in ("updater", "recorder", "worker")]
    elif path == database_at(path.parent):
        locks.append(path.with_name("recorder.lock"))
    for lock in filter(Path.is_file, locks):
        with lock.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False
