"""The tables with a row for each post, and for each tag."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadpan.exports.kept import KeptTypes
from deadpan.exports.reading import COLUMNS, Batch
from deadpan.records import SENTIMENTS
from deadpan.store import Store
from deadpan.streams.replay.formats import moved

#: What says who wrote what.
_PERSONAL = ("author", "text", "url")
_POSTS = (
    *("key", "source", "id", "thread_id", "prior_key", "context_complete", "community", "author"),
    *("created_at", "edited_at", "status", "erased", "text", "score", "flagged", "marker"),
    *("reader_grade", "literal", "divergence", "dimorphism", "intended", "sentiment"),
    *("euphemisms", "dysphemisms", "tracks", "url", "model_version", "lexicon_version"),
)
_TAG = {
    **dict.fromkeys(("phrase", "topic", "kind", "meaning"), pa.string()),
    "confidence": pa.float64(),
    "start": pa.int32(),
    "end": pa.int32(),
    "text": pa.string(),
}


class PostRows:
    """A row for each verdict, scored or not."""

    def __init__(self, store: Store, *, text: bool) -> None:
        self.kept = KeptTypes(store, _POSTS)
        left_out = () if text else _PERSONAL
        self.needs = [name for name in COLUMNS if name not in left_out]
        self._titles = [name for name in _POSTS if name not in left_out]

    def rows(self, batch: Batch) -> pa.Table:
        posts = batch.posts
        tagged = pc.and_not(pc.is_valid(posts["score"]), posts["erased"])
        made = {
            "key": _key(posts, "id"),
            "prior_key": _key(posts, "prior_id"),
            "sentiment": pc.take(SENTIMENTS, pc.add(pc.sign(posts["intended"]), 1).cast("int8")),
            "euphemisms": pc.if_else(tagged, count_tags(batch, "euphemism"), None),
            "dysphemisms": pc.if_else(tagged, count_tags(batch, "dysphemism"), None),
            "tracks": from_json(posts["tracks"], lambda names: "; ".join(names) or None, "string"),
        }
        own = {name: made[name] if name in made else posts[name] for name in self._titles}
        return pa.table(own | self.kept.arrays(batch.kept))


class TagRows:
    """A row for each tagged phrase. `in_cells` fits its offsets to the text as CSV has it."""

    def __init__(self, *, in_cells: bool) -> None:
        self._in_cells = in_cells
        self.needs = ["source", "id", "community", "created_at", "score", "flagged"]
        self.needs += ["text"] * in_cells

    def rows(self, batch: Batch) -> pa.Table:
        places, tags = list(batch.tags), list(batch.tags.values())
        if self._in_cells:
            texts = batch.posts["text"].take(pa.array(places, pa.int64()))
            tags = list(map(moved, tags, texts.to_pylist()))
        repeated = np.repeat(np.array(places, np.int64), list(map(len, tags)))
        posts = batch.posts.select([name for name in self.needs if name != "text"]).take(repeated)
        flat = [tag for each in tags for tag in each]
        return pa.table(
            {
                "key": _key(posts, "id"),
                **{name: posts[name] for name in posts.column_names},
                **{
                    name: pa.array([getattr(tag, name) for tag in flat], kind)
                    for name, kind in _TAG.items()
                },
            }
        )


def count_tags(batch: Batch, kind: str) -> pa.Array:
    """How many of each post's tags are of a kind."""
    places = [place for place, tags in batch.tags.items() for tag in tags if tag.kind == kind]
    return pa.array(np.bincount(np.array(places, int), minlength=len(batch.posts)), pa.int32())


def from_json(column: Any, convert: Callable[[Any], object], kind: Any) -> Any:
    """Convert a column of JSON that has few distinct values."""
    distinct = pc.unique(column)
    values = [convert(msgspec.json.decode(each)) for each in distinct.to_pylist()]
    return pa.array(values, kind).take(pc.index_in(column, distinct))


def _key(posts: pa.Table, ids: str) -> Any:
    """Unique across sources, and never taken for a number, which would round a long id."""
    return pc.binary_join_element_wise(posts["source"], posts[ids], ":")
