"""A sample as a spreadsheet, and its labels as they come back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from deadpan.analysis import samples
from deadpan.analysis.samples import Labeller, Labels, Passage, Sample
from deadpan.analysis.tables import as_csv
from deadpan.delimited import loosely_decoded, read_loosely, read_rows
from deadpan.errors import DeadpanError
from deadpan.identity import post_name
from deadpan.store import Store
from deadpan.store.feedback import SAMPLE_ITEM
from deadpan.streams.formats.fields import BLANKS, id_of, is_rounded, label_of

COLUMNS = ("item", "id", "context", "text", "label")
MAX_BYTES = 256 << 20
#: Excel breaks a row whose cell is over 32,767 UTF-16 units.
_CELL = 16_000
_UNSURE = {"?", "unsure", "unclear", "skip"}
_LABEL_COLUMN = re.compile(r"label(?:[\s_:.-]+(.+)|(\d+))?", re.IGNORECASE)
_EXPECTED = "Write 1 for sarcastic, 0 for not, or ? if you cannot tell."


class _Entry(NamedTuple):
    """One row of a labelled file."""

    where: str
    item: str
    id: str
    labels: Labels


def as_sheet(sample: Sample, passages: Mapping[str, Passage]) -> bytes:
    """Nothing in it tells of a post's score: not a column, and not the order of the rows."""
    rows = [
        {
            "item": item.item,
            "id": found.verdict.id,
            "context": "\n\n↳ ".join(_cut(turn, _CELL // 2) for turn in found.context if turn),
            "text": _cut(found.verdict.text, _CELL),
        }
        for item in sample.items
        if (found := passages.get(item.item))
    ]
    # Without the byte-order mark, Excel takes the file for the system's old encoding.
    return as_csv(rows, COLUMNS).encode("utf-8-sig")


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 4]} […]"


def is_sheet(path: Path) -> bool:
    """Whether a file is a sample's spreadsheet, whose posts do not all weigh the same."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = loosely_decoded(file.read(1 << 16))
    item = rf"\b{SAMPLE_ITEM.pattern}\b"
    return bool(re.search(r"(?i)\bitem\b", start) and re.search(item, start))


def is_blank(path: Path) -> bool:
    """Whether a file is empty, or a sample's spreadsheet in which nothing has been written."""
    if not path.is_file() or path.stat().st_size == 0:
        return not path.is_dir()
    if not is_sheet(path):
        return False
    header, *rows = [cells for _, cells in _rows(path)] or [[]]
    return tuple(header) == COLUMNS and not any(cells[-1] for cells in rows)


def read_sheets(
    store: Store, paths: Sequence[Path], number: int | None = None
) -> tuple[Sample, dict[Labeller, Labels]]:
    """The sample that the files are of, and their labels. Each file's name is its labeller's."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise DeadpanError("A file of labels is named twice.")
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    entries = [e for path, name in zip(paths, names, strict=True) for e in _entries(path, name)]
    candidates: Sequence[int | None] = (samples.numbers(store) if number is None else []) or [
        number
    ]
    # The sample that has most of the rows; of two that have, the one that they fill best.
    sample, items = max(
        ((each, _items(each, entries)) for each in (samples.load(store, n) for n in candidates)),
        key=lambda pair: (sum(map(bool, pair[1])), -len(pair[0].items)),
    )
    labels: dict[Labeller, Labels] = {}
    for entry, item in zip(entries, items, strict=True):
        if item is None and entry.labels:
            raise DeadpanError(f"{entry.where}: {_unmatched(entry, sample)}")
        for name, label in entry.labels.items():
            given = labels.setdefault(Labeller(name, "file"), {})
            if given.setdefault(item or "", label) != label:
                raise DeadpanError(f"{entry.where}: an earlier row gives this post another label.")
    return sample, labels


def _items(sample: Sample, entries: Sequence[_Entry]) -> list[str | None]:
    """Each row's post: by `item`, which survives a spreadsheet, or else by `id`."""
    known = {item.item for item in sample.items}
    by_id: dict[str, str | None] = {}
    for item in sample.items:
        by_id[item.id] = None if item.id in by_id else item.item
    found = []
    for entry in entries:
        named = by_id.get(post_name(entry.id)) or by_id.get(entry.id.removeprefix("'"))
        # A spreadsheet keeps 15 digits, so a longer id may have become its neighbour's.
        exact = not (entry.id.isdigit() and len(entry.id) > 15)
        if entry.item in known and named not in (None, entry.item) and exact:
            raise DeadpanError(
                f"{entry.where}: the item and the id are those of different posts. Was one column "
                "sorted without the others?"
            )
        found.append((entry.item if entry.item in known else None) if entry.item else named)
    return found


def _unmatched(entry: _Entry, sample: Sample) -> str:
    if not entry.item and not entry.id:
        return "the row has a label, but no item or id."
    if not entry.item and (is_rounded(entry.id) or re.fullmatch(r"\d{15}0+", entry.id)):
        return (
            f"the id {entry.id.partition('~')[0]} has been rounded by a spreadsheet. Keep the "
            "sample's `item` column, which names each post safely."
        )
    return (
        f"{entry.item or entry.id!r:.60} names no one post of sample {sample.number}. Only posts "
        "that `deadpan sample` drew from this database can give a rate, one sample at a time."
    )


def _entries(path: Path, labeller: str) -> Iterator[_Entry]:
    rows = _rows(path)
    _, header = next(rows, (0, []))
    if not header:
        raise DeadpanError(
            f"{path} has no header with the columns `label`, and `item` or `id`. Fill in the file "
            "that `deadpan sample` wrote, and save it as CSV."
        )
    names = [cell.lower() for cell in header]
    columns = {
        place: (found[1] or found[2] or labeller)
        for place, cell in enumerate(header)
        if (found := _LABEL_COLUMN.fullmatch(cell))
    }
    if len(set(columns.values())) < len(columns):
        raise DeadpanError(f"{path} has two label columns of one name. Try label_ana, label_ben.")
    given = 0
    for line, cells in rows:
        if cells == header:
            continue
        row, where = dict(zip(names, cells, strict=True)), f"{path}:{line}"
        labels = {
            name: _label(cells[place], where)
            for place, name in columns.items()
            if cells[place] not in BLANKS and cells[place].upper() not in BLANKS
        }
        given += len(labels)
        yield _Entry(where, row.get("item", "").lower(), id_of(row.get("id"), {}) or "", labels)
    if not given:
        raise DeadpanError(f"{path} has no labels yet in its `label` column. {_EXPECTED}")


def _label(cell: str, where: str) -> bool | None:
    label = label_of(cell.replace(",", "."))
    if label is None and cell.lower() not in _UNSURE:
        raise DeadpanError(f"{where}: {cell!r:.40} is not a label. {_EXPECTED}")
    return label


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    return read_rows(read_loosely(path, MAX_BYTES), path, _fit)


def _fit(cells: list[str]) -> int:
    named = {"item", "id"} & {cell.lower() for cell in cells}
    return len(named) if any(map(_LABEL_COLUMN.fullmatch, cells)) else 0
