"""The count of what became of every record."""

from collections import Counter
from collections.abc import Callable
from typing import get_args

from deadpan.errors import DeadpanError
from deadpan.records import Reject, Status
from deadpan.terminal import printable

_REASONS_SHOWN = 10


class Account:
    """read = each status + repeats + notices + rejected + filtered + resumed.

    Readers count what they read and set aside. Whoever scores the posts counts `statuses`.
    """

    def __init__(self, on_reject: Callable[[Reject], None] | None = None) -> None:
        self.read = 0
        self.statuses: Counter[str] = Counter()
        self.repeats = 0
        self.notices: Counter[str] = Counter()
        self.rejected = 0
        #: Outside the communities or dates that were asked for.
        self.filtered = 0
        #: Already in the output that is being resumed.
        self.resumed = 0
        #: What went wrong with whole files. The run then fails, after doing what it can.
        self.problems: list[str] = []
        self._on_reject = on_reject
        self._reasons = _Tally()
        self._warnings = _Tally()
        self._columns = _Tally()

    @property
    def posts(self) -> int:
        """The distinct posts that were passed on."""
        set_aside = self.repeats + self.notices.total() + self.rejected
        return self.read - set_aside - self.filtered - self.resumed

    @property
    def warnings(self) -> list[str]:
        return self._warnings.lines()

    def reject(self, reject: Reject) -> None:
        """Count a reject, and hand it on to be kept."""
        self.rejected += 1
        self._reasons.add(reject.reason, reject.origin)
        if self._on_reject is not None:
            self._on_reject(reject)

    def warn(self, message: str, origin: str) -> None:
        """Note something that was read, but perhaps not as the user expects."""
        self._warnings.add(message, origin)

    def note_columns(self, columns: str | None, file: str) -> None:
        """Note which column of a file served for what, if it was read by its columns."""
        if columns is not None:
            self._columns.add(columns, file)

    def raise_problems(self) -> None:
        """Raise `DeadpanError` if any file could not be read whole."""
        if self.problems:
            raise DeadpanError("\n".join(self.problems))

    def summary(self) -> str:
        """A sum that adds up, then the columns used, the rejects' reasons and the warnings."""
        unjudged = self.posts - self.statuses.total()
        terms = {
            **{status: self.statuses[status] for status in get_args(Status) if self.statuses},
            **({"not reached" if self.statuses else "posts": unjudged} if unjudged else {}),
            "repeats": self.repeats,
            "notices": self.notices.total(),
            "rejected": self.rejected,
            **({"filtered": self.filtered} if self.filtered else {}),
            **({"resumed": self.resumed} if self.resumed else {}),
        }
        total = " + ".join(f"{count} {name}" for name, count in terms.items())
        lines = [f"{self.read} read = {total}"]
        lines += [f"Columns: {line}" for line in self._columns.lines()[:_REASONS_SHOWN]]
        if self.notices:
            kinds = self.notices.most_common(_REASONS_SHOWN)
            lines.append("Notices: " + ", ".join(f"{kind} ({count})" for kind, count in kinds))
        lines += [f"Rejected: {line}" for line in self._reasons.lines()[:_REASONS_SHOWN]]
        lines += [f"Warning: {line}" for line in self.warnings]
        return "\n".join(map(printable, lines))


class _Tally:
    """Messages, each with its count and the first place where it applied."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, message: str, origin: str) -> None:
        self._counts[message] += 1
        self._first.setdefault(message, origin)

    def lines(self) -> list[str]:
        return [
            f"{self._first[message]}{f' and {count - 1} more' if count > 1 else ''}: {message}"
            for message, count in self._counts.most_common()
        ]
