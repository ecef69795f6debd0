"""What a large encoder makes of a word or phrase on its own, at the cost of the small one.

Sentence-T5 (Ni et al. 2022) tells a synonym from a neighbour better than the span encoder does. Its
vector is predicted from the span encoder's, and a phrase's from its words' too. For common words
and phrases a table holds what the prediction misses.
"""

import io
import lzma
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from deadpan.lexicon_updater.discovery.contexts import unit_rows
from deadpan.lexicon_updater.discovery.corpus import text_keys
from deadpan.lexicon_updater.discovery.words import is_content
from deadpan.models.text.spans import load_span_encoder
from deadpan.models.text.tokens import words_of
from deadpan.models.xphemisms.weights import Floats

DISTILLED_FILE = Path(__file__).parent / "data" / "distilled.npz.xz"
_BATCH = 4000


def plainly(text: str) -> str:
    """A text as the table knows it, whatever its letter case and hyphens."""
    return " ".join(words_of(text))


@dataclass(frozen=True)
class Table:
    """A linear prediction, and what it misses for the texts whose `keys` are held, in order."""

    weights: Floats
    bias: Floats
    keys: NDArray[np.uint32]
    corrections: NDArray[np.int8]
    step: Floats

    def vectors(self, texts: Sequence[str], inputs: Floats) -> Floats:
        """`inputs` have a row for each text."""
        vectors: Floats = (inputs @ self.weights + self.bias).astype(np.float32)
        keys = text_keys(texts)
        rows = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        held = self.keys[rows] == keys
        vectors[held] += self.corrections[rows[held]] * self.step
        return vectors

    def of_words(self, words: Sequence[str]) -> Floats:
        """Their only inputs are the span encoder's vectors."""
        return self.vectors(words, load_span_encoder().embed(words))


def phrase_inputs(phrases: Sequence[str], words: Table) -> Floats:
    """The span encoder's vector of each, beside the mean of its content words' distilled ones."""
    parts = [list(filter(is_content, phrase.split())) for phrase in phrases]
    distinct, columns = np.unique(np.array(list(chain(*parts)), str), return_inverse=True)
    sizes = np.array(list(map(len, parts)), int)
    shares = np.repeat(1 / sizes.clip(min=1), sizes).astype(np.float32)
    means = sparse.csr_array((shares, columns, [0, *sizes.cumsum()]), (len(parts), len(distinct)))
    return np.hstack(
        [load_span_encoder().embed(phrases), means @ words.of_words(distinct.tolist())]
    )


class Distilled:
    """Reads what `training.distilling` wrote."""

    def __init__(self, packed: bytes) -> None:
        with np.load(io.BytesIO(lzma.decompress(packed)), allow_pickle=False) as arrays:
            self._words, self._phrases = (
                Table(*(arrays[f"{kind} {field.name}"] for field in fields(Table)))
                for kind in ("word", "phrase")
            )

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit row for each text."""
        distinct, places = np.unique(np.array(list(map(plainly, texts)), str), return_inverse=True)
        vectors = np.zeros((len(distinct), len(self._words.bias)), np.float32)
        is_phrase = np.char.count(distinct, " ") > 0
        for batch in np.array_split(np.arange(len(distinct)), len(distinct) // _BATCH + 1):
            short, long = batch[~is_phrase[batch]], batch[is_phrase[batch]]
            vectors[short] = self._words.of_words(distinct[short].tolist())
            phrases = distinct[long].tolist()
            vectors[long] = self._phrases.vectors(phrases, phrase_inputs(phrases, self._words))
        return unit_rows(vectors)[places]


@cache
def load_distilled() -> Distilled:
    """The table that ships with Deadpan."""
    return Distilled(DISTILLED_FILE.read_bytes())
