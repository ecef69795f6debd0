"""Small static word vectors: half from a sentence encoder, half from how Reddit uses the word."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from deadpan.models.text.tokens import words_of
from deadpan.models.xphemisms.weights import Arrays, Floats, load_arrays, unpack_names

VECTORS_FILE = Path(__file__).parent / "data" / "vectors.npz"

# Arora, Liang & Ma (2017): a word of frequency p counts a / (a + p) in a text's vector.
_SMOOTHING = 1e-3


class WordVectors:
    """Unit vectors, kept as bytes and scaled on use."""

    def __init__(self, arrays: Arrays) -> None:
        #: Each word's row. Rows are in order of falling frequency.
        self.index = {word: row for row, word in enumerate(unpack_names(arrays["words"]))}
        #: Each row's share of the corpus.
        self.frequencies: Floats = arrays["frequencies"]
        #: Each row's weight in a text's vector: near 0 for "the", near 1 for a rare word.
        self.weights: Floats = _SMOOTHING / (_SMOOTHING + self.frequencies)
        self._table = arrays["table"]
        self._scales = arrays["scales"][:, None]
        self.width: int = self._table.shape[1]

    def known(self, words: Iterable[str]) -> list[int]:
        """The rows of those words that have one."""
        index = self.index
        return [index[word] for word in words if word in index]

    def take(self, rows: Sequence[int]) -> Floats:
        """The vectors in these rows."""
        vectors: Floats = self._table.take(rows, axis=0) * self._scales.take(rows, axis=0)
        return vectors

    def rows(self, words: Iterable[str]) -> Floats:
        """The vectors of those words that have one."""
        return self.take(self.known(words))

    def embed_words(self, words: Iterable[str]) -> Floats:
        """One unit vector for the words together, or zeros if none is known."""
        rows = self.known(words)
        return unit(self.weights.take(rows) @ self.take(rows))


def unit(vector: Floats) -> Floats:
    """The vector at length 1. Zeros stay zeros."""
    scaled: Floats = vector / (float(vector @ vector) ** 0.5 + 1e-9)
    return scaled


@cache
def load_vectors() -> WordVectors:
    """The vectors that ship with Deadpan."""
    return WordVectors(load_arrays(VECTORS_FILE))


def embed(texts: Sequence[str]) -> Floats:
    """A unit row for each text, so that dot products are cosines; zeros if no word is known."""
    vectors = load_vectors()
    embedded = np.zeros((len(texts), vectors.width), dtype=np.float32)
    for row, text in enumerate(texts):
        embedded[row] = vectors.embed_words(words_of(text))
    return embedded
