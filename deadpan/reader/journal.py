"""A replay's calls and grades on disk, so that resuming it neither overspends nor pays twice."""

import hashlib
import os
import re
from pathlib import Path
from typing import Self

from deadpan.paths import state_folder
from deadpan.reader.calls import Allowance

_CALL, _REFUND = "call", "refund"
_GRADE = re.compile(r"([0-9a-f]{32}) ([0-3])")


class Journal(Allowance):
    """One line for each event. It holds digests of questions, and no text."""

    def __init__(self, path: Path, calls: int, resume: bool) -> None:
        lines = path.read_text(errors="replace").split("\n") if resume and path.exists() else []
        super().__init__(calls - lines.count(_CALL) + lines.count(_REFUND))
        #: What earlier runs were told and may not have written out, by `Question.digest`.
        self.grades = {found[1]: int(found[2]) for found in map(_GRADE.fullmatch, lines) if found}
        self._path = path
        self._calls = calls
        self._mode = "a" if resume else "w"

    @classmethod
    def of(cls, output: Path, calls: int, resume: bool) -> Self:
        """The journal of the replay that writes to `output`."""
        name = hashlib.sha256(os.fsencode(output.resolve())).hexdigest()[:32]
        return cls(state_folder() / "reader" / name, calls, resume)

    def take(self) -> bool:
        taken = super().take()
        if taken:
            self._write(_CALL)
        return taken

    def give_back(self) -> None:
        super().give_back()
        self._write(_REFUND)

    def note(self, digest: str, grade: int) -> None:
        """Keep a grade until its verdict has been written."""
        self._write(f"{digest} {grade}")

    def finish(self) -> None:
        """Every verdict has been written, so keep only the number of calls."""
        self._mode = "w"
        self._write("\n".join([_CALL] * (self._calls - self.left)))

    def _write(self, line: str) -> None:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        with self._path.open(self._mode) as file:
            # The break comes first, so that a line which a crash cut short spoils no other.
            file.write(f"\n{line}")
        self._mode = "a"
