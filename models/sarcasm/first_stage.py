"""The first stage: a small network over bags of hashed n-grams, which reads every post."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from deadpan.models.sarcasm.batch import Batch, Floats, Integers, Opinions
from deadpan.models.sarcasm.ngrams import View, featurise

NAME = "ngrams"
FILE_NAME = "ngrams.safetensors"


def views(batch: Batch) -> list[View]:
    """The response's words, with its two ends marked; its characters; and the parent's words."""
    return [
        View([f"^ {text.lower()} $" for text in batch.responses], words=True, sizes=(1, 2, 3)),
        View(batch.responses, words=False, sizes=(1, 4)),
        View([text.lower() for text in batch.parents], words=True, sizes=(1,)),
    ]


def lengths(batch: Batch) -> Floats:
    """The response's and the parent's, which the bags lose by being of unit length."""
    return np.log1p([[len(text) for text in texts] for texts in batch[:2]]).T / 4 - 1


class Weights(NamedTuple):
    """A vector for each hash bucket, then one hidden layer over the views' sums and the lengths."""

    #: One byte a value. `hidden` has taken in their scale.
    table: Integers
    hidden: Floats
    hidden_biases: Floats
    outputs: Floats
    output_biases: Floats


class FirstStage:
    """Gives all of `OUTPUTS`."""

    def __init__(self, folder: Path, by_source: bool) -> None:
        self._weights = Weights(**load_file(folder / FILE_NAME))
        self._by_source = by_source

    def read(self, batch: Batch) -> tuple[Batch, Opinions]:
        """The batch with each post's setting settled, and the stage's opinions."""
        table, hidden, hidden_biases, outputs, output_biases = self._weights
        bits = len(table).bit_length() - 1
        sums = np.zeros((3, batch.size, table.shape[1]))
        for salt, view in enumerate(views(batch)):
            rows, buckets, values = featurise(view, salt, bits)
            edges = rows.searchsorted(np.arange(batch.size + 1))
            filled = np.flatnonzero(np.diff(edges))
            # A row for each of the table's few columns, since NumPy is quick only along long rows.
            vectors = table.take(buckets, axis=0).T.astype(np.float32, order="C")
            vectors *= values.astype(np.float32)
            sums[salt, filled] = np.add.reduceat(vectors, edges[filled], axis=1).T
        states = np.maximum(np.hstack([*sums, lengths(batch)]) @ hidden + hidden_biases, 0)
        return batch.placed(self._by_source), Opinions.of(NAME, states @ outputs + output_biases)
