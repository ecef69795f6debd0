"""Trains the tagger: `python -m deadpan.models.training.xphemisms.sense DATA THREADS`.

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
from deadpan.models.xphemisms.reading import READER_FILE, reading_row
from deadpan.models.xphemisms.sense import SENSE_FILE, SenseModel
from deadpan.models.xphemisms.weights import Arrays, pack_names, save_arrays

# One penalty serves every layer, so a feature's scale sets how far its weight may stray from 0.
SCALES = {"measure": 2.0, "shared": 0.25, "own": 0.8, "topic": 2.2, "phrase": 2.0}
IMITATIONS_PER_ENTRY = 6
UNLABELLED_POSTS = 60_000
#: The reader learns from imitations at least this sure, until an entry has so many uses.
SURE, LEAST_USES = 0.9, 3


class Use(NamedTuple):
    """A match, and whether it has its entry's meaning."""

    tokens: Tokens
    match: Match
    label: bool


class Case(NamedTuple):
    """A use that the lexicon's own rules leave to the model."""

    evidence: Evidence
    label: bool


def read_training_examples(data: Path, texts: Iterable[str]) -> list[LabelledUse]:
    """FigLang 2022's training split, and the project's own labels of the corpus and `texts`."""
    public = read_marked(data / "euphemism" / "figlang2022.train.jsonl.gz")
    corpus = (text for _, text in read_corpus(data))
    return [*public, *read_labels(chain(corpus, texts)), *read_sentences()]


def read_unlabelled(data: Path) -> list[str]:
    """A fixed draw from the corpus."""
    return random.Random(0).sample([text for _, text in read_corpus(data)], UNLABELLED_POSTS)


def bare(entry: Entry) -> Entry:
    """The entry as a reviewer would have added it."""
    return Entry(entry.phrase, entry.topic, entry.meaning, entry.tone)


def find_uses(examples: Iterable[LabelledUse], lexicon: Lexicon) -> list[Use]:
    """The matches that the examples are about."""
    matcher = Matcher(lexicon.entries)
    return [
        Use(tokens, match, example.label)
        for example in examples
        for tokens in [Tokens(example.text)]
        for match in matcher.find(tokens)
        if example.is_about(tokens.span(match.first, match.last), match.entry)
    ]


def imitate(uses: Sequence[Use], texts: Iterable[str], lexicon: Lexicon) -> list[tuple[Use, float]]:
    """Matches in unlabelled texts, as the entries with all their rules decide, and how surely.

    Labelled uses lean to the hard and the true, so bare entries learn from these too. Each entry
    gives a few at most, since a new phrase is like a rare one, not like "die".
    """
    matcher, gatherer = Matcher(lexicon.entries), EvidenceGatherer(lexicon.entries, load_vectors())
    teacher = SenseModel(fit(_cases(uses, gatherer)))
    seen: Counter[Entry] = Counter()
    imitations = []
    for tokens in map(Tokens, texts):
        for match in matcher.find(tokens):
            seen[match.entry] += 1
            if seen[match.entry] <= IMITATIONS_PER_ENTRY:
                share = teacher.confidence(gatherer.examine(tokens, match))
                imitations.append((Use(tokens, match, share >= 0.5), max(share, 1 - share)))
    return imitations


def train_sense(uses: Sequence[Use], imitations: Iterable[Use], lexicon: Lexicon) -> Arrays:
    """The model of the cheap evidence, for entries with their rules and without them."""
    informed = EvidenceGatherer(lexicon.entries, load_vectors())
    uninformed = EvidenceGatherer(map(bare, lexicon.entries), load_vectors())
    stripped = (
        use._replace(match=use.match._replace(entry=bare(use.match.entry)))
        for use in chain(uses, imitations)
    )
    return fit(_cases(uses, informed) + _cases(stripped, uninformed))


def train_reader(uses: Sequence[Use], imitations: Iterable[tuple[Use, float]]) -> bytes:
    """The close reader's patch. Sure imitations stand in for entries that have few labels."""
    # Only this needs the `train` extra.
    from deadpan.models.training.xphemisms.network import fine_tune
    from deadpan.models.training.xphemisms.reader import export_reader

    chosen, counts = list(uses), Counter(use.match.entry for use in uses)
    for use, sureness in imitations:
        if sureness >= SURE and counts[use.match.entry] < LEAST_USES:
            counts[use.match.entry] += 1
            chosen.append(use)
    rows = [
        reading_row(Span(tokens.text, *tokens.span(match.first, match.last)), match.entry)
        for tokens, match, _ in chosen
    ]
    return export_reader(fine_tune(rows, [use.label for use in chosen]), rows)


def _cases(uses: Iterable[Use], gatherer: EvidenceGatherer) -> list[Case]:
    examined = ((gatherer.examine(tokens, match), label) for tokens, match, label in uses)
    return [Case(evidence, label) for evidence, label in examined if isinstance(evidence, Evidence)]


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
    from deadpan.models.training.spans import pack

    lexicon = Lexicon.builtin()
    examples = read_training_examples(data, (text for _, text in read_verdicts(threads)))
    uses = find_uses(examples, lexicon)
    imitations = imitate(uses, read_unlabelled(data), lexicon)
    save_arrays(SENSE_FILE, train_sense(uses, (use for use, _ in imitations), lexicon))
    READER_FILE.write_bytes(pack(train_reader(uses, imitations)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
