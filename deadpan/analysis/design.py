"""A sample stratified by score: how it is drawn, and the rate that its labels give."""

import numpy as np

from deadpan.analysis.intervals import Interval, score_interval
from deadpan.analysis.posts import Column

#: Where each stratum ends, as a share of the posts in rising order of score.
BOUNDS = (0.5, 0.75, 0.9, 0.97, 1.0)
#: How densely each is sampled. Neyman's rule asks for more at the top where the model is good.
#: These are flatter, so that no post weighs over twice what it would in a plain random sample.
DENSITIES = (1.0, 1.5, 2.2, 3.2, 4.5)
#: So many are drawn from every stratum, or else all of its posts.
FEWEST_IN_A_STRATUM = 2


def strata_of(scores: Column, chance: np.random.Generator) -> list[Column]:
    """The positions of the posts in each stratum. Equal scores are ranked at random."""
    order = np.lexsort((chance.random(len(scores)), scores))
    return np.split(order, [round(bound * len(scores)) for bound in BOUNDS[:-1]])


def allocate(size: int, shares: Column, room: Column, least: int) -> Column:
    """Divide `size` by `shares`, giving each part `least` and no more than its `room`."""
    given = np.minimum(least, room)
    while (left := min(size, room.sum()) - given.sum()) > 0:
        open_shares = np.where(given < room, shares, 0)
        due = open_shares / open_shares.sum() * (left + given[given < room].sum())
        short = np.where(given < room, due - given, -np.inf)
        # Half at a time, so that no part overshoots what it is due once others have filled up.
        step = np.minimum(np.maximum(short, 0) // 2, room - given).astype(int)
        if not 0 < step.sum() <= left:
            step = (np.arange(len(given)) == short.argmax()).astype(int)
        given = given + step
    return np.asarray(given)


def draw(scores: Column, size: int, chance: np.random.Generator) -> list[tuple[Column, Column]]:
    """Each stratum's posts, and a simple random sample of them."""
    strata = strata_of(scores, chance)
    room = np.array([len(members) for members in strata])
    sizes = allocate(size, room * DENSITIES, room, FEWEST_IN_A_STRATUM)
    return [
        (members, chance.choice(members, n, replace=False))
        for members, n in zip(strata, sizes, strict=True)
    ]


def weights_of(populations: Column, strata: Column) -> Column:
    """How many posts each labelled one stands for."""
    return np.asarray(populations[strata] / np.bincount(strata)[strata])


def rate(
    populations: Column, strata: Column, labels: Column, inside: Column | None = None
) -> Interval:
    """The stratified estimate, from each labelled post's stratum and label.

    With `inside`, it is the ratio estimate for that domain. Its linearised variance has two parts:
    that of the labels in each stratum, and that of the domain's share of each stratum.
    """
    inside = np.ones(len(strata), bool) if inside is None else inside
    labelled, members, sarcastic = (
        np.bincount(strata, each, len(populations))
        for each in (np.ones(len(strata)), inside, inside * labels)
    )
    seen = members > 0
    labelled, members, populations = labelled[seen], members[seen], populations[seen]
    shares = sarcastic[seen] / members
    weights = populations * members / labelled
    weights /= weights.sum()
    unsampled = (populations - labelled) / np.maximum(populations - 1, 1)
    spread = (weights * (shares - weights @ shares)) ** 2
    between = float(np.sum(spread * (1 - members / labelled) / members * unsampled))
    with np.errstate(divide="ignore"):
        sizes = members / unsampled
    found = score_interval(weights, shares, sizes, extra_variance=between)
    return Interval(*(min(max(each, 0.0), 1.0) for each in found))
