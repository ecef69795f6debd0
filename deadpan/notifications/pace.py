"""How many posts one source can be expected to bring a track, at this time of day."""

from collections.abc import Mapping
from itertools import islice

from deadpan.notifications.activity import BIN, DAY

#: The days before, whose same time of day is looked at.
DAYS = 7
#: Nothing is expected of a source until it has been heard for this long.
WARM_UP = 1800

_RECENT_BINS = 3600 // BIN
#: Today's morning may come this much sooner or later than another day's.
_LEEWAY = 1800
#: With this many days, the busiest is passed over: it may have had a spike of its own.
_DAYS_TO_TRIM = 4
#: In a window longer than this, a morning can double the posts of the hour before.
_SHORT_WINDOW = 600
_DAYS_FOR_LONG_WINDOWS = 3


def expected_posts(
    bins: Mapping[int, int], start: int, window: int, *, listened: bool
) -> float | None:
    """The higher of the latest pace and that of earlier days. None if too little is known.

    `bins` holds the posts of each earlier bin that has any, oldest first. An empty one may be an
    outage, so it lowers nothing, and at least one post is expected in each. `listened` says that
    the source is known to have been up, so that a track with no posts was truly quiet.
    """
    age = start - next(iter(bins), start)
    if len(bins) < WARM_UP // BIN and age < DAY and not listened:
        return None
    days = min(DAYS, age // DAY)
    if window > _SHORT_WINDOW and days < _DAYS_FOR_LONG_WINDOWS:
        return None
    recent = list(islice(reversed(list(bins.values())), _RECENT_BINS))
    pace = sum(recent) / len(recent) if recent else 1.0

    def mean(first: int) -> float:
        times = range(first, first + window + _LEEWAY, BIN)
        return sum(bins.get(at, 0) for at in times) / len(times)

    then = [start - day * DAY for day in range(1, days + 1)]
    if earlier := sorted(max(mean(at - _LEEWAY), mean(at)) for at in then):
        pace = max(pace, earlier[-2 if days >= _DAYS_TO_TRIM else -1])
    return pace * window / BIN
