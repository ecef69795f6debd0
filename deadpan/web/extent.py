"""Fits a selection to the dates of what the database holds."""

import math
from dataclasses import replace
from itertools import accumulate

from deadpan.analysis.scope import LATEST
from deadpan.store import Store
from deadpan.store.rows import as_json
from deadpan.store.schema import WIDTHS
from deadpan.web.asking import fetch
from deadpan.web.names import as_stored
from deadpan.web.periods import DAY, Window
from deadpan.web.queries import totals_of
from deadpan.web.selection import RANGES, Selection

#: Days at either end are strays if they hold less than this share of the posts, and stand further
#: from the rest than the rest is long. One post dated 1970 should not flatten every chart.
_STRAY_SHARE = 0.005
#: Posts stored within this many seconds of being written are a live stream.
_LIVE_DELAY = 60
_AMONG_SOURCES = "IN (SELECT value FROM json_each(:sources))"


def resolve(store: Store, selection: Selection, now: float) -> tuple[Selection, Window]:
    """With no period given, take the last day of a live stream, or the whole of an archive."""
    selection = as_stored(store, selection)
    dated = [_dates(store, selection, name, now) for name in selection.values("community") or [""]]
    spans = [span for span in dated if span] or [(int(now) - 60, int(now))]
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    start, end = selection.start, selection.end
    if start is not None or end is not None:
        selection = replace(selection, range=None)
        start = first if start is None else start
        end = max(last, start + 1) if end is None else end
        return selection, Window.covering(min(start, end - 1), end)
    name = selection.range or ("24h" if now - DAY < last and first <= now else "all")
    if length := RANGES[name]:
        first, last = min(max(first, int(now) - length), int(now) - 60), int(now) + 1
    return replace(selection, range=name), Window.covering(first, last)


def as_dated(store: Store, selection: Selection) -> Selection:
    """Turn a period of arrival, which is Prometheus's clock, into the dates of its posts.

    They differ when the daemon is working through a backlog or an archive. History that was
    backfilled is at its own dates already, and nothing arrived then.
    """
    arrivals = """SELECT seq FROM verdicts INDEXED BY verdicts_by_age
        WHERE kept = 0 AND stored_at >= :start AND stored_at < :end ORDER BY stored_at"""
    sample = fetch(
        store,
        2,
        f"""WITH RECURSIVE ends (low, high) AS
            (SELECT ({arrivals} LIMIT 1), ({arrivals} DESC LIMIT 1)),
        steps (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM steps WHERE n < 200)
        SELECT at, stored_at - at FROM verdicts WHERE created_at IS NOT NULL
            AND seq IN (SELECT low + (high - low) * n / 200 FROM ends, steps)""",
        {"start": selection.start, "end": selection.end},
    )
    delays = sorted(abs(delay) for _, delay in sample)
    if not sample or delays[len(delays) // 2] < _LIVE_DELAY:
        return selection
    dates = [at for at, _ in sample]
    strays = len(dates) // 100
    near = _near(dates, dates[strays], dates[~strays], _LIVE_DELAY)
    return replace(selection, start=near[0], end=min(near[-1] + 1, LATEST))


def outside(store: Store, selection: Selection, window: Window) -> tuple[int, Selection]:
    """How many of its posts lie beyond an end that was left open, and a selection with them."""
    if selection.range not in (None, "all"):
        return 0, selection
    days = [
        day
        for community in selection.values("community") or [""]
        for day in _days(store, selection, community)
    ]
    strays = [(at, posts) for at, posts in days if at + DAY <= window.start or at >= window.end]
    if not strays:
        return 0, selection
    start = min(days)[0] if selection.start is None else selection.start
    end = max(days)[0] + DAY if selection.end is None else selection.end
    whole = replace(selection, range=None, start=start, end=end)
    return sum(posts for _, posts in strays), whole


def _days(store: Store, selection: Selection, community: str) -> list[tuple[int, int]]:
    found = fetch(
        store,
        2,
        f"""SELECT at, sum(posts) FROM {totals_of(selection.track)} width = {DAY}
        AND community = :community AND (:sources = '[]' OR source {_AMONG_SOURCES}) GROUP BY at""",
        _parameters(selection, community),
    )
    start = -math.inf if selection.start is None else selection.start
    end = math.inf if selection.end is None else selection.end
    return [(at, posts) for at, posts in found if start - DAY < at < end]


def _dates(
    store: Store, selection: Selection, community: str, now: float
) -> tuple[int, int] | None:
    """From the first post to just after the last, strays aside."""
    if not (days := _days(store, selection, community)):
        narrowed = community or selection != Selection()
        return _dates(store, Selection(), "", now) if narrowed else None
    running = list(accumulate(posts for _, posts in days))
    strays = running[-1] * _STRAY_SHARE
    core = [
        day
        for (day, posts), so_far in zip(days, running, strict=True)
        if so_far > strays and so_far - posts < running[-1] - strays
    ]
    near = _near([day for day, _ in days], core[0], core[-1], 7 * DAY)
    later = (day for day, _ in reversed(days) if near[-1] < day <= now + DAY)
    last_day = next((day for day in later if _has_news(store, day)), near[-1])
    finest = f"""FROM {totals_of(selection.track)} width = {WIDTHS[0]} AND community = :community
        AND at >= :first AND at < :last"""
    ((first, last),) = store.query(
        f"SELECT (SELECT min(at) {finest}), (SELECT max(at) {finest})",
        {**_parameters(selection, community), "first": near[0], "last": last_day + DAY},
    )
    return first, last + WIDTHS[0]


def _has_news(store: Store, day: int) -> bool:
    """The latest posts are no strays, however few. An archive's undated ones only look late."""
    return bool(
        store.query(
            """SELECT 1 FROM verdicts WHERE status = 'scored' AND at >= ? AND at < ?
            AND (created_at IS NOT NULL OR NOT kept) LIMIT 1""",
            (day, day + DAY),
        )
    )


def _parameters(selection: Selection, community: str) -> dict[str, str | None]:
    sources = as_json(selection.values("source"))
    return {"track": selection.track, "community": community, "sources": sources}


def _near(times: list[int], first: int, last: int, slack: int) -> list[int]:
    """The times that are no further from a stretch than it is long."""
    reach = last - first + slack
    return [at for at in times if first - reach <= at <= last + reach]
