"""Weighs a phrase's measures into its claim to the shortlist. It knows no word or topic."""

from functools import cache
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.measures import Measures
from deadpan.lexicon_updater.discovery.phrases import GAINING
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


def network_logits(weights: Arrays, measures: Measures) -> Floats:
    """One hidden layer over the measures that `weights` names."""
    inputs = np.stack([measures[name] for name in unpack_names(weights["names"])], axis=-1)
    # Outside the range that it was fitted on, a network's answer means nothing.
    inputs = inputs.clip(weights["lowest"], weights["highest"])
    hidden = (inputs @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
    logits: Floats = hidden @ weights["output"] + weights["output_bias"]
    return logits


class Ranker:
    """Cheap enough for every recurring phrase."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def logits(self, measures: Measures) -> Floats:
        """Phrases by topics. A clearly new phrase is also judged as if its words were unknown.

        "Buy the farm" has nothing to do with farms, and the next such idiom should not lose by it.
        """
        logits = network_logits(self._arrays, measures)
        new = (measures["novelty"][:, 0] > _CLEARLY_NEW) & (measures["holds_seed"][:, 0] < 0.5)
        opaque = {name: values[new] * (name not in _LITERAL) for name, values in measures.items()}
        opaque["unknown"][:] = 1
        logits[new] = np.maximum(logits[new], network_logits(self._arrays, opaque) - _DOUBT)
        return logits

    def logits_by_context(self, measures: Measures) -> Floats:
        """As if each phrase that has gained uses were a new word: its old meaning may mislead."""
        gaining = (measures["novelty"][:, 0] >= GAINING) & (measures["holds_seed"][:, 0] < 0.5)
        opaque = {
            name: values[gaining] * (not name.startswith((*_LITERAL, "sense", "definition")))
            for name, values in measures.items()
        }
        opaque["unknown"][:] = 1
        opaque["novelty"] = opaque["novelty"].clip(min=_CLEARLY_NEW)
        logits = np.full_like(measures["novelty"], -np.inf)
        logits[gaining] = network_logits(self._arrays, opaque)
        return logits


@cache
def load_ranker() -> Ranker:
    """The ranker that ships with Deadpan."""
    return Ranker(load_arrays(RANKER_FILE))
