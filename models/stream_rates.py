"""A stream's rate of sarcasm from its flags, by what graded streams show of the model.

Across real streams, false alarms rise and fall with sarcasm itself, since both come with quarrels
and banter. So no fixed false-alarm rate is subtracted. Each flag stands for precision / recall
sarcastic posts, and the interval allows for how far that missed on streams left out in turn.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct

Z = 1.959964  # 95%, two-sided.
#: With fewer, the difference between streams cannot be told.
MIN_STREAMS = 5
#: A source's own error rates outweigh those of all streams once it has this many flags.
_PRIOR_FLAGS = 100

_Share = Annotated[float, Meta(gt=0, le=1)]


class Estimate(NamedTuple):
    """A share of posts that are sarcastic, with its 95% interval."""

    rate: float
    low: float
    high: float


class Graded(NamedTuple):
    """Counts from a random sample of one stream."""

    source: str
    posts: int
    sarcastic: int
    flags: int
    right_flags: int


class Errors(Struct, frozen=True):
    """The share of flags that are right, and of sarcastic posts that are flagged."""

    precision: _Share
    recall: _Share


class StreamRates(Struct, frozen=True):
    """Error rates by source, and how well they carry from one stream to another."""

    overall: Errors
    sources: dict[str, Errors]
    #: The usual share of posts at or above the threshold.
    flagged: _Share
    #: A 95% bound on the error for a new stream, on the scale of arcsin(sqrt(rate)).
    spread: Annotated[float, Meta(ge=0)]
    streams: int

    @classmethod
    def fit(cls, streams: Sequence[Graded]) -> Self:
        """Needs `MIN_STREAMS`."""
        from scipy.stats import t

        misses = []
        for at, stream in enumerate(streams):
            others = cls._pooled([*streams[:at], *streams[at + 1 :]], 0.0)
            rate = others.estimate({stream.source: stream.flags}, stream.posts).rate
            misses.append(_angle(rate) - _angle(stream.sarcastic / stream.posts))
        spread = t.ppf(0.975, len(streams) - 1) * math.sqrt(np.mean(np.square(misses)))
        return cls._pooled(streams, round(float(spread), 4))

    @classmethod
    def _pooled(cls, streams: Sequence[Graded], spread: float) -> Self:
        counts = np.array([stream[1:] for stream in streams])
        sources = np.array([stream.source for stream in streams])
        whole = counts.sum(axis=0) + 0.5
        prior = whole * _PRIOR_FLAGS / whole[2]

        def errors(totals: Sequence[float]) -> Errors:
            _, sarcastic, flags, right = map(float, totals)
            return Errors(round(right / flags, 4), round(right / sarcastic, 4))

        by_source = {
            source: errors(counts[sources == source].sum(axis=0) + prior)
            for source in sorted(set(sources.tolist()))
        }
        flagged = round(float(whole[2] / whole[0]), 6)
        return cls(errors(whole), by_source, flagged, spread, len(streams))

    def per_flag(self, source: str) -> float:
        """How many sarcastic posts a flag stands for."""
        errors = self.sources.get(source, self.overall)
        return errors.precision / errors.recall

    def estimate(self, found: Mapping[str, float], total: float) -> Estimate:
        """`found` counts flags by source. Never 0 or 1, which no count of flags could show."""
        # Half a flag, among the posts that usually yield it, steadies the smallest counts.
        total += 0.5 / self.flagged
        flags = sum(found.values()) + 0.5
        stood_for = sum(count * self.per_flag(source) for source, count in found.items())
        share, slope = flags / total, (stood_for + 0.5 * self.per_flag("")) / flags
        # Proportion would pass 100%, so from one half it heads straight for it instead.
        half = 0.5 / max(slope, 1)
        rate = slope * share if share <= half else 1 - (1 - slope * half) * (1 - share) / (1 - half)
        margin = math.hypot(self.spread, Z * math.sqrt(slope / (4 * total)))
        low, high = max(0, _angle(rate) - margin), min(math.pi / 2, _angle(rate) + margin)
        return Estimate(rate, math.sin(low) ** 2, math.sin(high) ** 2)


def _angle(share: float) -> float:
    """The scale on which a share's sampling error does not depend on the share."""
    return math.asin(math.sqrt(share))
