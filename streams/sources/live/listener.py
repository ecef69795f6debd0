"""Keeps one service's stream coming into the spool, through every kind of disconnection."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from threading import Event
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.metrics import Metrics
from deadpan.records import Gap
from deadpan.streams.pipeline.limits import BATCH_RECORDS
from deadpan.streams.sources.live.ancestors import Ancestors
from deadpan.streams.sources.live.client import Client, Dropped, Refused
from deadpan.streams.sources.live.rates import Backoff
from deadpan.streams.sources.live.service import Cursor, Hole, Interest, Service
from deadpan.streams.sources.source import Record
from deadpan.streams.sources.spool import CURSOR, Spool

_FLUSH_SECONDS = 0.04
#: A reconnection that takes less is routine, and does not fail the health check.
_ROUTINE_SECONDS = 10.0
#: A connection that lasts this long, or brings anything, has worked: back-off starts afresh.
_STEADY_SECONDS = 30.0
#: A stream that has nothing to send for this long has no backlog.
_CAUGHT_UP_SECONDS = 2.0
#: On a stop, held replies get this long for their ancestors.
_STOP_SECONDS = 2.0
_RETRIES, _MOST_FILL_FAILURES = Backoff(1, 300), 12

logger = logging.getLogger(__name__)


class Outage(NamedTuple):
    """Since when a source has been down, in seconds since the epoch, and the latest reason."""

    since: float
    reason: str


class Listener:
    """A `Feeder`, and its service's `Outlet`. Any thread may read `name` and `outage`."""

    def __init__(
        self, service: Service, interest: Interest, silence: float | None, metrics: Metrics
    ) -> None:
        self.name = service.name
        self.cursor = self._stored = Cursor()
        #: None while it is connected.
        self.outage: Outage | None = Outage(time.time(), "it has not answered yet")
        self._service = service
        self._silence = silence or service.silence
        self._ancestors = Ancestors(service, interest, metrics)
        self._key = CURSOR + service.name
        self._ready: list[Record | Gap] = []
        self._connected_at: float | None = None
        self._delivered_at = self._behind = 0.0
        self._disconnections = metrics.disconnections.labels(self.name)
        metrics.source_up.labels(self.name).set_function(lambda: self.outage is None)
        metrics.lag_seconds.labels(self.name).set_function(self._lag_seconds)

    def problem(self) -> str | None:
        if (outage := self.outage) and time.time() - outage.since > _ROUTINE_SECONDS:
            return f"{self.name} is down: {outage.reason}"
        return self._service.problem

    def read(self, spool: Spool, bookmarks: Mapping[str, bytes], stop: Event) -> None:
        """Raises `DeadpanError` if the address or the token has never worked."""
        self._spool = spool
        self.outage = self.outage and self.outage._replace(since=time.time())
        if stored := bookmarks.get(self._key):
            self.cursor = self._stored = msgspec.msgpack.decode(stored, type=Cursor)
        try:
            asyncio.run(self._run(stop))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            self._flush(everything=True)

    def connected(self) -> None:
        logger.info("Listening", extra={"input": self.name})
        self.outage, self._connected_at = None, time.monotonic()

    async def deliver(self, records: Sequence[Record], sent: float | None = None) -> None:
        cursor = self.cursor
        for record in records:
            if (ready := self._ancestors.admit(record, cursor)) is not None:
                self._ready.append(ready)
        if records:
            self._delivered_at = time.monotonic()
            self._behind = time.time() - sent if sent else 0.0
        if len(self._ready) >= BATCH_RECORDS or self._ancestors.crowded:
            self._flush()
            await asyncio.sleep(0)
        while self._ancestors.crowded or self._spool.full:
            await asyncio.sleep(_FLUSH_SECONDS)
            self._delivered_at = time.monotonic()

    def report(self, gap: Gap) -> None:
        self._ready.append(gap)

    async def _run(self, stop: Event) -> None:
        async with (
            Client(self._service.token, self._silence) as client,
            asyncio.TaskGroup() as group,
        ):
            duties = (self._keep_connected, self._keep_filling, self._keep_attending)
            inputs = [group.create_task(duty(client)) for duty in duties]
            fetching = group.create_task(self._ancestors.fetch(client))
            while not stop.is_set():
                await asyncio.sleep(_FLUSH_SECONDS)
                self._flush()
            for task in inputs:
                task.cancel()
            deadline = time.monotonic() + _STOP_SECONDS
            while self._ancestors.cursor is not None and time.monotonic() < deadline:
                await asyncio.sleep(_FLUSH_SECONDS)
                self._flush()
            fetching.cancel()

    def _flush(self, *, everything: bool = False) -> None:
        self._ready += self._ancestors.release(everything=everything)
        cursor = self._ancestors.cursor or self.cursor
        if self._ready or cursor != self._stored:
            self._spool.put(self._ready, {self._key: msgspec.msgpack.encode(cursor)})
            self._ready, self._stored = [], cursor

    async def _keep_connected(self, client: Client) -> None:
        service, failures = self._service, Counter[int]()
        while True:
            await service.connections.spend()
            worked_before, began = self._connected_at, time.monotonic()
            try:
                await service.stream(client, self)
            except Dropped as error:
                if self._delivered_at > began or (
                    self.outage is None and time.monotonic() - began > _STEADY_SECONDS
                ):
                    failures.clear()
                refusal = error if isinstance(error, Refused) else None
                kind = 0 if refusal is None else 2 if refusal.status in (420, 429) else 1
                failures[kind] += 1
                wait = (refusal and refusal.wait) or service.backoffs[kind].seconds(failures[kind])
                self._note_down(error, wait, first=worked_before is None and not self._delivered_at)
                await asyncio.sleep(wait)

    def _note_down(self, error: Dropped, wait: float, first: bool) -> None:
        """A fault of the set-up ends a daemon at its start. Later it must not stop other inputs."""
        reason, advice = str(error), self._service.token_advice
        if isinstance(error, Refused) and error.status in (401, 403) and advice:
            what = "refused the token" if self._service.token else "needs a token"
            reason = f"it {what} ({error.status}). {advice}"
            if first:
                raise DeadpanError(f"Cannot listen to {self.name}: {reason}")
        elif isinstance(error, Refused) and error.lasting and first and self.cursor.time is None:
            raise DeadpanError(f"Cannot listen to {self.name}: {reason}. Check its address.")
        if self.outage is None:
            self._disconnections.inc()
        if self.outage is None or reason != self.outage.reason:
            details = {"input": self.name, "reason": reason, "retry_seconds": round(wait, 2)}
            logger.warning("A source is down", extra=details)
        self.outage = Outage(self.outage.since if self.outage else time.time(), reason)

    async def _keep_filling(self, client: Client) -> None:
        """Holes are part of the cursor, so one that is half filled outlasts a kill."""
        failures = 0
        while True:
            if self.outage or not self.cursor.holes:
                await asyncio.sleep(_FLUSH_SECONDS)
                continue
            hole = self.cursor.holes[0]
            rest: Hole | None = None
            try:
                rest = await self._service.fill(client, self, hole)
            except Dropped as error:
                failures += 1
                lasting = isinstance(error, Refused) and error.lasting
                if not lasting and failures < _MOST_FILL_FAILURES:
                    await asyncio.sleep(_RETRIES.seconds(failures))
                    continue
                reason = f"The stream was not heard, and its posts cannot be fetched: {error}."
                self.report(Gap("disconnected", self.name, reason, hole.end, hole.start))
            failures, later = 0, self.cursor.holes[1:]
            self.cursor = replace(self.cursor, holes=(rest, *later) if rest else later)

    async def _keep_attending(self, client: Client) -> None:
        failures = 0
        while True:
            await asyncio.sleep(_RETRIES.seconds(failures + 1))
            try:
                if self.outage is None:
                    await self._service.attend(client)
                failures = 0
            except Dropped as error:
                self._service.problem = f"cannot change what {self.name} sends: {error}"
                failures += 1

    def _lag_seconds(self) -> float:
        """How old the oldest post may be that the service has and Deadpan has not."""
        now, outage, holes = time.time(), self.outage, self.cursor.holes
        busy = time.monotonic() - self._delivered_at < _CAUGHT_UP_SECONDS
        return max(
            0.0,
            self._behind if busy else 0.0,
            now - outage.since if outage else 0.0,
            now - holes[0].start if holes else 0.0,
        )


def faults_of(listeners: Sequence[Listener]) -> dict[str, str | None]:
    """For each source, why it is down, or None."""
    return {each.name: outage.reason if (outage := each.outage) else None for each in listeners}
