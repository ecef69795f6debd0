"""The last word on a shortlist, learned from graded candidates. It knows no topic."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.examination import Examination
from deadpan.lexicon_updater.discovery.measures import Measures
from deadpan.lexicon_updater.discovery.ranker import inputs_for
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.senses import sense_measures
from deadpan.models.xphemisms.weights import Arrays, Floats, load_arrays

JUDGE_FILE = Path(__file__).parent / "data" / "judge.npz"
#: Below this cosine, two wordings have nothing to do with each other.
_UNRELATED = 0.5


def raw_logits(weights: Arrays, measures: Measures) -> Floats:
    """A phrase is right as an old word, which its sense shows, or as a coinage, by its context."""
    odds = inputs_for(weights, measures) @ weights["odds"] + weights["odds_bias"]
    logits: Floats = np.logaddexp.reduce(odds, axis=1)
    return logits


class Judge:
    """Its inputs have a row for each pair of a phrase and a topic."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def logits(self, measures: Measures, like_rejected: Floats) -> Floats:
        """The calibrated log odds that a phrase has the topic's meaning."""
        slope, intercept, rejection = self._arrays["calibration"]
        raw = raw_logits(self._arrays, measures)
        logits: Floats = slope * raw + intercept + rejection * like_rejected
        return logits

    def plainness(self, measures: Measures, wordings: Floats) -> Floats:
        """The log odds that a phrase, if it has the meaning, says it directly."""
        weights = self._arrays
        inputs = inputs_for(weights, measures)
        logits: Floats = np.hstack([inputs, wordings]) @ weights["plain"] + weights["plain_bias"]
        return logits


def measure_pairs(examination: Examination, seeds: Seeds) -> Measures:
    """The cheap measures and the encoder's, for each pair of the shortlist."""
    measures = examination.measures | sense_measures(examination.readings, seeds)
    return {name: each[examination.rows, examination.topics] for name, each in measures.items()}


def likeness(
    wordings: Floats, topics: Sequence[str], rejected: Floats, rejected_under: Sequence[str]
) -> Floats:
    """How like each wording is to the nearest one that was rejected for its topic."""
    same = np.array(topics, str)[:, None] == np.array(rejected_under, str)
    nearest: Floats = ((wordings @ rejected.T - _UNRELATED) * same).max(axis=1, initial=0)
    return nearest


@cache
def load_judge() -> Judge:
    """The judge that ships with Deadpan."""
    return Judge(load_arrays(JUDGE_FILE))
