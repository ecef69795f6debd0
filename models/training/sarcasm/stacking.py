"""Fits the stackers and the threshold, on predictions for examples that no member had seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from deadpan.models.rates import Calibration
from deadpan.models.sarcasm.batch import SETTINGS, Floats
from deadpan.models.sarcasm.stacker import Boosted, Logistic, Stacker, Tree
from deadpan.models.training.sarcasm.examples import Example, balanced_weights, labels_of
from deadpan.models.training.sarcasm.recipe import Recipe

_DEPTH, _TREES = 2, 100
#: The members' log-odds are trusted with larger weights than the side inputs, and weights that all
#: settings share with larger ones than a setting's own.
_SIDE_SCALE, _OWN_SCALE, _COST = 0.1, 0.5, 0.1
#: What a set of stacker weight 1 counts for, in examples.
_SET_MASS = 1000


def stacker_weights(recipe: Recipe, examples: Sequence[Example]) -> Floats:
    """Weights under which a set counts as its recipe says, whatever its size."""
    sizes = Counter(example.data_set for example in examples)
    shares = {data_set.name: data_set.stacker_weight for data_set in recipe.data}
    return balanced_weights(
        examples, {name: _SET_MASS * shares[name] / size for name, size in sizes.items()}
    )


def fit_logistic(
    inputs: Floats, members: int, settings: Floats, labels: Floats, weights: Floats
) -> Logistic:
    """The first `members` inputs are log-odds, and the rest side inputs."""
    is_side = np.arange(inputs.shape[1]) >= members
    centre = inputs.mean(axis=0) * is_side
    scale = np.where(is_side, _SIDE_SCALE / np.maximum(inputs.std(axis=0), 1e-3), 1)
    shared = np.column_stack([(inputs - centre) * scale, np.ones(len(inputs))])
    matrix = np.hstack([shared, *[_OWN_SCALE * shared * column[:, None] for column in settings.T]])
    classifier = LogisticRegression(C=_COST, fit_intercept=False, solver="newton-cholesky")
    fitted = classifier.fit(matrix, labels, weights).coef_.reshape(1 + len(SETTINGS), -1)
    rows = fitted[0] + _OWN_SCALE * fitted[1:]
    slopes = rows[:, :-1] * scale
    return Logistic(np.column_stack([slopes, rows[:, -1] - slopes @ centre]).round(5).tolist())


def fit_boosted(
    inputs: Floats, members: int, settings: Floats, labels: Floats, weights: Floats
) -> Boosted:
    """AdaBoost, with its votes scaled to be log-odds. It treats all inputs alike."""
    columns = np.hstack([inputs, settings])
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
    """The lowest threshold that suits every calibrating set, and the error rates on them all."""
    names = np.array([example.data_set for example in examples])
    chosen = [each.name for each in recipe.data if each.calibrates] or list(set(names))
    labels = labels_of(examples).astype(bool)
    threshold = max(
        Calibration.fit(
            scores[names == name], labels[names == name], recipe.false_alarm_rate
        ).threshold
        for name in chosen
    )
    pooled = np.isin(names, chosen)
    ordinary = scores[pooled & ~labels]
    rate = (np.count_nonzero(ordinary >= threshold) + 0.5) / len(ordinary)
    return Calibration.fit(scores[pooled], labels[pooled], rate)
