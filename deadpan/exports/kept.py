"""Gives each kept input column one type, whichever formats its values came in."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from deadpan.analysis.scope import Scope
from deadpan.exports.reading import in_stretches, joined
from deadpan.store import Store
from deadpan.streams.formats.fields import BLANKS
from deadpan.streams.formats.kept import column_titles

#: Leading zeros make a code, and more digits an id. pandas writes `5.0` in a column with gaps.
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.0+)?")
_FRACTION = re.compile(
    r"-?(?:(?:0|[1-9][0-9]{0,14})?\.[0-9]+|[0-9](?:\.[0-9]+)?[eE][-+][0-9]{1,2})"
)
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_MISSING = frozenset({None, *BLANKS, "n/a", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!"})
_ID = re.compile(r"(?i:(?:^|[\W_])id)$|[a-z]I[dD]$")


class _Kind(NamedTuple):
    type: pa.DataType
    read: Callable[[Any], object]


_FLAG = _Kind(pa.bool_(), lambda value: str(value).strip().lower() == "true")
_COUNT = _Kind(pa.int64(), lambda value: int(float(value)))
_NUMBER = _Kind(pa.float64(), float)
_TEXT = _Kind(pa.string(), lambda value: str(value).lower() if type(value) is bool else str(value))
#: A cell such as `1.200`. Among whole numbers alone, it may be twelve hundred.
_DOUBTFUL = _Kind(pa.null(), float)


class KeptTypes:
    """Settled over the whole database, so that every export of it agrees."""

    def __init__(self, store: Store, taken: Collection[str]) -> None:
        found: defaultdict[str, set[_Kind | None]] = defaultdict(set)
        for (stretch,) in in_stretches(store, Scope(), joined("columns"), "columns != '{}'"):
            rows = msgspec.json.decode(stretch)
            for name in set().union(*rows):
                if _TEXT not in found[name]:
                    cells = {(type(cell := row.get(name)), cell) for row in rows}
                    found[name].update(_kind_of(cell) for _, cell in cells)
        self._kinds = {name: _common(name, found[name] - {None}) for name in sorted(found)}
        self._titles = column_titles(self._kinds, taken)
        #: What the user would not expect.
        self.notes = [
            f"The input's {old} is the column {new}."
            for old, new in self._titles.items()
            if old != new
        ]
        self.notes += [
            f"The column {self._titles[name]} is text, since not all its values are plain numbers."
            for name, kind in self._kinds.items()
            if kind is _TEXT and found[name] & {_COUNT, _NUMBER} and not _ID.search(name)
        ]

    def arrays(self, stretches: Iterable[str]) -> dict[str, pa.Array]:
        """By title."""
        values: dict[str, list[object]] = {name: [] for name in self._kinds}
        for stretch in stretches if values else ():
            rows = msgspec.json.decode(stretch)
            for name, kind in self._kinds.items():
                blanks = {None} if kind is _TEXT else _MISSING
                cells = (row.get(name) for row in rows)
                values[name] += [None if cell in blanks else kind.read(cell) for cell in cells]
        return {
            self._titles[name]: pa.array(values[name], kind.type)
            for name, kind in self._kinds.items()
        }


def _kind_of(cell: object) -> _Kind | None:
    if cell in _MISSING:
        return None
    if (value := str(cell).strip()).lower() in ("true", "false"):
        return _FLAG
    if isinstance(cell, str) and _GROUPED.fullmatch(value):
        return _DOUBTFUL
    if _WHOLE.fullmatch(value):
        return _COUNT
    return _NUMBER if _FRACTION.fullmatch(value) else _TEXT


def _common(name: str, kinds: set[_Kind | None]) -> _Kind:
    if not kinds or kinds == {_COUNT, _DOUBTFUL} or _ID.search(name):
        return _TEXT
    if kinds == {_FLAG}:
        return _FLAG
    if kinds == {_COUNT}:
        return _COUNT
    return _NUMBER if kinds <= {_COUNT, _NUMBER, _DOUBTFUL} else _TEXT
