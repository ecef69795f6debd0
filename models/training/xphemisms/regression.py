"""Fits the logistic regression on the cheap evidence, to labels that may lie between 0 and 1."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from deadpan.models.xphemisms.evidence import Evidence
from deadpan.models.xphemisms.weights import Arrays, Floats, pack_names

# One penalty serves every layer, so a feature's scale sets how far its weight may stray from 0.
SCALES = {"measure": 2.0, "shared": 0.25, "own": 0.8, "topic": 2.2, "phrase": 2.0}
#: A fact's weight must move the log-odds this far to be worth its place in memory.
_LEAST_WEIGHT = 0.1
_STEPS = 200


class Case(NamedTuple):
    """A use that the lexicon's own rules leave to the model."""

    evidence: Evidence
    label: float
    weight: float


def fit(cases: Sequence[Case]) -> Arrays:
    """The arrays that `SenseModel` reads."""
    evidence = [case.evidence for case in cases]
    facts, on_fact = _indicators([one.facts for one in evidence])
    owners, owned = _indicators([one.owners for one in evidence])
    contexts = np.array([one.context for one in evidence])
    measures = np.array([one.measures for one in evidence], np.float32)
    features = sparse.hstack(
        [sparse.csr_array(measures), on_fact.tocsr(), _spread(owned, contexts)], format="csr"
    )
    owner_scales = [SCALES["topic" if owner[0] == "#" else "phrase"] for owner in owners]
    scales = np.concatenate(
        [
            np.full(measures.shape[1], SCALES["measure"]),
            [SCALES["shared" if fact[0] in "#/" else "own"] for fact in facts],
            np.repeat(owner_scales, contexts.shape[1]),
        ]
    )
    labels, weights = np.array([case[1:] for case in cases]).T
    edges = np.cumsum([measures.shape[1], len(facts)])
    on_measures, on_facts, on_contexts = np.split(_solve(features, labels, weights, scales), edges)
    kept = np.flatnonzero(np.abs(on_facts) >= _LEAST_WEIGHT)
    return {
        "measure_weights": on_measures.astype(np.float32),
        "facts": pack_names([facts[at] for at in kept]),
        "fact_weights": on_facts[kept].astype(np.float16),
        "owners": pack_names(owners),
        "directions": on_contexts.reshape(len(owners), -1).astype(np.float16),
    }


def _solve(
    features: sparse.csr_array,
    labels: NDArray[np.float64],
    weights: NDArray[np.float64],
    scales: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The weights of least cross-entropy under a normal prior.

    scikit-learn would need each row twice, once for each class.
    """
    # Steps are measured against each weight's curvature, or the rare features would never settle.
    units = (scales**-2 + 0.1 * (weights.astype(np.float32) @ features.power(2))) ** -0.5

    def loss(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        coefficients = point * units
        odds = (features @ coefficients.astype(np.float32)).astype(float)
        errors = (weights * (expit(odds) - labels)).astype(np.float32)
        pull = coefficients / scales**2
        total = weights @ (np.logaddexp(0, odds) - labels * odds) + pull @ coefficients / 2
        return total, (errors @ features + pull) * units

    start = np.zeros(len(scales))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    coefficients: NDArray[np.float64] = best.x * units
    return coefficients


def _indicators(rows: Sequence[Iterable[str]]) -> tuple[list[str], sparse.coo_array]:
    """All the names, and a column for each that marks the rows which hold it."""
    names = sorted({name for held in rows for name in held})
    columns = {name: column for column, name in enumerate(names)}
    cells = [(row, columns[name]) for row, held in enumerate(rows) for name in held]
    ones = np.ones(len(cells), np.float32)
    return names, sparse.coo_array((ones, np.array(cells, np.int32).T), (len(rows), len(names)))


def _spread(owned: sparse.coo_array, contexts: Floats) -> sparse.csr_array:
    """Each case's context, copied into the block of columns of each of its owners."""
    width = contexts.shape[1]
    columns = (owned.col[:, None] * width + np.arange(width, dtype=np.int32)).ravel()
    return sparse.csr_array(
        (contexts[owned.row].ravel(), (np.repeat(owned.row, width), columns)),
        shape=(owned.shape[0], owned.shape[1] * width),
    )
