"""Gives each reply its parent and grandparent before it enters the pipeline.

On a live stream an ancestor that has not come is not on its way, so waiting for it in the linker
would be in vain. A reply is held here only while a fetch can help.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from deadpan.context import prior_id
from deadpan.metrics import Metrics
from deadpan.records import Notice, Post, Turn
from deadpan.streams.sources.live.client import Client, Dropped, Refused
from deadpan.streams.sources.live.rates import Backoff
from deadpan.streams.sources.live.recent import RecentPosts
from deadpan.streams.sources.live.service import Cursor, Interest, Service
from deadpan.streams.sources.source import Record

#: A stream may bring a parent just after its reply.
_DISORDER_SECONDS = 0.6
#: The longest that a reply is held for a fetch, as under a rate limit.
_PATIENCE_SECONDS = 10.0
#: After this many failures in a row, replies no longer wait for the next try.
_FAILURES_TO_GO_ON = 2
_RETRIES = Backoff(0.25, 60)
#: The stream is not read while this many lookups' worth of replies are held.
_LOOKUPS_HELD, _LEAST_HELD = 6, 20

logger = logging.getLogger(__name__)


class _Held(NamedTuple):
    post: Post
    since: float
    #: Resuming from this brings the post again.
    cursor: Cursor


class Ancestors:
    """Within one event loop."""

    def __init__(self, service: Service, interest: Interest, metrics: Metrics) -> None:
        self._service = service
        self._interest = interest
        self._recent = RecentPosts()
        self._held: list[_Held] = []
        self._held_ids: Counter[str] = Counter()
        self._failures = 0
        self._retry_at = 0.0
        self._lookups = {
            outcome: metrics.lookups.labels(service.name, outcome)
            for outcome in ("found", "absent", "failed")
        }

    @property
    def cursor(self) -> Cursor | None:
        """The furthest that may be stored while replies are held."""
        return self._held[0].cursor if self._held else None

    @property
    def crowded(self) -> bool:
        return len(self._held) >= _LOOKUPS_HELD * (self._service.lookup_size or _LEAST_HELD)

    def admit(self, record: Record, cursor: Cursor) -> Record | None:
        """The record as it is to be passed on, or None if `release` will give it later."""
        if isinstance(record, Notice) and record.removes:
            self._recent.remove(record)
        if not isinstance(record, Post):
            return record
        self._recent.add(record)
        if not self._interest.wants(record):
            return replace(record, sought=True)
        turns, missing = self._trace(record)
        if missing is None and not any(turn.id in self._held_ids for turn in turns):
            return _with_context(record, turns)
        self._held.append(_Held(record, time.monotonic(), cursor))
        self._held_ids[record.id] += 1
        return None

    def release(self, *, everything: bool = False) -> Iterator[Post]:
        """The replies that have no more reason to wait, after their parents."""
        now, crowded, held, self._held = time.monotonic(), self.crowded, self._held, []
        for each in held:
            turns, missing = self._trace(each.post)
            age = now - each.since
            if missing is None:
                waits = any(turn.id in self._held_ids for turn in turns) and not crowded
            else:
                waits = self._may_be_fetched(missing, _PATIENCE_SECONDS - age)
                waits |= age < _DISORDER_SECONDS and not crowded
            if waits and age < _PATIENCE_SECONDS and not everything:
                self._held.append(each)
                continue
            self._held_ids[each.post.id] -= 1
            if not self._held_ids[each.post.id]:
                del self._held_ids[each.post.id]
            yield _with_context(each.post, turns)

    async def fetch(self, client: Client) -> None:
        """Look up what the held replies lack, for ever."""
        service = self._service
        while True:
            if len(self._wanted()) < max(1, service.lookup_size):
                await asyncio.sleep(service.gather_seconds)
            await asyncio.sleep(self._retry_at - time.monotonic())
            await service.lookups.wait()
            if ids := self._wanted()[: service.lookup_size]:
                await self._look_up(client, ids)

    async def _look_up(self, client: Client, ids: list[str]) -> None:
        try:
            found = await self._service.look_up(client, ids)
        except Dropped as error:
            self._lookups["failed"].inc(len(ids))
            status = error.status if isinstance(error, Refused) else None
            if status == 400:  # They would spoil the next batch too.
                for post_id in ids:
                    self._recent.note_absent(post_id)
            if status != 429:  # Then the budget knows when to ask again.
                self._failures += 1
                self._retry_at = time.monotonic() + _RETRIES.seconds(self._failures)
                if self._failures == _FAILURES_TO_GO_ON:
                    details = {"input": self._service.name, "reason": str(error)}
                    logger.warning("Cannot fetch parents; going on without", extra=details)
            return
        self._failures = 0
        for post in found:
            # It may have been removed while the answer was on its way.
            if isinstance(post, Post) and not self._recent.is_absent(post.id):
                self._recent.add(post)
        for post_id in ids:
            absent = self._recent.turn(post_id) is None
            self._lookups["absent" if absent else "found"].inc()
            if absent:
                self._recent.note_absent(post_id)

    def _wanted(self) -> list[str]:
        missing = (self._trace(each.post)[1] for each in self._held)
        return list(dict.fromkeys(each for each in missing if each and self._may_ask(each)))

    def _may_ask(self, post_id: str) -> bool:
        service = self._service
        valid = service.lookup_size and service.valid_id.fullmatch(post_id)
        return bool(valid) and not self._recent.is_absent(post_id)

    def _may_be_fetched(self, post_id: str, seconds: float) -> bool:
        working = self._failures < _FAILURES_TO_GO_ON
        return working and self._service.lookups.delay < seconds and self._may_ask(post_id)

    def _trace(self, post: Post) -> tuple[list[Turn], str | None]:
        """The ancestors that are at hand, oldest first, and the id of the one that is not."""
        turns: list[Turn] = []
        wanted = prior_id(post)
        while wanted is not None and wanted != post.id and len(turns) < 2:
            carried = (turn for turn in post.embedded if turn.id == wanted)
            if (turn := self._recent.turn(wanted) or next(carried, None)) is None:
                return turns, wanted
            turns.insert(0, turn)
            wanted = turn.parent_id if turn.parent_id != turn.id else None
        return turns, None


def _with_context(post: Post, turns: list[Turn]) -> Post:
    return replace(post, embedded=tuple(turns), sought=True)
