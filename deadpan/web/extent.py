"""Fits a selection to what the database holds: its dates, and its spelling of names."""

from dataclasses import replace
from itertools import accumulate

from deadpan.store import Store
from deadpan.store.schema import WIDTHS
from deadpan.web.periods import DAY, Window
from deadpan.web.queries import fetch
from deadpan.web.selection import LATEST, RANGES, Selection

#: Days at either end are strays if they hold less than this share of the posts, and stand further
#: from the rest than the rest is long. One post dated 1970 should not flatten every chart.
_STRAY_SHARE = 0.005
#: Posts stored within this many seconds of being written are a live stream.
_LIVE_DELAY = 60


def resolve(store: Store, selection: Selection, now: float) -> tuple[Selection, Window]:
    """With no period given, take the last day of a live stream, or the whole of an archive."""
    selection = selection.among(
        community=[_community(store, typed) for typed in selection.values("community")],
        topic=map(str.lower, selection.values("topic")),
        phrase=[_phrase(store, typed) for typed in selection.values("phrase")],
    )
    dated = [_dates(store, name) for name in selection.values("community") or [""]]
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


def names(store: Store) -> dict[str, list[str]]:
    """The sources and topics that there are to choose from."""
    asked = {
        "source": f"SELECT DISTINCT source FROM counts WHERE width = {DAY} AND community = ''",
        "topic": "SELECT DISTINCT topic FROM phrases",
    }
    return {
        facet: [name for (name,) in fetch(store, 1, f"{sql} LIMIT 200", {})]
        for facet, sql in asked.items()
    }


def _dates(store: Store, community: str) -> tuple[int, int] | None:
    """From the first post to just after the last, strays aside."""
    counts = "FROM counts WHERE community = :community AND width ="
    days = fetch(
        store, 2, f"SELECT at, sum(posts) {counts} {DAY} GROUP BY at", {"community": community}
    )
    if not days:
        return _dates(store, "") if community else None
    running = list(accumulate(posts for _, posts in days))
    strays = running[-1] * _STRAY_SHARE
    core = [
        day
        for (day, posts), so_far in zip(days, running, strict=True)
        if so_far > strays and so_far - posts < running[-1] - strays
    ]
    near = _near([day for day, _ in days], core[0], core[-1], 7 * DAY)
    finest = f"{counts} {WIDTHS[0]} AND at >= :first AND at < :last"
    ((first, last),) = store.query(
        f"SELECT (SELECT min(at) {finest}), (SELECT max(at) {finest})",
        {"community": community, "first": near[0], "last": near[-1] + DAY},
    )
    return first, last + WIDTHS[0]


def _near(times: list[int], first: int, last: int, slack: int) -> list[int]:
    """The times that are no further from a stretch than it is long."""
    reach = last - first + slack
    return [at for at in times if first - reach <= at <= last + reach]


def _community(store: Store, typed: str) -> str:
    """In any letter case, with or without r/."""
    bare = typed.removeprefix("/").removeprefix("r/")
    days = f"SELECT community FROM counts WHERE width = {DAY}"
    found = store.query(f"{days} AND community = ? LIMIT 1", (typed,)) or store.query(
        f"{days} AND community > '' AND community COLLATE NOCASE IN (?, ?) LIMIT 1", (typed, bare)
    )
    return str(found[0][0]) if found else typed


def _phrase(store: Store, typed: str) -> str:
    spelt = " ".join(typed.replace("’", "'").strip('"“”').split())
    found = store.query(
        "SELECT phrase FROM phrases WHERE phrase COLLATE NOCASE IN (?1, ?2)"
        " ORDER BY phrase != ?1 LIMIT 1",
        (typed, spelt),
    )
    return str(found[0][0]) if found else typed
