"""The part of WordNet 3.0 that ships: words, senses, definitions and links."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from deadpan.lexicon_updater.discovery.contexts import Sparse, unit_rows
from deadpan.models.text.vectors import embed
from deadpan.models.xphemisms.weights import Floats, load_arrays, unpack_names

WORDNET_FILE = Path(__file__).parent / "data" / "wordnet.npz"


class WordNet:
    """`index` numbers its words and phrases, which are in their base forms."""

    def __init__(self) -> None:
        arrays = load_arrays(WORDNET_FILE)
        self.index = {word: row for row, word in enumerate(unpack_names(arrays["words"]))}
        size = int(arrays["senses"].max()) + 1
        # A last, empty row stands for unknown words. WordNet lists the commonest sense first.
        ends = np.cumsum([0, *arrays["sense_counts"].tolist(), 0])
        weights = 1 / (1 + arrays["ranks"].astype(np.float32))
        self._senses = sparse.csr_array((weights, arrays["senses"], ends), (len(ends) - 1, size))
        self.broader, one_way = (
            sparse.csr_array((np.ones(pairs.shape[1], np.float32), tuple(pairs)), (size, size))
            for pairs in (arrays["broader"], arrays["related"])
        )
        self.related = one_way + one_way.T
        self.linked = self.related + self.broader + self.broader.T
        self._vocabulary = unpack_names(arrays["vocabulary"])
        ends = np.cumsum([0, *arrays["definition_lengths"].tolist()])
        ones = np.ones(ends[-1], dtype=np.float32)
        self._definitions = sparse.csr_array((ones, arrays["definitions"].astype(np.int32), ends))

    def defined(self) -> Floats:
        """A unit vector for each sense's definition. Too large to keep between cycles."""
        return unit_rows(self._definitions @ embed(self._vocabulary))

    def senses(self, words: Iterable[str]) -> Sparse:
        """A row for each word, with more weight on its commoner senses."""
        return self._senses[
            np.array([self.index.get(word, len(self.index)) for word in words], int)
        ]


@cache
def load_wordnet() -> WordNet:
    """The WordNet that ships with Deadpan."""
    return WordNet()
