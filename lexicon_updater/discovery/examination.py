"""Draws up the shortlist from cheap measures, and has the encoder read its uses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses, repeats_before
from deadpan.lexicon_updater.discovery.measures import Measurer, Measures
from deadpan.lexicon_updater.discovery.phrases import Phrases, find_phrases
from deadpan.lexicon_updater.discovery.proposals import Refusals
from deadpan.lexicon_updater.discovery.ranker import load_ranker
from deadpan.lexicon_updater.discovery.readings import USES_READ, Readings
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.shortlist import shortlist
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.entry import SLOTS

#: A topic's shortlist is this much longer than the list that is wanted.
_SPARE = 35
#: The places on it for phrases that are chosen by their context alone.
_BY_CONTEXT = 6
#: A word keeps its inflection when this share of its uses have it, as "canned" does.
_SET_FORM = 0.9


@dataclass(frozen=True)
class Examination:
    """The shortlisted `phrases`. Pair i proposes phrase `rows[i]` for topic `topics[i]`."""

    phrases: Phrases
    rows: Ints
    topics: Ints
    #: Each phrase's spelling for the lexicon, then any other.
    spellings: list[list[str]]
    #: The topics under which each phrase is listed already.
    listed: list[list[str]]
    measures: Measures
    #: The uses that the encoder read, in the order of `readings.candidates`.
    read: Uses
    readings: Readings


def examine(
    corpus: Corpus,
    seeds: Seeds,
    refusals: Refusals,
    earlier: Sequence[Baseline],
    most: int,
    least: int,
) -> Examination | None:
    """Enough phrases to choose `most` a topic from, each with `least` authors and threads."""
    every = find_phrases(corpus, seeds, earlier, least)
    if not every.sample.size:
        return None
    ranker, measurer, listed = load_ranker(), Measurer(corpus, seeds), seeds.keys(corpus)
    logits = np.hstack(
        [
            np.stack([ranker.logits(measures), ranker.logits_by_context(measures)])
            for measures in measurer.measure_all(every)
        ]
    )
    for phrase in np.flatnonzero(np.isin(every.keys, list(listed))):
        logits[:, phrase, np.isin(seeds.topics, list(listed[every.keys.item(phrase)]))] = -np.inf
    lists = [
        shortlist(corpus, seeds, every, lane, refusals, places)
        for lane, places in zip(logits, (most + _SPARE, _BY_CONTEXT), strict=True)
    ]
    numbers, topics = np.unique(np.hstack(lists), axis=1)
    if not len(numbers):
        return None

    pool, rows = np.unique(numbers, return_inverse=True)
    phrases = every.of(pool)
    sample = phrases.sample
    spellings = [_spellings(corpus, sample.where(sample.phrase == row)) for row in range(len(pool))]
    under = [sorted(listed.get(key, ())) for key in phrases.keys.tolist()]
    measures = measurer.measure(sample, phrases.every.counts(), phrases.novelty)
    measures["ranker"] = logits[0, pool].clip(min=-12)
    measures["ranker_by_context"] = logits[1, pool].clip(min=-12)
    measures["listed"] = np.outer(list(map(bool, under)), np.ones(len(seeds.topics), np.float32))
    read = sample.where(repeats_before(sample.phrase) < USES_READ)
    readings = Readings.read(corpus, seeds, read, [each[0] for each in spellings], every.sample)
    return Examination(phrases, rows, topics, spellings, under, measures, read, readings)


def _spellings(corpus: Corpus, uses: Uses) -> list[str]:
    """The phrase for the lexicon, then its base form if that is only a guess at a new word's."""
    written, bases = [], []
    length = int(uses.last[0] - uses.first[0])
    for offset in range(length):
        base = corpus.words[corpus.base[uses.first[0] + offset]]
        [(word, count)] = Counter(corpus.word[uses.first + offset].tolist()).most_common(1)
        varies = count < _SET_FORM * len(uses.first)
        inflects = offset in (0, length - 1)
        word = base if base in SLOTS or (varies and inflects) else corpus.words[word]
        written.append(word)
        is_new = base not in load_vectors().index
        bases.append(base if inflects and (is_new or (length > 1 and not offset)) else word)
    return list(dict.fromkeys([" ".join(written), " ".join(bases)]))
