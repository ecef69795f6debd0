"""Trains the sense model: `python -m deadpan.models.training.xphemisms.sense DATA`."""

import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors
from deadpan.models.training.xphemisms.data import read_corpus
from deadpan.models.training.xphemisms.examples import (
    Example,
    read_corpus_labels,
    read_marked,
    read_sentences,
)
from deadpan.models.xphemisms.evidence import Evidence, Witness
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.sense import SENSE_FILE, SenseModel
from deadpan.models.xphemisms.weights import Arrays, pack_names, save_arrays

# One penalty serves every layer, so a feature's scale sets how far its weight may stray from 0.
SCALES = {"measure": 2.0, "shared": 0.25, "own": 0.8, "topic": 2.2, "phrase": 2.0}
IMITATIONS_PER_ENTRY = 10


class Case(NamedTuple):
    """An example that the lexicon's own rules leave to the model."""

    evidence: Evidence
    label: bool


def read_training_examples(data: Path) -> list[Example]:
    """FigLang 2022's training split and the project's own labels."""
    public = read_marked(data / "euphemism" / "figlang2022.train.jsonl.gz")
    return [*public, *read_corpus_labels(data), *read_sentences()]


def gather_cases(examples: Iterable[Example], lexicon: Lexicon) -> Iterator[Case]:
    """The evidence that the tagger would weigh for each example's phrase."""
    matcher, witness = Matcher(lexicon.entries), Witness(lexicon.entries, load_vectors())
    for example in examples:
        tokens = Tokens(example.text)
        for match in matcher.find(tokens):
            start, end = tokens.span(match.first, match.last)
            if example.topic is None:
                is_marked = start <= example.start < example.end <= end
            else:
                is_marked = (start, match.entry.phrase, match.entry.topic) == (
                    example.start,
                    example.term,
                    example.topic,
                )
            if is_marked and isinstance(evidence := witness.examine(tokens, match), Evidence):
                yield Case(evidence, example.label)


def imitation_cases(texts: Iterable[str], lexicon: Lexicon, teacher: SenseModel) -> Iterator[Case]:
    """What a bare entry would see, labelled as the entry with all its rules decides.

    Each entry gives a few cases at most, since a new phrase is like a rare one, not like "die".
    """
    bare = {
        entry: Entry(entry.phrase, entry.topic, entry.meaning, entry.tone)
        for entry in lexicon.entries
    }
    vectors = load_vectors()
    matcher = Matcher(lexicon.entries)
    informed, uninformed = Witness(lexicon.entries, vectors), Witness(bare.values(), vectors)
    seen: Counter[tuple[str, str]] = Counter()
    for text in texts:
        tokens = Tokens(text)
        for match in matcher.find(tokens):
            seen[key := (match.entry.phrase, match.entry.topic)] += 1
            if seen[key] > IMITATIONS_PER_ENTRY:
                continue
            evidence = uninformed.examine(tokens, match._replace(entry=bare[match.entry]))
            if isinstance(evidence, Evidence):
                yield Case(evidence, teacher.confidence(informed.examine(tokens, match)) >= 0.5)


def train(examples: Iterable[Example], texts: Iterable[str], lexicon: Lexicon) -> Arrays:
    """Learn from labelled examples, then from unlabelled texts how to do without rules."""
    cases = list(gather_cases(examples, lexicon))
    return fit([*cases, *imitation_cases(texts, lexicon, SenseModel(fit(cases)))])


def fit(cases: Sequence[Case]) -> Arrays:
    """The arrays that `SenseModel` reads."""
    evidence = [case.evidence for case in cases]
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
    regression = LogisticRegression(fit_intercept=False, solver="liblinear", random_state=0)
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


def main(data: Path) -> None:
    """Replace the shipped model."""
    texts = [text for _, text in read_corpus(data)]
    random.Random(0).shuffle(texts)
    save_arrays(SENSE_FILE, train(read_training_examples(data), texts, Lexicon.builtin()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
