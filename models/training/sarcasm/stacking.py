"""Fits the stackers and the threshold, on predictions for examples that no member had seen."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from deadpan.models.rates import Calibration
from deadpan.models.sarcasm import first_stage
from deadpan.models.sarcasm.batch import (
    MARKER,
    SARCASM,
    SETTINGS,
    Batch,
    Floats,
    log_odds,
    marker_of,
)
from deadpan.models.sarcasm.encoder import ENCODER, JUDGE
from deadpan.models.sarcasm.features import side_inputs
from deadpan.models.sarcasm.manifest import Stage, Window
from deadpan.models.sarcasm.members import MEMBERS
from deadpan.models.sarcasm.stacker import Boosted, Logistic, Stacker, Tree
from deadpan.models.stream_rates import MIN_STREAMS, Graded, StreamRates
from deadpan.models.training.sarcasm.examples import Example, labels_of, targets_of
from deadpan.models.training.sarcasm.recipe import Recipe

_DEPTH, _TREES = 2, 100
#: The members' log-odds are trusted with larger weights than the side inputs, and weights that all
#: settings share with larger ones than a setting's own.
_SIDE_SCALE, _OWN_SCALE, _COST = 0.1, 0.5, 0.1
_BIAS_SCALE = 10.0


class Unseen(NamedTuple):
    """Predictions for examples that the predictors never saw."""

    examples: list[Example]
    batch: Batch
    logits: dict[str, Floats]


def fit_cascade(
    recipe: Recipe,
    unseen: Unseen,
    windows: Mapping[Literal["ensemble", "judge"], Window],
    learned: NDArray[np.bool_],
) -> tuple[Logistic, tuple[Stage, ...], Floats]:
    """The first stage's scaling, the later stages, and the cascade's score for each example.

    `learned` says which of `OUTPUTS` the networks were trained for.
    """
    scaling = fit_stacker(recipe, "logistic", unseen, unseen.logits[first_stage.NAME][:, None], 1)
    assert isinstance(scaling, Logistic)
    settings = unseen.batch.settings()
    scores = scaling.probabilities(unseen.logits[first_stage.NAME][:, None], settings)
    side = side_inputs(unseen.batch, recipe.reading.exact) if windows else np.empty(0)
    members = [first_stage.NAME] if recipe.stacking.reads_first_stage else []
    stages, unsettled = [], np.ones(len(scores), np.bool_)
    for kind, window in windows.items():
        name, bounds = ENCODER, recipe.stacking.unsettled
        if kind == "judge" and recipe.judge:
            name, bounds = JUDGE, recipe.judge.unsettled
        else:
            members += MEMBERS
        if name == JUDGE or recipe.encoder.fine_tune:
            members += [name, marker_of(name)] if learned[MARKER] else [name]
        inputs = np.column_stack([*[unseen.logits[member] for member in members], side])
        stacker = fit_stacker(recipe, recipe.stacking.kind, unseen, inputs, len(members))
        stages.append(Stage(kind, window, bounds, tuple(members), stacker))
        unsettled &= stages[-1].reads(scores)
        scores = np.where(unsettled, stacker.probabilities(inputs, settings), scores)
    return scaling, tuple(stages), scores


def fit_stacker(recipe: Recipe, kind: str, unseen: Unseen, inputs: Floats, members: int) -> Stacker:
    """A stacker whose scores are at even odds. The first `members` inputs are log-odds."""
    shares = {data_set.name: data_set.stacker_weight for data_set in recipe.data}
    weights = np.array([shares[example.data_set] for example in unseen.examples])
    targets = targets_of(unseen.examples)[:, SARCASM]
    return FITTERS[kind](inputs, members, unseen.batch.settings(), targets, weights)


def fit_logistic(
    inputs: Floats, members: int, settings: Floats, targets: Floats, weights: Floats
) -> Logistic:
    """Fitted at the examples' own share of sarcasm, where the top of the list is what counts."""
    is_side = np.arange(inputs.shape[1]) >= members
    centre = inputs.mean(axis=0) * is_side
    scale = np.where(is_side, _SIDE_SCALE / np.maximum(inputs.std(axis=0), 1e-3), 1)
    shared = np.column_stack([(inputs - centre) * scale, np.full(len(inputs), _BIAS_SCALE)])
    matrix = np.hstack([shared, *[_OWN_SCALE * shared * column[:, None] for column in settings.T]])
    classifier = LogisticRegression(C=_COST, fit_intercept=False, solver="newton-cholesky")
    # A target between 0 and 1 is a share of an example on each side.
    sides = np.repeat([1, 0], len(targets))
    classifier.fit(
        np.vstack([matrix] * 2), sides, np.hstack([weights * targets, weights * (1 - targets)])
    )
    fitted = classifier.coef_.reshape(1 + len(SETTINGS), -1)
    rows = fitted[0] + _OWN_SCALE * fitted[1:]
    slopes = rows[:, :-1] * scale
    prior = log_odds(np.average(targets, weights=weights, keepdims=True))
    biases = _BIAS_SCALE * rows[:, -1] - slopes @ centre - prior
    return Logistic(np.column_stack([slopes, biases]).round(5).tolist())


def fit_boosted(
    inputs: Floats, members: int, settings: Floats, targets: Floats, weights: Floats
) -> Boosted:
    """AdaBoost, with its votes scaled to be log-odds. It treats all inputs alike."""
    columns, labels = np.hstack([inputs, settings]), targets >= 0.5
    weights = weights / (2 * np.where(labels, labels.mean(), 1 - labels.mean()))
    booster = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=_DEPTH),
        n_estimators=_TREES,
        learning_rate=0.5,
        random_state=0,
    ).fit(columns, labels, weights)
    votes = list(zip(booster.estimators_, booster.estimator_weights_, strict=False))
    total = np.sum([say * (2 * tree.predict(columns) - 1) for tree, say in votes], axis=0)
    slope = (
        LogisticRegression(fit_intercept=False).fit(total[:, None], labels, weights).coef_.item()
    )
    return Boosted([_tree(tree.tree_, say * slope) for tree, say in votes], _DEPTH)


def _tree(fitted: Any, say: float) -> Tree:
    nodes, leaf = np.arange(fitted.node_count), fitted.children_left < 0
    return Tree(
        feature=np.where(leaf, 0, fitted.feature).tolist(),
        threshold=fitted.threshold.tolist(),
        left=np.where(leaf, nodes, fitted.children_left).tolist(),
        right=np.where(leaf, nodes, fitted.children_right).tolist(),
        vote=(say * (2 * fitted.value[:, 0].argmax(axis=1) - 1)).tolist(),
    )


FITTERS: dict[str, Callable[[Floats, int, Floats, Floats, Floats], Stacker]] = {
    "logistic": fit_logistic,
    "adaboost": fit_boosted,
}


def fit_calibration(recipe: Recipe, examples: Sequence[Example], scores: Floats) -> Calibration:
    """The threshold that the recipe asks for, and the error rates at it."""
    labels = labels_of(examples).astype(bool)
    rate = recipe.false_alarm_rate
    if recipe.precision:
        right = labels[np.argsort(-scores, kind="stable")]
        precise = np.cumsum(right) >= recipe.precision * np.arange(1, len(right) + 1)
        flags = np.flatnonzero(precise).max(initial=0) + 1
        rate = (np.count_nonzero(~right[:flags]) + 0.5) / np.count_nonzero(~labels)
    calibration = Calibration.fit(scores, labels, rate)
    flagged = scores >= calibration.threshold
    names = np.array([example.data_set for example in examples])
    streams = []
    for name in dict.fromkeys(names.tolist()):
        rows = np.flatnonzero(names == name)
        counts = (int(column[rows].sum()) for column in (labels, flagged, labels & flagged))
        streams.append(Graded(examples[rows[0]].source, len(rows), *counts))
    # Only graded posts are known to be random samples of their streams.
    if recipe.grades and len(streams) >= MIN_STREAMS:
        return replace(calibration, streams=StreamRates.fit(streams))
    return calibration
