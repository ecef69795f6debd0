"""Where a replay's verdicts and rejects go. Nothing is created before there is something for it."""

import csv
import fcntl
import os
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import BinaryIO

from deadpan.errors import DeadpanError
from deadpan.identity import post_name
from deadpan.records import Reject, Verdict, Versions
from deadpan.streams.replay.formats import Format, json_lines

STANDARD_OUTPUT = Path("-")
_WRITTEN = "FROM written WHERE source = ? AND name = ?"


def holds_data(path: Path) -> bool:
    """Whether writing here would destroy something. A device or a pipe has nothing to lose."""
    return path != STANDARD_OUTPUT and path.is_file() and path.stat().st_size > 0


def check_versions(path: Path, found: Versions, wanted: Versions) -> None:
    """Refuse to resume what another model or lexicon began."""
    if found != wanted:
        raise DeadpanError(
            f"{path} was written with model {found.model} and lexicon {found.lexicon}, not "
            f"{wanted.model} and {wanted.lexicon}. Resume with the same --model and --lexicon, "
            "or write to a new file. `deadpan rescore` brings a database up to date."
        )


class VerdictFile:
    """A file of verdicts, flushed after each batch so that an interrupted run can be resumed."""

    def __init__(self, path: Path, form: Format) -> None:
        self._path = path
        self._form = form
        self._file: BinaryIO | None = None
        self._kept_bytes = 0
        self._scratch: sqlite3.Connection | None = None

    def resume(self, scratch: sqlite3.Connection, versions: Versions) -> None:
        """Note the verdicts that the file has, which will then be kept and not written again."""
        if not holds_data(self._path):
            return
        self._scratch = scratch
        scratch.execute("CREATE TABLE written (source, name, PRIMARY KEY (source, name))")
        with self._path.open("rb") as file:
            self._lock(file)
            try:
                for verdict, end in self._form.written(file):
                    check_versions(self._path, verdict.versions, versions)
                    key = (verdict.source, post_name(verdict.id))
                    scratch.execute("INSERT OR IGNORE INTO written VALUES (?, ?)", key)
                    self._kept_bytes = end
            except (ValueError, csv.Error) as error:
                raise DeadpanError(
                    f"Cannot resume {self._path}: it holds something other than a replay's "
                    "verdicts in this format. It has been left as it is."
                ) from error

    def update(self, updated: Callable[[Verdict], Verdict | None]) -> None:
        """Put what `updated` gives in place of each verdict of a resumed file. None drops it."""
        if self._scratch is None:
            return
        path = self._path.resolve()
        with path.open("rb") as file, path.open("rb") as original:
            self._lock(file)
            if all(updated(old) == old for old, _ in self._form.written(file)):
                return
            file.seek(0)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
                draft.write(original.read(len(self._form.header)))
                for old, end in self._form.written(file):
                    line = original.read(end - original.tell())
                    if (new := updated(old)) is None:
                        self._scratch.execute(f"DELETE {_WRITTEN}", (old.source, post_name(old.id)))
                    else:
                        draft.write(line if new == old else self._form.amended(line, old, new))
                self._kept_bytes = draft.tell()
            shutil.copymode(path, draft.name)
            Path(draft.name).replace(path)

    def has(self, source: str, post_id: str) -> bool:
        """Whether the file had this post's verdict when it was resumed."""
        if self._scratch is None:
            return False
        key = (self._form.as_written(source), post_name(self._form.as_written(post_id)))
        return self._scratch.execute(f"SELECT 1 {_WRITTEN}", key).fetchone() is not None

    def write(self, verdicts: Sequence[Verdict]) -> None:
        """Add a batch. The first call creates the file, or cuts it back to what is kept."""
        data = self._form.encode(
            [verdict for verdict in verdicts if not self.has(verdict.source, verdict.id)]
        )
        if self._file is None:
            self._file = self._open()
            data = data if self._kept_bytes else self._form.header + data
        self._file.write(data)
        self._file.flush()

    def close(self) -> None:
        if self._file is not None and self._path != STANDARD_OUTPUT:
            self._file.close()

    def _open(self) -> BinaryIO:
        if self._path == STANDARD_OUTPUT:
            return sys.stdout.buffer
        self._path.parent.mkdir(parents=True, exist_ok=True)
        file = self._path.open("ab")
        if self._path.is_file():
            self._lock(file)
            file.truncate(self._kept_bytes)
        return file

    def _lock(self, file: BinaryIO) -> None:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise DeadpanError(f"Another replay is writing {self._path}.") from None


class RejectsFile:
    """Rejects as JSON Lines: `file`, `line`, `reason` and the `record` itself."""

    def __init__(self, path: Path, *, chosen: bool) -> None:
        #: A name that the user has not `chosen` gets a number if it is taken.
        self.path = path
        self._chosen = chosen
        self._file: BinaryIO | None = None

    def write(self, reject: Reject) -> None:
        """Bytes that are not UTF-8 are kept as `\\xNN`."""
        if self._file is None:
            self._file = self._open()
        file, _, line = reject.origin.rpartition(":")
        record = reject.raw.decode(errors="backslashreplace")
        entry = {"file": file, "line": int(line), "reason": reject.reason, "record": record}
        self._file.write(json_lines([entry]))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _open(self) -> BinaryIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self._chosen:
            return self.path.open("wb")
        stem = self.path.stem
        for number in count(2):
            try:
                return self.path.open("xb")
            except FileExistsError:
                self.path = self.path.with_stem(f"{stem}-{number}")
        raise AssertionError


def same_file(one: Path, other: Path) -> bool:
    """Whether two paths name one regular file, be it through links or not yet there."""
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
