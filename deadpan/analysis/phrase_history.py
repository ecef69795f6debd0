"""Phrases over time: when each was first seen, its series, and how it moved between two periods."""

import math
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from deadpan.analysis.movements import Direction
from deadpan.analysis.tables import Answer, Row, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PhraseSummary(Struct, frozen=True):
    """Rates are per 1,000 posts. A figure is None where it is untested or has no bound."""

    topic: str
    phrase: str
    first_seen: str
    last_seen: str
    uses: int
    earlier: int
    later: int
    earlier_rate: float | None
    later_rate: float | None
    movement: Direction | None = None
    #: The later rate over the earlier, and its 95% interval.
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    q: float | None = None


class Point(Struct, frozen=True):
    """A phrase in one period that has posts."""

    period: str
    posts: int
    uses: int
    rate: float


class Series(Struct, frozen=True):
    topic: str
    phrase: str
    points: list[Point]


class PhraseHistory(Answer, frozen=True):
    """`phrases` has every phrase that was asked for and used, those that moved first."""

    earlier: str
    later: str
    earlier_posts: int
    later_posts: int
    every: str
    phrases: list[PhraseSummary]
    #: Of the phrases that were named; or else of those that moved most surely, or are commonest.
    series: list[Series]
    #: Whether phrases were named, so that the series are the answer.
    named: bool
    limit: int

    BARE_COLUMNS = PhraseSummary.__struct_fields__

    def rows(self) -> list[dict[str, Any]]:
        if not self.named:
            return list(map(structs.asdict, self.phrases))
        return [
            {"topic": each.topic, "phrase": each.phrase, **structs.asdict(point)}
            for each in self.series
            for point in each.points
        ]

    def tables(self) -> list[Table]:
        periods = f"{self.later} against {self.earlier}"
        if self.named:
            return [_table(periods, self.phrases), *map(self._over_time, self.series)]
        tables = []
        for movement in ("rising", "fading"):
            moved = [each for each in self.phrases if each.movement == movement]
            some = f" ({self.limit} of {len(moved):,})" * (len(moved) > self.limit)
            tables.append(_table(f"{movement.capitalize()}, {periods}{some}", moved[: self.limit]))
        new = sorted((each for each in self.phrases if not each.earlier), key=lambda e: -e.later)
        if new := [each for each in new if each.later > 1][: self.limit]:
            tables.append(_table("Seen in the later period and not in the earlier", new))
        return tables

    def figure(self) -> "Figure":
        from deadpan.analysis.plots import series_figure

        return series_figure(self)

    def _over_time(self, series: Series) -> Table:
        rows = [
            Row([each.period, f"{each.posts:,}", f"{each.uses:,}", f"{each.rate:.2f}"])
            for each in series.points
        ]
        headers = [self.every.capitalize(), "Posts", "Uses", "Per 1,000"]
        return Table(f"{series.phrase} ({series.topic})", headers, rows)


def finite(value: float) -> float | None:
    """JSON and CSV have no infinity."""
    return value if math.isfinite(value) else None


def _table(title: str, phrases: list[PhraseSummary]) -> Table:
    headers = ["Phrase", "Topic", "First seen", "Movement", "Uses", "Per 1,000", "Ratio, 95%"]
    return Table(title, headers, list(map(_row, phrases)), 4, "None, beyond chance.")


def _row(each: PhraseSummary) -> Row:
    def figure(value: float | None, otherwise: str) -> str:
        return otherwise if value is None else f"{value:.2f}"

    return Row(
        [
            each.phrase,
            each.topic,
            each.first_seen[:10],
            each.movement or ("untested" if each.q is None else "unclear"),
            f"{each.earlier:,} → {each.later:,}",
            f"{figure(each.earlier_rate, '–')} → {figure(each.later_rate, '–')}",
            "" if each.q is None else f"{figure(each.low, '0')} to {figure(each.high, '∞')}",
        ]
    )
