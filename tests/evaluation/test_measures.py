import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from deadpan.models.evaluation.measures import Scores, contrast, measure

ROWS = st.lists(st.tuples(st.booleans(), st.integers(0, 20).map(lambda n: n / 20)), max_size=40)


def noisy(seed, size, skill):
    random = np.random.default_rng(seed)
    labels = np.arange(size) % 2
    evidence = random.normal((labels - 0.5) * skill, 1)
    return labels, Scores(1 / (1 + np.exp(-skill * evidence)), 0.8)


@settings(max_examples=20)
@given(ROWS)
def test_measures_agree_with_scikit_learn(rows):
    labels, values = map(np.array, zip(*rows, (True, 0.9), (False, 0.1), strict=True))
    labels = labels.astype(int)
    found = measure(labels, Scores(values, 0.8), 0.05)
    said = values >= 0.5
    expected = {
        "precision": metrics.precision_score(labels, said),
        "recall": metrics.recall_score(labels, said),
        "macro_f1": metrics.f1_score(labels, said, average="macro"),
        "auc": metrics.roc_auc_score(labels, values),
        "average_precision": metrics.average_precision_score(labels, values),
        "flagged_precision": metrics.precision_score(labels, values >= 0.8),
        "flagged_f1": metrics.f1_score(labels, values >= 0.8),
        "flagged_recall": metrics.recall_score(labels, values >= 0.8),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected, abs=1e-4)


def test_precision_at_prevalence_follows_bayes():
    labels = np.array([1] * 10 + [0] * 10)
    values = np.array([0.9] * 6 + [0.2] * 4 + [0.9] + [0.2] * 9)
    found = measure(labels, Scores(values, 0.8), 0.05)
    assert found["precision_at_prevalence"].value == pytest.approx(0.03 / (0.03 + 0.095))


def test_true_probabilities_are_calibrated_and_shifted_ones_are_not():
    labels, scores = noisy(1, 20_000, 1.5)
    assert measure(labels, scores, 0.05)["calibration_error"].value < 0.02
    assert measure(labels, Scores(scores.values**3, 0.8), 0.05)["calibration_error"].value > 0.15


def test_intervals_hold_the_figure_and_narrow_with_more_posts():
    few, many = (measure(*noisy(2, size, 1), 0.05)["auc"] for size in (200, 20_000))
    assert few.low < few.value < few.high
    assert many.low < many.value < many.high
    assert 7 < (few.high - few.low) / (many.high - many.low) < 13


def test_average_precision_lies_in_its_interval_when_the_top_scores_crowd():
    random = np.random.default_rng(5)
    labels = (random.random(20_000) < 0.04).astype(int)
    crowded = 1 / (1 + np.exp(-4 * random.normal(1.5 * labels, 1)))
    found = measure(labels, Scores(crowded, 0.8), 0.05)["average_precision"]
    assert found.low < found.value < found.high < found.low + 0.08


def test_one_class_leaves_only_its_own_measures():
    found = measure(np.zeros(4, dtype=int), Scores(np.array([0.1, 0.2, 0.6, 0.9]), 0.8), 0.05)
    assert {name for name, figure in found.items() if figure.value is not None} == {
        "false_alarm_rate"
    }
    assert found["false_alarm_rate"].value == 0.25


def test_differences_are_paired():
    labels, weak = noisy(3, 1000, 0.5)
    _, strong = noisy(4, 1000, 2)
    assert contrast(labels, weak, strong, 0.05)["auc"].low > 0.1
    same = contrast(labels, weak, weak, 0.05)["macro_f1"]
    assert (same.low, same.high) == (0, 0)
