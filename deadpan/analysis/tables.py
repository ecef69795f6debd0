"""What every answer can be shown as: tables for people, and tidy rows for programs."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import msgspec

from deadpan.delimited import never_a_formula

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Row(NamedTuple):
    """`span` is a value and its interval, to be drawn. `lines` go under the row."""

    cells: Sequence[str]
    span: tuple[float, float, float] | None = None
    lines: Sequence[str] = ()


class Table(NamedTuple):
    """The first `labels` columns are words, and the rest figures. `empty` stands for no rows."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Row]
    labels: int = 1
    empty: str = ""


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """The answer to one question, for the command line, Python, the page and the report alike."""

    #: What a reader must know before quoting it.
    notes: list[str]
    #: A paragraph to cite.
    method: str
    #: The header of the CSV when there are no rows.
    BARE_COLUMNS: ClassVar[Sequence[str]] = ()

    def tables(self) -> list[Table]:
        """For people."""
        raise NotImplementedError

    def rows(self) -> list[dict[str, Any]]:
        """One tidy table, as `pandas.DataFrame` takes it."""
        raise NotImplementedError

    def figure(self) -> "Figure":
        """A Matplotlib figure, sized for a paper."""
        raise NotImplementedError

    def plot(self, path: Path | str) -> None:
        """Save the figure, as PDF, SVG or PNG by the name's ending."""
        from deadpan.analysis.plots import save

        save(self.figure(), Path(path))

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        found: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return found

    def as_csv(self) -> str:
        """`rows`, with no cell that a spreadsheet would take for a formula."""
        rows = self.rows()
        return as_csv(rows, () if rows else self.BARE_COLUMNS)


def as_csv(rows: Sequence[dict[str, Any]], columns: Sequence[str] = ()) -> str:
    """Rows may lack columns that others have."""
    text = io.StringIO()
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    writer = csv.DictWriter(text, names)
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}"
    return never_a_formula(value) if isinstance(value, str) else value


def percent(share: float, digits: int = 1) -> str:
    return f"{share:.{digits}%}"


def between(low: float, high: float, digits: int = 1) -> str:
    return f"{percent(low, digits)} to {percent(high, digits)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
