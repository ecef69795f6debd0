"""Follows each phrase's share of its topic, and its tone, from day to day.

A phrase's tone on a day is its tone in the lexicon, moved by how much warmer or colder the posts
that use it are than the rest of its topic's. That is Felt & Riloff's (2020, section 7) reading of
context, and it cancels whatever darkens the whole topic.

A phrase is compared only over days on which it was tagged as it now is, and only with the phrases
of its topic for which that holds too. So no change to the lexicon makes a trend.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deadpan.analysis.movements import (
    FALSE_DISCOVERY_RATE,
    MIN_USES,
    Contrast,
    Uses,
    adjusted,
    describe_mix,
    find_movements,
)
from deadpan.lexicon_updater.records import Day, Trend, Trends
from deadpan.lexicon_updater.review.database import Key
from deadpan.lexicon_updater.review.usage import DAY, newest_days, steady_since
from deadpan.models.xphemisms.entry import HARSHEST, SOFTEST, Entry
from deadpan.records import format_time
from deadpan.store.rows import AMONG, as_json

#: The recent days are compared with this many times as many before them.
_EARLIER_SPANS = 4
_MIN_TONE_SHIFT = 0.3
#: Polarity runs from -1 to 1 and tone from 1 to 5.
_TONE_PER_POLARITY = 2.0
_POLARITY_DEVIATION = 0.55

#: A row for each day: its uses, and the sum of their posts' polarities.
Daily = NDArray[np.float64]


class _Span(NamedTuple):
    """A phrase and the rest of its topic, over some days."""

    uses: float
    polarity: float
    others: float
    their_polarity: float

    @property
    def share(self) -> float:
        return self.uses / (self.uses + self.others) if self.uses else 0.0

    @property
    def warmth(self) -> float:
        if not (self.uses and self.others):
            return 0.0
        return self.polarity / self.uses - self.their_polarity / self.others

    def tone(self, listed: float) -> float:
        return round(min(max(listed + _TONE_PER_POLARITY * self.warmth, HARSHEST), SOFTEST), 2)


@dataclass(frozen=True, eq=False)
class _Course:
    """A phrase over the days on which it can be compared. The recent ones start at `split`."""

    entry: Entry
    #: The phrases that count as its topic, itself included.
    peers: Sequence[str]
    dates: Sequence[int]
    split: int
    #: A `_Span` for each date.
    daily: Daily

    @property
    def spans(self) -> tuple[_Span, _Span]:
        earlier, recent = (part.sum(0).tolist() for part in np.split(self.daily, [self.split]))
        return _Span(*earlier), _Span(*recent)

    def contrast(self, db: sqlite3.Connection | None = None) -> Contrast:
        """Given `db`, with the uses clustered by author and thread."""
        earlier, recent = self.spans
        numbers = earlier.uses, recent.uses, earlier.others, recent.others
        if db is None:
            return Contrast(*map(Uses.independent, numbers))
        others = [phrase for phrase in self.peers if phrase != self.entry.phrase]
        seen = (
            Uses.of(
                db.execute(
                    f"SELECT author, thread FROM sightings WHERE topic = ? AND phrase {AMONG}"
                    " AND day BETWEEN ? AND ?",
                    (self.entry.topic, as_json(phrases), days[0], days[-1]),
                )
            )
            for phrases in ([self.entry.phrase], others)
            for days in (self.dates[: self.split], self.dates[self.split :])
        )
        # Uses whose sightings have gone count as independent.
        return Contrast(
            *(
                Uses(n, n + each.variance - each.number)
                for n, each in zip(numbers, seen, strict=True)
            )
        )

    def trend(self, movement: Literal["rising", "fading", "harsher"]) -> Trend:
        (earlier, recent), listed = self.spans, self.entry.tone
        days = zip(self.dates, map(_Span._make, self.daily.tolist()), strict=True)
        return Trend(
            self.entry.phrase,
            self.entry.topic,
            movement,
            uses=int(recent.uses),
            share=round(recent.share, 4),
            earlier_share=round(earlier.share, 4),
            tone=recent.tone(listed),
            earlier_tone=earlier.tone(listed),
            days=[
                Day(format_time(date * DAY)[:10], int(on.uses), on.share, on.tone(listed))
                for date, on in days
            ],
        )


def find_trends(db: sqlite3.Connection, entries: Mapping[Key, Entry], days: int) -> Trends:
    """Compare the last `days` days that have counts with the days before.

    With under twice that many days, the later half is compared with the earlier.
    """
    dates = newest_days(db, days * (1 + _EARLIER_SPANS))
    if len(dates) < 2:
        return Trends([], None)
    first_recent = dates[-min(days, len(dates) // 2)]
    # Clustering only weakens evidence, so only what moves without it is looked at closely.
    plain = {course: course.contrast() for course in _courses(db, entries, dates, first_recent)}
    shares, tones = find_movements(plain), _coolings(plain)
    promising = {course for course, each in shares.items() if each.direction}
    promising |= {course for course, q in tones.items() if q <= FALSE_DISCOVERY_RATE}
    close = {course: course.contrast(db) for course in plain if course in promising}

    found = [
        (each.q, course.trend(each.direction))
        for course, each in find_movements(close, len(shares)).items()
        if each.direction
    ]
    found += [
        (q, course.trend("harsher"))
        for course, q in _coolings(close, len(tones)).items()
        if q <= FALSE_DISCOVERY_RATE
    ]
    posts = "SELECT name, sum(posts) FROM traffic WHERE day >= ? AND day < ? GROUP BY name"
    periods = (dates[0], first_recent), (first_recent, math.inf)
    mix = describe_mix(*(dict(db.execute(posts, period)) for period in periods))
    return Trends([trend for _, trend in sorted(found, key=lambda pair: pair[0])], mix)


def _courses(
    db: sqlite3.Connection, entries: Mapping[Key, Entry], dates: list[int], first_recent: int
) -> Iterator[_Course]:
    steady = {
        (key[1], entries[key].phrase): (entries[key], max(since or dates[0], dates[0]))
        for key, since in steady_since(db, entries).items()
    }
    places = {date: place for place, date in enumerate(dates)}
    topics: dict[str, dict[str, Daily]] = defaultdict(
        lambda: defaultdict(lambda: np.zeros((len(dates), 2)))
    )
    for day, topic, phrase, *counts in db.execute("SELECT * FROM uses WHERE day >= ?", dates[:1]):
        if (topic, phrase) in steady:
            topics[topic][phrase][places[day]] = counts
    for topic, phrases in topics.items():
        starts = {phrase: steady[topic, phrase][1] for phrase in phrases}
        for start in sorted(set(starts.values())):
            its_dates = [date for date in dates if date >= start]
            if not (split := sum(date < first_recent for date in its_dates)):
                continue
            peers = [phrase for phrase in phrases if starts[phrase] <= start]
            whole = np.sum([phrases[phrase] for phrase in peers], 0)
            for phrase in peers:
                if starts[phrase] == start:
                    own = phrases[phrase]
                    daily = np.hstack([own, whole - own])[-len(its_dates) :]
                    yield _Course(steady[topic, phrase][0], peers, its_dates, split, daily)


def _coolings(contrasts: Mapping[_Course, Contrast], family: int = 0) -> dict[_Course, float]:
    """The adjusted p-value of a z-test that each phrase's warmth fell, where it can be tested."""
    found = {}
    for course, contrast in contrasts.items():
        sizes = [part.effective for part in contrast]
        if min(sizes) >= MIN_USES:
            earlier, recent = course.spans
            cooling = earlier.warmth - recent.warmth
            chance = NormalDist(0, _POLARITY_DEVIATION * math.sqrt(sum(1 / n for n in sizes)))
            large = cooling * _TONE_PER_POLARITY >= _MIN_TONE_SHIFT
            found[course] = 2 * chance.cdf(-cooling) if large else 1.0
    return dict(zip(found, adjusted(found.values(), family), strict=True))
