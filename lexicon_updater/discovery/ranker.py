"""Weighs a phrase's measures into its claim to the shortlist. It knows no word or topic."""

from functools import cache
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.measures import Measures
from deadpan.models.xphemisms.weights import Arrays, Floats, load_arrays, unpack_names

RANKER_FILE = Path(__file__).parent / "data" / "ranker.npz"
CONTEXT_RANKER_FILE = RANKER_FILE.with_name("context-ranker.npz")


def inputs_for(weights: Arrays, measures: Measures) -> Floats:
    """The measures that `weights` names. Outside the range that it was fitted on, they mislead."""
    inputs = np.stack([measures[name] for name in unpack_names(weights["names"])], axis=-1)
    return inputs.clip(weights["lowest"], weights["highest"])


def network_logits(weights: Arrays, measures: Measures) -> Floats:
    """One hidden layer."""
    inputs = inputs_for(weights, measures)
    hidden = (inputs @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
    logits: Floats = hidden @ weights["output"] + weights["output_bias"]
    return logits


class Ranker:
    """Cheap enough for every recurring phrase."""

    def __init__(self, by_all: Arrays, by_context: Arrays) -> None:
        self._networks = by_all, by_context

    def logits(self, measures: Measures) -> Floats:
        """Two arrays of phrases by topics. The second knows nothing of a phrase's own words.

        "Buy the farm" has nothing to do with farms, and the next such idiom should not lose by it.
        """
        return np.stack([network_logits(network, measures) for network in self._networks])


@cache
def load_ranker() -> Ranker:
    """The ranker that ships with Deadpan."""
    return Ranker(load_arrays(RANKER_FILE), load_arrays(CONTEXT_RANKER_FILE))
