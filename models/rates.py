"""From scores to rates: the flagging threshold, and a rate corrected for the model's errors."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate, repeat
from pathlib import Path
from typing import Annotated, Self

import msgspec

from deadpan.errors import DeadpanError
from deadpan.models.stream_rates import Estimate, StreamRates, Z

__all__ = ["Calibration", "Estimate"]

FILE_NAME = "calibration.json"
FORMAT = 2
#: With fewer of either class, the error rates are too loose to correct anything.
MIN_EXAMPLES = 20
DEFAULT_FALSE_ALARM_RATE = 0.05

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Count = Annotated[int, msgspec.Meta(gt=0)]


class _Header(msgspec.Struct):
    format: int = FORMAT


class Calibration(msgspec.Struct, frozen=True):
    """A threshold, and how often labelled posts of each class scored at or above it.

    The error rates are those of the score alone. A marker also flags a post, but plays no part
    in the estimate.
    """

    threshold: _Share
    true_positive_rate: _Share
    false_positive_rate: _Share
    positives: _Count
    negatives: _Count
    format: int = FORMAT
    #: From many graded streams, for a stream of which nothing is known. A calibration on the
    #: user's own labels has none.
    streams: StreamRates | None = None

    @classmethod
    def fit(
        cls,
        scores: Iterable[float],
        labels: Iterable[bool | int],
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
        weights: Iterable[float] | None = None,
    ) -> Self:
        """Take the lowest threshold, from 0.5 up, that keeps to `false_alarm_rate`.

        `weights` say how many posts each stands for, in a sample that was not drawn evenly.
        """
        sarcastic: list[tuple[float, float]] = []
        ordinary: list[tuple[float, float]] = []
        weight = repeat(1.0) if weights is None else iter(weights)
        for score, label in zip(scores, labels, strict=True):
            (sarcastic if label else ordinary).append((float(score), float(next(weight))))
        if min(len(sarcastic), len(ordinary)) < MIN_EXAMPLES:
            raise DeadpanError(
                f"Calibration needs at least {MIN_EXAMPLES} sarcastic and {MIN_EXAMPLES} ordinary "
                f"posts; these labels have {len(sarcastic)} and {len(ordinary)}."
            )
        ordinary.sort(reverse=True)
        so_far = list(accumulate(each for _, each in ordinary))
        allowed = min(bisect_right(so_far, false_alarm_rate * so_far[-1]), len(ordinary) - 1)
        threshold = min(1.0, max(0.5, round(ordinary[allowed][0] + 1e-6, 6)))
        caught, positives = _reaching(threshold, sarcastic)
        false_alarms, negatives = _reaching(threshold, ordinary)
        if caught <= false_alarms:
            raise DeadpanError(
                f"On these labels the model flags {caught:.0%} of sarcastic posts and "
                f"{false_alarms:.0%} of the others, so no rate can be estimated. Label a random "
                "sample of posts, not only those that the model got wrong."
            )
        return cls(threshold, caught, false_alarms, positives, negatives)

    def estimate(self, found: Mapping[str, float], total: float) -> Estimate:
        """The true rate among `total` posts. `found` counts, by source, those at the threshold.

        Without `streams`, the rate is Rogan and Gladen's (1978). The interval is then Lang and
        Reiczigel's (2014), which counts the uncertainty of the error rates and of the sample.
        """
        if total <= 0:
            return Estimate(0.0, 0.0, 1.0)
        if self.streams:
            return self.streams.estimate(found, total)
        positives = sum(found.values())
        rate = _corrected(positives / total, self.true_positive_rate, self.false_positive_rate)

        seen, seen_variance = _smoothed(positives, total, Z**2 / 2)
        hits, hit_variance = _smoothed(self.true_positive_rate * self.positives, self.positives, 1)
        alarms, alarm_variance = _smoothed(
            self.false_positive_rate * self.negatives, self.negatives, 1
        )
        if hits <= alarms:
            return Estimate(_clip(rate), 0.0, 1.0)
        centre = _corrected(seen, hits, alarms)
        variance = seen_variance + centre**2 * hit_variance + (1 - centre) ** 2 * alarm_variance
        margin = Z * math.sqrt(variance) / (hits - alarms)
        centre += 2 * Z**2 * (centre * hit_variance - (1 - centre) * alarm_variance)
        # Keep the interval's width when the rate is clipped, or it would claim certainty.
        low = min(centre - margin, rate, 1 - margin)
        high = max(centre + margin, rate, margin)
        return Estimate(_clip(rate), _clip(low), _clip(high))

    def line(self, source: str) -> tuple[float, float]:
        """The estimate for many posts, as a slope and an intercept on the share of positives."""
        if self.streams:
            return self.streams.per_flag(source), 0.0
        gap = self.true_positive_rate - self.false_positive_rate
        return 1 / gap, -self.false_positive_rate / gap

    def save(self, folder: Path) -> None:
        """Write `calibration.json` into a model folder."""
        (folder / FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a model folder's `calibration.json`."""
        path = folder / FILE_NAME
        try:
            text = path.read_text(encoding="utf-8-sig")
            if msgspec.json.decode(text, type=_Header).format > FORMAT:
                raise DeadpanError(f"{path} was written by a newer Deadpan. Upgrade to use it.")
            calibration = msgspec.json.decode(text, type=cls)
        except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
            raise DeadpanError(f"Cannot read {path}: {error}") from error
        if calibration.true_positive_rate <= calibration.false_positive_rate:
            raise DeadpanError(f"{path}: true_positive_rate must exceed false_positive_rate.")
        return calibration


def _reaching(threshold: float, posts: list[tuple[float, float]]) -> tuple[float, int]:
    """The share of weighted scores at the threshold, and Kish's effective number of them."""
    total = sum(weight for _, weight in posts)
    share = sum(weight for score, weight in posts if score >= threshold) / total
    return share, round(total**2 / sum(weight**2 for _, weight in posts))


def _corrected(share: float, hit_rate: float, false_alarm_rate: float) -> float:
    return (share - false_alarm_rate) / (hit_rate - false_alarm_rate)


def _smoothed(count: float, total: float, pseudo_count: float) -> tuple[float, float]:
    """A share with `pseudo_count` added to both outcomes, and its variance."""
    total += 2 * pseudo_count
    share = (count + pseudo_count) / total
    return share, share * (1 - share) / total


def _clip(share: float) -> float:
    return min(1.0, max(0.0, share))
