"""A sentence's polarity, in the style of NRC-Canada (Mohammad, Kiritchenko & Zhu 2013).

It keeps their n-grams, negated contexts, lexicon totals and marks of emphasis. Word vectors take
the place of their clusters and character n-grams, and there are no part-of-speech counts.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from deadpan.models.polarity.lexicon import vader_strengths
from deadpan.models.text.tokens import words_of
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.weights import Arrays, Floats, load_arrays, unpack_names

SENTIMENT_FILE = Path(__file__).parent / "data" / "sentiment.npz"
LABELS = ("negative", "neutral", "positive")

_NEGATION = re.compile(r"no|not|never|nothing|nobody|none|cannot|dont|cant|didnt|isnt|\w+n't")
_EMPHASIS = [
    re.compile(pattern)
    for pattern in (r"\b[A-Z]{2,}\b", r"#\w", r"([a-z])\1\1", r"[!?]{2,}", r"[:;]-?[)D]", r":-?\(")
]


def describe(sentence: str) -> tuple[set[str], Floats]:
    """The sentence's n-grams, and its other features."""
    words = [word for word in words_of(sentence) if word != "\n"]
    strengths = vader_strengths()
    marked, scores, is_negated = [], [], False
    for word in words:
        is_negated = is_negated and word not in ",.:;!?"
        marked.append(f"{word}_" if is_negated else word)
        if word in strengths:
            scores.append(strengths[word] * (-0.125 if is_negated else 0.25))
        is_negated = is_negated or bool(_NEGATION.fullmatch(word))
    grams = {
        " ".join(marked[start : start + length])
        for length in (1, 2, 3)
        for start in range(len(marked) - length + 1)
    }
    scores = scores or [0.0]
    counts = [sum(score > 0 for score in scores), sum(score < 0 for score in scores)]
    counts += [len(pattern.findall(sentence)) for pattern in _EMPHASIS]
    totals = [1.0, np.tanh(sum(scores)), max(scores), min(scores), scores[-1], *np.log1p(counts)]
    return grams, np.concatenate([totals, 3 * load_vectors().embed_words(words)], dtype=np.float32)


class SentimentModel:
    """A multinomial logistic regression. The arrays come from `training.tone`."""

    def __init__(self, arrays: Arrays) -> None:
        self._rows = {gram: row for row, gram in enumerate(unpack_names(arrays["grams"]))}
        self._gram_weights = arrays["gram_weights"].astype(np.float32)
        self._weights = arrays["weights"]

    def probabilities(self, sentences: Sequence[str]) -> Floats:
        """A row for each sentence, in the order of `LABELS`."""
        scores = np.zeros((len(sentences), len(LABELS)), dtype=np.float32)
        for index, sentence in enumerate(sentences):
            grams, features = describe(sentence)
            rows = sorted(self._rows[gram] for gram in grams if gram in self._rows)
            scores[index] = features @ self._weights + self._gram_weights[rows].sum(axis=0)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probabilities


@cache
def load_sentiment_model() -> SentimentModel:
    """The model that ships with Deadpan."""
    return SentimentModel(load_arrays(SENTIMENT_FILE))
