"""Watches one track for spikes and rising phrases, and finds each event once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from deadpan.notifications import pace
from deadpan.notifications.activity import (
    BIN,
    DAY,
    DYSPHEMISMS,
    NEGATIVITY,
    PHRASE,
    SARCASM,
    VOLUME,
    Activity,
    Counts,
    Hit,
    total,
)
from deadpan.notifications.outbox import Episode, Era, TrackMemory
from deadpan.notifications.rises import GROWTH, SEASONED_GROWTH, Rise, shares

_HOUR = 3600
#: Each window's length, and the time between looks at it. The longest is for phrases alone.
WINDOWS = {600: 0, 1800: 120, 2 * _HOUR: 600, DAY: 1800}
#: What else rises in a track this soon after a message belongs to the same event.
_SAME_EVENT = 1800
#: A rise that has not been seen for this long is over.
_OVER = _HOUR
#: The usual shares come from the day before, or from the week if the day had fewer posts.
_AMPLE_POSTS = 5000
_WEEK = 7 * DAY


@dataclass(frozen=True)
class Conditions:
    """What the daemon knows of how posts reach the database. A change is never a spike."""

    #: Each names a way: of choosing posts, of flagging them, and of tagging them, if known.
    choosing: str = ""
    flagging: str = ""
    tagging: str | None = ""
    #: Since when every source is known to have been up.
    listening_since: float | None = None
    #: Whether a post that was stored at this time may have come in a backlog.
    backlogged: Callable[[float], bool] = field(default=lambda _: False)


@dataclass(frozen=True)
class Spike:
    """One event: its rises, the plainest first, and the posts of that one."""

    track: str | None
    rises: list[Rise]
    hits: list[Hit]
    #: Shares that did not rise, or not surely, for a spike in volume.
    beside: list[Rise]


class TrackWatch:
    """It reads no clock. All that must outlast it is kept in the memory that it is given."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._watched_from: int | None = None
        self._looked = dict.fromkeys(WINDOWS, 0)
        self._bins = lru_cache(1)(self._read_bins)
        self._paces = lru_cache(len(WINDOWS))(self._find_paces)
        self._usual = lru_cache(3 * len(WINDOWS))(self._read_usual)

    def check(
        self, end: int, now: int, memory: TrackMemory, conditions: Conditions
    ) -> Spike | None:
        """Look at the windows to `end`: a multiple of `FINE`, up to which posts have come."""
        self._watched_from = self._watched_from or now
        _follow_eras(memory, conditions, now)
        if (first := self._activity.first()) is None:
            return None
        since = {name: max(first, era.began) for name, era in memory.eras.items()}
        due = [each for each, rest in WINDOWS.items() if abs(end - self._looked[each]) >= rest]
        self._looked |= dict.fromkeys(due, end)

        def look() -> list[Rise]:
            return [
                rise for each in due for rise in self._rises(end, each, since, memory, conditions)
            ]

        rises, spike = look(), None
        if end - memory.told > _SAME_EVENT and any(_is_news(each, memory) for each in rises):
            # The past may have been filled in since it was read.
            for cache in (self._bins, self._paces, self._usual):
                cache.cache_clear()
            rises = look()
            if spike := self._spike(rises, memory, conditions):
                memory.told = end
        _follow_episodes(memory, rises, end)
        return spike

    def _spike(
        self, rises: list[Rise], memory: TrackMemory, conditions: Conditions
    ) -> Spike | None:
        found: dict[str, tuple[Rise, list[Hit]]] = {}
        for rise in rises:
            news = rise.measure not in found and _is_news(rise, memory)
            if news and (hits := self._confirm(rise, conditions)):
                found[rise.measure] = rise, hits
        if not found:
            return None
        first, hits = next(iter(found.values()))
        others = {NEGATIVITY, SARCASM, DYSPHEMISMS} - found.keys()
        beside = [
            rise
            for rise in rises
            if first.measure == VOLUME and rise.window == first.window and rise.measure in others
        ]
        return Spike(self._activity.track, [rise for rise, _ in found.values()], hits, beside)

    def _rises(
        self,
        end: int,
        window: int,
        since: dict[str, int],
        memory: TrackMemory,
        conditions: Conditions,
    ) -> Iterator[Rise]:
        start = end - window
        if start <= since["choosing"] and conditions.listening_since is None:
            return
        now = self._activity.counts(start, end)
        groups = {"tagging": [each for each in total(now) if each.startswith(PHRASE)]}
        if window < DAY:
            listening = max(conditions.listening_since or end, self._watched_from or end)
            listened = max(listening, memory.eras["choosing"].began) <= start - pace.WARM_UP
            yield from self._volume(now, end, window, since["choosing"], listened)
            tagged = [DYSPHEMISMS, *groups["tagging"]]
            groups = {"choosing": [NEGATIVITY], "flagging": [SARCASM], "tagging": tagged}
        for era, measures in groups.items():
            if start - since.get(era, start) >= max(pace.WARM_UP, window):
                # Once there is plenty to compare with, it is read only once an hour.
                step = _HOUR if start - since[era] > 6 * _HOUR else BIN
                usual, seconds = self._usual(_next_bin(since[era]), start - start % step, window)
                yield from shares(measures, now, usual, end, window, seconds)

    def _volume(
        self, now: Counts, end: int, window: int, since: int, listened: bool
    ) -> Iterator[Rise]:
        # No fewer than one post a bin is ever expected, so there is no need to look further.
        if total(now)[VOLUME] <= window // BIN:
            return
        paces = self._paces(_next_bin(since), end - end % BIN, window, listened)
        unheard = pace.expected_posts({}, end, window, listened=listened)
        expected = {source: unheard for source, _ in now} | paces
        if strata := frozenset(each for each in now if expected[each[0]]):
            hits = sum(now[each][VOLUME] for each in strata)
            growth = SEASONED_GROWTH if end - since > DAY + _HOUR else GROWTH
            usual = sum(filter(None, expected.values()))
            yield Rise(VOLUME, end, window, strata, hits, usual, growth=growth)

    def _find_paces(
        self, since: int, end: int, window: int, listened: bool
    ) -> dict[str, float | None]:
        start = end - window
        return {
            source: pace.expected_posts(
                {at: posts for at, posts in bins.items() if at < start},
                start,
                window,
                listened=listened,
            )
            for source, bins in self._bins(since, end).items()
        }

    def _read_bins(self, since: int, end: int) -> dict[str, dict[int, int]]:
        return self._activity.bins(max(since, end - pace.DAYS * DAY - 3 * _HOUR), end)

    def _read_usual(self, since: int, end: int, window: int) -> tuple[Counts, int]:
        for seconds in (DAY, _WEEK) if window < DAY else (_WEEK,):
            start = max(since, end - seconds)
            counts = self._activity.counts(start, end)
            if start == since or total(counts)[VOLUME] >= _AMPLE_POSTS:
                break
        return counts, end - start

    def _confirm(self, rise: Rise, conditions: Conditions) -> list[Hit]:
        """Its posts, if they are still a spike once no thread or author counts for much."""
        hits = [
            hit
            for hit in self._activity.hits(rise.measure, rise.start, rise.end)
            if (hit.source, hit.model) in rise.strata
            and not (rise.measure == VOLUME and hit.undated and conditions.backlogged(hit.undated))
        ]
        rise = rise.among_many(hits)
        if rise.is_spike and rise.measure != VOLUME:
            loudest = self._activity.loudest(rise.start - rise.usual_seconds, rise.start)
            rise = rise.without_loudest(loudest)
        return hits if rise.is_spike else []


def _next_bin(at: int) -> int:
    return at + -at % BIN


def _follow_eras(memory: TrackMemory, conditions: Conditions, now: int) -> None:
    ways = {
        "choosing": conditions.choosing,
        "flagging": f"{conditions.choosing}\n{conditions.flagging}",
        "tagging": f"{conditions.choosing}\n{conditions.tagging}",
    }
    if conditions.tagging is None:
        del ways["tagging"]
    for name, way in ways.items():
        if memory.eras.setdefault(name, Era(way)).way != way:
            memory.eras[name] = Era(way, now)


def _is_news(rise: Rise, memory: TrackMemory) -> bool:
    """Whether it is a spike whose window holds none of one that has been told."""
    episode = memory.episodes.get(rise.measure)
    if episode and (rise.end - episode.seen <= _OVER or rise.start < episode.seen):
        return False
    return rise.is_spike


def _follow_episodes(memory: TrackMemory, rises: list[Rise], now: int) -> None:
    for rise in rises:
        episode = memory.episodes.get(rise.measure)
        if episode and now - episode.seen <= _OVER:
            if rise.window <= max(episode.window, _SAME_EVENT) and rise.lasts:
                episode.seen = now
        elif now - memory.told <= _SAME_EVENT and rise.lasts:
            memory.episodes[rise.measure] = Episode(rise.window, now)
    for measure, episode in list(memory.episodes.items()):
        if now - episode.seen > max(WINDOWS):
            del memory.episodes[measure]
