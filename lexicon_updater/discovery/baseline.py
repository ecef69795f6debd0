"""How common phrases used to be, which is what makes one new. It holds hashes, and no text."""

import io
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.ngrams import Keys, find_ngrams
from deadpan.models.xphemisms.weights import Floats

BUILTIN_FILE = Path(__file__).parent / "data" / "baseline.npz"

MAX_PHRASES = 500_000
#: Past this many tokens older counts fade, so that "earlier" keeps up with the stream.
MAX_TOKENS = 50_000_000


@dataclass(frozen=True)
class Baseline:
    """Counts of phrases, by sorted `Ngrams.keys`, in `tokens` tokens of text."""

    keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint32))
    counts: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    tokens: float = 0.0

    @classmethod
    def count(cls, corpus: Corpus) -> Self:
        """In a large corpus the rarest phrases are left out, to bound the memory."""
        ngrams = find_ngrams(corpus, min(1 + len(corpus) // 500_000, 2), fragments=True)
        counts = ngrams.uses.independent(corpus, len(corpus)).counts().astype(np.float32)
        return cls() + cls(ngrams.keys, counts, len(corpus))

    def __add__(self, other: Self) -> Self:
        """Of the phrases in both together, the commonest `MAX_PHRASES` are kept."""
        keys, rows = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        counts = np.bincount(rows, np.concatenate([self.counts, other.counts]), len(keys))
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_PHRASES])
        tokens = self.tokens + other.tokens
        fading = MAX_TOKENS / max(tokens, MAX_TOKENS)
        return type(self)(keys[kept], (counts[kept] * fading).astype(np.float32), tokens * fading)

    def expected(self, keys: Keys, tokens: int) -> Floats:
        """The uses that each phrase would have in that many tokens, if nothing had changed."""
        if not len(self.keys):
            return np.zeros(len(keys), dtype=np.float32)
        rows = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        counts = self.counts[rows] * (self.keys[rows] == keys)
        # Little text says little: one use in it must not stand for a hundred.
        expected: Floats = counts * np.float32(tokens / max(self.tokens, tokens / 4))
        return expected

    def to_bytes(self) -> bytes:
        """A NumPy archive. Gaps between sorted keys compress where the keys do not."""
        archive = io.BytesIO()
        gaps = np.diff(self.keys, prepend=np.uint32(0))
        np.savez_compressed(archive, gaps=gaps, counts=self.counts, tokens=self.tokens)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Undo `to_bytes`."""
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            keys = np.cumsum(archive["gaps"], dtype=np.uint32)
            return cls(keys, archive["counts"], float(archive["tokens"]))


@cache
def builtin_baseline() -> Baseline:
    """Reddit up to 2015, so that even a first cycle can tell a new phrase from an old one."""
    return Baseline.from_bytes(BUILTIN_FILE.read_bytes())
