"""Describes a phrase by the words around it, never by its own, and compares such descriptions.

Frames, the words right beside a phrase, tell a substitute from a mere associate: "funeral" keeps
the company of "died" but does not stand in its place. The wider company tells the topic.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from deadpan.lexicon_updater.discovery.corpus import GAP, Corpus, Ints, Uses
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms import word_classes as classes
from deadpan.models.xphemisms.weights import Floats

#: A SciPy sparse array with a row for each phrase.
Sparse = Any

_FRAME_BITS = 19
_NEAR, _WIDE = 3, 16
_BACKGROUND_USES = 40_000
#: The uses at which a known phrase's own counts weigh as much as the background's.
_PRIOR_USES = 60


@dataclass(frozen=True)
class Profiles:
    """Each phrase's contexts, as means over its uses."""

    uses: Ints
    #: Left frames, right frames and company.
    counted: tuple[Sparse, ...]
    #: Word vectors close on the left, close on the right, and of the company; whitened.
    embedded: tuple[Floats, ...]
    #: The company's vector less the typical one, still comparable with words' own vectors.
    company: Floats


class Contexts:
    """Makes and compares the profiles of one corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._shapes = _shapes(corpus)
        vectors = load_vectors()
        rows = np.array([vectors.index.get(word, -1) for word in corpus.words])
        known = np.flatnonzero((rows >= 0) & corpus.is_word)
        self._table = vectors.take(rows[known].tolist()) * vectors.weights[rows[known], None]
        self._table = np.vstack([self._table, np.zeros_like(self._table[:1])])
        self._row = np.full(len(rows), len(known), dtype=np.int32)
        self._row[known] = np.arange(len(known))

        places = np.flatnonzero(corpus.is_content[corpus.base])
        places = places[:: len(places) // _BACKGROUND_USES + 1]
        counted, embedded = self._describe(
            Uses(len(places), np.arange(len(places)), places, places + 1)
        )
        self._background = [(each.sum(axis=0) + 1) / (len(places) + 1) for each in counted]
        self._whitening = [_whitening(each) for each in embedded]

    def profiles(self, uses: Uses) -> Profiles:
        """A phrase with no use gets zeros, which resemble nothing."""
        counted, embedded = self._describe(uses)
        counts = uses.counts()
        whitened = [
            (each - centre) @ transform * (counts > 0)[:, None]
            for each, (centre, transform) in zip(embedded, self._whitening, strict=True)
        ]
        return Profiles(counts, counted, tuple(whitened), embedded[2] - self._whitening[2][0])

    def likelihoods(self, known: Profiles) -> list[tuple[Sparse, Floats]]:
        """For each counted view, `view @ weights + bias` is a log likelihood ratio per use.

        It sets each known phrase's counts, smoothed by the background, against the background.
        """
        odds = known.uses / np.maximum(_PRIOR_USES, known.uses / 4)
        models = []
        for view, background in zip(known.counted, self._background, strict=True):
            weights = view.tocoo(copy=True)
            weights.data = np.log1p(odds[weights.row] * weights.data / background[weights.col])
            # Centred, so that a typical word scores 0 against every known phrase.
            models.append((weights.T.tocsr().astype(np.float32), -(weights @ background)))
        return models

    def _describe(self, uses: Uses) -> tuple[tuple[Sparse, ...], tuple[Floats, ...]]:
        corpus = self._corpus
        left, right = self._beside(uses.first - 1, -1), self._beside(uses.last, 1)
        both = np.hstack([left, right])
        share = 1 / np.maximum(uses.counts(), 1).astype(np.float32)

        def mean(columns: Ints, width: int, wanted: Any = True) -> Sparse:
            wanted = np.broadcast_to(wanted, columns.shape)
            rows = np.broadcast_to(uses.phrase[:, None], columns.shape)[wanted]
            return sparse.csr_array((share[rows], (rows, columns[wanted])), (uses.size, width))

        def embed(words: Ints) -> Floats:
            rows = self._row[words]
            embedded: Floats = mean(rows, len(self._table), words != GAP) @ self._table
            return embedded

        bases = corpus.base[both]
        counted = (
            mean(self._frames(left, right), 1 << _FRAME_BITS),
            mean(self._frames(right, left), 1 << _FRAME_BITS),
            mean(bases, len(corpus.words), corpus.is_content[bases]),
        )
        near = [embed(corpus.word[side[:, :_NEAR]]) for side in (left, right)]
        return counted, (*near, embed(corpus.word[both]))

    def _beside(self, start: Ints, step: int) -> Ints:
        """The positions going outward from each start. Beyond its post they point at a gap."""
        places = start[:, None] + step * np.arange(_WIDE, dtype=np.int32)
        return np.where(
            np.logical_or.accumulate(self._corpus.word[places] == GAP, axis=1), 0, places
        )

    def _frames(self, side: Ints, opposite: Ints) -> Ints:
        words, shapes = (
            self._corpus.base[side[:, :3]].T,
            self._shapes[self._corpus.word[side[:, :3]]].T,
        )
        across = self._shapes[self._corpus.word[opposite[:, 0]]]
        frames = [
            [words[0]],
            [words[1]],
            [words[0], words[1]],
            [shapes[0], shapes[1]],
            [shapes[0], shapes[1], shapes[2]],
            [shapes[0], shapes[1], words[2]],
            [shapes[0], across],
        ]
        hashed = np.empty((len(side), len(frames)), dtype=np.int32)
        for number, parts in enumerate(frames):
            key = np.full(len(side), number + 1, dtype=np.uint32)
            for part in parts:
                key = (key * np.uint32(0x01000193) + part.astype(np.uint32)) * np.uint32(0x9E3779B1)
            hashed[:, number] = key >> (32 - _FRAME_BITS)
        return hashed


def unit_rows(vectors: Floats) -> Floats:
    """Rows at length 1. Zeros stay zeros."""
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
    return scaled


def _shapes(corpus: Corpus) -> Ints:
    """Each word's class, so that "my aunt was" and "his boss got" are one frame."""
    groups = [classes.BE, classes.POSSESSIVES, classes.PEOPLE, classes.ADVERBS, set(".!?\n\0")]

    def shape(number: int, word: str) -> int:
        for place, group in enumerate(groups):
            if word in group and word != "a":
                return -1 - place
        if corpus.is_content[number] or word.isdigit():
            return -1 - len(groups) - word.isdigit()
        return number

    return np.array([shape(*numbered) for numbered in enumerate(corpus.words)], dtype=np.int32)


def _whitening(sample: Floats) -> tuple[Floats, Floats]:
    """Directions along which single uses vary a lot say little, and are scaled down."""
    centre = sample.sum(axis=0) / max(len(sample), 1)
    spread = (sample - centre).T @ (sample - centre) / max(len(sample), 1)
    variances, directions = np.linalg.eigh(spread)
    return centre, directions / np.sqrt(variances.clip(min=0) + variances.mean() / 2 + 1e-9)
