"""Says how two sets of posts differ in what they are made of, which moves any rate."""

from typing import NamedTuple

import numpy as np

from deadpan.analysis.posts import KINDS, Coded, Column, Posts
from deadpan.analysis.tables import percent

#: What is worth a word: a ratio of median lengths, and a gap between two shares.
_LENGTH_RATIO, _SHARE_GAP = 1.3, 0.15


class Traits(NamedTuple):
    """Each post's length, and the ways in which posts fall into classes."""

    length: Column
    classes: list[Coded]


def traits_of(posts: Posts, *, origins: bool = False) -> Traits:
    """With `origins`, where the posts come from counts too."""
    classes = [Coded(posts.kind, list(KINDS))]
    classes += map(origin, (posts.source, posts.community) if origins else ())
    return Traits(posts.length, classes)


def origin(coded: Coded) -> Coded:
    """Sources or communities, worded as classes of post."""
    return Coded(coded.codes, [name and f"from {name}" for name in coded.names])


def contrasts(traits: Traits, these: Column, those: Column) -> list[str]:
    """Such as "62% against 35% are direct replies". Empty if the two are much alike."""
    found = []
    one, other = (float(np.median(traits.length[each])) for each in (these, those))
    if max(one, other) >= _LENGTH_RATIO * max(min(one, other), 1):
        found.append(f"the median length is {one:.0f} characters against {other:.0f}")
    for codes, names in traits.classes:
        a, b = (
            np.bincount(codes[each], minlength=len(names)) / len(each) for each in (these, those)
        )
        gaps = np.abs(a - b) * list(map(bool, names))
        if gaps[most := int(gaps.argmax())] >= _SHARE_GAP:
            found.append(f"{percent(a[most], 0)} against {percent(b[most], 0)} are {names[most]}")
    return found
