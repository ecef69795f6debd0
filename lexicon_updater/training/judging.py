"""Fits the judge to graded candidates, hidden phrases and made-up ones."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from deadpan.lexicon_updater.discovery.baseline import builtin_baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.examination import Examination, examine
from deadpan.lexicon_updater.discovery.judge import likeness, measure_pairs
from deadpan.lexicon_updater.discovery.proposals import Refusals
from deadpan.lexicon_updater.discovery.ranker import network_logits
from deadpan.lexicon_updater.discovery.seeds import Seeds, tag_corpus
from deadpan.lexicon_updater.training import corpora
from deadpan.lexicon_updater.training.fitting import Rows, fit_network
from deadpan.lexicon_updater.training.simulation import REPORTED_TOPICS, disguise, label
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.weights import Arrays, Floats

GRADES_FILE = Path(__file__).with_name("grades.csv")
WRONG, PLAIN, XPHEMISM = "wrong", "plain", "x-phemism"
#: Answers that are known without grading: a hidden entry, a coinage, and one under another topic.
_HIDDEN, _COINED, _MISPLACED = "hidden", "coined", "misplaced"
#: What discovery is for is rare among real candidates, and so counts for more.
_WEIGHTS = {XPHEMISM: 2.0, _HIDDEN: 2.0, _COINED: 3.0}
_FOLDS, _PENALTY, _PASSES = 5, 2.0, 40
#: So many corpora are also searched with ten seeds a topic.
_WITH_FEW_SEEDS = 3
#: A reviewer is taken to have met, and rejected, the wrong candidates above this logit.
_REVIEWED = -1.0
#: Sets a wording's unit vector on a par with the standardised measures.
_WORDING_SCALE = 8.0


class Graded(NamedTuple):
    """A shortlisted phrase under one topic."""

    corpus: str
    topic: str
    phrase: str
    grade: str
    measures: dict[str, float]
    wording: Floats


def read_grades(path: Path) -> dict[tuple[str, str, str], str]:
    """By corpus, topic and phrase."""
    with path.open(encoding="utf-8", newline="") as file:
        return {(r["corpus"], r["topic"], r["phrase"]): r["grade"] for r in csv.DictReader(file)}


def gather(data: Path) -> Iterator[Graded]:
    """Search each training corpus, with part of the lexicon hidden and coinages planted."""
    for number, name in enumerate(corpora.CORPORA):
        documents = corpora.sample(data, name)
        tags = list(tag_corpus(Corpus(documents), Lexicon.builtin()))
        for few in (False, True) if number < _WITH_FEW_SEEDS else (False,):
            corpus, seeds, answers = disguise(documents, tags, few=few, seed=2 * number + few)
            if found := examine(corpus, seeds, Refusals(corpus, ()), [builtin_baseline()], 20, 4):
                labels, coined = label(corpus, seeds, found.phrases.sample, answers)
                yield from graded(name, found, seeds, labels, set(coined))


def graded(
    corpus: str, found: Examination, seeds: Seeds, labels: Floats, coined: set[int]
) -> Iterator[Graded]:
    """The pairs whose answer is known, outside the topics that are kept for the benchmarks."""
    grades, measures = read_grades(GRADES_FILE), measure_pairs(found, seeds)
    for pair, (row, topic) in enumerate(zip(found.rows, found.topics, strict=True)):
        key = corpus, seeds.topics[topic], found.spellings[row][0]
        if labels[row, topic] == 1:
            grade = _COINED if row in coined else _HIDDEN
        else:
            grade = _MISPLACED if row in coined else grades.get(key, "")
        if grade and key[1] not in REPORTED_TOPICS:
            own = {name: values.item(pair) for name, values in measures.items()}
            yield Graded(*key, grade, own, found.readings.wordings[row])


def fit_judge(pairs: Sequence[Graded]) -> Arrays:
    """Calibration rests on real candidates alone, each scored without its topic's grades."""
    names = list(pairs[0].measures)
    inputs = np.array([list(pair.measures.values()) for pair in pairs], np.float32)
    wordings, grades = np.stack([p.wording for p in pairs]), np.array([p.grade for p in pairs])
    right, real = ~np.isin(grades, [WRONG, _MISPLACED]), np.isin(grades, [WRONG, PLAIN, XPHEMISM])
    weights = np.array([_WEIGHTS.get(grade, 1) for grade in grades], np.float32)
    folds = np.unique([pair.topic for pair in pairs], return_inverse=True)[1] % _FOLDS

    def fit(chosen: np.ndarray) -> Arrays:
        rows = Rows(inputs[chosen], right[chosen].astype(np.float32), weights[chosen])
        return fit_network(names, [rows], _PENALTY, _PASSES)

    unseen = np.zeros(len(pairs), np.float32)
    for fold in range(_FOLDS):
        measures = dict(zip(names, inputs[folds == fold].T, strict=True))
        unseen[folds == fold] = network_logits(fit(folds != fold), measures)
    scaling = LogisticRegression().fit(unseen[real, None], right[real])
    logits = scaling.decision_function(unseen[:, None])
    like = _like_rejected(pairs, (grades == WRONG) & (logits > _REVIEWED))
    reviewed = LogisticRegression(C=100).fit(np.column_stack([logits, like])[real], right[real])
    rejection = min(reviewed.coef_[0, 1] / reviewed.coef_[0, 0], 0)

    for name, scores in (
        ("the shortlist's order", inputs[:, names.index("ranker")]),
        ("the judge", logits),
        ("the judge, after rejections", logits + rejection * like),
    ):
        print(
            f"Average precision of {name}: {average_precision_score(right[real], scores[real]):.3f}"
        )
    for least in (0.4, 0.5, 0.6, 0.7):
        above = expit(logits) >= least
        print(
            f"From {least}: {right[real & above].mean():.0%} of {(real & above).sum()} are right,"
            f" and {above[grades == _COINED].mean():.0%} of coinages pass"
        )
    calibration = np.array([scaling.coef_.item(), scaling.intercept_.item(), rejection], np.float32)
    told = np.isin(grades, [PLAIN, XPHEMISM, _COINED])
    plainness = _fit_plainness(inputs[told], wordings[told], grades[told] == PLAIN)
    return fit(folds >= 0) | {"calibration": calibration} | plainness


def _like_rejected(pairs: Sequence[Graded], rejected: np.ndarray) -> Floats:
    """As if the other corpora had been reviewed first. A rejected phrase itself never returns."""
    others = [pair for pair, chosen in zip(pairs, rejected, strict=True) if chosen]
    like = np.zeros(len(pairs), np.float32)
    for at, pair in enumerate(pairs):
        met = [
            other.wording
            for other in others
            if other.topic == pair.topic
            and other.corpus != pair.corpus
            and other.phrase != pair.phrase
        ]
        if met:
            like[at] = likeness(pair.wording[None], [""], np.stack(met), [""] * len(met)).item()
    return like


def _fit_plainness(inputs: Floats, wordings: Floats, plain: np.ndarray) -> Arrays:
    mean = np.concatenate([inputs.mean(axis=0), wordings.mean(axis=0)])
    scale = np.concatenate([inputs.std(axis=0) + 1e-6, [1 / _WORDING_SCALE] * wordings.shape[1]])
    model = LogisticRegression(C=0.03, class_weight="balanced", max_iter=500)
    model.fit((np.hstack([inputs, wordings]) - mean) / scale, plain)
    weights = model.coef_[0] / scale
    return {"plain": weights, "plain_bias": np.asarray(model.intercept_[0] - mean @ weights)}
