"""Classification measures with bootstrap intervals.

Every measure is computed from a table that counts posts by label and score. Resampling the table
is the same as resampling the posts, and costs no more for a million posts than for a thousand.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Array = NDArray[Any]

RESAMPLES = 1000
#: Resampled scores are grouped this finely; the figures themselves use exact scores.
_LEVELS = 200
_CALIBRATION_BINS = 10
#: The measures that rest on the flags alone.
OF_FLAGS = (
    "flagged_precision",
    "flagged_recall",
    "flagged_f1",
    "false_alarm_rate",
    "precision_at_prevalence",
)


class Figure(Struct, frozen=True):
    """A measure and its 95% interval. None where the labels leave it undefined."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Scores:
    """One model's scores, and the threshold at which it flags."""

    values: Array
    threshold: float


def measure(labels: Array, scores: Scores, prevalence: float) -> dict[str, Figure]:
    """Every measure of one model. Seeded: the same input gives the same intervals."""
    [resampled] = _resample(labels, [scores], prevalence)
    exact = _exact(labels, scores, prevalence)
    return {name: _figure(exact[name], resampled[name]) for name in exact}


def contrast(labels: Array, first: Scores, second: Scores, prevalence: float) -> dict[str, Figure]:
    """`second` less `first`. Both see the same resamples, so the interval is a paired one."""
    before, after = _resample(labels, [first, second], prevalence)
    old, new = _exact(labels, first, prevalence), _exact(labels, second, prevalence)
    return {name: _figure(new[name] - old[name], after[name] - before[name]) for name in old}


def curves(labels: Array, scores: Scores) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The ROC curve, and the reliability curve at even odds, each as x and y."""
    table, levels = _tabulate(labels, scores.values)
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = table / table.sum(axis=-1, keepdims=True)
        false_alarms, hits = np.pad(shares[:, ::-1].cumsum(axis=-1), ((0, 0), (1, 0)))
        mass, promised, delivered = _reliability(shares, levels)
    filled = mass > 0
    return (false_alarms, hits), (promised[filled] / mass[filled], delivered[filled] / mass[filled])


def _tabulate(labels: Array, values: Array) -> tuple[Array, Array]:
    levels, level_of = np.unique(values, return_inverse=True)
    table = np.bincount(labels * len(levels) + level_of, minlength=2 * len(levels))
    return table.reshape(2, -1), levels


def _exact(labels: Array, scores: Scores, prevalence: float) -> dict[str, Array]:
    return _from_table(*_tabulate(labels, scores.values), scores.threshold, prevalence)


def _resample(labels: Array, models: list[Scores], prevalence: float) -> list[dict[str, Array]]:
    grouped = [_group(labels, model) for model in models]
    shape = (2, *(len(levels) for levels, _ in grouped))
    cell_of = np.ravel_multi_index((labels, *(level_of for _, level_of in grouped)), shape)
    cells, counts = np.unique(cell_of, return_counts=True)
    cell_labels, *cell_levels = np.unravel_index(cells, shape)

    random = np.random.default_rng(0)
    tables = [np.empty((RESAMPLES, 2 * size)) for size in shape[1:]]
    for resample in range(RESAMPLES):
        drawn = random.multinomial(len(labels), counts / len(labels))
        for table, level_of, size in zip(tables, cell_levels, shape[1:], strict=True):
            table[resample] = np.bincount(cell_labels * size + level_of, drawn, 2 * size)
    return [
        _from_table(table.reshape(RESAMPLES, 2, -1), levels, model.threshold, prevalence)
        for table, (levels, _), model in zip(tables, grouped, models, strict=True)
    ]


def _group(labels: Array, scores: Scores) -> tuple[Array, Array]:
    """Coarser scores, and each post's index into them. No group straddles a cut."""
    # Average precision turns on the order of the top scores, however closely they crowd.
    sarcastic = np.sort(scores.values[labels == 1])
    steps = sarcastic[:: len(sarcastic) // _LEVELS + 1]
    edges = np.union1d(np.arange(_LEVELS) / _LEVELS, [scores.threshold, *steps])
    bins = np.searchsorted(edges, scores.values, side="right") - 1
    used, level_of = np.unique(bins, return_inverse=True)
    means = np.bincount(level_of, scores.values) / np.bincount(level_of)
    return np.maximum(means, edges[used]), level_of


def _from_table(
    table: Array, levels: Array, threshold: float, prevalence: float
) -> dict[str, Array]:
    """`table[..., label, i]` counts the posts that scored `levels[i]`, which ascend."""
    totals = table.sum(axis=-1)
    negatives, positives = np.moveaxis(totals, -1, 0)
    wrong, right = np.moveaxis(table @ (levels >= 0.5), -1, 0)
    missed, cleared = positives - right, negatives - wrong
    wrong_flags, right_flags = np.moveaxis(table @ (levels >= threshold), -1, 0)
    flags = wrong_flags + right_flags
    # With one class, any precision would be 0 or 1 whatever the model did.
    both = np.where(positives * negatives > 0, 1, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = table / totals[..., None]
        ordinary, sarcastic = np.moveaxis(shares, -2, 0)
        false_alarms, hits = np.moveaxis(shares @ (levels >= threshold), -1, 0)
        _, promised, delivered = _reliability(shares, levels)
        errors = wrong + missed
        macro_f1 = right / (2 * right + errors) + cleared / (2 * cleared + errors)
        return {
            "precision": np.where(positives > 0, right / (right + wrong), np.nan),
            "recall": right / positives,
            "macro_f1": np.where(positives * negatives > 0, macro_f1, np.nan),
            "auc": (sarcastic * (ordinary.cumsum(axis=-1) - ordinary / 2)).sum(axis=-1),
            "average_precision": both * _average_precision(table),
            "calibration_error": np.abs(promised - delivered).sum(axis=-1),
            "flagged_precision": both * right_flags / flags,
            "flagged_recall": hits,
            "flagged_f1": both * 2 * right_flags / (flags + positives),
            "false_alarm_rate": false_alarms,
            "precision_at_prevalence": (
                hits * prevalence / (hits * prevalence + false_alarms * (1 - prevalence))
            ),
        }


def _average_precision(table: Array) -> Array:
    """The mean, over the sarcastic posts, of the precision of flagging from each one's score up."""
    ordinary, sarcastic = np.moveaxis(table[..., ::-1], -2, 0)
    precision = sarcastic.cumsum(axis=-1) / np.maximum((ordinary + sarcastic).cumsum(axis=-1), 1)
    average: Array = (precision * sarcastic).sum(axis=-1) / sarcastic.sum(axis=-1)
    return average


def _reliability(shares: Array, levels: Array) -> tuple[Array, Array, Array]:
    """By tenth of the score: its mass, and the sarcasm that it promises and that it holds.

    The two classes weigh the same, because a score is a probability at even odds.
    """
    bins = np.minimum((levels * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    member = bins[:, None] == np.arange(_CALIBRATION_BINS)
    mass = shares.mean(axis=-2)
    return mass @ member, (mass * levels) @ member, shares[..., 1, :] / 2 @ member


def _figure(value: Array, resampled: Array) -> Figure:
    defined = resampled[np.isfinite(resampled)]
    if not np.isfinite(value) or not len(defined):
        return Figure(None, None, None)
    low, high = np.quantile(defined, [0.025, 0.975])
    return Figure(*(round(float(number), 4) for number in (value, low, high)))
