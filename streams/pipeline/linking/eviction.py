"""Decides when a turn can no longer be anyone's context.

Each source has a clock of its own: the median date of its latest posts, so that no single date
moves it. A turn goes when that clock is `keep` past both the turn's date and the clock's reading
at its arrival. Old posts are thus not evicted on arrival, and an outage evicts nothing.
"""

from collections.abc import Iterator, Sequence
from statistics import median_low

import msgspec
from msgspec import Struct

from deadpan.streams.pipeline.linking.entries import Added
from deadpan.streams.pipeline.linking.state import CLOCKS, COHORT, ENTRY, Changes, State

DAY = 24 * 3600
#: The posts whose median date sets a clock.
SAMPLE = 101
#: Running time after which a turn goes whatever its date: its source may be silent or undated.
LONGEST = 30 * DAY
#: The plain shapes may name any source. Beyond this many, the rest share one clock.
_MAX_SOURCES = 64
_EVICTIONS_AT_ONCE = 5000


class _Cohort(Struct, array_like=True):
    ids: list[str]
    dates: list[float | None]
    #: The source's clock and the running time, when they were stored.
    clock: float | None
    uptime: float
    #: Empty if no post has one.
    authors: list[str | None] = []

    def by_author(self) -> list[tuple[str, str | None]]:
        return list(zip(self.ids, self.authors, strict=False))


class _Source(Struct, array_like=True):
    clock: float | None = None
    #: Its cohorts are numbered from `first` up to, but not including, `end`.
    first: int = 0
    end: int = 0


class _Clocks(Struct, array_like=True):
    uptime: float = 0.0
    sources: dict[str, _Source] = {}
    #: The running time by which the last turn of format 1 has gone.
    format_1_until: float = 0.0


class Eviction:
    """Keeps each source's turns in order of arrival. `keep` and `grace` are in seconds.

    `grace` is the least running time for which a turn stays. It covers a backlog whose partitions
    are days apart, and an archive that is being read while live posts arrive.
    """

    def __init__(self, state: State, keep: float, grace: float) -> None:
        self._state = state
        self._keep = keep
        self._grace = grace
        self._longest = max(LONGEST, keep + grace)
        stored = state.get(CLOCKS)
        self._clocks = msgspec.msgpack.decode(stored, type=_Clocks) if stored else _Clocks()
        self._samples: dict[str, list[float]] = {}
        self._unwritten = False

    @property
    def holds_format_1(self) -> bool:
        return self._clocks.uptime < self._clocks.format_1_until

    def note_format_1(self) -> None:
        """The state was last written in format 1. The next `record` keeps that fact."""
        self._clocks.format_1_until = self._clocks.uptime + self._longest + DAY
        self._unwritten = True

    def cohorts(self) -> Iterator[list[tuple[str, str | None]]]:
        """The keys and authors of all entries, those that are recorded meanwhile included."""
        for name, source in list(self._clocks.sources.items()):
            number = source.first
            while number < source.end:
                if stored := self._state.get(_cohort_key(name, number)):
                    yield msgspec.msgpack.decode(stored, type=_Cohort).by_author()
                number = max(number + 1, source.first)

    def record(self, posts: Sequence[Added], now: float) -> Changes:
        """Note new entries. Write this before them, so that none is ever left off the books."""
        by_source: dict[str, list[Added]] = {}
        for post in posts:
            by_source.setdefault(post.source, []).append(post)
        changes: Changes = {}
        for name, arrivals in by_source.items():
            if name not in self._clocks.sources and len(self._clocks.sources) >= _MAX_SOURCES:
                name = ""
            source = self._clocks.sources.setdefault(name, _Source())
            dates = [post.created for post in arrivals]
            self._set_clock(name, dates, now)
            cohort = _Cohort([post.key for post in arrivals], dates, None, self._clocks.uptime)
            if any(authors := [post.author for post in arrivals]):
                cohort.authors = authors
            self._append(name, source, cohort, changes)
        if changes or self._unwritten:
            changes[CLOCKS] = msgspec.msgpack.encode(self._clocks)
            self._unwritten = False
        return changes

    def evict(self, seconds: float) -> tuple[Changes, int]:
        """Let running time pass. Returns the changes, and the number of turns that they remove."""
        self._clocks.uptime += seconds
        changes: Changes = {}
        evicted = 0
        for name, source in self._clocks.sources.items():
            end = source.end
            while source.first < end and len(changes) < _EVICTIONS_AT_ONCE:
                key = _cohort_key(name, source.first)
                if stored := self._state.get(key):
                    cohort = msgspec.msgpack.decode(stored, type=_Cohort)
                    needed = self._still_needed(cohort, source.clock)
                    if needed is None:
                        break
                    gone = [post_id for post_id in cohort.ids if post_id not in needed]
                    changes.update(dict.fromkeys(ENTRY + post_id.encode() for post_id in gone))
                    evicted += len(gone)
                    if needed:
                        rest = _Cohort(list(needed), list(needed.values()), None, cohort.uptime)
                        authors = dict(cohort.by_author())
                        rest.authors = [authors.get(key) for key in needed]
                        self._append(name, source, rest, changes)
                changes[key] = None
                source.first += 1
        if changes:
            changes[CLOCKS] = msgspec.msgpack.encode(self._clocks)
        return changes, evicted

    def _set_clock(self, name: str, dates: list[float | None], now: float) -> None:
        source, sample = self._clocks.sources[name], self._samples.setdefault(name, [])
        sample += [date for date in dates if date is not None and date <= now + DAY]
        if len(sample) >= SAMPLE:
            middle = median_low(sample)
            source.clock = middle if source.clock is None else max(source.clock, middle)
            sample.clear()

    def _append(self, name: str, source: _Source, cohort: _Cohort, changes: Changes) -> None:
        cohort.clock = source.clock
        changes[_cohort_key(name, source.end)] = msgspec.msgpack.encode(cohort)
        source.end += 1

    def _still_needed(self, cohort: _Cohort, clock: float | None) -> dict[str, float | None] | None:
        """The turns to send to the back of the queue, or None if the cohort is not yet due."""
        age = self._clocks.uptime - cohort.uptime
        if age >= self._longest:
            return {}
        if age < self._grace or clock is None:
            return None
        dated = dict(zip(cohort.ids, cohort.dates, strict=True))
        if cohort.clock is None:
            return dated
        # Dates far ahead of the clock must not hold up the turns behind them.
        horizon = cohort.clock + self._keep
        ahead: dict[str, float | None] = {}
        latest = cohort.clock
        for post_id, date in dated.items():
            if date is not None and date > horizon:
                ahead[post_id] = date
            elif date is not None:
                latest = max(latest, date)
        return ahead if clock > latest + self._keep else None


def _cohort_key(source: str, number: int) -> bytes:
    return COHORT + number.to_bytes(8) + source.encode()
