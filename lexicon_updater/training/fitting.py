"""Fits the small networks."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from deadpan.lexicon_updater.discovery.measures import Measures
from deadpan.models.xphemisms.weights import Arrays, Floats, pack_names

_NETWORKS, _HIDDEN = 5, 24
#: Nearly every pair of a phrase and a topic is plainly wrong. Only this share of those is kept,
#: with less than its full weight.
_EASY_KEPT, _EASY_WEIGHT = 0.01, 20.0
_TELLING = (
    "definition_meant",
    "topic_overall",
    "seed_overall",
    "wording_centre",
    "seed_alike",
    "sense_any",
)


class Rows(NamedTuple):
    """Pairs of a phrase and a topic."""

    inputs: Floats
    labels: Floats
    weights: Floats


def sample_rows(measures: Measures, labels: Floats, coined: Sequence[int]) -> Rows:
    """Every pair that is right or that looks it, and a few of the rest."""
    hard = (labels == 1) | (measures["novelty"] > 1.7) & (measures["topic_overall_lead"] > -0.03)
    for name in _TELLING:
        hard |= measures[name] > np.quantile(measures[name], 0.995)
    kept = (hard | (np.random.default_rng(0).random(hard.shape) < _EASY_KEPT)) & ~np.isnan(labels)
    inputs = np.column_stack([values[kept] for values in measures.values()])
    weights = np.where(hard, 1, _EASY_WEIGHT).astype(np.float32)
    weights[coined] *= _coined_weight(measures)[coined]
    return Rows(inputs, labels[kept], weights[kept])


def _coined_weight(measures: Measures) -> Floats:
    """Real text is full of rare new word pairs that mean nothing, so rare coinages count less."""
    weights: Floats = ((np.exp(measures["uses"]) / 22) ** 2).clip(0.2, 1.5)
    return weights


def fit_network(
    names: list[str], samples: Sequence[Rows], penalty: float = 0.05, passes: int = 20
) -> Arrays:
    """Several small networks, side by side in one whose logit is their mean."""
    inputs, labels, weights = map(np.concatenate, zip(*samples, strict=True))
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        networks = [
            MLPClassifier(
                (_HIDDEN,),
                alpha=penalty,
                max_iter=passes,
                learning_rate_init=0.004,
                random_state=seed,
            ).fit((inputs - mean) / scale, labels, weights)
            for seed in range(_NETWORKS)
        ]
    hidden = np.hstack([network.coefs_[0] for network in networks]) / scale[:, None]
    return {
        "names": pack_names(names),
        "lowest": inputs.min(axis=0),
        "highest": inputs.max(axis=0),
        "hidden": hidden,
        "hidden_bias": np.hstack([network.intercepts_[0] for network in networks]) - mean @ hidden,
        "output": np.hstack([network.coefs_[1][:, 0] for network in networks]) / _NETWORKS,
        "output_bias": np.mean([network.intercepts_[1] for network in networks], axis=0),
    }
