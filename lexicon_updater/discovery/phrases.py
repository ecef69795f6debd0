"""Chooses the recurring runs of words that are worth measuring."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus, Flags, Ints, Uses, repeats_before
from deadpan.lexicon_updater.discovery.ngrams import Keys, Ngrams, find_ngrams
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.wordnet import load_wordnet
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.entry import SLOTS
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.weights import Floats

#: More uses than this tell no more of a phrase.
_MOST_USES = 80
_NEW = 2.0
#: The novelty of a phrase whose uses have doubled, as when a word gains a meaning.
GAINING = 0.7
#: A word keeps its inflection when this share of its uses have it, as "canned" does.
_SET_FORM = 0.9


@dataclass(frozen=True)
class Phrases:
    """The phrases that enough different people use, outside the lexicon's own meanings."""

    #: A sample of each one's independent uses, sorted by phrase.
    sample: Uses
    every: Uses
    keys: Keys
    #: The log of its uses over those that earlier text would predict.
    novelty: Floats
    #: Each one's spelling for the lexicon, then any other.
    spellings: list[list[str]]
    #: Phrases by topics: whether the lexicon lists it there.
    listed: Flags
    #: Likewise, whether it would add nothing there: it is listed, or only adds to what is.
    barred: Flags

    def of(self, numbers: Ints) -> "Phrases":
        """Some of the phrases, whose `numbers` must be in order."""
        uses = self.sample.of(numbers), self.every.of(numbers)
        spellings = [self.spellings[number] for number in numbers.tolist()]
        flags = self.listed[numbers], self.barred[numbers]
        return Phrases(*uses, self.keys[numbers], self.novelty[numbers], spellings, *flags)


def find_phrases(corpus: Corpus, seeds: Seeds, earlier: Sequence[Baseline], least: int) -> Phrases:
    """Phrases with at least `least` authors, threads and differently worded passages."""
    ngrams = _with_own_forms(corpus, find_ngrams(corpus, least))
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
    independent, keys = independent.of(kept), ngrams.keys[kept]
    expected = np.max([each.expected(keys, len(corpus)) for each in earlier], axis=0)
    # Baseline counts leave out rare phrases, so a larger corpus needs more uses to surprise.
    novelty = np.log(independent.counts() / (expected + 1 + len(corpus) / 1e7))
    sample = independent.where(repeats_before(independent.phrase) < _MOST_USES)

    edges = np.searchsorted(sample.phrase, np.arange(sample.size + 1)).tolist()
    spellings = [_spellings(corpus, sample.where(slice(*each))) for each in pairwise(edges)]
    listed = np.zeros((sample.size, len(seeds.topics)), dtype=bool)
    known = seeds.keys(corpus)
    matcher = Matcher(seeds.entries)
    for phrase in np.flatnonzero(np.isin(keys, list(known))):
        topics = known[keys.item(phrase)]
        # Keys drop endings, but a listed "bitchy" does not tag "bitch".
        if " " not in (word := spellings[phrase][0]):
            topics = topics & {match.entry.topic for match in matcher.find(Tokens(word))}
        listed[phrase] = np.isin(seeds.topics, list(topics))
    # "Die young" is no phrase of its own, but "white lie" is, and so is a new one.
    in_wordnet = [any(map(load_wordnet().index.__contains__, each)) for each in spellings]
    stands_alone = (novelty >= _NEW) | np.array(in_wordnet, dtype=bool)
    barred = listed | (seeds.share_holding(sample) >= 0.5) & ~stands_alone[:, None]
    return Phrases(
        sample, uses.of(kept), keys, novelty.astype(np.float32), spellings, listed, barred
    )


def _with_own_forms(corpus: Corpus, ngrams: Ngrams) -> Ngrams:
    """An inflection that WordNet lists is a phrase of its own too: "stoned" is lost in "stone"."""
    uses, words = ngrams.uses, corpus.word[ngrams.uses.first]
    is_listed = np.array([word in load_wordnet().index for word in corpus.words])
    inflected = (uses.last - uses.first == 1) & (words != corpus.base[uses.first])
    forms = uses.where(inflected & is_listed[words])
    _, one, numbers, counts = np.unique(
        corpus.word[forms.first], return_index=True, return_inverse=True, return_counts=True
    )
    bases = forms.phrase[one]
    apart = np.flatnonzero(counts < _SET_FORM * uses.counts()[bases])
    forms = Uses(len(one), numbers, forms.first, forms.last).of(apart)
    pairs = (
        (uses.phrase, forms.phrase + uses.size),
        (uses.first, forms.first),
        (uses.last, forms.last),
    )
    both = Uses(uses.size + forms.size, *map(np.concatenate, pairs))
    return Ngrams(both, np.concatenate([ngrams.keys, ngrams.keys[bases[apart]]]))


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
