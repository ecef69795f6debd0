"""Basilisk's opinion of the candidates, from parses of just the sentences that matter to it."""

from bisect import bisect_right
from collections import defaultdict
from itertools import count

import numpy as np

from deadpan.lexicon_updater.discovery.basilisk import Basilisk
from deadpan.lexicon_updater.discovery.corpus import Corpus, Uses, repeats_before
from deadpan.lexicon_updater.discovery.parsing import Parser, Sentence, sentences_of
from deadpan.lexicon_updater.discovery.patterns import Tree
from deadpan.lexicon_updater.discovery.proposals import shared_patterns
from deadpan.lexicon_updater.discovery.seeds import Seeds

_PARSED_USES, _PARSED_SEED_USES = 6, 12


class Syntax:
    """The patterns of the phrases in `uses`, and of the seeds."""

    def __init__(self, corpus: Corpus, seeds: Seeds, uses: Uses, parser: Parser) -> None:
        uses = uses.where(repeats_before(uses.phrase) < _PARSED_USES)
        known = seeds.uses.independent(corpus, _PARSED_SEED_USES)
        both = Uses(
            uses.size + known.size,
            np.concatenate([uses.phrase, uses.size + known.phrase]),
            np.concatenate([uses.first, known.first]),
            np.concatenate([uses.last, known.last]),
        )
        names: defaultdict[str, int] = defaultdict(count().__next__)
        self._patterns: list[set[int]] = [set() for _ in range(both.size)]
        wanted = _by_sentence(corpus, both)
        for sentence, words in parser.parse(corpus, wanted):
            tree = Tree(words)
            for phrase, start, end in wanted[sentence]:
                places = [at for at, word in enumerate(words) if start <= word.start < end]
                if heads := tree.heads(places):
                    found = sorted(tree.patterns(heads[0], places))
                    self._patterns[phrase].update(names[each] for each in found)

        members = [
            uses.size + np.flatnonzero(seeds.topic_of == t) for t in range(len(seeds.topics))
        ]
        basilisk = Basilisk(self._patterns, [each.tolist() for each in members])
        self._names, self._hits = list(names), basilisk.hits
        #: Phrases by topics: Basilisk's score.
        self.scores = basilisk.scores()

    def shared(self, phrase: int, topic: int) -> list[str]:
        """The patterns that a phrase shares with the topic's seeds."""
        return shared_patterns(
            {self._names[p]: self._hits[p, topic] for p in self._patterns[phrase]}
        )


def _by_sentence(corpus: Corpus, uses: Uses) -> dict[Sentence, list[tuple[int, int, int]]]:
    """Each use as its phrase and offsets, under the sentence where it starts."""
    wanted = defaultdict(list)
    last_post, sentences = -1, []
    for place, phrase in sorted(zip(corpus.places(uses), uses.phrase.tolist(), strict=True)):
        if place.post != last_post:
            last_post, sentences = place.post, sentences_of(corpus, place.post)
        sentence = sentences[bisect_right(sentences, place.start, key=lambda each: each.start) - 1]
        wanted[sentence].append((phrase, place.start, place.end))
    return wanted
