"""What a large encoder makes of a word or phrase on its own, at the cost of the small one.

all-mpnet-base-v2 knows slang that the span encoder does not. Its vector is predicted from the span
encoder's, and for common words and phrases a table holds what the prediction misses.
"""

import io
import lzma
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.contexts import unit_rows
from deadpan.lexicon_updater.discovery.corpus import text_keys
from deadpan.models.text.spans import load_span_encoder
from deadpan.models.text.tokens import words_of
from deadpan.models.xphemisms.weights import Floats

DISTILLED_FILE = Path(__file__).parent / "data" / "distilled.npz.xz"
_BATCH = 4000


def plainly(text: str) -> str:
    """A text as the table knows it, whatever its letter case and hyphens."""
    return " ".join(words_of(text))


class Distilled:
    """Reads what `training.distilling` wrote."""

    def __init__(self, packed: bytes) -> None:
        with np.load(io.BytesIO(lzma.decompress(packed)), allow_pickle=False) as arrays:
            self._keys = np.cumsum(arrays["gaps"], dtype=np.uint32)
            self._corrections, self._step = arrays["corrections"], arrays["step"]
            self._weights, self._bias = arrays["weights"].astype(np.float32), arrays["bias"]

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit row for each text."""
        distinct, places = np.unique(list(map(plainly, texts)), return_inverse=True)
        texts = distinct.tolist()
        batches = (texts[at : at + _BATCH] for at in range(0, max(len(texts), 1), _BATCH))
        vectors = np.vstack([load_span_encoder().embed(each) @ self._weights for each in batches])
        vectors += self._bias
        keys = text_keys(texts)
        rows = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        held = self._keys[rows] == keys
        vectors[held] += self._corrections[rows[held]] * self._step
        return unit_rows(vectors)[places]


@cache
def load_distilled() -> Distilled:
    """The table that ships with Deadpan."""
    return Distilled(DISTILLED_FILE.read_bytes())
