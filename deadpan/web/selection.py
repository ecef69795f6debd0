"""Which posts a view is about, as written in the page's address."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self, get_args
from urllib.parse import urlencode

from deadpan.analysis.scope import LATEST, as_names, spell_time
from deadpan.errors import DeadpanError
from deadpan.records import SENTIMENTS, Kind

#: Each range's length in seconds.
RANGES = {"15m": 900, "1h": 3600, "24h": 86_400, "7d": 604_800, "30d": 2_592_000, "all": None}
SHOWS = {
    "notable": "Not said straight",
    "sarcasm": "Sarcasm",
    "xphemisms": "X-phemisms",
    "all": "All posts",
}
POST_FACETS = ("track", "source", "community")
TAG_FACETS = ("topic", "kind", "phrase")
FACETS = (*POST_FACETS, *TAG_FACETS)
#: These choose among the posts that are listed, and leave the figures as they are.
LIST_FILTERS = ("show", "sentiment", "q")
MOST_SEARCHED = 500
#: Grafana's words for every value, and the metrics' for whatever has no label of its own.
_NO_ONE_NAME = (".*", "All", "$__all", "other")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}


@dataclass(frozen=True)
class Selection:
    """`start` and `end` are epoch seconds, `end` excluded. Either one overrides `range`."""

    range: str | None = None
    start: int | None = None
    end: int | None = None
    source: str | None = None
    community: str | None = None
    topic: str | None = None
    kind: str | None = None
    phrase: str | None = None
    show: str | None = None
    track: str | None = None
    sentiment: str | None = None
    #: A search.
    q: str | None = None
    #: For paging: only posts before this (time, position).
    before: tuple[int, int] | None = None
    #: For a report: a facet's further values, any of which will do as well as its first.
    further: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        fixed: dict[str, Iterable[str]] = {
            "range": RANGES,
            "show": SHOWS,
            "kind": get_args(Kind),
            "sentiment": SENTIMENTS,
        }
        for name, choices in fixed.items():
            if getattr(self, name) not in (None, *choices):
                raise DeadpanError(f"The {name} must be one of {', '.join(choices)}.")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise DeadpanError("The period must start before it ends.")
        if len(self.q or "") > MOST_SEARCHED:
            raise DeadpanError(f"A search may have {MOST_SEARCHED} characters at most.")

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Self:
        """Read a query string. An empty value, as a form sends, is no value."""
        given = {name: value.strip() for name, value in query.items() if value.strip()}
        before = None
        if "before" in given:
            if not (cursor := re.fullmatch(r"(-?\d{1,15})_(\d{1,18})", given["before"])):
                raise DeadpanError("That is not a page of posts. Start again from the newest.")
            before = int(cursor[1]), int(cursor[2])
        named: dict[str, Any] = {name: given.get(name) for name in (*FACETS, *LIST_FILTERS)}
        for name in given.keys() & {"kind", "sentiment"}:
            named[name] = given[name].lower()
        start, end = _ends(given)
        return cls(given.get("range"), start, end, before=before, **named)

    @classmethod
    def from_grafana(cls, query: Mapping[str, str]) -> Self:
        """Read a dashboard's link, which may give the `last` stretch before `to`, such as 5m."""
        given = dict(query.items())
        for name in POST_FACETS:
            if given.get(name) in _NO_ONE_NAME:
                del given[name]
        selection = cls.parse(given)
        if selection.end is None or selection.start is not None:
            return selection
        last = re.fullmatch(r"([1-9]\d{0,5})([smhdwy])", given.get("last", ""))
        seconds = int(last[1]) * _UNITS[last[2]] if last else 900
        return replace(selection, start=selection.end - seconds)

    def among(self, **facets: Iterable[str]) -> Self:
        """Narrow to the posts that have, for each of these facets, any of its values."""
        given = {name: as_names(values) for name, values in facets.items()}
        firsts: dict[str, Any] = {name: values[0] for name, values in given.items() if values}
        kept = [pair for pair in self.further if pair[0] not in firsts]
        further = [(name, value) for name, values in given.items() for value in values[1:]]
        return replace(self, **firsts, further=(*kept, *further))

    def values(self, facet: str) -> list[str]:
        """The values that a facet may have. None are given where any will do."""
        first = getattr(self, facet)
        return [first, *(value for name, value in self.further if name == facet)] if first else []

    @property
    def by_tag(self) -> bool:
        """Whether only tagged posts are selected."""
        return bool(self.topic or self.kind or self.phrase)

    @property
    def shown(self) -> str:
        """Which of `SHOWS` is listed. Whoever looks for something in particular wants all of it."""
        particular = self.by_tag or self.q or self.sentiment or self.track
        show = self.show or ("all" if particular else "notable")
        return "all" if self.by_tag and show == "notable" else show

    def link(self, **changes: Any) -> str:
        """The query string of this selection, changed. It starts at the newest post."""
        chosen = replace(self, before=changes.pop("before", None), **changes)
        query = {
            "range": chosen.range,
            "from": None if chosen.start is None else spell_time(chosen.start),
            "to": None if chosen.end is None else spell_time(chosen.end),
            **{name: getattr(chosen, name) for name in (*FACETS, *LIST_FILTERS)},
            "before": chosen.before and "{}_{}".format(*chosen.before),
        }
        return "?" + urlencode({name: value for name, value in query.items() if value}, safe=":")


def _ends(given: Mapping[str, str]) -> tuple[int | None, int | None]:
    """The form gives each end as a day and perhaps a time. Without one, the day is included."""
    ends = []
    for name in ("from", "to"):
        day, clock = given.get(f"{name}_day"), given.get(f"{name}_time")
        if clock and not day:
            raise DeadpanError(f"The time {clock[:20]} needs a day.")
        text = "T".join(filter(None, (day, clock))) or given.get(name)
        through = 86_400 if name == "to" and day and not clock else 0
        ends.append(parse_time(text) + through if text else None)
    start, end = ends
    if end is not None and start == end and re.fullmatch(r"[\d-]{8,10}", given.get("to", "")):
        end += 86_400
    return start, end


def parse_time(text: str) -> int:
    """Read ISO 8601 (UTC unless it says otherwise), or epoch milliseconds as Grafana sends."""
    try:
        if re.fullmatch(r"\d{11,}", text):
            return min(int(text) // 1000, LATEST)
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise DeadpanError(
            f"Cannot read the time {text[:40]!r}. Write it like 2023-11-14 or 2023-11-14T22:13Z."
        ) from None
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
