"""Reads a file of post ids and their labels: a two-column table, or JSON Lines."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.streams.formats.columns import find_columns, simplified
from deadpan.streams.formats.fields import label_of

_EXPECTED = "Expected columns such as id and label, or lines such as: t1_k3x9,SARCASM"
_SEPARATORS = ",\t;|"


def read_label_file(path: Path, encoding: str) -> dict[str, bool]:
    """Labels by post id. A row with an empty label is one that nobody has labelled yet."""
    try:
        text = path.read_text(encoding).lstrip("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise DeadpanError(
            f"{path} is not {encoding} text. Name its encoding with --encoding."
        ) from error
    labels: dict[str, bool] = {}
    rows = _json_rows(text, path) if text.lstrip().startswith("{") else _table_rows(text, path)
    for line, post_id, value in rows:
        if value is None or value == "":
            continue
        label = label_of(value)
        if label is None or not post_id:
            raise DeadpanError(
                f"{path}:{line}: expected an id, and a label such as SARCASM, NOT_SARCASM, 1 or 0; "
                f"found {post_id!r:.40} and {value!r:.40}."
            )
        if labels.setdefault(post_id, label) != label:
            raise DeadpanError(f"{path}:{line}: {post_id} already has the opposite label.")
    if not labels:
        raise DeadpanError(f"{path} holds no labels. {_EXPECTED}")
    return labels


def _named_columns(names: list[str]) -> tuple[str, str] | None:
    """The id and label columns, under any of the names that archives may use for them."""
    with_text = names if "text" in map(simplified, names) else [*names, "text"]
    columns = find_columns(tuple(with_text), Reading())
    return (columns.id, columns.label) if columns and columns.id and columns.label else None


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, str, Any]]:
    for line, record in enumerate(text.split("\n"), 1):
        if not record.strip():
            continue
        try:
            row = json.loads(record)
        except (ValueError, RecursionError) as error:
            raise DeadpanError(f"{path}:{line}: not a line of JSON.") from error
        if not isinstance(row, dict) or (named := _named_columns(list(row))) is None:
            raise DeadpanError(f'{path}:{line}: expected an object with "id" and "label".')
        yield line, str(row[named[0]] or ""), row[named[1]]


def _table_rows(text: str, path: Path) -> Iterator[tuple[int, str, Any]]:
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        places, header = None, None
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if places is None and (named := _named_columns(cells)):
                    places, header = [cells.index(name) for name in named], cells
                elif places is None and len(cells) == 2 and label_of(cells[1]) is not None:
                    places = [0, 1]
                if places is not None and cells != header and any(cells):
                    if len(cells) <= places[0] or (len(cells) == 1 and len(cells[0].split()) > 1):
                        raise DeadpanError(f"{path}:{reader.line_num}: the row has too few cells.")
                    cells += [""] * places[1]
                    yield reader.line_num, cells[places[0]], cells[places[1]]
        except csv.Error as error:
            raise DeadpanError(f"{path}:{reader.line_num}: {error}. {_EXPECTED}") from error
        if places is not None:
            return
