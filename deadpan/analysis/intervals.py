"""Intervals for shares: of stratified samples, and of posts that come in threads."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from deadpan.analysis.posts import Column

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def score_interval(
    weights: Column, shares: Column, sizes: Column, critical: float = Z, extra_variance: float = 0
) -> Interval:
    """The score interval for a weighted sum of independent shares.

    A value is inside if the estimate lies within `critical` standard errors of it, with the error
    taken at the likeliest shares that give that value. So a part in which nothing was seen still
    counts as uncertain, as it would not in Wald's interval. For one share this is Wilson's
    interval, and for a difference Mee's. A size may be infinite, for a part that is known.
    """
    value = float(weights @ shares)
    leverage = weights / sizes

    def likeliest(multiplier: float) -> Column:
        # Lagrange's condition, (shares - p) / (p (1 - p)) = k, is a quadratic in p. It is solved
        # for whichever of p and 1 - p falls, in the form that does not cancel.
        k = multiplier * leverage
        seen, pull = np.where(k > 0, shares, 1 - shares), np.abs(k)
        root = np.sqrt((1 - pull) ** 2 + 4 * pull * (1 - seen))
        fallen = np.minimum(2 * seen / (1 + pull + root), 1)
        return np.asarray(np.where(k > 0, fallen, 1 - fallen))

    def limit(side: int) -> float:
        def beyond(log_multiplier: float) -> float:
            p = likeliest(side * np.exp(log_multiplier))
            variance = (weights * leverage) @ (p * (1 - p)) + extra_variance
            # A hair's breadth keeps the stretch where no share has yet moved inside.
            return float(abs(value - weights @ p) - critical * np.sqrt(variance) - 1e-12)

        far = 40.0
        found = optimize.brentq(beyond, -far, far, xtol=1e-9) if beyond(far) > 0 else far
        return float(weights @ likeliest(side * np.exp(found)))

    return Interval(value, min(limit(1), value), max(limit(-1), value))


class Share(NamedTuple):
    """A share of posts that are not independent, since they come in threads."""

    value: float
    #: How many independent posts would tell as much.
    effective: float
    #: The degrees of freedom of `effective`. A few large threads leave few.
    freedom: float

    def interval(self) -> Interval:
        """Wilson's, on the effective size, with Student's t."""
        critical = special.stdtrit(self.freedom, 1 - ALPHA / 2)
        shares, sizes = np.array([self.value]), np.array([self.effective])
        return score_interval(np.ones(1), shares, sizes, critical)


def clustered_share(
    outcomes: Column, threads: Column, weights: Column | None = None, fitted: Column | None = None
) -> Share:
    """A mean of 0s and 1s, with its variance linearised over threads.

    `threads` are small numbers. `weights` add up to 1. Where they standardise over cells, `fitted`
    is the mean of each post's cell. A thread's residual is inflated by its leverage, as in the
    jackknife, and threads are never taken to make an estimate surer.
    """
    if weights is None:
        weights = np.full(len(outcomes), 1 / len(outcomes))
    value = float(np.clip(weights @ outcomes, 0, 1))
    leverage = np.bincount(threads, weights)
    residuals = np.bincount(threads, weights * (outcomes - (value if fitted is None else fitted)))
    variance = float(np.sum((residuals / np.maximum(1 - leverage, 1e-3)) ** 2))
    effective = 1 / float(weights @ weights)
    # A share of 0 or 1 has residuals only where `fitted` comes from posts that have no weight.
    if variance > 1e-20 and value * (1 - value) > 1e-12:
        effective = min(effective, value * (1 - value) / variance)
    return Share(value, effective, max(1 / float(leverage @ leverage) - 1, 1))


def difference(first: Share, second: Share, alpha: float) -> tuple[Interval, float]:
    """The first less the second, with an interval at level 1 - `alpha`, and the test's p-value.

    The two are taken as independent. Groups that share threads move together, so that errs wide.
    """
    shares = np.array([first.value, second.value])
    sizes = np.array([first.effective, second.effective])
    # Welch and Satterthwaite's degrees of freedom, under the hypothesis of equal shares.
    freedom = np.sum(1 / sizes) ** 2 / np.sum(sizes**-2.0 / [first.freedom, second.freedom])
    critical = special.stdtrit(freedom, 1 - alpha / 2)
    value, low, high = score_interval(np.array([1.0, -1.0]), shares, sizes, critical)
    # One outlying thread raises a share and its variance together. Pooling the shares would hide
    # part of that variance, so the interval also reaches as far as Wald's.
    pooled = sizes @ shares / sizes.sum()
    own, error = (np.sqrt(abs(np.sum(p * (1 - p) / sizes))) for p in (shares, pooled))
    low, high = min(low, value - critical * own), max(high, value + critical * own)
    interval = Interval(value, float(max(low, -1)), float(min(high, 1)))
    p = 2 * special.stdtr(freedom, -abs(value) / max(error, own)) if error else 1.0
    return interval, float(p)


def upper_tail(hits: Column, others: Column, share: Column | float) -> Column:
    """The binomial chance of at least `hits`, against `others`. Counts need not be whole."""
    tail = special.betainc(np.maximum(hits, 1e-12), others + 1, np.clip(share, 0, 1))
    return np.where(hits > 0, tail, 1.0)
