"""Tests each tagged phrase for being used more in one set of posts than in another."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from deadpan.analysis.intervals import upper_tail
from deadpan.analysis.posts import Column, Posts, Tags

#: A phrase from fewer threads than this is one conversation's habit.
FEWEST_THREADS = 5


class Contrast(NamedTuple):
    """Each column has an entry for each phrase of a `Tags`."""

    first_uses: Column
    second_uses: Column
    #: Uses per character of text in the first set, over the second's. Infinite if it has none.
    ratio: Column
    #: Two-sided, and not yet corrected for many tests. NaN where the phrase is too rare to test.
    p: Column


def contrast(posts: Posts, tags: Tags, first: Column, second: Column) -> Contrast:
    """Do the uses fall between the two sets as their text does? The sets are of positions.

    Longer posts use every phrase more, so text is the measure, not posts. The test is binomial,
    on counts divided by the phrase's own overdispersion between threads.
    """
    (a, text_a, spread_a, threads_a), (b, text_b, spread_b, threads_b) = (
        _uses(posts, tags, members) for members in (first, second)
    )
    share = text_a / (text_a + text_b)
    pooled = (spread_a + spread_b) / np.maximum(a + b, 1)
    # The set with less text decides the test's variance, and its repeats must not be diluted.
    effect = np.maximum.reduce([pooled, spread_a / np.maximum(a, 1), spread_b / np.maximum(b, 1)])
    x, y = a / np.maximum(effect, 1), b / np.maximum(effect, 1)
    p = np.minimum(2 * np.minimum(upper_tail(x, y, share), upper_tail(y, x, 1 - share)), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (a / text_a) / (b / text_b)
    return Contrast(a, b, ratio, np.where(threads_a + threads_b >= FEWEST_THREADS, p, np.nan))


def _uses(posts: Posts, tags: Tags, members: Column) -> tuple[Column, float, Column, Column]:
    """Uses, all the text, the sum of threads' squared residuals, and the threads with a use."""
    inside = np.zeros(len(posts), bool)
    inside[members] = True
    post, phrase = tags.post[inside[tags.post]], tags.phrase[inside[tags.post]]
    text = np.bincount(posts.thread[members], posts.length[members])
    shape = len(tags.phrases), len(text)
    uses = sparse.csr_array((np.ones(len(post)), (phrase, posts.thread[post])), shape)
    total = uses.sum(axis=1)
    rate = total / text.sum()
    spread = uses.power(2).sum(axis=1) - 2 * rate * (uses @ text) + rate**2 * (text @ text)
    return total, float(text.sum()), spread, np.diff(uses.indptr)
