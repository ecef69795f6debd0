"""Decides whether a measure has risen by more than chance, and by enough to matter."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from scipy.stats import betabinom, nbinom

from deadpan.analysis.movements import Contrast, Uses, find_movements
from deadpan.notifications.activity import PHRASE, VOLUME, Counts, Hit, Stratum, base_of

#: The chance of a rise as large in steady traffic. It is tiny since the test is made all day.
CHANCE = 1e-4
#: There are many phrases to test.
PHRASE_CHANCE = 1e-6
#: How many times the usual posts, or for a share the usual odds.
GROWTH = 2.0
#: Less will do for volume once an earlier day shows how this time of day goes.
SEASONED_GROWTH = 1.6
#: A rise that has been told goes on while it passes this easier test.
_LASTING_CHANCE, _LASTING_GROWTH = 0.05, 1.5
#: The pace of real traffic wanders by about this share, on top of the scatter of counts.
WANDER = 0.1
_FEWEST_POSTS = 6
_FULLEST_SHARE = 0.999
#: A stratum's usual shares are unknown until it has had this many posts.
_FEWEST_USUAL = 100
#: One thread, or one author, counts for this many posts, or this share of those expected.
_THREAD_POSTS, _AUTHOR_POSTS, _VOICE_SHARE = 2, 1, 0.1


@dataclass(frozen=True)
class Rise:
    """A measure in the `window` seconds before `end`, beside what is usual."""

    measure: str
    end: int
    window: int
    #: Those that have enough of a past to be compared.
    strata: frozenset[Stratum]
    hits: int
    expected: float
    #: For a share: all the window's posts, the posts that the usual share comes from, and the
    #: seconds that those cover.
    posts: int = 0
    usual_posts: int = 0
    usual_seconds: int = 0
    growth: float = GROWTH
    #: For a phrase: how its uses cluster by author and thread, once they have been read.
    uses: Uses | None = None

    @property
    def start(self) -> int:
        return self.end - self.window

    @property
    def is_spike(self) -> bool:
        if self.hits < _FEWEST_POSTS or not self._has_grown(self.growth):
            return False
        return self._is_rising() if self.measure.startswith(PHRASE) else self._chance() <= CHANCE

    @property
    def lasts(self) -> bool:
        return (
            self.hits > 1 and self._has_grown(_LASTING_GROWTH) and self._chance() <= _LASTING_CHANCE
        )

    def among_many(self, hits: Sequence[Hit]) -> Self:
        """The same, with no thread or author counting for more than a few of these posts."""
        share = _VOICE_SHARE * self.expected
        if self.measure != VOLUME:
            # A flood raises what is expected, and must not raise its own allowance with it.
            share *= (self.posts - self.hits) / (self.posts - self.expected)
        per_thread, per_author = max(_THREAD_POSTS, share), max(_AUTHOR_POSTS, share)
        threads: Counter[tuple[str, str]] = Counter()
        authors: Counter[str | None] = Counter()
        voices = []
        for hit in hits:
            thread, author = (hit.source, hit.thread), hit.author
            if threads[thread] < per_thread and (not author or authors[author] < per_author):
                threads[thread] += 1
                authors[author] += 1
                voices.append((author, thread))
        counted = min(self.hits, len(voices))
        if self.measure == VOLUME:
            return replace(self, hits=counted)
        posts = max(1, self.posts - (self.hits - counted))
        expected = self.expected * posts / self.posts
        return replace(self, hits=counted, posts=posts, expected=expected, uses=Uses.of(voices))

    def without_loudest(self, loudest: float) -> Self:
        """The same, if one voice made this share of the usual posts, and so thinned the measure."""
        if loudest <= _VOICE_SHARE:
            return self
        most = _FULLEST_SHARE * self.posts
        return replace(self, expected=min(most, self.expected / max(1 - loudest, 1e-9)))

    def _has_grown(self, growth: float) -> bool:
        if self.measure == VOLUME:
            return self.hits >= growth * self.expected
        # A share of 40% cannot triple, but its odds can.
        usual = self.expected / self.posts
        return self.hits * (1 - usual) >= growth * usual * (self.posts - self.hits)

    def _chance(self) -> float:
        if self.measure == VOLUME:
            shape = WANDER**-2
            return float(nbinom.sf(self.hits - 1, shape, shape / (shape + self.expected)))
        usual = self._usual_hits
        return float(betabinom.sf(self.hits - 1, self.posts, usual, self.usual_posts - usual))

    def _is_rising(self) -> bool:
        """By the test of the page's rising phrases, held to a higher standard."""
        contrast = Contrast(
            Uses.independent(self._usual_hits),
            self.uses or Uses.independent(self.hits),
            Uses.independent(self.usual_posts),
            Uses.independent(self.posts),
        )
        found = find_movements({self.measure: contrast}).values()
        return any(each.direction == "rising" and each.q <= PHRASE_CHANCE for each in found)

    @property
    def _usual_hits(self) -> float:
        return self.usual_posts * self.expected / self.posts


def shares(
    measures: Iterable[str], now: Counts, usual: Counts, end: int, window: int, usual_seconds: int
) -> list[Rise]:
    """Each measure's share of the posts, beside the share that the same mix of strata had."""
    rises = []
    for measure in measures:
        base = base_of(measure)
        known = [each for each in now if each in usual and usual[each][base] >= _FEWEST_USUAL]
        if not (posts := sum(now[each][base] for each in known)):
            continue
        strata, usual_posts = frozenset(known), sum(usual[each][base] for each in known)
        hits = min(posts, sum(now[each][measure] for each in known))
        # The added post keeps what has never been seen from being impossible.
        expected = sum(
            now[each][base] * (usual[each][measure] + 1) / (usual[each][base] + 2) for each in known
        )
        rises.append(
            Rise(measure, end, window, strata, hits, expected, posts, usual_posts, usual_seconds)
        )
    return rises
