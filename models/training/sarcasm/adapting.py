"""Adapts a finished model to a user's labels. It needs no torch, and takes seconds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import brentq, minimize
from scipy.special import expit
from sklearn.model_selection import StratifiedGroupKFold

from deadpan.errors import DeadpanError
from deadpan.models.rates import MIN_EXAMPLES
from deadpan.models.sarcasm import adapter
from deadpan.models.sarcasm.batch import Floats, Integers, log_odds, sigmoid
from deadpan.models.sarcasm.folders import drafted
from deadpan.models.sarcasm.model import SarcasmModel, prepare_batch
from deadpan.models.sarcasm.ngrams import LinearModel
from deadpan.models.training.sarcasm.comparison import Comparison, compare
from deadpan.models.training.sarcasm.examples import identity
from deadpan.models.training.sarcasm.linear import matrices_of
from deadpan.records import Exchange

_FOLDS = 5
#: The prior variances of an n-gram's weight to choose from.
_FREEDOMS = (0.3, 1.0, 3.0, 10.0)
#: In log-odds, beyond any bias that could be needed.
_FARTHEST = 50.0
#: At this, a post one unit of log-odds below the threshold counts as 5% of a flag.
_STEEPNESS = 3.0


class _Problem(NamedTuple):
    """A row for each labelled post."""

    #: Only the hash buckets that some post has.
    features: Any
    logits: Floats
    labels: Integers
    #: Copies of a post, and replies to one parent, share a group and so a fold.
    groups: Integers

    def take(self, rows: Integers) -> "_Problem":
        return _Problem(
            self.features[rows], self.logits[rows], self.labels[rows], self.groups[rows]
        )

    def folds(self) -> list[tuple[Integers, Integers]]:
        folding = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=0)
        return [
            pair for pair in folding.split(self.labels, self.labels, self.groups) if len(pair[1])
        ]


def adapt(
    base: SarcasmModel, labelled: Sequence[tuple[Exchange, bool]], output: Path
) -> Comparison:
    """Write a copy of `base`, adapted if that is clearly better on labels held out in turn."""
    posts, labels = [post for post, _ in labelled], np.array([label for _, label in labelled], int)
    batch = prepare_batch(posts)
    groups = _groups(batch.responses, batch.parents)
    counts = [len(set(groups[labels == label].tolist())) for label in (1, 0)]
    if min(counts) < MIN_EXAMPLES:
        raise DeadpanError(
            f"There are {counts[0]} sarcastic and {counts[1]} ordinary posts, not counting repeats "
            f"and replies to the same post. At least {MIN_EXAMPLES} of each are needed. Label more."
        )
    scores = np.array([sarcasm.score for sarcasm, _ in base.judge(posts)]).clip(5e-5, 1 - 5e-5)
    words, characters = matrices_of(adapter.views(batch), adapter.BITS)
    used = np.unique((features := words + characters).indices)
    problem = _Problem(features[:, used], log_odds(scores), labels, groups)

    unseen, threshold = problem.logits.copy(), base.calibration.threshold
    for seen, rest in problem.folds():
        weights, bias = _fit_best(problem.take(seen), threshold)
        unseen[rest] += problem.features[rest] @ weights + bias
    comparison = compare(labels, scores, sigmoid(unseen))

    with drafted(output, filter(Path.is_file, base.folder.iterdir())) as draft:
        if comparison.better:
            table, biases = np.zeros((2**adapter.BITS, 1)), np.zeros(1)
            table[used, 0], biases[0] = _fit_best(problem, threshold)
            if base.manifest.adapted:
                earlier = adapter.load(base.folder)
                table, biases = table + earlier.weights * earlier.scales, biases + earlier.biases
            LinearModel.quantised(table, biases).save(draft / adapter.FILE_NAME)
            replace(base.manifest, adapted=True).save(draft)
    return comparison


def _groups(responses: Sequence[str], parents: Sequence[str]) -> Integers:
    first_parent: dict[str, str] = {}
    names = [
        first_parent.setdefault(key := identity(response, ""), parent or key)
        for response, parent in zip(responses, parents, strict=True)
    ]
    groups: Integers = np.unique(np.array(names, object), return_inverse=True)[1]
    return groups


def _fit_best(problem: _Problem, threshold: float) -> tuple[Floats, float]:
    """The weights at the freedom that predicts best, and a bias that suits the threshold."""
    folds = problem.folds()

    def held_out(freedom: float) -> tuple[float, float, Floats]:
        logits, loss = problem.logits.copy(), 0.0
        for seen, rest in folds:
            weights, level = _fit(problem.take(seen), freedom)
            logits[rest] += problem.features[rest] @ weights
            loss += _loss(logits[rest] + level, problem.labels[rest])
        return loss, freedom, logits

    _, freedom, logits = min(map(held_out, _FREEDOMS))
    weights, _ = _fit(problem, freedom)
    # The fitted level reflects how the labels were gathered, so the bias is instead what keeps the
    # false alarms as they were. Only held-out posts tell that: the others are fitted too well.
    ordinary, cut = problem.labels == 0, log_odds(np.array([threshold]))

    def alarms(logits: Floats) -> float:
        """Counted softly, since few of the labelled posts may reach the threshold."""
        return float(expit(_STEEPNESS * (logits[ordinary] - cut)).mean())

    before = alarms(problem.logits)
    return weights, brentq(lambda bias: alarms(logits + bias) - before, -_FARTHEST, _FARTHEST)


def _fit(problem: _Problem, freedom: float) -> tuple[Floats, float]:
    """A logistic regression on top of fixed log-odds, which scikit-learn does not offer."""

    def objective(values: Floats) -> tuple[float, Floats]:
        weights, level = values[:-1], values[-1]
        logits = problem.logits + problem.features @ weights + level
        errors = sigmoid(logits) - problem.labels
        penalty = float(np.square(weights).sum()) / (2 * freedom)
        gradient = np.append(problem.features.T @ errors + weights / freedom, errors.sum())
        return _loss(logits, problem.labels) + penalty, gradient

    start = np.zeros(problem.features.shape[1] + 1)
    values = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-4}).x
    return values[:-1], float(values[-1])


def _loss(logits: Floats, labels: Integers) -> float:
    return float((np.logaddexp(0, logits) - labels * logits).sum())
