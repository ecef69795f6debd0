"""Draws up the shortlist from cheap measures, and has the encoder read its uses."""

from dataclasses import dataclass

import numpy as np

from deadpan.lexicon_updater.discovery.corpus import Ints, Uses, repeats_before
from deadpan.lexicon_updater.discovery.measures import Measurer, Measures
from deadpan.lexicon_updater.discovery.phrases import GAINING, Phrases
from deadpan.lexicon_updater.discovery.proposals import Refusals
from deadpan.lexicon_updater.discovery.readings import USES_READ, Readings
from deadpan.lexicon_updater.discovery.shortlist import shortlist
from deadpan.models.xphemisms.weights import Floats

#: A topic's shortlist is this much longer than the list that is wanted.
_SPARE = 40
#: The places on it for phrases that have gained uses, and are chosen by their context alone.
_BY_CONTEXT = 8
#: Below this, a ranker's logits differ by chance alone.
LEAST_LOGIT = -12


@dataclass(frozen=True)
class Examination:
    """The shortlisted `phrases`. Pair i proposes phrase `rows[i]` for topic `topics[i]`."""

    phrases: Phrases
    #: Their numbers among all phrases.
    numbers: Ints
    rows: Ints
    topics: Ints
    measures: Measures
    #: The uses that the encoder read, in the order of `readings.candidates`.
    read: Uses
    readings: Readings


def examine(
    measurer: Measurer, logits: Floats, refusals: Refusals, most: int
) -> Examination | None:
    """Enough phrases to choose `most` a topic from. `logits` are the ranker's, of every phrase."""
    corpus, seeds, every = measurer.corpus, measurer.seeds, measurer.phrases
    lanes = np.where(every.barred, -np.inf, logits)
    lanes[1, every.novelty < GAINING] = -np.inf
    lists = [
        shortlist(corpus, seeds, every, lane, refusals, places)
        for lane, places in zip(lanes, (most + _SPARE, _BY_CONTEXT), strict=True)
    ]
    numbers, topics = np.unique(np.hstack(lists), axis=1)
    if not len(numbers):
        return None

    pool, rows = np.unique(numbers, return_inverse=True)
    phrases, measures = every.of(pool), measurer.measure(pool)
    measures["ranker"], measures["ranker_by_context"] = logits[:, pool].clip(min=LEAST_LOGIT)
    read = phrases.sample.where(repeats_before(phrases.sample.phrase) < USES_READ)
    spellings = [each[0] for each in phrases.spellings]
    readings = Readings.read(corpus, seeds, read, spellings, every.sample)
    return Examination(phrases, pool, rows, topics, measures, read, readings)
