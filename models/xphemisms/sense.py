"""Decides from the evidence whether a match has its entry's meaning: a logistic regression.

Its weights are in three layers. Those on the measures hold for any phrase; a topic and a phrase
that were trained on add their own, and one that was not simply goes without.
"""

import math
from functools import cache
from operator import mul
from pathlib import Path

import numpy as np

from deadpan.models.xphemisms.evidence import Evidence
from deadpan.models.xphemisms.weights import Arrays, load_arrays, unpack_names

SENSE_FILE = Path(__file__).parent / "data" / "sense.npz"


class SenseModel:
    """The arrays come from `training.xphemisms.sense`."""

    def __init__(self, arrays: Arrays) -> None:
        self._measures: list[float] = arrays["measure_weights"].tolist()
        self._facts: dict[str, float] = dict(
            zip(unpack_names(arrays["facts"]), arrays["fact_weights"].tolist(), strict=True)
        )
        directions = arrays["directions"].astype(np.float32)
        self._directions = dict(zip(unpack_names(arrays["owners"]), directions, strict=True))

    def confidence(self, evidence: Evidence | float) -> float:
        """How likely it is that the phrase has the meaning, given what was gathered."""
        if not isinstance(evidence, Evidence):
            return float(evidence)
        score: float = sum(map(mul, self._measures, evidence.measures))
        score += sum([self._facts.get(fact, 0.0) for fact in evidence.facts])
        for owner in evidence.owners:
            if owner in self._directions:
                score += float(self._directions[owner] @ evidence.context)
        return 1 / (1 + math.exp(-score))


@cache
def load_sense_model() -> SenseModel:
    """The model that ships with Deadpan."""
    return SenseModel(load_arrays(SENSE_FILE))
