"""Follows each phrase's share of its topic, and its tone, from day to day.

A phrase's tone on a day is its tone in the lexicon, moved by how much warmer or colder the posts
that use it are than the rest of its topic's. That is Felt & Riloff's (2020, section 7) reading of
context, and it cancels whatever darkens the whole topic.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from deadpan.lexicon_updater.records import Day, Trend
from deadpan.lexicon_updater.review.database import Key
from deadpan.models.xphemisms.entry import HARSHEST, SOFTEST, Entry
from deadpan.records import Verdict, format_time

_DAY = 86_400
#: The recent days are compared with this many times as many before them.
_EARLIER_SPANS = 4
#: Standard errors. High, since every phrase of the lexicon is tested.
_SIGNIFICANT = 3.5
_MIN_USES = 8
_MIN_RATIO = 1.5
_MIN_TONE_SHIFT = 0.3
#: Polarity runs from -1 to 1 and tone from 1 to 5.
_TONE_PER_POLARITY = 2.0
_POLARITY_DEVIATION = 0.55
_MAX_REMEMBERED_USES = 1_000_000


@dataclass
class Tally:
    """A number of uses, and the sum of their posts' polarities."""

    uses: int = 0
    polarity: float = 0.0

    def add(self, uses: int, polarity: float) -> None:
        self.uses += uses
        self.polarity += polarity


class Usage:
    """Counts the tags of one cycle's verdicts. An author counts once a day for each phrase."""

    def __init__(self, now: float) -> None:
        self._today = int(now // _DAY)
        self._tallies: dict[tuple[int, str, str], Tally] = defaultdict(Tally)
        self._seen: set[int] = set()

    def count(self, verdict: Verdict, created: float | None) -> None:
        """A post with no time, or one in the future, belongs to today."""
        day = self._today if created is None else min(int(created // _DAY), self._today)
        for tag in verdict.xphemisms:
            key = day, tag.topic, tag.phrase
            use = hash((key, verdict.author or verdict.id))
            if use not in self._seen:
                self._seen.add(use)
                self._tallies[key].add(1, verdict.polarity.intended if verdict.polarity else 0.0)
        if len(self._seen) > _MAX_REMEMBERED_USES:
            self._seen.clear()

    def save(self, db: sqlite3.Connection, keep_days: int) -> None:
        """Add to the stored counts, and keep the newest days that have any."""
        db.executemany(
            "INSERT INTO uses VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET uses = uses + excluded.uses, polarity = polarity + excluded.polarity",
            [(*key, tally.uses, tally.polarity) for key, tally in self._tallies.items()],
        )
        if kept := _newest_days(db, keep_days):
            db.execute("DELETE FROM uses WHERE day < ?", (kept[0],))


@dataclass(frozen=True)
class _Span:
    """A phrase and its whole topic, over some days."""

    own: Tally
    topic: Tally

    @property
    def share(self) -> float:
        return self.own.uses / self.topic.uses if self.own.uses else 0.0

    @property
    def others(self) -> int:
        return self.topic.uses - self.own.uses

    @property
    def warmth(self) -> float:
        if not (self.own.uses and self.others):
            return 0.0
        rest = (self.topic.polarity - self.own.polarity) / self.others
        return self.own.polarity / self.own.uses - rest

    def tone(self, listed: float) -> float:
        return round(min(max(listed + _TONE_PER_POLARITY * self.warmth, HARSHEST), SOFTEST), 2)


def find_trends(db: sqlite3.Connection, entries: Mapping[Key, Entry], days: int) -> list[Trend]:
    """Compare the last `days` days that have counts with the days before, strongest first.

    With under twice that many days, the later half is compared with the earlier.
    """
    dates = _newest_days(db, days * (1 + _EARLIER_SPANS))
    if len(dates) < 2:
        return []
    split = len(dates) - min(days, len(dates) // 2)
    phrases: dict[Key, dict[int, Tally]] = defaultdict(dict)
    topics: dict[str, dict[int, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for day, topic, phrase, uses, polarity in db.execute(
        "SELECT * FROM uses WHERE day >= ?", (dates[0],)
    ):
        phrases[phrase, topic][day] = Tally(uses, polarity)
        topics[topic][day].add(uses, polarity)

    listed = {(entry.phrase, entry.topic): entry for entry in entries.values() if entry.prior != 0}
    found: list[tuple[float, Trend]] = []
    for (phrase, topic), own in phrases.items():
        if (phrase, topic) not in listed:
            continue
        tone = listed[phrase, topic].tone
        earlier = _span(own, topics[topic], dates[:split])
        recent = _span(own, topics[topic], dates[split:])
        for movement, strength in _movements(earlier, recent):
            daily = [(date, _span(own, topics[topic], [date])) for date in dates]
            trend = Trend(
                phrase,
                topic,
                movement,
                uses=recent.own.uses,
                share=round(recent.share, 4),
                earlier_share=round(earlier.share, 4),
                tone=recent.tone(tone),
                earlier_tone=earlier.tone(tone),
                days=[
                    Day(format_time(date * _DAY)[:10], on.own.uses, on.share, on.tone(tone))
                    for date, on in daily
                ],
            )
            found.append((strength, trend))
    return [trend for _, trend in sorted(found, key=lambda pair: -pair[0])]


def _newest_days(db: sqlite3.Connection, count: int) -> list[int]:
    rows = db.execute("SELECT DISTINCT day FROM uses ORDER BY day DESC LIMIT ?", (count,))
    return sorted(day for (day,) in rows)


def _span(own: Mapping[int, Tally], topic: Mapping[int, Tally], dates: list[int]) -> _Span:
    span = _Span(Tally(), Tally())
    for total, daily in ((span.own, own), (span.topic, topic)):
        for date in dates:
            if date in daily:
                total.add(daily[date].uses, daily[date].polarity)
    return span


def _movements(
    earlier: _Span, recent: _Span
) -> Iterator[tuple[Literal["rising", "fading", "harsher"], float]]:
    """Two-sample z-tests, of the share and of the warmth."""
    if not (earlier.topic.uses and recent.topic.uses):
        return
    pooled = (earlier.own.uses + recent.own.uses) / (earlier.topic.uses + recent.topic.uses)
    error = math.sqrt(pooled * (1 - pooled) * (1 / earlier.topic.uses + 1 / recent.topic.uses))
    low, high = sorted((earlier, recent), key=lambda span: span.share)
    if (
        high.own.uses >= _MIN_USES
        and high.share >= _MIN_RATIO * low.share
        and high.share - low.share >= _SIGNIFICANT * error
    ):
        yield "rising" if high is recent else "fading", (high.share - low.share) / error

    sizes = [earlier.own.uses, earlier.others, recent.own.uses, recent.others]
    if min(sizes) >= _MIN_USES:
        error = _POLARITY_DEVIATION * math.sqrt(sum(1 / size for size in sizes))
        cooling = earlier.warmth - recent.warmth
        if cooling >= max(_SIGNIFICANT * error, _MIN_TONE_SHIFT / _TONE_PER_POLARITY):
            yield "harsher", cooling / error
