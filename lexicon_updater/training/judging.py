"""Fits the judge to graded candidates, hidden phrases and made-up ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from deadpan.lexicon_updater.discovery.examination import LEAST_LOGIT, examine
from deadpan.lexicon_updater.discovery.judge import likeness, measure_pairs, raw_logits
from deadpan.lexicon_updater.discovery.proposals import Refusals
from deadpan.lexicon_updater.discovery.ranker import Ranker, network_logits
from deadpan.lexicon_updater.training.fitting import FOLDS, fold_of
from deadpan.lexicon_updater.training.grades import MISPLACED, PLAIN, WRONG, XPHEMISM, grade_pairs
from deadpan.lexicon_updater.training.ranking import Rankers
from deadpan.lexicon_updater.training.simulation import COINED, Problem
from deadpan.models.xphemisms.weights import Arrays, Floats, pack_names

#: What discovery is for is rare among real candidates, and so counts for more.
_WEIGHTS = {XPHEMISM: 2.0, COINED: 6.0}
#: A coinage of several known words is the hardest, and the planted ones are few.
_IDIOM_WEIGHT = 3.0
#: The inverse of the penalty, and how much more freely the ranker's opinion may be weighed.
_FREEDOM, _RANKER_SCALE = 0.01, 3.0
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


def fit_judge(pairs: Sequence[Graded]) -> Arrays:
    """Calibration rests on real candidates alone, each scored without its topic's grades."""
    names = list(pairs[0].measures)
    inputs = np.array([list(pair.measures.values()) for pair in pairs], np.float32)
    wordings, grades = np.stack([p.wording for p in pairs]), np.array([p.grade for p in pairs])
    right, real = ~np.isin(grades, [WRONG, MISPLACED]), ~np.array([pair.staged for pair in pairs])
    weights = np.array([_WEIGHTS.get(grade, 1) for grade in grades], np.float32)
    is_idiom = [pair.measures["length"] > 0 and not pair.measures["unknown"] for pair in pairs]
    weights[(grades == COINED) & is_idiom] *= _IDIOM_WEIGHT
    folds = np.array([fold_of(pair.topic) for pair in pairs])
    kinds = right.astype(int) + (grades == COINED)

    def fit(chosen: np.ndarray) -> Arrays:
        return _fit_odds(names, inputs[chosen], kinds[chosen], weights[chosen])

    unseen = np.zeros(len(pairs), np.float32)
    for fold in range(FOLDS):
        measures = dict(zip(names, inputs[folds == fold].T, strict=True))
        unseen[folds == fold] = raw_logits(fit(folds != fold), measures)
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
            f" and {above[grades == COINED].mean():.0%} of coinages pass"
        )
    calibration = np.array([scaling.coef_.item(), scaling.intercept_.item(), rejection], np.float32)
    told = np.isin(grades, [PLAIN, XPHEMISM, COINED])
    plainness = _fit_plainness(inputs[told], wordings[told], grades[told] == PLAIN)
    return fit(folds >= 0) | {"calibration": calibration} | plainness


def _fit_odds(names: list[str], inputs: Floats, kinds: np.ndarray, weights: Floats) -> Arrays:
    """The log odds against being wrong (kind 0) of a right real phrase (1) and a coinage (2)."""
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    scale[names.index("ranker")] /= _RANKER_SCALE
    model = LogisticRegression(C=_FREEDOM, max_iter=500).fit(
        (inputs - mean) / scale, kinds, weights
    )
    odds = (model.coef_[1:] - model.coef_[0]).T / scale[:, None]
    return {
        "names": pack_names(names),
        "lowest": inputs.min(axis=0),
        "highest": inputs.max(axis=0),
        "odds": odds,
        "odds_bias": model.intercept_[1:] - model.intercept_[0] - mean @ odds,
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


def _fit_plainness(inputs: Floats, wordings: Floats, plain: np.ndarray) -> Arrays:
    mean = np.concatenate([inputs.mean(axis=0), wordings.mean(axis=0)])
    scale = np.concatenate([inputs.std(axis=0) + 1e-6, [1 / _WORDING_SCALE] * wordings.shape[1]])
    model = LogisticRegression(C=0.03, class_weight="balanced", max_iter=500)
    model.fit((np.hstack([inputs, wordings]) - mean) / scale, plain)
    weights = model.coef_[0] / scale
    return {"plain": weights, "plain_bias": np.asarray(model.intercept_[0] - mean @ weights)}
