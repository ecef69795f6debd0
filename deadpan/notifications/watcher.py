"""Looks through the verdict database for all that a recorder tells of."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from deadpan.notifications.activity import FINE, Activity
from deadpan.notifications.digest import Digest
from deadpan.notifications.messages import Message
from deadpan.notifications.outbox import Memory, TrackMemory
from deadpan.notifications.spikes import Conditions, TrackWatch
from deadpan.notifications.wording import describe
from deadpan.store import Store
from deadpan.tracks.tracking import Tracking

#: Input may be this far behind the clock, and still have its spikes told.
_MOST_DELAY = 3600
#: The watcher rests this many times as long as it has worked.
_REST = 20
#: A queue this old is a backlog. So is whatever comes this soon after a start.
_BACKLOG_SECONDS = 30
_REMEMBERED_BACKLOGS = 1000
_NEWEST = """SELECT at, lexicon_version FROM verdicts
    WHERE status = 'scored' AND at <= ? ORDER BY at DESC LIMIT 1"""


class Watcher:
    """`ways` names the daemon's sources and second reader. `lag` is its input's, in seconds."""

    def __init__(
        self,
        store: Store,
        tracking: Tracking,
        ways: Conditions,
        lag: Callable[[], float],
        digest: Digest | None,
    ) -> None:
        self._store = store
        self._tracking = tracking
        self._ways = ways
        self._lag = lag
        self._digest = digest
        self._watches: dict[str | None, TrackWatch] = {}
        self._backlogs: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED_BACKLOGS)
        self._next_look = 0.0

    def check(self, memory: Memory, now: float, listening_since: float | None) -> list[Message]:
        """Call it about once a second."""
        self._note_backlog(now)
        if now < self._next_look or not self._tracking.started:
            return []
        began = time.thread_time()
        queries: dict[str | None, str] = dict(self._tracking.tracks.queries.items())
        queries = queries or {None: ""}
        self._watches = {
            track: self._watches.get(track) or TrackWatch(Activity(self._store, track))
            for track in queries
        }
        for name in memory.tracks.keys() - {track or "" for track in queries}:
            # Should it come back, what it missed must not look like a lull.
            for era in memory.tracks[name].eras.values():
                era.way = "removed"
        messages = self._spikes(queries, memory, now, listening_since)
        if self._digest is None:
            memory.digest = None
        elif not self._was_backlogged(now) or now - self._backlogs[-1][0] > _MOST_DELAY:
            messages += self._digest.check(self._store, list(queries), memory, now)
        self._next_look = now + max(FINE, _REST * (time.thread_time() - began))
        return messages

    def _spikes(
        self, queries: dict[str | None, str], memory: Memory, now: float, listening: float | None
    ) -> list[Message]:
        [(at, lexicon)] = self._store.query(_NEWEST, (now,)) or [(0, None)]
        recent = now - at <= _MOST_DELAY
        end = at - at % FINE + FINE if recent else int(now - now % FINE)
        messages = []
        for track, query in queries.items():
            kept = memory.tracks.setdefault(track or "", TrackMemory())
            conditions = replace(
                self._ways,
                choosing=f"{self._ways.choosing} {query}",
                tagging=lexicon,
                listening_since=listening,
                backlogged=self._was_backlogged,
            )
            if spike := self._watches[track].check(end, int(now), kept, conditions):
                messages.append(describe(spike))
        return messages

    def _note_backlog(self, now: float) -> None:
        if not self._backlogs:
            self._backlogs.append((now - _BACKLOG_SECONDS, now + _BACKLOG_SECONDS))
        if (lag := self._lag()) >= _BACKLOG_SECONDS:
            start = now - lag
            if start <= self._backlogs[-1][1]:
                start = min(start, self._backlogs.pop()[0])
            self._backlogs.append((start, now + _BACKLOG_SECONDS))

    def _was_backlogged(self, stored: float) -> bool:
        return any(start <= stored <= end for start, end in self._backlogs)
