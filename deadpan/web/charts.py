"""The geometry of the charts, in percentages, so that they fit any width without a script."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from statistics import median
from typing import NamedTuple

from deadpan.analysis.scope import spell_time
from deadpan.records import Gap
from deadpan.web.overview import Point
from deadpan.web.periods import DAY, HOUR, MINUTE, WEEK, Window

_TICKS = 5
_THINNEST = 0.5
#: A share of fewer posts than the first is uncertain, and of as many as the second is not.
_FEW, _ENOUGH = 10, 100


class Series(NamedTuple):
    """A value for each period. That of one with few posts is drawn apart, and sets no scale."""

    sure: list[float | None]
    unsure: list[float | None]

    @classmethod
    def of(cls, values: Sequence[float | None], posts: Sequence[int]) -> "Series":
        """Few is under ten, or under a quarter of what is usual."""
        least = min(max(median([n for n in posts if n] or [0]) / 4, _FEW), _ENOUGH)
        pairs = list(zip(values, posts, strict=True))
        return cls(
            [value if n >= least else None for value, n in pairs],
            [None if n >= least else value for value, n in pairs],
        )

    @property
    def scaling(self) -> list[float | None]:
        """The values that a scale must reach."""
        return self.sure if any(value is not None for value in self.sure) else self.unsure


class Scale(NamedTuple):
    """From zero to a round number."""

    top: float
    ticks: list[float]

    @classmethod
    def reaching(cls, values: Sequence[float | None], least: float) -> "Scale":
        """Tall enough for `values`, and at least `least`."""
        most = max([least, *(value for value in values if value is not None)])
        unit = 10.0 ** math.floor(math.log10(most / 4))
        step = next(n * unit for n in (1, 2, 2.5, 5, 10) if 4 * n * unit >= most)
        count = math.ceil(round(most / step, 9))
        return cls(count * step, [round(n * step, 9) for n in range(count + 1)])

    @classmethod
    def for_intervals(
        cls, shares: Sequence[float | None], highs: Sequence[float | None]
    ) -> "Scale":
        """Tall enough for most intervals. That of a period with few posts may run off the top."""
        tops = sorted(high for high in highs if high is not None) or [0.0]
        return cls.reaching([*shares, min(tops[-1], 3 * tops[len(tops) // 2])], 0.04)

    def at(self, value: float) -> float:
        """How far along a value lies."""
        return round(100 * value / self.top, 2)


class TimeAxis:
    """Places periods across a window, and values up a scale."""

    def __init__(self, window: Window, points: Sequence[Point], scale: Scale) -> None:
        self.scale = scale
        self._window = window
        self._middles = [self.x((point.start + point.end) / 2) for point in points]

    def x(self, seconds: float) -> float:
        """From the left."""
        start, end, _ = self._window
        return round(100 * (seconds - start) / (end - start), 2)

    def gaps(self, gaps: Sequence[Gap]) -> list[tuple[float, float]]:
        """The left edge and width of each stretch of lost input. A brief one is widened to show."""
        spans: list[tuple[float, float]] = []
        for start, end in sorted((gap.start or gap.end, gap.end) for gap in gaps):
            left = min(max(self.x(start), 0), 100 - _THINNEST)
            right = min(max(self.x(end), left + _THINNEST), 100)
            if spans and left <= spans[-1][1]:
                left, earlier = spans.pop()
                right = max(right, earlier)
            spans.append((left, right))
        return [(left, round(right - left, 2)) for left, right in spans]

    def y(self, value: float) -> float:
        """From the top."""
        return round(100 - self.scale.at(value), 2)

    def line(self, values: Sequence[float | None]) -> str:
        """An SVG path, broken where there were no posts. A lone point is a dot."""
        return "".join(f"M{'L'.join(run)}h0" for run in self._runs(values))

    def dots(self, values: Sequence[float | None]) -> list[tuple[float, float]]:
        """The place of each value. One that is off the scale sits on its top edge."""
        pairs = zip(self._middles, values, strict=True)
        return [(x, max(self.y(value), 0)) for x, value in pairs if value is not None]

    def band(self, lows: Sequence[float | None], highs: Sequence[float | None]) -> str:
        """An SVG path around the area between two lines."""
        runs = zip(self._runs(lows), self._runs(highs), strict=True)
        return "".join(f"M{'L'.join([*high, *reversed(low)])}Z" for low, high in runs)

    def ticks(self) -> list[tuple[float, str]]:
        """Round times, clear of both edges."""
        start, end, _ = self._window
        if end - start > 70 * DAY:
            moments = _months(start, end)
        else:
            rounded = Window.covering(start, end, _TICKS)
            moments = [(at, _spell_tick(at, rounded.step)) for at, _ in rounded.periods[1:]]
        return [(self.x(at), label) for at, label in moments if 3 <= self.x(at) <= 96]

    def _runs(self, values: Sequence[float | None]) -> Iterator[list[str]]:
        placed = (
            None if value is None else f"{x} {self.y(value)}"
            for x, value in zip(self._middles, values, strict=True)
        )
        for present, run in groupby(placed, key=bool):
            if present:
                yield [spot for spot in run if spot]


def sparkline(values: Sequence[float]) -> str:
    """An SVG path in a box of 100 by 100, from zero up."""
    top, last = max(values, default=0) or 1, max(len(values) - 1, 1)
    spots = (f"{100 * n / last:.1f} {100 - 100 * v / top:.1f}" for n, v in enumerate(values))
    return f"M{'L'.join(spots)}h0" if values else ""


def moment(seconds: int) -> datetime:
    """In UTC, and within the years that can be spelt."""
    return datetime.fromisoformat(spell_time(seconds))


def spell_period(start: int, end: int) -> str:
    """As exact as its length calls for: "14 Nov 2023, 22:10 – 22:15", "1 Mar 2021 – 7 Mar 2021"."""
    first, last, final = moment(start), moment(end), moment(end - 1)
    if end - start > WEEK or start % DAY == end % DAY == 0:
        return " – ".join(dict.fromkeys([_day(first), _day(final)]))
    clock = (
        "%H:%M:%S" if end - start < 10 * MINUTE and (start % MINUTE or end % MINUTE) else "%H:%M"
    )
    other_day = "" if first.date() == final.date() else f"{_day(last)}, "
    return f"{_day(first)}, {first:{clock}} – {other_day}{last:{clock}}"


def spell_moment(seconds: int) -> str:
    """Such as "14 Nov 2023, 22:13"."""
    when = moment(seconds)
    return f"{_day(when)}, {when:%H:%M}" if seconds % DAY else _day(when)


def _day(when: datetime) -> str:
    return f"{when.day} {when:%b} {when.year}"


def _spell_tick(seconds: int, step: int) -> str:
    when = moment(seconds)
    if step >= DAY or (step >= HOUR and seconds % DAY == 0):
        return f"{when.day} {when:%b}"
    return f"{when:%H:%M}" if step >= MINUTE else f"{when:%H:%M:%S}"


def _months(start: int, end: int) -> list[tuple[int, str]]:
    first, last = moment(start), moment(end)
    months = range(first.year * 12 + first.month, last.year * 12 + last.month)
    least = len(months) / _TICKS
    every = next((n for n in (1, 2, 3, 6) if n >= least), 12 * math.ceil(least / 12))
    january = first.replace(month=1, day=1, hour=0, minute=0, second=0)
    days = [january.replace(n // 12, n % 12 + 1) for n in months if n % every == 0]
    return [
        (int(day.timestamp()), str(day.year) if every >= 12 else f"{day:%b} {day.year}")
        for day in days
    ]
