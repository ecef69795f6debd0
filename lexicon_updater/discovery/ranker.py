"""Weighs a phrase's measures into one score. `training` fits it, and it knows no word or topic."""

from functools import cache
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.measures import Measures
from deadpan.models.xphemisms.weights import Arrays, Floats, load_arrays, unpack_names

RANKER_FILE = Path(__file__).parent / "data" / "ranker.npz"

#: Fifteen times the uses that earlier text would predict.
_CLEARLY_NEW = 2.7
_DOUBT = 0.5
#: The measures that rest on the vectors of a phrase's own words.
_LITERAL = (
    "wording_best",
    "wording_best_lead",
    "wording_centre",
    "wording_centre_lead",
    "wording_meaning",
    "seed_alike",
)


class Ranker:
    """One hidden layer over the measures, then a correction for what the parses show."""

    def __init__(self, arrays: Arrays) -> None:
        self._names = unpack_names(arrays["names"])
        self._arrays = arrays

    def logits(self, measures: Measures) -> Floats:
        """Phrases by topics. A clearly new phrase is also judged as if its words were unknown.

        "Buy the farm" has nothing to do with farms, and the next such idiom should not lose by it.
        """
        logits = self._network(measures)
        new = (measures["novelty"][:, 0] > _CLEARLY_NEW) & (measures["holds_seed"][:, 0] < 0.5)
        opaque = {name: values[new] * (name not in _LITERAL) for name, values in measures.items()}
        opaque["unknown"][:] = 1
        logits[new] = np.maximum(logits[new], self._network(opaque) - _DOUBT)
        return logits

    def _network(self, measures: Measures) -> Floats:
        weights = self._arrays
        inputs = np.stack([measures[name] for name in self._names], axis=-1)
        # Outside the range that it was fitted on, a network's answer means nothing.
        inputs = inputs.clip(weights["lowest"], weights["highest"])
        hidden = (inputs @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
        logits: Floats = hidden @ weights["output"] + weights["output_bias"]
        return logits

    def scores(self, logits: Floats, syntax: Floats) -> Floats:
        """From 0 to 1. `syntax` has a row of `Syntax.measures` for each logit."""
        weights = self._arrays["syntax"]
        inputs = np.column_stack([logits, syntax, np.ones(len(logits))])
        scores: Floats = 1 / (1 + np.exp(-inputs @ weights))
        return scores


@cache
def load_ranker() -> Ranker:
    """The ranker that ships with Deadpan."""
    return Ranker(load_arrays(RANKER_FILE))
