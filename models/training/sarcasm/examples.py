"""Labelled examples: read, prepared, rid of repeats, and split."""

import gzip
import random
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm.batch import Batch, Floats, tweet_column
from deadpan.models.text.preparation import has_marker, prepare
from deadpan.models.training.sarcasm.recipe import DataSet
from deadpan.records import UNKNOWN_SOURCE, Exchange

Labelled = list[tuple[Exchange, bool]]

_ENGLISH = re.compile(
    r"\b(?:the|and|you|of|is|it|my|for|that|this|with|so|in|on|at|be|are|was|i|love|not|what)\b",
    re.IGNORECASE,
)
_NOT_LETTERS = re.compile(r"[\W_]+")


class Example(NamedTuple):
    """A prepared exchange with its label. A missing turn is empty."""

    response: str
    parent: str
    grandparent: str
    source: str
    label: bool
    data_set: str
    held_out: bool


class Samples(NamedTuple):
    """What a recipe names besides the examples that sarcasm is learned from."""

    ordinary_stream: Sequence[Exchange]
    ordinary_replies: Sequence[Exchange]
    forum_posts: Sequence[Example]


def identity(prepared: str) -> str:
    """What copies of one post share, however each set spelt it."""
    return _NOT_LETTERS.sub("", prepared.lower())


class _Row(msgspec.Struct):
    response: str = ""
    text: str = ""
    context: tuple[str, ...] = ()
    source: str = UNKNOWN_SOURCE
    label: Literal["SARCASM", "NOT_SARCASM", "positive", "negative", "neutral"] | None = None


def read_rows(path: Path) -> list[tuple[Exchange, bool | None]]:
    """A recipe's file: gzipped JSON Lines in the shared task's shape, or with `text` alone."""
    try:
        rows = msgspec.json.Decoder(_Row).decode_lines(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise DeadpanError(
            f"Cannot read the recipe's file {path}: {error}. docs/training.md lists what --data "
            "must hold."
        ) from error
    labels: dict[str | None, bool] = {"SARCASM": True, "NOT_SARCASM": False}
    posts = []
    for row in rows:
        parent, grandparent = (*row.context[::-1], None, None)[:2]
        exchange = Exchange(row.response or row.text, parent, grandparent, row.source)
        posts.append((exchange, labels.get(row.label)))
    return posts


def read_set(data_set: DataSet, folder: Path) -> Labelled:
    """The rows of a set that its recipe keeps, in a seeded order."""
    rows = [row for name in data_set.files for row in read_rows(folder / name)]
    random.Random(0).shuffle(rows)
    if data_set.label_by_marker:
        marked = [(post, has_marker(post.response)) for post, _ in rows]
        sarcastic = [row for row in marked if row[1]]
        return sarcastic + [row for row in marked if not row[1]][: len(sarcastic)]
    labelled = [(post, label) for post, label in rows if label is not None]
    if not labelled:
        raise DeadpanError(f"The data set {data_set.name} has no labelled post in {folder}.")
    if data_set.drop_links_and_foreign:
        labelled = [
            (post, label)
            for post, label in labelled
            if "<URL>" not in post.response and _ENGLISH.search(post.response)
        ]
    return labelled[: data_set.limit]


def split(sets: Sequence[tuple[DataSet, Labelled]], excluded: Iterable[str]) -> list[Example]:
    """Prepare every set and hold out its share.

    A response is kept only where it first occurs, and not at all if it is among the `excluded`
    texts, so nothing that a model is judged on was also learned. Replies to one conversation fall
    on the same side of the split.
    """
    seen = {identity(prepare(text)) for text in excluded} | {""}
    examples = []
    for data_set, rows in sets:
        for post, label in rows:
            response = prepare(post.response)
            key = identity(response)
            if key in seen:
                continue
            seen.add(key)
            parent, grandparent = prepare(post.parent or ""), prepare(post.grandparent or "")
            place = zlib.crc32((identity(grandparent or parent) or key).encode()) / 2**32
            source = data_set.source or post.source
            held_out = place < data_set.hold_out
            examples.append(
                Example(response, parent, grandparent, source, label, data_set.name, held_out)
            )
    return examples


def as_batch(examples: Sequence[Example]) -> Batch:
    """Columns of the examples. In training, whatever is not from Twitter counts as a forum."""
    return Batch(
        [example.response for example in examples],
        [example.parent for example in examples],
        [example.grandparent for example in examples],
        np.nan_to_num(tweet_column(example.source for example in examples)),
    )


def labels_of(examples: Sequence[Example]) -> Floats:
    """1 for sarcasm, else 0."""
    return np.array([example.label for example in examples], np.float32)


def capped(examples: Sequence[Example], per_set: int | None) -> list[Example]:
    """At most so many of each set. The sets are already shuffled."""
    taken = Counter[str]()
    kept = []
    for example in examples:
        taken[example.data_set] += 1
        if per_set is None or taken[example.data_set] <= per_set:
            kept.append(example)
    return kept


def balanced_weights(examples: Sequence[Example], set_weights: dict[str, float]) -> Floats:
    """Weights under which each set is half sarcastic, so that scores are at even odds."""
    sizes = Counter(example.data_set for example in examples)
    classes = Counter((example.data_set, example.label) for example in examples)
    return np.array(
        [
            set_weights[name] * sizes[name] / (2 * classes[name, label])
            for name, label in ((example.data_set, example.label) for example in examples)
        ]
    )
