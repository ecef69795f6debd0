"""Rates a phrase by its likeness to the lexicon's, with kernel ridge regression.

Sentiment is a poor guide to tone, since a soft word for a bad thing is still negative. Register
is a better one: spelling, rarity, the words' company, and how plainly they name the topic.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from deadpan.models.polarity.lexicon import vader_strengths
from deadpan.models.text.tokens import words_of
from deadpan.models.text.vectors import embed, load_vectors, unit
from deadpan.models.tone.paper import KINDS
from deadpan.models.xphemisms.entry import HARSHEST, NEUTRAL, SLOTS, SOFTEST, Entry
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.weights import Floats, load_arrays, unpack_names

CONTEXTS_FILE = Path(__file__).parent / "data" / "contexts.npz"
CONTEXT_SCALE = 254

_PENALTY = 1.5
# Neutral phrases are the fewest, and would otherwise be chosen too seldom.
_NEUTRAL_BONUS = 0.08
_TONE_RANGES = ((HARSHEST, 2.4), (2.5, 3.5), (3.6, SOFTEST))
_UNSEEN_FREQUENCY = 1e-7


class Phrase(NamedTuple):
    """What is known of a phrase to be rated."""

    text: str
    topic: str
    #: From `mean_context`.
    context: Floats


class _Features(NamedTuple):
    words: Floats
    shape: Floats
    spelling: sparse.csr_matrix
    contexts: Floats
    topics: np.ndarray


def mean_context(phrase: str, examples: Sequence[str]) -> Floats:
    """The mean vector of the words around a phrase; zeros with no examples."""
    vectors, own = load_vectors(), set(words_of(phrase))
    total = np.zeros(vectors.width, dtype=np.float32)
    for example in examples:
        total += vectors.embed_words(word for word in words_of(example) if word not in own)
    return total / np.float32(len(examples) + 1)


class ToneModel:
    """Fitting on two thousand entries takes a second, so no weights are kept."""

    def __init__(self, entries: Sequence[Entry], contexts: Mapping[str, Floats]) -> None:
        meanings = defaultdict(list)
        for (topic, meaning), count in Counter((e.topic, e.meaning) for e in entries).items():
            # A meaning of one entry alone would be known for the examples, and for no new phrase.
            if count > 1:
                meanings[topic].append(meaning)
        self._meanings = {topic: embed(texts) for topic, texts in meanings.items()}
        phrases = [as_phrase(entry, contexts) for entry in entries]
        self._spelling = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=2, dtype=np.float32
        ).fit([" ".join(_own_words(phrase.text)) for phrase in phrases])
        self._known = self._describe(phrases)
        targets = [[*(e.kind == kind for kind in KINDS), e.tone - NEUTRAL] for e in entries]
        kernel = _kernel(self._known, self._known) + _PENALTY * np.eye(len(entries))
        self._weights = np.linalg.solve(kernel, np.array(targets))

    def rate(self, phrases: Sequence[Phrase]) -> list[float]:
        """The likeliest kind decides the range, and the regressed tone the place within it."""
        scores = _kernel(self._describe(phrases), self._known) @ self._weights
        kinds = (scores[:, :3] + np.array([0, _NEUTRAL_BONUS, 0])).argmax(axis=1)
        return [
            round(float(np.clip(NEUTRAL + tone, *_TONE_RANGES[kind])), 1)
            for kind, tone in zip(kinds, scores[:, 3], strict=True)
        ]

    def _describe(self, phrases: Sequence[Phrase]) -> _Features:
        vectors = load_vectors()
        words = [_own_words(phrase.text) for phrase in phrases]
        pooled = np.array(
            [
                unit(np.sqrt(vectors.weights.take(rows)) @ vectors.take(rows))
                for rows in map(vectors.known, words)
            ]
        )
        shapes = map(self._shape, phrases, words, pooled)
        return _Features(
            words=pooled,
            shape=(np.array(list(shapes)) / 3).astype(np.float32),
            spelling=self._spelling.transform([" ".join(own) for own in words]),
            contexts=np.array([phrase.context for phrase in phrases]),
            topics=np.array([phrase.topic for phrase in phrases]),
        )

    def _shape(self, phrase: Phrase, words: list[str], pooled: Floats) -> list[float]:
        vectors = load_vectors()
        rows = vectors.known(words)
        rarity = np.log10(min(vectors.frequencies.take(rows), default=_UNSEEN_FREQUENCY))
        strengths = [vader_strengths().get(word, 0.0) for word in words]
        topic = embed([phrase.topic])
        return [
            len(words) == 1,
            len(words) == 2,
            len(words) > 2,
            np.log(sum(map(len, words))),
            max(map(len, words)) / 4,
            len(rows) < len(words),
            rarity,
            (len(words) == 1) * (rarity + 6),
            min(strengths) / 1.5,
            max(strengths) / 1.5,
            4 * (topic @ pooled).max(),
            4.5 * (self._meanings.get(phrase.topic, topic) @ pooled).max(),
            4 * float(pooled @ unit(phrase.context)),
        ]


def _own_words(phrase: str) -> list[str]:
    return [word for word in words_of(phrase) if word not in SLOTS] or ["?"]


def _kernel(left: _Features, right: _Features) -> Floats:
    """A linear kernel on each group of features, and a Gaussian one on all together."""
    linear = 1 + 0.2 * (left.topics[:, None] == right.topics).astype(np.float32)
    distances = 0.2 * (left.topics[:, None] != right.topics).astype(np.float32)
    for name, in_linear, in_gaussian in (
        ("words", 1.0, 0.5),
        ("shape", 1.0, 1.0),
        ("spelling", 0.7, 0.5),
        ("contexts", 1.0, 0.5),
    ):
        a, b = getattr(left, name), getattr(right, name)
        products = safe_sparse_dot(a, b.T, dense_output=True)
        linear += in_linear * products
        lengths = row_norms(a, squared=True)[:, None] + row_norms(b, squared=True)
        distances += in_gaussian * (lengths - 2 * products)
    kernel: Floats = linear + 4 * np.exp(-0.5 * distances)
    return kernel


def as_phrase(entry: Entry, contexts: Mapping[str, Floats]) -> Phrase:
    """An entry without its tone or its meaning."""
    nothing = np.zeros(load_vectors().width, dtype=np.float32)
    return Phrase(entry.phrase, entry.topic, contexts.get("|".join(entry.key), nothing))


def load_contexts() -> dict[str, Floats]:
    """The mean context in the corpus of each built-in entry, by its phrase and topic."""
    arrays = load_arrays(CONTEXTS_FILE)
    contexts = arrays["contexts"].astype(np.float32) / CONTEXT_SCALE
    return dict(zip(unpack_names(arrays["names"]), contexts, strict=True))


@cache
def load_tone_model() -> ToneModel:
    """The model of the built-in lexicon."""
    return ToneModel(Lexicon.builtin().entries, load_contexts())
