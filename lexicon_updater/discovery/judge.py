"""The last word on a shortlist, learned from graded candidates.

Its weights know no topic. It also remembers the wrong candidates of the topics that were graded,
since the same neighbours turn up in every corpus.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from deadpan.lexicon_updater.discovery.corpus import Flags, text_keys
from deadpan.lexicon_updater.discovery.examination import Examination
from deadpan.lexicon_updater.discovery.measures import Measures
from deadpan.lexicon_updater.discovery.ranker import inputs_for
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.senses import sense_measures
from deadpan.models.xphemisms.weights import Arrays, Floats, load_arrays

JUDGE_FILE = Path(__file__).parent / "data" / "judge.npz"
#: Below this cosine, two wordings have nothing to do with each other.
_UNRELATED = 0.5
#: Only its context speaks for a coinage, and a few of a topic's uses resemble anything by chance.
#: With so many, the odds are halved.
_DOUBTING_USES = 15
#: What a right phrase is worth beyond a plain synonym's 1, for being indirect and for being new.
_INDIRECT_GAIN, _COINED_GAIN = 1.5, 2.0
#: A commoner phrase will tag more posts. Ten times the uses are worth twice as much.
_USES_POWER = 0.3


class Assessment(NamedTuple):
    """A value for each pair of a phrase and a topic."""

    #: The calibrated log odds that the phrase has the topic's meaning.
    logits: Floats
    #: The chance that it says so indirectly, if it does.
    indirect: Floats
    #: What a reviewer can expect to gain by reading it, in no unit.
    worth: Floats


def raw_logits(weights: Arrays, measures: Measures) -> Floats:
    """Three rows: right as an old word, right as a coinage, and indirect if it is right."""
    logits: Floats = (inputs_for(weights, measures) @ weights["odds"] + weights["odds_bias"]).T
    uses = np.expm1(measures["topic_uses"])
    logits[1] += np.log((uses + 1) / (uses + _DOUBTING_USES))
    return logits


def pair_keys(phrases: Sequence[str], topics: Sequence[str]) -> NDArray[np.uint32]:
    """What the known mistakes are stored under."""
    return text_keys(f"{topic}\n{phrase}" for phrase, topic in zip(phrases, topics, strict=True))


def calibrated(calibration: Floats, raw: Floats, graded: Flags, mistaken: Flags) -> Floats:
    """Two rows of log odds: of an old word, which its sense shows, and of a coinage.

    Where a topic's usual mistakes are known, any other old word is the likelier.
    """
    slope, on_indirect, on_graded, on_mistaken, intercept = calibration
    old = slope * raw[0] + on_indirect * expit(raw[2]) + on_graded * graded + intercept
    logits: Floats = np.stack([old, raw[1]]) + on_mistaken * mistaken
    return logits


class Judge:
    """Its inputs have a row for each pair of a phrase and a topic."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def assess(
        self,
        phrases: Sequence[str],
        topics: Sequence[str],
        measures: Measures,
        like_rejected: Floats,
    ) -> Assessment:
        """`like_rejected` comes from `likeness`."""
        arrays = self._arrays
        raw = raw_logits(arrays, measures)
        graded = np.isin(text_keys(topics), arrays["graded_topics"])
        mistaken = np.isin(pair_keys(phrases, topics), arrays["mistakes"])
        old, new = calibrated(arrays["calibration"], raw, graded, mistaken)
        logits = np.logaddexp(old, new) + arrays["rejection"] * like_rejected
        indirect, coined = expit(raw[2]), expit(new - old)
        gain = (1 + _INDIRECT_GAIN * indirect + _COINED_GAIN * coined) * np.exp(
            _USES_POWER * measures["uses"]
        )
        return Assessment(logits, np.maximum(indirect, coined), expit(logits) * gain)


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
