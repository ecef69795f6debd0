"""`Polarity.intended`: the sentiment that an author means, once sarcasm is seen through."""

import numpy as np
from numpy.typing import NDArray

from deadpan.models.sarcasm.batch import Floats, softmax
from deadpan.records import Polarity

#: Much sincere praise mentions something unpleasant. Below this score it is not reversed.
_SINCERE_BELOW = 0.5


def learned(logits: Floats, flagged: NDArray[np.bool_]) -> list[float]:
    """The chance of positive less that of negative, or 0 where neutral is likelier than either.

    The networks see through most sarcasm themselves, but never see a marker, and may be overruled
    by the stacker. So whatever is positive in a flagged post is counted as negative.
    """
    negative, neutral, positive = softmax(logits).T
    negative, positive = negative + positive * flagged, positive * ~flagged
    values = (positive - negative) * (np.maximum(negative, positive) > neutral)
    rounded: list[float] = (values.astype(float).round(3) + 0.0).tolist()
    return rounded


def by_rule(polarity: Polarity, score: float, marker: bool) -> float:
    """For a model with no sentiment: the contrast's reversal, if the post is sarcastic."""
    sincere = polarity.dimorphism and score < _SINCERE_BELOW and not marker
    return polarity.literal if sincere else polarity.intended
