"""Counts of posts, and the sarcasm rate that follows from them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from deadpan.models.rates import Calibration, Estimate

#: For a model whose error rates are unknown: the share that was flagged, with its sampling error.
UNCORRECTED = Calibration(0.0, 1.0, 0.0, 10**9, 10**9)


@dataclass
class Tally:
    """Each model has its own error rates, which may depend on the source of its positives."""

    posts: int = 0
    flagged: int = 0
    incomplete: int = 0
    #: Scored posts, by their intended sentiment.
    negative: int = 0
    positive: int = 0
    #: By model, and by model and source.
    scored_by: Counter[str] = field(default_factory=Counter)
    positives_by: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def scored(self) -> int:
        """The posts that count in rates."""
        return self.scored_by.total()

    @classmethod
    def of(cls, parts: Iterable["Tally"]) -> Self:
        """The sum of others."""
        whole = cls()
        for part in parts:
            whole.posts += part.posts
            whole.flagged += part.flagged
            whole.incomplete += part.incomplete
            whole.negative += part.negative
            whole.positive += part.positive
            whole.scored_by.update(part.scored_by)
            whole.positives_by.update(part.positives_by)
        return whole

    def contradicts(self, calibrations: Mapping[str, Calibration]) -> bool:
        """Whether clearly fewer posts reached the threshold than false alarms alone would give.

        The error rates were then measured on posts unlike these, and would correct any rate to 0.
        """
        alarms = sum(
            scored * calibrations[model].false_positive_rate
            for model, scored in self.scored_by.items()
            if not calibrations[model].streams
        )
        return self.positives_by.total() < alarms - 2 * math.sqrt(alarms)

    def estimate(
        self, calibrations: Mapping[str, Calibration] | None, effect: float = 1
    ) -> Estimate | None:
        """Each model's estimate, weighted by its posts; without error rates, the flagged share.

        Posts in threads count as fewer: their number over the design `effect`.
        """
        if not (total := self.scored):
            return None
        if calibrations is None:
            return UNCORRECTED.estimate({"": self.flagged / effect}, total / effect)
        rate = low = high = 0.0
        for model, scored in self.scored_by.items():
            found = {
                source: n / effect for (its, source), n in self.positives_by.items() if its == model
            }
            part = calibrations[model].estimate(found, scored / effect)
            rate += part.rate * scored / total
            low += part.low * scored / total
            high += part.high * scored / total
        return Estimate(rate, low, high)
