"""Finds the time of posting among the columns that have no role."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

from deadpan.streams.formats.columns import (
    shows,
    simplified,
)
from deadpan.streams.formats.evidence.sample import Sample
from deadpan.streams.formats.limits import NEEDS_FLAG, UnreadableError
from deadpan.streams.formats.times import evident_date_order, first_day_of, from_serial_day, time_of

#: The years 2000 to 2040. A number outside them is something else than a time of posting.
_PLAUSIBLE = (946_684_800, 2_208_988_800)
_DATE = re.compile(
    r"\d{4}[/.-]\d\d?[/.-]\d|\d[/-]\d\d?[/-]\d\d|\d\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d(?:st|nd|rd|th)?[ -][A-Za-z]{3,9}[ ,.-]+\d\d|[A-Za-z]{3}\.? \d\d?(?!\d).*\d{4}"
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?|\d{1,3}(?:[,.]\d{3}){3,}")
_DOTTED = re.compile(r"\d\.\d\d?\.\d\d")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?")


def find_time(sample: Sample) -> None:
    """Fill the role where no column does, or add the time of day to a bare date."""
    known = sample.values(sample.columns.time)
    if any(map(_looks_like_time, known)):
        if sample.columns.clock is None and all(map(_is_day, known)):
            _find_time_of_day(sample, known)
        return
    # `time` may be a time of day, a duration, or `2 years ago`.
    sample.spare += filter(None, [sample.columns.time])
    dated = [key for key in sample.spare if _holds_times(sample, key)]
    # Date and time may each be given twice: as text and as a number, or local and in UTC.
    for sign in ("posting_time", "time"):
        dated = [key for key in dated if shows(sign, key)] or dated
    if not dated:
        return
    dated.sort(key=partial(_precision, sample), reverse=True)
    spelt = _DATE.search(str(sample.values(dated[0])[0]))
    named = shows("time", dated[0])
    if not (spelt or named) or not all(_agree(sample, dated[0], key) for key in dated[1:]):
        raise sample.unclear("time", dated, "the time of posting")
    sample.roles |= {"time": dated[0], "clock": None}
    if all(map(_is_day, days := sample.values(dated[0]))):
        _find_time_of_day(sample, days)


def are_years_or_months(times: list[Any]) -> bool:
    """Among other small numbers, 2021 is a count of seconds, as from the start of a video."""
    others = [cell for cell in times if not first_day_of(cell)]
    numbers = (cell for cell in others if _NUMBER.fullmatch(str(cell)))
    return len(others) < len(times) and all(map(_looks_like_time, numbers))


def are_dotted_month_first(times: list[Any]) -> bool:
    """By the first dotted date that gives its order away."""
    orders = map(evident_date_order, filter(_DOTTED.search, map(str, times)))
    return next(filter(None, orders), None) == "month-first"


def _find_time_of_day(sample: Sample, days: list[Any]) -> None:
    for key in sample.spare:
        values = sample.values(key)
        if len(values) < len(days) or not shows("time", key) or shows("other_time", key):
            continue
        if all(_CLOCK.fullmatch(str(value)) for value in values):
            sample.roles["clock"] = key
            return
        finer = _holds_times(sample, key) and not all(map(_is_day, values))
        if finer and _agree(sample, key, sample.key("time")):
            sample.roles["time"] = key
            return


def _holds_times(sample: Sample, key: str) -> bool:
    if shows("other_time", key) or simplified(key).endswith(("id", "idstr")):
        return False
    values = sample.values(key)
    if 2 * len(values) < len(sample.rows) or not all(map(_looks_like_time, values[:3])):
        return False
    if not shows("time", key) and _NUMBER.fullmatch(str(values[0])):
        # Amounts and ids fall in the range of times too. A tweet's id does, as nanoseconds.
        short = all(len(str(value).partition(".")[0]) <= 13 for value in values)
        return short and not shows("no_reference", key) and all(map(_is_epoch, values))
    return sum(map(_looks_like_time, values[:50])) >= 0.9 * len(values[:50])


def _precision(sample: Sample, key: str) -> tuple[bool, bool]:
    first = sample.values(key)[0]
    zoned = re.search(r"Z$|UTC|\d:\d\d ?[+-]\d\d", str(first)) or "utc" in simplified(key)
    return not _is_day(first), bool(zoned) or _is_epoch(first)


def _agree(sample: Sample, one: str, other: str | None) -> bool:
    """Whether two columns give the same times, but for a zone or a missing time of day."""
    for row in sample.rows[:50]:
        with suppress(UnreadableError):
            first, second = (time_of(from_serial_day(row.get(key or ""))) for key in (one, other))
            if first and second and abs(first - second) > 38 * 3600:
                return False
    return True


def _is_time(cell: Any) -> bool:
    try:
        return time_of(cell) is not None
    except UnreadableError as error:
        return str(error) in NEEDS_FLAG


def _is_epoch(cell: Any) -> bool:
    with suppress(UnreadableError):
        if _NUMBER.fullmatch(str(cell)):
            return _PLAUSIBLE[0] <= (time_of(cell) or 0) <= _PLAUSIBLE[1]
    return False


def _is_day(cell: Any) -> bool:
    return isinstance(cell, str) and ":" not in cell and _DATE.search(cell) is not None


def _looks_like_time(cell: Any) -> bool:
    if isinstance(cell, dict):
        return _is_time(cell)
    text = str(from_serial_day(cell))[:200]
    return _is_epoch(cell) or (_DATE.search(text) is not None and _is_time(text))
