"""Times, as platforms and spreadsheets write them. One that names no zone is UTC,
unless a zone is given beside it.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo

from deadpan.streams.formats.fields import BLANKS
from deadpan.streams.formats.limits import AMBIGUOUS_DATE, AMBIGUOUS_ZONE, UnreadableError

_EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
_LATEST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
_MONTHS = {
    name: f"{number:02}"
    for number, name in enumerate(
        ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"), 1
    )
}
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_GROUPED_NUMBER = re.compile(r"\d{1,3}([,.' \xa0\u202f])\d{3}(?:\1\d{3}){2,}(?:[.,]0+)?")
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d[0-5]\d)?(?:\.0)?")
_TWITTER = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) ([+-]\d{4}) (\d{4})")
_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)\b")
_YEAR_OR_MONTH = re.compile(r"(19[7-9]\d|20[0-3]\d)(0[1-9]|1[0-2])?(?:\.0)?")
_SERIAL_DAY = re.compile(r"[345]\d{4}(?:[.,]\d+)?")
_SERIAL_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_SIGNED_ZONE = re.compile(r"(?:UTC|GMT)(?=[+-]\d)")
_UNIVERSAL = ("UTC", "GMT", "Z", "UT")
#: JavaScript ends a date on its zone's name in brackets, after the offset.
_BRACKETED_ZONE = re.compile(r"(?<=[+-]\d{4}) \([^()]*\)$")
_NAMED_ZONE = re.compile(r"(.*\d:\d\d(?:\.\d+)?+(?: ?[ap]\.?m\b\.?)?+) (\D+)", re.IGNORECASE)
#: A spreadsheet makes `800` of `+0800`.
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-]?)(\d\d?):?([0-5]\d)?(?:\.0)?")
#: The zones of RFC 5322 and of central Europe, but for CST, which is China's too.
_ZONE_HOURS = {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
}
_NOT_A_TIME = "the time is neither a date nor seconds since 1970"


def time_of(value: Any, date_order: str | None = None, zone: tzinfo | None = None) -> float | None:
    """Seconds since the epoch, or None if no time is given.

    `zone` applies to a date that states no offset of its own.
    """
    if type(value) in (int, float) and (19e6 < value < 21e6 or 19e12 < value < 21e12):
        value = str(value)  # Perhaps a date, as 20240102 and 20240102153000 are.
    if isinstance(value, str):
        value = value.strip()
        if value in BLANKS or value == "NaT":
            return None
        if len(value) > 100:
            raise UnreadableError(_NOT_A_TIME)
        if compact := _COMPACT_DATE.fullmatch(value):
            value = f"{compact[1]}T{compact[2] or '00'}"
        elif grouped := _GROUPED_NUMBER.fullmatch(value):
            value = value.replace(grouped[1], "")
        if not _NUMBER.fullmatch(value):
            return checked_time(_spelt_time(value, date_order, zone))
        value = float(value.replace(",", "."))
    elif isinstance(value, dict) and "$date" in value:  # A MongoDB export.
        return time_of(value["$date"], date_order)
    if value is None or value != value:
        return None
    if type(value) not in (int, float):
        raise UnreadableError(_NOT_A_TIME)
    # Milli-, micro- and nanoseconds since 2001 are all beyond the year 9999 as seconds.
    for unit in (10**9, 10**6, 10**3):
        if 10**9 * unit <= value < 10**10 * unit:
            value /= unit
    return checked_time(value)


def time_if_any(
    value: Any, date_order: str | None = None, zone: tzinfo | None = None
) -> float | None:
    """For a field that its format lets anyone fill with anything."""
    with suppress(UnreadableError):
        return time_of(value, date_order, zone)
    return None


def from_serial_day(cell: Any) -> Any:
    """A spreadsheet's day number, such as `45234.92`, as a date. Anything else is left alone."""
    if isinstance(cell, str) and _SERIAL_DAY.fullmatch(cell):
        since = timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
        return f"{_SERIAL_DAY_ZERO + since:%Y-%m-%d %H:%M:%S}"
    return cell


def first_day_of(cell: Any) -> str | None:
    """The date on which a year or a month begins, if that is written as `2021` or `202103`."""
    found = _YEAR_OR_MONTH.fullmatch(str(cell).strip())
    return f"{found[1]}-{found[2] or '01'}-01" if found else None


@lru_cache(maxsize=256)
def zone_of(name: str) -> tzinfo | None:
    """A zone such as `+0530`, `-8`, `EST` or `Asia/Shanghai`. None for any other text."""
    name = name.strip()
    if name in _UNIVERSAL or name in _ZONE_HOURS:
        return timezone(timedelta(hours=_ZONE_HOURS.get(name, 0)))
    if (found := _OFFSET.fullmatch(name)) and int(found[2]) <= 14:
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name) if "/" in name else None
    return None


def evident_date_order(cell: str) -> str | None:
    """The order that a date such as 13/02/2024 gives away."""
    found = _YEAR_LAST.search(cell)
    if found is None or max(int(found[1]), int(found[3])) <= 12:
        return None
    return "day-first" if int(found[1]) > 12 else "month-first"


def has_two_readings(cell: str) -> bool:
    """Whether a date's day and month could change places, as in 01/02/2024."""
    found = _YEAR_LAST.search(cell)
    return found is not None and int(found[1]) != int(found[3]) and not evident_date_order(cell)


def checked_time(seconds: float) -> float:
    """Refuse a time that cannot be written as a date."""
    if not _EARLIEST <= seconds <= _LATEST:
        raise UnreadableError("the time is outside the years 1 to 9999")
    return float(seconds)


def _spelt_time(text: str, date_order: str | None, zone: tzinfo | None) -> float:
    if (found := _TWITTER.fullmatch(text)) and found[1] in _MONTHS:
        text = f"{found[5]}-{_MONTHS[found[1]]}-{found[2]}T{found[3]}{found[4]}"
    try:
        moment = datetime.fromisoformat(text.replace(" UTC", "Z"))
    except ValueError:
        text = _BRACKETED_ZONE.sub("", text).replace("·", " ")
        if named := _NAMED_ZONE.fullmatch(text):
            moment = _loose_time(named[1], date_order, None)
            zone = _named_zone(zone, named[2], None)
        else:
            moment = _loose_time(text, date_order, zone)
    with suppress(ValueError, OverflowError):
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone or UTC)).timestamp()
    raise UnreadableError(_NOT_A_TIME)


def _loose_time(text: str, date_order: str | None, zone: tzinfo | None) -> datetime:
    from dateutil.parser import parse

    day_first = False
    if found := _YEAR_LAST.search(text):
        day_first = date_order == "day-first" if date_order else found[2] == "."
        if not date_order and not day_first and has_two_readings(text):
            raise UnreadableError(AMBIGUOUS_DATE)
    # dateutil reads GMT+2 as POSIX does, two hours behind. People mean ahead.
    text = _SIGNED_ZONE.sub("", text)
    zones = partial(_named_zone, zone)
    try:
        # Two defaults give two results unless the text names its own year.
        one, other = (
            parse(text, default=datetime(year, 1, 1), dayfirst=day_first, tzinfos=zones)  # noqa: DTZ001
            for year in (2000, 2004)
        )
        if one == other:
            return one
    except (ValueError, ArithmeticError) as error:
        if AMBIGUOUS_ZONE in str(error):
            raise UnreadableError(AMBIGUOUS_ZONE) from None
    raise UnreadableError(_NOT_A_TIME)


def _named_zone(given: tzinfo | None, name: str | None, offset: int | None) -> tzinfo | None:
    """An offset in the text comes first, then the zone given, and last the zone's name."""
    if offset is not None or name in _UNIVERSAL:
        return timezone(timedelta(seconds=offset or 0))
    if given is not None or name is None:
        return given
    if (zone := zone_of(name)) is None:
        raise UnreadableError(AMBIGUOUS_ZONE)
    return zone
