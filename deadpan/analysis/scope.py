"""Which posts a question is about, and how they fall into groups."""

import difflib
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self

from msgspec import Struct, structs

from deadpan.errors import DeadpanError
from deadpan.records import format_time
from deadpan.store import Store
from deadpan.store.rows import as_json, first_column
from deadpan.store.schema import WIDTHS
from deadpan.tracks.query import community_key

FACETS = ("community", "source", "track")
CALENDAR = ("day", "week", "month", "year")
GROUPINGS = (*FACETS, *CALENDAR)
DAY = 86_400
#: The times that can be spelt: the years 1 to 9999.
EARLIEST, LATEST = -62_135_596_800, 253_402_300_799

Moment = float | str | date | None
_NAMES = {
    "community": f"SELECT DISTINCT community FROM counts WHERE width = {WIDTHS[-1]}",
    "source": f"SELECT DISTINCT source FROM counts WHERE width = {WIDTHS[-1]} AND community = ''",
    "track": "SELECT DISTINCT track FROM track_counts",
}


class Scope(Struct, frozen=True, omit_defaults=True):
    """Posts from `since` up to `until`, in epoch seconds, with any one name of each facet."""

    since: float | None = None
    until: float | None = None
    community: tuple[str, ...] = ()
    source: tuple[str, ...] = ()
    track: tuple[str, ...] = ()

    @classmethod
    def of(cls, since: Moment = None, until: Moment = None, **facets: str | Iterable[str]) -> Self:
        """From what people type. A day, month or year given as `until` lasts to its end."""
        if unknown := set(facets) - set(FACETS):
            raise TypeError(f"Unexpected argument: {', '.join(sorted(unknown))}")
        names = {facet: as_names(given) for facet, given in facets.items()}
        start = None if since is None else span_of(since)[0]
        end = None if until is None else span_of(until)[1]
        if start is not None and end is not None and start >= end:
            raise DeadpanError("The period must start before it ends.")
        return cls(start, end, **names)

    @classmethod
    def period(cls, text: str) -> Self:
        """`2021-03`, `2021-03-01..2021-06-30`, or either end alone: `..2021-06`."""
        first, dots, last = (part.strip() for part in text.partition(".."))
        if not first and not last:
            raise DeadpanError("Write a period like 2021-03 or 2021-03-01..2021-06-30.")
        return cls.of(first or None, (last if dots else first) or None)

    def as_stored(self, store: Store) -> Self:
        """With each name spelt as the database spells it. An unknown one is an error."""
        spelt = {
            facet: stored_names(facet, names, list(first_column(store.query(_NAMES[facet]))))
            for facet in FACETS
            if (names := getattr(self, facet))
        }
        return structs.replace(self, **spelt)

    def sql(self) -> tuple[str, dict[str, Any]]:
        """Conditions on `verdicts`, each after an AND, and their parameters."""
        conditions = {
            "since": "at >= :since",
            "until": "at < :until",
            "community": "community IN (SELECT value FROM json_each(:community))",
            "source": "source IN (SELECT value FROM json_each(:source))",
            "track": "EXISTS (SELECT 1 FROM json_each(tracks) WHERE value IN"
            " (SELECT value FROM json_each(:track)))",
        }
        given = {
            name: as_json(value) if name in FACETS else value
            for name, value in structs.asdict(self).items()
            if value not in (None, ())
        }
        return "".join(f" AND {conditions[name]}" for name in given), given

    def holds(self, at: float, names: dict[str, Sequence[str]]) -> bool:
        """Whether a post of this date, with these names for each facet, is in scope."""
        return (
            (self.since is None or at >= self.since)
            and (self.until is None or at < self.until)
            and all(
                not (wanted := getattr(self, facet)) or not set(wanted).isdisjoint(names[facet])
                for facet in FACETS
            )
        )

    def described(self) -> str:
        """To follow "posts": " in the community college, from 2021-03-01". Empty for all posts."""
        parts = [
            f"in the {facet} {' or '.join(names)}"
            for facet in FACETS
            if (names := getattr(self, facet))
        ]
        if self.since is not None:
            parts.append(f"from {spell(self.since)}")
        if self.until is not None:
            whole_days = self.until % DAY == 0
            parts.append(
                f"through {spell(self.until - DAY)}" if whole_days else f"to {spell(self.until)}"
            )
        return " " * bool(parts) + ", ".join(parts)


def as_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """One name or many, without repeats."""
    names = [given] if isinstance(given, str) else given
    return tuple(dict.fromkeys(filter(None, map(str.strip, names))))


def stored_name(name: str, known: Sequence[str]) -> str | None:
    """Find a name among the `known` ones, whatever its case, and with or without `r/`."""
    if name in known:
        return name
    by_key = {community_key(each): each for each in known if each}
    return _folded(known).get(name.casefold(), by_key.get(community_key(name)))


def _folded(names: Iterable[str]) -> dict[str, str]:
    return {name.casefold(): name for name in names if name}


def stored_names(what: str, names: Iterable[str], known: Sequence[str]) -> tuple[str, ...]:
    """As `stored_name`, but one that is not found is an error."""
    found = []
    for name in names:
        if (match := stored_name(name, known)) is None:
            folded = _folded(known)
            near = difflib.get_close_matches(name.casefold(), folded, n=5) or sorted(folded)[:8]
            others = ", ".join(folded[each] for each in near)
            hint = f"Did you mean one of these: {others}?" if near else f"None has a {what}."
            raise DeadpanError(f"No post here is in the {what} {name!r}. {hint}")
        found.append(match)
    return tuple(dict.fromkeys(found))


def check_grouping(by: str, allowed: Sequence[str] = GROUPINGS) -> None:
    if by not in allowed:
        raise DeadpanError(f"Posts can be grouped by {', '.join(allowed)}, but not by {by!r}.")


def period_name(unit: str, at: float) -> str:
    """The UTC day, month or year that holds a time. A week is named for its Monday."""
    day = datetime.fromisoformat(format_time(at)).date()
    if unit == "week":
        day -= timedelta(day.weekday())
    return day.isoformat()[: {"year": 4, "month": 7}.get(unit, 10)]


def spell_time(seconds: float) -> str:
    """As verdicts spell a time, but held within the years that can be spelt."""
    return format_time(min(max(seconds, EARLIEST), LATEST))


def spell(seconds: float) -> str:
    """A day, with its time unless that is midnight."""
    return spell_time(seconds).removesuffix("T00:00:00Z")


def span_of(moment: float | str | date) -> tuple[float, float]:
    """The start and end of a year, a month or a day. A time, or epoch seconds, is both."""
    if isinstance(moment, int) and 1000 <= moment <= 9999:
        moment = str(moment)
    if isinstance(moment, int | float):
        return moment, moment
    text = moment if isinstance(moment, str) else moment.isoformat()
    try:
        if found := re.fullmatch(r"(\d{4})(?:-(\d\d))?", text):
            year, month = int(found[1]), int(found[2] or 12)
            start = datetime(year, month if found[2] else 1, 1, tzinfo=UTC)
            end = datetime(year + month // 12, month % 12 + 1, 1, tzinfo=UTC)
            return start.timestamp(), end.timestamp()
        when = datetime.fromisoformat(text)
        seconds = when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise DeadpanError(
            f"Cannot read the date {text[:40]!r}. Write it like 2021-09, 2021-09-30 or "
            "2021-09-30T18:00."
        ) from None
    return seconds, seconds + DAY * (len(text) <= len("2021-09-30"))
