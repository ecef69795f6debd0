"""The three neural members, served by ONNX Runtime. Each runs on one post at a time, unpadded."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deadpan.models.sarcasm.batch import Batch, Floats, Integers
from deadpan.models.sarcasm.features import style
from deadpan.models.text.preparation import clip
from deadpan.models.text.sessions import open_session

VOCABULARY_FILE = "vocabulary.txt"
#: Word 0 pads a training batch, and word 1 is any that the vocabulary lacks.
RESERVED_WORDS = ("<pad>", "<unknown>")
#: How many words the recurrent members read of the grandparent, the parent and the response.
TURN_WORDS = (15, 21, 39)


class Inputs(NamedTuple):
    """What the networks choose from: a row for each post, under the names of their inputs."""

    #: The turns' words in order, and for each word which turn it is in, from 1.
    words: Sequence[Integers]
    turns: Sequence[Integers]
    style: Floats
    sentence: Floats
    setting: Floats


def gather_inputs(
    batch: Batch, vocabulary: dict[str, int], sentence: Floats, exact: bool
) -> Inputs:
    """The networks' inputs, in training and in serving."""
    words, turns = [], []
    for texts in zip(batch.grandparents, batch.parents, batch.responses, strict=True):
        ids: list[int] = []
        numbers: list[int] = []
        for number, (text, limit) in enumerate(zip(texts, TURN_WORDS, strict=True), 1):
            kept = clip(text.lower().split(), limit)
            ids += [vocabulary.get(word, 1) for word in kept]
            numbers += [number] * len(kept)
        words.append(np.array([*ids, 0], np.int64))
        turns.append(np.array([*numbers, 0], np.int64))
    return Inputs(words, turns, style(batch, exact), sentence, batch.settings().astype(np.float32))


def read_vocabulary(folder: Path) -> dict[str, int]:
    """Each word's number."""
    words = (folder / VOCABULARY_FILE).read_text(encoding="utf-8").split()
    return {word: number for number, word in enumerate(words)}


class Network:
    """One neural member."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        self._names = [wanted.name for wanted in self._session.get_inputs()]

    def logits(self, inputs: Inputs) -> Floats:
        columns = [(name, getattr(inputs, name)) for name in self._names]
        return np.array(
            [
                self._session.run(None, {name: rows[at][None] for name, rows in columns})[0].item()
                for at in range(len(inputs.words))
            ]
        )
