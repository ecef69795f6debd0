"""Splits CSV and its relatives into cells, for every table that Deadpan reads."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from deadpan.errors import DeadpanError

MAX_ROW_BYTES = 4 * 2**20
#: The byte-order marks of files joined together, padding, and the end-of-file mark of DOS.
STRAY = "\ufeff\0\x1a"
#: Title rows and terms of use may come before a table, but not without end.
PREAMBLE_LINES = 100
_SEPARATORS = ",\t;|"
_CELL_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))

#: How well a line's cells suit the wanted table, as its header or first row. 0 is not at all.
Fit = Callable[[list[str]], int]


class Layout(NamedTuple):
    """What a table's first line shows."""

    cells: tuple[str, ...]
    separator: str
    #: Typed by hand, with a space after each separator.
    spaced: bool


class BrokenRowError(ValueError):
    """A row cannot be split. The message says why, and quotes none of it."""


def layout_of(line: str, fit: Fit) -> Layout | None:
    """Split a line by the separator under which it fits best."""
    line = line.strip(STRAY + "\r\n")
    fitting = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            cells = [cell.strip() for cell in row]
            if score := fit(cells):
                layout = Layout(tuple(cells), separator, f"{separator} " in line)
                fitting.append(((score, len(cells)), layout))
    return max(fitting, key=lambda each: each[0])[1] if fitting else None


def split_row(
    lines: Callable[[], Iterator[str]], layout: Layout, *, bare_quotes: bool = True
) -> list[str]:
    """The cells of the next row. Each call of `lines` starts again at its first line.

    The row ends with the last line that was drawn. With `bare_quotes`, a quotation mark that
    would break the row, or swallow the rows that follow, is only text.
    """
    separator, width = layout.separator, len(layout.cells)
    first = next(lines(), "").rstrip("\r\n")
    if '"' not in first:
        cells = first.split(separator)
        if not any(map(str.strip, cells[width:])):
            return [cell.lstrip(" ") for cell in cells] if layout.spaced else cells
    unclosed = False
    for spaced in (layout.spaced, True):
        drawn: list[str] = []
        try:
            rows = csv.reader(
                _noted(lines(), drawn), delimiter=separator, strict=True, skipinitialspace=spaced
            )
            cells = next(rows, [])
        except csv.Error:
            unclosed = True
            continue
        unclosed = len(drawn) > 1
        if not any(cells[width:]) and not (bare_quotes and _are_rows(drawn, layout)):
            return cells
    whole = next(lines(), "").endswith("\n") or first.endswith('"')
    cells = [first] if width == 1 else first.split(separator)
    if bare_quotes and len(cells) == width and whole:
        return cells
    if unclosed:
        raise BrokenRowError("the row has a quotation mark that is never closed, or extra cells")
    raise BrokenRowError(f"the row has more cells than the header's {width}")


def _noted(lines: Iterable[str], drawn: list[str]) -> Iterator[str]:
    for line in lines:
        drawn.append(line)
        yield line


def _are_rows(lines: list[str], layout: Layout) -> bool:
    """Whether the lines of one quoted cell are really rows of a table that quotes nothing.

    Only tabs tell: a post's lines may well have as many commas as the header.
    """
    tabs = len(layout.cells) - 1
    if len(lines) < 2 or layout.separator != "\t" or tabs == 0:
        return False
    return all(line.count("\t") == tabs for line in lines if line.strip("\r\n"))


def read_text(path: Path, most_bytes: int) -> str:
    """A small file's text. Raises `DeadpanError` unless it is UTF-8."""
    try:
        return _read_bytes(path, most_bytes).decode().lstrip("\ufeff")
    except UnicodeError as error:
        raise DeadpanError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def read_loosely(path: Path, most_bytes: int, encoding: str = "utf-8") -> str:
    """A small file of which only ids and labels are read, so any of Excel's encodings will do."""
    data = _read_bytes(path, most_bytes)
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise DeadpanError(f"{path} is a workbook. Save it as 'CSV UTF-8'.")
    return loosely_decoded(data, encoding).lstrip("\ufeff")


def loosely_decoded(data: bytes, encoding: str = "utf-8") -> str:
    """`encoding` is for bytes that show no other. What it cannot decode is replaced."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-32" if data.startswith(codecs.BOM_UTF32_LE) else "utf-16"
    elif b"\0" not in data:
        with suppress(UnicodeError):
            return data.decode()
    return data.decode(encoding, errors="replace")


def _read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise DeadpanError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > most_bytes:
        raise DeadpanError(f"{path} is too large: the limit is {most_bytes >> 20} MiB.")
    return data


def read_rows(text: str, path: Path, fit: Fit) -> Iterator[tuple[int, list[str]]]:
    """A whole file's rows with their line numbers, from the first line that fits.

    Cells are stripped, and padded to that line's width. Blank rows are left out, and a broken
    one raises `DeadpanError`.
    """
    lines = io.StringIO(text, newline=None).readlines()
    layouts = (layout_of(line, fit) for line in lines[:PREAMBLE_LINES])
    start, layout = next(((at, each) for at, each in enumerate(layouts) if each), (0, None))
    end = start

    def from_start() -> Iterator[str]:
        nonlocal end
        for end in range(start + 1, len(lines) + 1):
            yield lines[end - 1].lstrip(STRAY) if end == start + 1 else lines[end - 1]

    while layout is not None and start < len(lines):
        try:
            cells = split_row(from_start, layout, bare_quotes=layout.separator == "\t")
        except BrokenRowError as error:
            raise DeadpanError(
                f"{path}:{start + 1}: {error}. Check its double quotes, and put them around a "
                "cell that holds the separator."
            ) from error
        cells = [cell.strip() for cell in cells] + [""] * len(layout.cells)
        if any(cells):
            yield start + 1, cells[: len(layout.cells)]
        start = end


def never_a_formula(cell: str) -> str:
    """A leading apostrophe is how spreadsheets mark a cell as text. `-3` is left a number."""
    cell = _CELL_CONTROLS.sub(" ", cell.replace("\r\n", "\n"))
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
