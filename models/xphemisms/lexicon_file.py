"""The lexicon as a CSV file that people edit, by hand or in a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO, cast

from deadpan.delimited import read_rows, read_text
from deadpan.errors import DeadpanError
from deadpan.models.xphemisms.entry import Entry, Grammar

COLUMNS = Entry.__struct_fields__
REQUIRED = ("phrase", "topic", "meaning", "tone")
MAX_BYTES = 16 << 20

# A spreadsheet runs a cell that starts like a formula. A leading apostrophe keeps it text.
_FORMULA = re.compile(r"[\s']*[=+\-@]")
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def write_entries(entries: Iterable[Entry], file: TextIO) -> None:
    """Write what `read_entries` reads. Open the file with `newline=""`."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([_cell(getattr(entry, name)) for name in COLUMNS] for entry in entries)


def read_entries(path: Path) -> list[Entry]:
    """Read a lexicon file whole, or raise DeadpanError with the line and the fix."""
    rows = read_rows(read_text(path, MAX_BYTES), path, _fit)
    header = _header(next(rows, None), path)
    entries: dict[tuple[str, str], Entry] = {}
    for line, row in rows:
        cells = [_unescape(cell) for cell in row]
        if _names(cells) == header or _is_comment(cells):
            continue
        try:
            entry = _parse(header, cells)
        except DeadpanError as error:
            raise DeadpanError(f"{path}:{line}: {error}") from error
        if entries.setdefault(entry.key, entry) != entry:
            raise DeadpanError(
                f"{path}:{line}: {entry.phrase!r} is already listed under {entry.topic}, "
                "with other values. Keep one of the two rows."
            )
    return list(entries.values())


def _cell(value: str | float | tuple[str, ...] | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float):
        return str(float(value))
    text = " ".join((value if isinstance(value, str) else ", ".join(value)).split())
    return f"'{text}" if _FORMULA.match(text) else text


def _unescape(cell: str) -> str:
    cell = " ".join(cell.split())
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.lower() for cell in cells]


def _fit(cells: list[str]) -> int:
    """One of the names alone may be a title."""
    named = len(set(REQUIRED).intersection(_names(cells)))
    return named if named > 1 else 0


def _header(first: tuple[int, list[str]] | None, path: Path) -> list[str]:
    if first is None:
        raise DeadpanError(
            f"{path} has no header. A lexicon is a UTF-8 CSV file that starts: {','.join(REQUIRED)}"
        )
    line, names = first[0], _names(first[1])
    if missing := [name for name in REQUIRED if name not in names]:
        raise DeadpanError(f"{path}:{line}: add the column {' and '.join(missing)}.")
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise DeadpanError(f"{path}:{line}: two columns are named {twice[0]}. Keep one.")
    return names


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and sum(map(bool, cells)) < len(REQUIRED)


def _parse(header: list[str], cells: list[str]) -> Entry:
    row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
    if empty := [name for name in REQUIRED if not row[name]]:
        raise DeadpanError(f"This row has no {' or '.join(empty)}. Fill it in or remove the row.")
    return Entry(
        phrase=row["phrase"],
        topic=row["topic"].lower(),
        meaning=row["meaning"],
        tone=_number(row["tone"], "tone"),
        origin=row["origin"] or "user",
        grammar=cast(Grammar, row["grammar"].lower()),
        prior=_share(row["prior"]) if row["prior"] else None,
        forms=_items(row["forms"]),
        cues=_items(row["cues"]),
        unless=_items(row["unless"]),
    )


def _number(cell: str, column: str) -> float:
    """No tone or share reaches a thousand, so a comma can only be a decimal one."""
    if not _NUMBER.fullmatch(cell):
        raise DeadpanError(f"The {column} is {cell[:40]!r}, which is not a number.")
    return float(cell.replace(",", "."))


def _share(cell: str) -> float:
    if cell.endswith("%"):
        return round(_number(cell[:-1].strip(), "prior") / 100, 6)
    return _number(cell, "prior")


def _items(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split("[,;]", cell))))
