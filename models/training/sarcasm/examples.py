"""Examples: prepared, rid of repeats, given their targets, and split."""

import math
import random
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from deadpan.models.sarcasm.batch import Batch, Floats, tweet_column
from deadpan.models.text.preparation import prepare
from deadpan.models.training.sarcasm.grades import GRADE_CHANCES, SENTIMENTS, Grade, key_of
from deadpan.models.training.sarcasm.reading import Row
from deadpan.models.training.sarcasm.recipe import DataSet

_NOT_LETTERS = re.compile(r"[\W_]+")
#: Many people write the same few words, so a shorter reply is a repeat only under the same parent.
_DISTINCTIVE_LETTERS = 25
_REMOVED = ("[deleted]", "[removed]")


class Example(NamedTuple):
    """A prepared exchange, and what a network should say of it. A missing turn is empty."""

    response: str
    parent: str
    grandparent: str
    source: str
    data_set: str
    held_out: bool
    #: A probability for each of `OUTPUTS`, or NaN where nothing is known.
    targets: tuple[float, ...]

    @property
    def labelled(self) -> bool:
        return not math.isnan(self.targets[0])

    @property
    def sarcastic(self) -> bool:
        return self.targets[0] >= 0.5


def identity(response: str, parent: str) -> str:
    """What copies of one prepared post share, however each set spelt it."""
    letters = _NOT_LETTERS.sub("", response.lower())
    if len(letters) >= _DISTINCTIVE_LETTERS:
        return letters
    return f"{letters or response} {_NOT_LETTERS.sub('', parent.lower())[:_DISTINCTIVE_LETTERS]}"


def split(
    sets: Sequence[tuple[DataSet, Sequence[Row]]],
    excluded: Iterable[Row],
    grades: Mapping[str, Grade],
) -> list[Example]:
    """Prepare every set, and hold out its share of threads.

    Nothing that a model is judged on is also learned: a post or a thread that is held out of one
    set, or `excluded`, is dropped from all the others. A repeat is kept only where it first occurs.
    A post is held out only if it has a label, and not if it was picked out to be graded.
    """
    barred = list(excluded)
    held: list[tuple[DataSet, Row]] = []
    learned: list[tuple[DataSet, Row]] = []
    for data_set, rows in sets:
        for row in rows:
            if data_set.without and row.community == data_set.without:
                barred.append(row)
            elif row.post.response.strip() not in _REMOVED:
                (held if _place(row) < data_set.hold_out else learned).append((data_set, row))
    seen = {identity(prepare(row.post.response), prepare(row.post.parent or "")) for row in barred}
    threads = {row.thread for row in (*barred, *[row for _, row in held])} - {None}
    learned = [(data_set, row) for data_set, row in learned if row.thread not in threads]
    examples = []
    for held_out, pairs in (True, held), (False, learned):
        for data_set, row in pairs:
            response, parent, grandparent = (prepare(text or "") for text in row.post[:3])
            if not response or (key := identity(response, parent)) in seen:
                continue
            seen.add(key)
            grade = grades.get(key_of(row.post))
            if grade and grade.draw != ("random" if held_out else "chosen"):
                continue
            source, targets = data_set.source or row.post.source, _targets(data_set, row, grade)
            example = Example(
                response, parent, grandparent, source, data_set.name, held_out, targets
            )
            if example.labelled or not held_out:
                examples.append(example)
    return examples


def _place(row: Row) -> float:
    """A number from 0 to 1 that the posts of a conversation share."""
    post = row.post
    conversation = row.thread or post.grandparent or post.parent or post.response
    return zlib.crc32(conversation.encode()) / 2**32


def _targets(data_set: DataSet, row: Row, graded: Grade | None) -> tuple[float, ...]:
    label = math.nan if row.label is None else float(row.label)
    sarcasm, marker = (
        label if data_set.labels == use else math.nan for use in ("sarcasm", "marker")
    )
    if (grade := graded.grade if graded else row.grade) is not None:
        sarcasm = GRADE_CHANCES[grade]
    sentiment = graded.sentiment if graded else row.sentiment
    return (
        sarcasm,
        marker,
        *[float(name == sentiment) if sentiment else math.nan for name in SENTIMENTS],
    )


def as_batch(examples: Sequence[Example], by_source: bool = False) -> Batch:
    """Columns of the examples."""
    return Batch(
        [example.response for example in examples],
        [example.parent for example in examples],
        [example.grandparent for example in examples],
        tweet_column(example.source for example in examples),
    ).placed(by_source)


def targets_of(examples: Sequence[Example]) -> Floats:
    """A row for each example, and a column for each of `OUTPUTS`."""
    return np.array([example.targets for example in examples], np.float32)


def labels_of(examples: Sequence[Example]) -> Floats:
    """1 for sarcasm, else 0."""
    return np.array([example.sarcastic for example in examples], np.float32)


def capped(examples: Sequence[Example], per_set: int | None) -> list[Example]:
    """At most so many of each set. The sets are already shuffled."""
    taken = Counter[str]()
    kept = []
    for example in examples:
        taken[example.data_set] += 1
        if per_set is None or taken[example.data_set] <= per_set:
            kept.append(example)
    return kept


def without_some_context(examples: Sequence[Example], share: float) -> list[Example]:
    """Take the prior turns from a share of the examples."""
    chance = random.Random(0)
    return [
        example._replace(parent="", grandparent="") if chance.random() < share else example
        for example in examples
    ]
