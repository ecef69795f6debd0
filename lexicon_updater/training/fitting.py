"""Fits the small networks."""

import warnings
import zlib
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from deadpan.lexicon_updater.discovery.corpus import Flags, Ints
from deadpan.models.xphemisms.weights import Arrays, Floats, pack_names

_HIDDEN, _PENALTY, _PASSES, _BATCH = 24, 0.05, 15, 512
#: Topics are dealt into so many folds, to score each by a model that has not seen it.
FOLDS = 5


class Rows(NamedTuple):
    """Pairs of a phrase and a topic."""

    inputs: Floats
    labels: Floats
    weights: Floats
    folds: Ints

    def where(self, chosen: Flags) -> "Rows":
        """Some of them."""
        return Rows(*(each[chosen] for each in self))  # type: ignore[arg-type]


def fold_of(topic: str) -> int:
    """A topic's fold, whatever other topics there are."""
    return zlib.crc32(topic.encode()) % FOLDS


def fit_network(names: list[str], rows: Rows, size: int) -> Arrays:
    """`size` small networks, side by side in one whose logit is their mean."""
    inputs, labels, weights, _ = rows
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        networks = [
            MLPClassifier(
                (_HIDDEN,),
                alpha=_PENALTY,
                batch_size=min(_BATCH, len(labels)),
                max_iter=_PASSES,
                learning_rate_init=0.004,
                random_state=seed,
            ).fit((inputs - mean) / scale, labels, weights)
            for seed in range(size)
        ]
    hidden = np.hstack([network.coefs_[0] for network in networks]) / scale[:, None]
    return {
        "names": pack_names(names),
        "lowest": inputs.min(axis=0),
        "highest": inputs.max(axis=0),
        "hidden": hidden,
        "hidden_bias": np.hstack([network.intercepts_[0] for network in networks]) - mean @ hidden,
        "output": np.hstack([network.coefs_[1][:, 0] for network in networks]) / size,
        "output_bias": np.mean([network.intercepts_[1] for network in networks], axis=0),
    }
