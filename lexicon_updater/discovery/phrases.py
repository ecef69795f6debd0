"""Chooses the recurring runs of words that are worth measuring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses, repeats_before
from deadpan.lexicon_updater.discovery.ngrams import Keys, find_ngrams
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.thesaurus import in_wordnet
from deadpan.models.xphemisms.weights import Floats

#: More uses than this tell no more of a phrase.
_MOST_USES = 80
_NEW = 2.0
#: The novelty of a phrase whose uses have doubled, as when a word gains a meaning.
GAINING = 0.7


@dataclass(frozen=True)
class Phrases:
    """The phrases that enough different people use, outside the lexicon's own meanings."""

    #: A sample of each one's independent uses, sorted by phrase.
    sample: Uses
    every: Uses
    keys: Keys
    #: The log of its uses over those that earlier text would predict.
    novelty: Floats

    def of(self, numbers: Ints) -> "Phrases":
        """Some of the phrases, whose `numbers` must be in order."""
        uses = self.sample.of(numbers), self.every.of(numbers)
        return Phrases(*uses, self.keys[numbers], self.novelty[numbers])


def find_phrases(corpus: Corpus, seeds: Seeds, earlier: Sequence[Baseline], least: int) -> Phrases:
    """Phrases with at least `least` authors, threads and differently worded passages."""
    ngrams = find_ngrams(corpus, least)
    uses = ngrams.uses
    # A use may hold a whole known phrase, as "quiet firing" does, but not be or cut into one.
    inside = np.zeros(len(corpus), dtype=bool)
    reach = np.zeros(len(corpus), dtype=np.int32)
    for first, last in zip(seeds.uses.first.tolist(), seeds.uses.last.tolist(), strict=True):
        inside[first + 1 : last] = True
        reach[first] = last
    uses = uses.where(~(inside[uses.first] | inside[uses.last] | (reach[uses.first] == uses.last)))

    independent = uses.independent(corpus, len(corpus))
    people = [independent.distinct(corpus, source) for source in (corpus.authors, corpus.threads)]
    kept = np.flatnonzero(np.minimum(*people) >= least)
    independent = independent.of(kept)
    expected = np.max([each.expected(ngrams.keys[kept], len(corpus)) for each in earlier], axis=0)
    # Baseline counts leave out rare phrases, so a larger corpus needs more uses to surprise.
    novelty = np.log(independent.counts() / (expected + 1 + len(corpus) / 1e7))
    sample = independent.where(repeats_before(independent.phrase) < _MOST_USES)

    # "Die young" is no phrase of its own, but "white lie" is, and so is a new one.
    wanted = (novelty >= _NEW) | (seeds.share_holding(sample) < 0.5)
    one = sample.where(np.searchsorted(sample.phrase, np.flatnonzero(~wanted)))
    wanted[one.phrase] = [
        in_wordnet(corpus.spell(corpus.base[first:last]))
        for first, last in zip(one.first, one.last, strict=True)
    ]
    # A listed phrase's untagged uses are its old literal ones, unless they have grown.
    wanted &= (novelty >= GAINING) | ~np.isin(ngrams.keys[kept], list(seeds.keys(corpus)))
    chosen = np.flatnonzero(wanted)
    return Phrases(
        sample.of(chosen),
        uses.of(kept[chosen]),
        ngrams.keys[kept[chosen]],
        novelty[chosen].astype(np.float32),
    )
