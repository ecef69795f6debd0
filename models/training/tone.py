"""Rebuilds the tone methods' data: `python -m deadpan.models.training.tone DATA`."""

import random
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from deadpan.models.tone.learned import CONTEXT_SCALE, CONTEXTS_FILE, mean_context
from deadpan.models.tone.sentiment import LABELS, SENTIMENT_FILE, describe
from deadpan.models.training.xphemisms.data import read_corpus, read_rows
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.models.xphemisms.weights import Arrays, pack_names, save_arrays

MAX_GRAMS = 30_000
EXAMPLES_PER_ENTRY = 10
_EXCERPT_CHARACTERS = 100


def fit_sentiment(sentences: Sequence[str], labels: Sequence[str]) -> Arrays:
    """The arrays that `SentimentModel` reads."""
    grams, features = zip(*map(describe, sentences), strict=True)
    vectorizer = CountVectorizer(analyzer=list, max_features=MAX_GRAMS, dtype=np.float32)
    counted = vectorizer.fit_transform(grams)
    regression = LogisticRegression(C=0.1, fit_intercept=False, max_iter=300, tol=3e-4)
    regression.fit(
        sparse.hstack([counted, sparse.csr_matrix(np.array(features))], format="csr"),
        [LABELS.index(label) for label in labels],
    )
    on_grams, on_features = np.split(regression.coef_.T, [counted.shape[1]])
    return {
        "grams": pack_names(list(vectorizer.get_feature_names_out())),
        "gram_weights": on_grams.astype(np.float16),
        "weights": on_features.astype(np.float32),
    }


def gather_uses(texts: Iterable[str], lexicon: Lexicon) -> dict[tuple[str, str], list[str]]:
    """An excerpt around every tag in the texts, by phrase and topic, in a fixed random order."""
    tagger = Tagger(lexicon)
    uses = defaultdict(list)
    for text in texts:
        for tag in tagger.tag([text])[0]:
            start = max(tag.start - _EXCERPT_CHARACTERS, 0)
            uses[tag.phrase, tag.topic].append(text[start : tag.end + _EXCERPT_CHARACTERS])
    for excerpts in uses.values():
        random.Random(0).shuffle(excerpts)
    return dict(uses)


def average_contexts(uses: dict[tuple[str, str], list[str]], lexicon: Lexicon) -> Arrays:
    """The arrays that `learned.load_contexts` reads."""
    used = [entry for entry in lexicon.entries if (entry.phrase, entry.topic) in uses]
    contexts = np.array(
        [mean_context(e.phrase, uses[e.phrase, e.topic][:EXAMPLES_PER_ENTRY]) for e in used]
    )
    return {
        "names": pack_names(["|".join(entry.key) for entry in used]),
        "contexts": np.round(contexts * CONTEXT_SCALE).clip(-127, 127).astype(np.int8),
    }


def train_sentiment(data: Path) -> None:
    """Replace the shipped sentiment model."""
    rows = [
        row
        for name in ("goemotions", "semeval2017_4a")
        for row in read_rows(data / "sentiment" / name / "train.jsonl.gz")
        if row["label"] in LABELS
    ]
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    save_arrays(SENTIMENT_FILE, fit_sentiment(texts, labels))


def main(data: Path) -> None:
    """Replace both shipped files."""
    train_sentiment(data)
    lexicon = Lexicon.builtin()
    uses = gather_uses((text for _, text in read_corpus(data)), lexicon)
    save_arrays(CONTEXTS_FILE, average_contexts(uses, lexicon))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
