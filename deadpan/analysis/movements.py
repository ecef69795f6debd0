"""Tells whether a phrase is rising or fading. Every trend that Deadpan shows is decided here.

Were nothing changing, a phrase's uses would fall into two periods as its base does, which is a
binomial test. Uses by one author, or in one thread, are not independent, so they are first divided
by their design effect (Kish, 1965). Many phrases are tested, so the false discovery rate is
controlled (Benjamini and Hochberg, 1995).

SciPy is imported on first use: a daemon that nobody looks at does not need it.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np

K = TypeVar("K")
Direction = Literal["rising", "fading"]

#: The busier period needs the equal of this many independent uses.
MIN_USES = 5
MIN_RATIO = 1.5
#: Among a thousand phrases some move by luck. At most this share of those reported should have.
FALSE_DISCOVERY_RATE = 0.05
#: The mix of posts has changed if this share of them would have to move to restore it.
_MIX_SHIFT = 0.1
_MIX_LEVEL = 0.001


class Uses(NamedTuple):
    """A count, and its variance: the sum of the squared sizes of the clusters that it came in."""

    number: float
    variance: float

    @classmethod
    def independent(cls, number: float) -> Self:
        return cls(number, number)

    @classmethod
    def of(cls, voices: Iterable[tuple[Hashable, Hashable]]) -> Self:
        """From each use's author and thread, clustered both ways. None is nobody's in common."""
        voices = list(voices)
        clusterings = (
            (1, (author for author, _ in voices if author is not None)),
            (1, (thread for _, thread in voices if thread is not None)),
            (-1, (voice for voice in voices if None not in voice)),
        )
        pairs = sum(
            sign * size * (size - 1)
            for sign, names in clusterings
            for size in Counter(names).values()
        )
        return cls(len(voices), len(voices) + pairs)

    @property
    def effective(self) -> float:
        """How many independent uses would tell as much."""
        return self.number**2 / self.variance if self.number else 0.0


class Contrast(NamedTuple):
    """A phrase in two periods, and its base in each: the posts, or its topic's other uses."""

    earlier: Uses
    later: Uses
    earlier_base: Uses
    later_base: Uses


class Movement(NamedTuple):
    """`ratio` is the later rate over the earlier, within a 95% interval. Each may be infinite."""

    direction: Direction | None
    ratio: float
    low: float
    high: float
    #: The p-value, adjusted for the number of phrases that were tested.
    q: float


def find_movements(contrasts: Mapping[K, Contrast], family: int = 0) -> dict[K, Movement]:
    """A result for each phrase that has enough uses to be tested, surest first.

    If these were picked from more phrases for looking promising, `family` is how many there were.
    """
    tested = {
        key: each
        for key, each in contrasts.items()
        if each.earlier.number + each.later.number >= MIN_USES
        and min(each.earlier_base.number, each.later_base.number) > 0
    }
    if not tested:
        return {}
    from scipy import stats

    numbers, variances = np.array(list(tested.values()), float).T
    uses, base = numbers[:2].sum(0), numbers[2:].sum(0)
    expected = numbers[3] / base
    # The base is uncertain too, or one account's flood of posts would move every phrase. Pooling
    # understates a flood in a quiet period, and the delta method one that swamps both.
    pooled = variances[2:].sum(0) / base**2
    apart = expected * (1 - expected) * (variances[2:] / numbers[2:] ** 2).sum(0)
    effect = variances[:2].sum(0) / uses + uses * np.maximum(pooled, apart)
    earlier, later = numbers[:2] / effect
    # The binomial's tails and Clopper and Pearson's limits, for counts that need not be whole.
    lower = stats.beta(np.maximum(later, 1e-12), earlier + 1)
    upper = stats.beta(later + 1, np.maximum(earlier, 1e-12))
    p = np.minimum(2 * np.minimum(lower.cdf(expected), upper.sf(expected)), 1)
    shares = np.array(
        [
            numbers[1] / uses,
            np.where(later > 0, lower.ppf(0.025), 0),
            np.where(earlier > 0, upper.ppf(0.975), 1),
        ]
    )
    with np.errstate(divide="ignore"):
        ratios = (shares / (1 - shares) * numbers[2] / numbers[3]).T.tolist()
    found = {
        key: Movement(_direction(tested[key], ratio, q), ratio, low, high, q)
        for key, (ratio, low, high), q in zip(tested, ratios, adjusted(p, family), strict=True)
    }
    order = dict(zip(tested, p.tolist(), strict=True))
    return dict(sorted(found.items(), key=lambda item: order[item[0]]))


def adjusted(p_values: Iterable[float], family: int = 0) -> list[float]:
    """To compare with `FALSE_DISCOVERY_RATE`. The rest of a `family` count as having a p of 1."""
    from scipy import stats

    given = list(p_values)
    padded = given + [1.0] * (max(family, 2) - len(given))
    found: list[float] = stats.false_discovery_control(padded).tolist()
    return found[: len(given)]


def describe_mix(earlier: Mapping[str, float], later: Mapping[str, float]) -> str | None:
    """A warning, if two periods' posts, counted by community or source, differ much."""
    names = sorted({*earlier, *later})
    counts = np.array([[side.get(name, 0) for name in names] for side in (earlier, later)], float)
    totals = counts.sum(1, keepdims=True)
    if len(names) < 2 or not totals.all():
        return None
    from scipy import stats

    before, after = counts / totals
    pooled = counts.sum(0) / totals.sum()
    by_chance = np.sqrt(2 / np.pi * pooled * (1 - pooled) * (1 / totals).sum())
    moved = np.abs(after - before)
    if (moved - by_chance).sum() / 2 < _MIX_SHIFT:
        return None
    if stats.chi2_contingency(counts[:, pooled > 0]).pvalue > _MIX_LEVEL:
        return None
    most = int(np.lexsort((after - before, moved.round(9)))[-1])
    return (
        f"The mix of posts has changed: {names[most]} went from {before[most]:.0%} to "
        f"{after[most]:.0%} of them. A phrase may have moved for that reason alone."
    )


def group_name(source: str, community: str | None) -> str:
    """What `describe_mix` calls a post's place."""
    return f"{community} ({source})" if community else source


def _direction(contrast: Contrast, ratio: float, q: float) -> Direction | None:
    if q > FALSE_DISCOVERY_RATE:
        return None
    if ratio >= MIN_RATIO and contrast.later.effective >= MIN_USES:
        return "rising"
    return "fading" if ratio <= 1 / MIN_RATIO and contrast.earlier.effective >= MIN_USES else None
