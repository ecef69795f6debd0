"""Trains the sense models: `python -m deadpan.models.training.xphemisms.sense DATA THREADS`.

THREADS is what `deadpan replay` prints for the threads in DATA.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from deadpan.models.text.spans import Span
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors
from deadpan.models.training.xphemisms.data import read_corpus, read_verdicts
from deadpan.models.training.xphemisms.examples import (
    LabelledUse,
    read_labels,
    read_marked,
    read_sentences,
)
from deadpan.models.xphemisms.evidence import Evidence, EvidenceGatherer
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Match, Matcher
from deadpan.models.xphemisms.reading import CloseReader, Doubt
from deadpan.models.xphemisms.sense import CLOSE_SENSE_FILE, SENSE_FILE, SenseModel
from deadpan.models.xphemisms.weights import Arrays, pack_names, save_arrays

# One penalty serves every layer, so a feature's scale sets how far its weight may stray from 0.
SCALES = {"measure": 2.0, "shared": 0.25, "own": 0.8, "topic": 2.2, "phrase": 2.0}
IMITATIONS_PER_ENTRY = 6
UNLABELLED_POSTS = 60_000


class Case(NamedTuple):
    """An example that the lexicon's own rules leave to the models."""

    doubt: Doubt
    label: bool


def read_training_examples(data: Path, posts: Iterable[tuple[str, str]]) -> list[LabelledUse]:
    """FigLang 2022's training split, and the project's own labels of the corpus and `posts`."""
    public = read_marked(data / "euphemism" / "figlang2022.train.jsonl.gz")
    return [*public, *read_labels(chain(read_corpus(data), posts)), *read_sentences()]


def read_unlabelled(data: Path) -> list[str]:
    """A fixed draw from the corpus."""
    return random.Random(0).sample([text for _, text in read_corpus(data)], UNLABELLED_POSTS)


def bare(entry: Entry) -> Entry:
    """The entry as a reviewer would have added it."""
    return Entry(entry.phrase, entry.topic, entry.meaning, entry.tone)


def gather_cases(
    examples: Iterable[LabelledUse], texts: Iterable[str], lexicon: Lexicon
) -> list[Case]:
    """What the tagger would weigh for each example, with its entry's rules and without them.

    Labelled examples lean to the hard and the true. So bare entries also learn from unlabelled
    texts, as the entries with all their rules decide. Each gives a few cases at most, since a new
    phrase is like a rare one, not like "die".
    """
    matcher, vectors = Matcher(lexicon.entries), load_vectors()
    informed = EvidenceGatherer(lexicon.entries, vectors)
    uninformed = EvidenceGatherer(map(bare, lexicon.entries), vectors)

    def cases_of(tokens: Tokens, match: Match, label: bool, *, ruled: bool) -> list[Case]:
        gatherer, entry = (informed, match.entry) if ruled else (uninformed, bare(match.entry))
        evidence = gatherer.examine(tokens, match._replace(entry=entry))
        if not isinstance(evidence, Evidence):
            return []
        span = Span(tokens.text, *tokens.span(match.first, match.last))
        return [Case(Doubt(span, entry, evidence), label)]

    ruled, unruled = [], []
    for example in examples:
        tokens = Tokens(example.text)
        for match in matcher.find(tokens):
            if _is_marked(example, tokens.span(match.first, match.last), match.entry):
                ruled += cases_of(tokens, match, example.label, ruled=True)
                unruled += cases_of(tokens, match, example.label, ruled=False)
    teacher = SenseModel(fit([case.doubt.evidence for case in ruled], ruled))
    seen: Counter[tuple[str, str]] = Counter()
    for tokens in map(Tokens, texts):
        for match in matcher.find(tokens):
            seen[key := (match.entry.phrase, match.entry.topic)] += 1
            if seen[key] <= IMITATIONS_PER_ENTRY:
                label = teacher.confidence(informed.examine(tokens, match)) >= 0.5
                unruled += cases_of(tokens, match, label, ruled=False)
    return ruled + unruled


def _is_marked(example: LabelledUse, span: tuple[int, int], entry: Entry) -> bool:
    if example.topic is None:
        return span[0] <= example.start < example.end <= span[1]
    return (span[0], entry.phrase, entry.topic) == (example.start, example.term, example.topic)


def train(cases: Sequence[Case]) -> tuple[Arrays, Arrays]:
    """The model of the cheap evidence, and that of the encoder's with it."""
    doubts = [case.doubt for case in cases]
    cheap = [doubt.evidence for doubt in doubts]
    return fit(cheap, cases), fit(CloseReader().read(doubts), cases)


def fit(evidence: Sequence[Evidence], cases: Sequence[Case]) -> Arrays:
    """The arrays that `SenseModel` reads, from some evidence on each case."""
    facts = sorted({fact for one in evidence for fact in one.facts})
    owners = sorted({owner for one in evidence for owner in one.owners})
    contexts = np.array([one.context for one in evidence])
    measures = np.array([one.measures for one in evidence])
    owned = _indicators([one.owners for one in evidence], owners)
    features = sparse.hstack(
        [
            measures,
            _indicators([one.facts for one in evidence], facts),
            _spread(owned, contexts),
        ],
        format="csr",
    )
    owner_scales = [SCALES["topic" if owner[0] == "#" else "phrase"] for owner in owners]
    scales = np.concatenate(
        [
            np.full(measures.shape[1], SCALES["measure"]),
            [SCALES["shared" if fact[0] in "#/" else "own"] for fact in facts],
            np.repeat(owner_scales, contexts.shape[1]),
        ]
    )
    regression = LogisticRegression(
        fit_intercept=False, solver="liblinear", dual=True, tol=0.1, max_iter=300, random_state=0
    )
    regression.fit(features @ sparse.diags(scales), [case.label for case in cases])
    edges = np.cumsum([measures.shape[1], len(facts)])
    on_measures, on_facts, on_contexts = np.split(regression.coef_[0] * scales, edges)
    return {
        "measure_weights": on_measures.astype(np.float32),
        "facts": pack_names(facts),
        "fact_weights": on_facts.astype(np.float16),
        "owners": pack_names(owners),
        "directions": on_contexts.reshape(len(owners), -1).astype(np.float16),
    }


def _indicators(rows: Sequence[Sequence[str]], names: list[str]) -> sparse.coo_matrix:
    columns = {name: column for column, name in enumerate(names)}
    cells = np.array([(row, columns[name]) for row, held in enumerate(rows) for name in held])
    return sparse.coo_matrix((np.ones(len(cells)), cells.T), shape=(len(rows), len(names)))


def _spread(owned: sparse.coo_matrix, contexts: np.ndarray) -> sparse.coo_matrix:
    """Each case's context, copied into the block of columns of each of its owners."""
    width = contexts.shape[1]
    columns = (owned.col[:, None] * width + np.arange(width)).ravel()
    return sparse.coo_matrix(
        (contexts[owned.row].ravel(), (np.repeat(owned.row, width), columns)),
        shape=(owned.shape[0], owned.shape[1] * width),
    )


def main(data: Path, threads: Path) -> None:
    """Replace the shipped models."""
    examples = read_training_examples(data, read_verdicts(threads))
    cases = gather_cases(examples, read_unlabelled(data), Lexicon.builtin())
    for path, arrays in zip((SENSE_FILE, CLOSE_SENSE_FILE), train(cases), strict=True):
        save_arrays(path, arrays)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
