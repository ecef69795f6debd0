"""Reads a file of post ids and their labels: a table, or JSON Lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from deadpan.delimited import read_loosely, read_rows
from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.store.feedback import SAMPLE_ITEM, SAMPLED
from deadpan.streams.formats.columns import find_columns, simplified
from deadpan.streams.formats.fields import BLANKS, Record, id_of, is_rounded, is_true, label_of
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.sources.opening import text_decoder

MAX_BYTES = 256 << 20
_EXPECTED = "Expected columns such as id and label, or lines such as: t1_k3x9,SARCASM"
#: The columns that `is_sampled` reads, as `--keep-column` would name them.
SAMPLE_COLUMNS = (f"{SAMPLED}?", "item?")


class LabelFile(NamedTuple):
    """Labels by post id, and the ids whose labels are a stratified sample's."""

    labels: dict[str, bool]
    sampled: set[str]


def is_sampled(row: Record) -> bool:
    """Whether it comes from a sample's spreadsheet, or is a mark made in labelling a sample."""
    return is_true(row.get(SAMPLED)) or bool(SAMPLE_ITEM.fullmatch(str(row.get("item"))))


def read_label_file(path: Path, encoding: str) -> LabelFile:
    """A row with an empty label is one that nobody has labelled yet."""
    text_decoder(encoding)  # Refuses a mistyped name.
    # `encoding` is that of the posts, which were seldom saved by the same program.
    text = read_loosely(path, MAX_BYTES, encoding)
    labels: dict[str, bool] = {}
    sampled = set()
    rows = _json_rows(text, path) if text.lstrip().startswith("{") else _table_rows(text, path)
    for line, given_id, value, row in rows:
        if value is None or str(value) in BLANKS or str(value).upper() in BLANKS:
            continue
        post_id, label = _id(given_id), label_of(value)
        if label is None or post_id is None:
            raise DeadpanError(
                f"{path}:{line}: expected an id, and a label such as SARCASM, NOT_SARCASM, 1 or 0; "
                f"found {given_id!r:.40} and {value!r:.40}."
            )
        if is_rounded(post_id):
            raise DeadpanError(
                f"{path}:{line}: the id {given_id} has been rounded, and names no one post. "
                "Save the file again with its ids as text."
            )
        if labels.setdefault(post_id, label) != label:
            raise DeadpanError(f"{path}:{line}: {post_id} already has the opposite label.")
        if is_sampled(row):
            sampled.add(post_id)
    if not labels:
        raise DeadpanError(f"{path} holds no labels. {_EXPECTED}")
    return LabelFile(labels, sampled)


def _id(given: Any) -> str | None:
    """An id as the same cell would give it in a file of posts."""
    try:
        return id_of(given, {})
    except UnreadableError:
        return None


def _named_columns(names: list[str]) -> tuple[str, str] | None:
    """The id and label columns, under any of the names that archives may use for them."""
    with_text = names if "text" in map(simplified, names) else [*names, "text"]
    columns = find_columns(tuple(with_text), Reading())
    return (columns.id, columns.label) if columns and columns.id and columns.label else None


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, Any, Any, Record]]:
    for line, record in enumerate(text.split("\n"), 1):
        if not record.strip():
            continue
        try:
            row = parse_json(record.encode(errors="replace"))
        except UnreadableError as error:
            raise DeadpanError(f"{path}:{line}: not a line of JSON.") from error
        if not isinstance(row, dict) or (named := _named_columns(list(row))) is None:
            raise DeadpanError(f'{path}:{line}: expected an object with "id" and "label".')
        yield line, row[named[0]], row[named[1]], row


def _fit(cells: list[str]) -> int:
    """A header, or else a first row of an id and a label."""
    if _named_columns(cells):
        return 2
    return len(cells) == 2 and label_of(cells[1]) is not None


def _table_rows(text: str, path: Path) -> Iterator[tuple[int, Any, Any, Record]]:
    header: list[str] | None = None
    places = [0, 1]
    for number, (line, cells) in enumerate(read_rows(text, path, _fit)):
        if number == 0 and (named := _named_columns(cells)):
            header, places = cells, [cells.index(name) for name in named]
        elif not any(cells[1:]) and len(cells[0].split()) > 1:
            raise DeadpanError(f"{path}:{line}: the row has too few cells.")
        elif cells != header:
            row = dict(zip(map(str.lower, header or ()), cells, strict=False))
            yield line, cells[places[0]], cells[places[1]], row
