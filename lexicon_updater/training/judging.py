"""Fits the judge to graded candidates, hidden phrases and made-up ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from deadpan.lexicon_updater.discovery.corpus import Flags, text_keys
from deadpan.lexicon_updater.discovery.examination import LEAST_LOGIT, examine
from deadpan.lexicon_updater.discovery.judge import (
    calibrated,
    likeness,
    measure_pairs,
    pair_keys,
    raw_logits,
)
from deadpan.lexicon_updater.discovery.proposals import Refusals
from deadpan.lexicon_updater.discovery.ranker import Ranker, network_logits
from deadpan.lexicon_updater.training.fitting import FOLDS, fold_of
from deadpan.lexicon_updater.training.grades import (
    MISPLACED,
    PLAIN,
    WRONG,
    Grades,
    grade_pairs,
    mistakes,
)
from deadpan.lexicon_updater.training.ranking import Rankers
from deadpan.lexicon_updater.training.simulation import COINED, Problem
from deadpan.models.xphemisms.weights import Arrays, Floats, pack_names
from deadpan.settings.discovery import Search

#: A coinage of several known words is the hardest, and the planted ones are few.
_IDIOM_WEIGHT = 3.0
#: The inverses of the penalties, and how much more freely the ranker's opinion may be weighed.
_FREEDOM, _COINAGE_FREEDOM, _RANKER_SCALE = 0.01, 0.05, 3.0
#: A reviewer is taken to have met, and rejected, the wrong candidates above this logit.
_REVIEWED = -1.0


class Graded(NamedTuple):
    """A shortlisted phrase under one topic."""

    corpus: str
    topic: str
    phrase: str
    grade: str
    #: Whether it was hidden or planted. In a real search, such answers are already listed.
    staged: bool
    measures: dict[str, float]
    wording: Floats


def graded(problem: Problem, rankers: Rankers) -> Iterator[Graded]:
    """The pairs whose answer is known, of the shortlist that the default settings draw up."""
    logits = Ranker(rankers.by_all, rankers.by_context).logits(problem.measures)
    found = examine(problem.measurer, logits, Refusals(problem.measurer.corpus, ()), 20)
    if found is None:
        return
    grades, seeds = grade_pairs(problem), problem.measurer.seeds
    measures = measure_pairs(found, seeds)
    unseen = np.stack([network_logits(network, measures) for network in rankers.unseen])
    folds = [fold_of(seeds.topics[topic]) for topic in found.topics]
    measures["ranker"] = unseen[folds, np.arange(len(folds))].clip(min=LEAST_LOGIT)
    for at, (row, topic) in enumerate(zip(found.rows.tolist(), found.topics.tolist(), strict=True)):
        if grade := grades.get(pair := (found.numbers.item(row), topic)):
            yield Graded(
                problem.corpus,
                seeds.topics[topic],
                found.phrases.spellings[row][0],
                grade,
                grade == MISPLACED or pair in problem.answers,
                {name: values.item(at) for name, values in measures.items()},
                found.readings.wordings[row],
            )


def fit_judge(pairs: Sequence[Graded], grades: Grades) -> Arrays:
    """Calibration rests on real candidates alone, each scored without its topic's grades.

    The mistakes that a pair is checked against are those of the other corpora in `grades`.
    """
    names = list(pairs[0].measures)
    inputs = np.array([list(pair.measures.values()) for pair in pairs], np.float32)
    given = np.array([pair.grade for pair in pairs])
    right, real = ~np.isin(given, [WRONG, MISPLACED]), ~np.array([pair.staged for pair in pairs])
    folds = np.array([fold_of(pair.topic) for pair in pairs])
    raw = np.zeros((3, len(pairs)), np.float32)
    for fold in range(FOLDS):
        weights = _fit_odds(names, inputs[folds != fold], given[folds != fold])
        raw[:, folds == fold] = raw_logits(
            weights, dict(zip(names, inputs[folds == fold].T, strict=True))
        )

    # Most of what is hidden or planted is indirect, and most of what a real search finds is not.
    weights, told = _fit_odds(names, inputs, given), real & right
    scaling = LogisticRegression().fit(raw[2, told, None], given[told] != PLAIN)
    raw[2] = scaling.decision_function(raw[2, :, None])
    weights["odds"][:, 2] *= scaling.coef_.item()
    weights["odds_bias"][2] = scaling.decision_function(weights["odds_bias"][2:, None]).item()

    elsewhere = {corpus: mistakes(grades, corpus) for corpus in {pair.corpus for pair in pairs}}
    mistaken = np.array([(pair.phrase, pair.topic) in elsewhere[pair.corpus] for pair in pairs])
    # Each pair is met twice: in a topic whose mistakes are known, and as if in a new one.
    always = np.ones_like(mistaken)
    cases = {"a graded topic": (always, mistaken), "a new topic": (~always, ~always)}
    columns = [np.column_stack([raw[0], expit(raw[2]), *case])[real] for case in cases.values()]
    scaling = LogisticRegression(C=10).fit(np.vstack(columns), np.tile(right[real], len(cases)))
    calibration = np.append(scaling.coef_, scaling.intercept_).astype(np.float32)
    for name, case in cases.items():
        logits = np.logaddexp.reduce(calibrated(calibration, raw, *case))
        _report(name, logits, given, real, plain=raw[2] < 0)

    like = _like_rejected(pairs, (given == WRONG) & (logits > _REVIEWED))
    reviewed = LogisticRegression(C=100).fit(np.column_stack([logits, like])[real], right[real])
    wrong = sorted(mistakes(grades))
    return weights | {
        "calibration": calibration,
        "rejection": np.array(min(reviewed.coef_[0, 1] / reviewed.coef_[0, 0], 0), np.float32),
        "graded_topics": text_keys(sorted({topic for _, topic in wrong})),
        "mistakes": pair_keys([phrase for phrase, _ in wrong], [topic for _, topic in wrong]),
    }


def _report(name: str, logits: Floats, given: np.ndarray, real: Flags, plain: Flags) -> None:
    right, queued = given != WRONG, expit(logits) >= Search().queue_above
    print(
        f"In {name}, average precision is {average_precision_score(right[real], logits[real]):.2f}"
    )
    for shelf, chosen in (("plain", real & queued & plain), ("x-phemisms", real & queued & ~plain)):
        print(f"  Queued as {shelf}: {right[chosen].sum()} of {chosen.sum()} are right")
    print(f"  Made-up phrases: {queued[given == COINED].mean():.0%} are queued")


def _fit_odds(names: list[str], inputs: Floats, given: np.ndarray) -> Arrays:
    """The weights of `raw_logits`. Coinages are taken to be as common as they were planted."""
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    scale[names.index("ranker")] /= _RANKER_SCALE
    wrong, coined = np.isin(given, [WRONG, MISPLACED]), given == COINED
    length, unknown = (inputs[:, names.index(name)] for name in ("length", "unknown"))
    weights = np.where(coined & (length > 0) & (unknown == 0), _IDIOM_WEIGHT, 1)
    models = [
        LogisticRegression(C=freedom, max_iter=500).fit(
            (inputs[among] - mean) / scale, labels[among], weights[among]
        )
        for among, labels, freedom in (
            (~coined, ~wrong, _FREEDOM),
            (coined | wrong, coined, _COINAGE_FREEDOM),
            (~wrong, given != PLAIN, _FREEDOM),
        )
    ]
    odds = np.vstack([model.coef_ for model in models]).T / scale[:, None]
    return {
        "names": pack_names(names),
        "lowest": inputs.min(axis=0),
        "highest": inputs.max(axis=0),
        "odds": odds,
        "odds_bias": np.hstack([model.intercept_ for model in models]) - mean @ odds,
    }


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
