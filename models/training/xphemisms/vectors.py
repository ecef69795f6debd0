"""Builds the word vectors: `python -m deadpan.models.training.xphemisms.vectors DATA`.

The encoder knows what words mean, and the corpus knows their company and their register.
"""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from deadpan.models.text.tokens import words_of
from deadpan.models.text.vectors import VECTORS_FILE
from deadpan.models.training.xphemisms.data import read_corpus
from deadpan.models.xphemisms.weights import Arrays, Floats, pack_names, save_arrays

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
VOCABULARY = 36_000
ENCODER_WIDTH = 112
CORPUS_WIDTH = 112
WINDOW = 5


def number_words(texts: Iterable[str], size: int) -> tuple[list[str], NDArray[np.int32]]:
    """The commonest words, and the texts as one run of their ranks with other tokens left out."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    run = array("i")
    for text in texts:
        run.extend(map(numbers.__getitem__, words_of(text)))
    words = list(numbers)
    counts = np.bincount(run) * np.array([word.replace("'", "").isalpha() for word in words])
    kept = np.argsort(-counts, kind="stable")[: min(size, np.count_nonzero(counts))]
    ranks = np.full(len(words), -1, dtype=np.int32)
    ranks[kept] = np.arange(len(kept))
    ranked = ranks[np.asarray(run)]
    return [words[number] for number in kept], ranked[ranked >= 0]


def corpus_vectors(run: NDArray[np.int32], width: int) -> Floats:
    """Factorised positive PMI, with the settings of Levy, Goldberg & Dagan (2015)."""
    frequencies = np.bincount(run) / len(run)
    size = len(frequencies)
    run = run[np.random.default_rng(0).random(len(run)) < np.sqrt(1e-4 / frequencies)[run]]
    pairs = sparse.csr_array((size, size), dtype=np.float32)
    for gap in range(1, WINDOW + 1):
        weights = np.full(len(run) - gap, 1 - (gap - 1) / WINDOW, dtype=np.float32)
        pairs += sparse.csr_array((weights, (run[:-gap], run[gap:])), shape=(size, size))
    pairs = (pairs + pairs.T).tocoo()
    totals = pairs.sum(axis=1)
    smoothed = totals**0.75 / (totals**0.75).sum()
    pairs.data = np.log(pairs.data / totals[pairs.row] / smoothed[pairs.col]).clip(min=0)
    pairs.eliminate_zeros()
    left, values, _ = randomized_svd(pairs.tocsr(), width + 1, n_iter=4, random_state=0)
    # The first direction is little more than frequency.
    return _centred((left * np.sqrt(values))[:, 1:], frequencies.astype(np.float32))


def encoder_vectors(words: list[str], frequencies: Floats, width: int) -> Floats:
    """Each word through the sentence encoder on its own, as in model2vec."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    model = AutoModel.from_pretrained(ENCODER).eval()
    pieces = tokenizer(words)["input_ids"]
    lengths = np.array([len(ids) for ids in pieces])
    encoded = np.zeros((len(words), model.config.hidden_size), dtype=np.float32)
    with torch.inference_mode():
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, len(rows) // 256 + 1):
                states = model(torch.tensor([pieces[row] for row in batch])).last_hidden_state
                encoded[batch] = states.mean(dim=1).numpy()
    return _centred(PCA(width, random_state=0).fit_transform(normalize(encoded)), frequencies)


def _centred(vectors: Floats, frequencies: Floats) -> Floats:
    """Unit rows about the typical word, so that unrelated texts have a cosine near 0."""
    vectors = normalize(vectors)
    centre = np.average(vectors, axis=0, weights=frequencies / (1e-3 + frequencies))
    centred: Floats = normalize(vectors - centre).astype(np.float32)
    return centred


def quantise(words: list[str], frequencies: Floats, vectors: Floats) -> Arrays:
    """The arrays that `WordVectors` reads."""
    table = np.round(vectors / np.abs(vectors).max(axis=1, keepdims=True) * 127)
    return {
        "words": pack_names(words),
        "frequencies": frequencies.astype(np.float32),
        "table": table.astype(np.int8),
        "scales": (1 / np.linalg.norm(table, axis=1)).astype(np.float32),
    }


def main(data: Path) -> None:
    """Replace the shipped vectors. The sense and tone models must then be trained again."""
    words, run = number_words((text for _, text in read_corpus(data)), VOCABULARY)
    frequencies = (np.bincount(run) / len(run)).astype(np.float32)
    halves = encoder_vectors(words, frequencies, ENCODER_WIDTH), corpus_vectors(run, CORPUS_WIDTH)
    save_arrays(VECTORS_FILE, quantise(words, frequencies, np.hstack(halves)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
