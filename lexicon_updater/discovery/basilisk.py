"""Basilisk, from Thelen & Riloff (2002), with their multi-category scoring."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from deadpan.lexicon_updater.discovery.corpus import Flags, Ints

_FIRST_POOL = 20
_LEARNED_EACH = 5

Scores = NDArray[np.float64]


class Learned(NamedTuple):
    """A phrase as it joins a topic."""

    phrase: int
    topic: int
    score: float


class Basilisk:
    """Phrases, patterns and topics are numbers. `patterns[p]` are those that extract phrase p."""

    def __init__(
        self, patterns: Sequence[Collection[int]], seeds: Sequence[Collection[int]]
    ) -> None:
        """`seeds[t]` are topic t's phrases."""
        columns = np.array([pattern for each in patterns for pattern in each], dtype=np.int32)
        ends = np.cumsum([0, *map(len, patterns)])
        shape = (len(patterns), columns.max(initial=0) + 1)
        self._by_phrase = sparse.csr_array((np.ones(len(columns)), columns, ends), shape)
        self._by_pattern = self._by_phrase.T.tocsr()
        self._members: Flags = np.zeros((len(patterns), len(seeds)), dtype=bool)
        for topic, phrases in enumerate(seeds):
            self._members[list(phrases), topic] = True
        #: F: how many of each topic's members each pattern extracts.
        self.hits: Scores = self._by_pattern @ self._members

    def rlogf(self) -> Scores:
        """Patterns by topics: (F / N) · log2 F, where the pattern extracts N phrases in all."""
        extracted = np.diff(self._by_pattern.indptr).clip(min=1)[:, None]
        scores: Scores = self.hits / extracted * np.log2(self.hits.clip(min=1))
        return scores

    def avglog(self) -> Scores:
        """Phrases by topics: the mean of log2(F + 1) over all the patterns that extract it."""
        patterns = np.diff(self._by_phrase.indptr).clip(min=1)[:, None]
        scores: Scores = self._by_phrase @ np.log2(self.hits + 1) / patterns
        return scores

    def scores(self) -> Scores:
        """AvgLog for each topic, less the best for any other."""
        return lead(self.avglog())

    def bootstrap(self, eligible: Flags) -> Iterator[list[Learned]]:
        """Each iteration's new phrases, best first, until no pattern extracts an eligible one."""
        for pool in range(_FIRST_POOL, _FIRST_POOL + len(eligible)):
            free = eligible & ~self._members.any(axis=1)
            useful = self._by_pattern @ free > 0
            rlogf, scores = self.rlogf(), self.scores()
            offers = [
                Learned(phrase, topic, scores[phrase, topic].item())
                for topic in range(self._members.shape[1])
                for phrase in self._pooled(
                    rlogf[:, topic], useful & (self.hits[:, topic] > 0), pool
                ).tolist()
                if free[phrase]
            ]
            learned, room = [], [_LEARNED_EACH] * self._members.shape[1]
            # Where two topics want a phrase, the higher score has it.
            for offer in sorted(offers, key=lambda offer: -offer.score):
                if room[offer.topic] and free[offer.phrase]:
                    room[offer.topic] -= 1
                    free[offer.phrase] = False
                    self._members[offer.phrase, offer.topic] = True
                    learned.append(offer)
            if not learned:
                return
            self.hits = self._by_pattern @ self._members
            yield learned

    def _pooled(self, rlogf: Scores, usable: Flags, size: int) -> Ints:
        patterns = np.flatnonzero(usable)
        pool = patterns[np.argsort(-rlogf[patterns], kind="stable")[:size]]
        return np.unique(self._by_pattern[pool].indices)


def lead(values: NDArray[np.floating]) -> Scores:
    """Topics compete: each column less the best of the other columns, or less 0 if that is more."""
    ranked = np.sort(np.pad(values, ((0, 0), (2, 0))), axis=1)
    leads: Scores = values - np.where(values == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
    return leads
