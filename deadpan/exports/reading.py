"""Reads the verdicts in a scope as Arrow tables of a bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, count
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from deadpan.analysis.scope import Scope
from deadpan.reader.rubric import HIGHEST_GRADE
from deadpan.records import READER, Xphemism
from deadpan.store import Store
from deadpan.store.rows import GRADED

TIME = pa.timestamp("ms", "UTC")
_TEXT, _FLAG, _NUMBER = pa.string(), pa.bool_(), pa.float64()
#: Each column's SQL and type.
COLUMNS: dict[str, tuple[str, Any]] = {
    "source": ("source", _TEXT),
    "id": ("id", _TEXT),
    "thread_id": ("thread_id", _TEXT),
    "prior_id": ("json_extract(context_ids, '$[#-1]')", _TEXT),
    "context_complete": ("context_complete", _FLAG),
    "community": ("community", _TEXT),
    "author": ("author", _TEXT),
    "created_at": ("iif(created_at IS NULL, NULL, at * 1000)", TIME),
    "edited_at": ("strftime('%s', edited_at) * 1000", TIME),
    "status": ("status", _TEXT),
    "erased": ("erased", _FLAG),
    "text": ("nullif(text, '')", _TEXT),
    "score": ("score", _NUMBER),
    "flagged": ("flagged", _FLAG),
    "marker": ("marker", _FLAG),
    "reader_grade": (
        f"iif({GRADED}, CAST(json_extract(members, '$.{READER}') * {HIGHEST_GRADE} + 0.5 AS INT),"
        " NULL)",
        pa.int32(),
    ),
    **{name: (name, _NUMBER) for name in ("literal", "divergence", "dimorphism", "intended")},
    "tracks": ("tracks", _TEXT),
    "url": ("url", _TEXT),
    "model_version": ("model_version", _TEXT),
    "lexicon_version": ("lexicon_version", _TEXT),
}
#: Few enough for the longest texts that there can be.
_POSITIONS_AT_ONCE = 400
_BATCH_CHARACTERS = 16 << 20
_decode_tags = msgspec.json.Decoder(list[list[Xphemism]]).decode


class Batch(NamedTuple):
    """Posts, with what the store holds of them as JSON."""

    posts: pa.Table
    #: The tags of each post that has any, by its place in `posts`.
    tags: dict[int, list[Xphemism]]
    #: The posts' kept columns, as a few JSON lists.
    kept: Sequence[str]


def read_batches(store: Store, scope: Scope, names: Sequence[str]) -> Iterator[Batch]:
    """In the order of storing, with these of `COLUMNS`. There is always one, if only empty."""
    # Values travel as JSON arrays, which takes a third of the time of a tuple for each row.
    values = [*(COLUMNS[name][0] for name in names), "xphemisms != '[]'"]
    arrays = [f"json_group_array({each})" for each in values]
    arrays += [joined("nullif(xphemisms, '[]')"), joined("columns")]
    stretches: list[Sequence[str]] = [["[]"] * len(arrays)]
    size = 0
    for stretch in in_stretches(store, scope, ", ".join(arrays)):
        if size >= _BATCH_CHARACTERS:
            yield _batch(names, stretches)
            stretches, size = [], 0
        stretches.append(stretch)
        size += sum(map(len, stretch))
    yield _batch(names, stretches)


def joined(column: str) -> str:
    """The aggregate that makes one list of a column of JSON."""
    return f"'[' || coalesce(group_concat({column}), '') || ']'"


def in_stretches(store: Store, scope: Scope, aggregates: str, among: str = "true") -> Iterator[Any]:
    """The row of `aggregates` for each short stretch of the verdicts."""
    conditions, parameters = scope.sql()
    query = f"""SELECT {aggregates} FROM verdicts NOT INDEXED
        WHERE seq >= :first AND seq < :first + {_POSITIONS_AT_ONCE} AND {among} {conditions}"""
    ((first,),) = store.query("SELECT coalesce(min(seq), 1) FROM verdicts")
    for start in range(first, store.last_position() + 1, _POSITIONS_AT_ONCE):
        yield store.query(query, {**parameters, "first": start})[0]


def _batch(names: Sequence[str], stretches: list[Sequence[str]]) -> Batch:
    *columns, tagged, tags, kept = zip(*stretches, strict=True)
    arrays = {}
    for name, lists in zip(names, columns, strict=True):
        kind = COLUMNS[name][1]
        arrays[name] = pa.array(_decoded(lists), pa.int8() if kind == _FLAG else kind).cast(kind)
    places = compress(count(), _decoded(tagged))
    found = dict(zip(places, _decoded(tags, _decode_tags), strict=True))
    return Batch(pa.table(arrays), found, kept)


def _decoded(lists: Iterable[str], decode: Callable[[str], Any] = msgspec.json.decode) -> list[Any]:
    values = []
    for each in lists:
        values += decode(each)
    return values
