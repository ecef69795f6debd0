"""How input reaches the agents, and how their progress is committed.

As it comes, Faust commits a batch that raised, can resume input before it has sought the
committed offsets, and spends as much on a message as the fast model does on a post. Here:

- an agent gets one event for a whole fetch, and its next only when it is done with that;
- an offset is committed only once its agent has said that it is done;
- input flows only after recovery, and after a seek made by the fetching task itself.
"""

import asyncio
import heapq
import logging
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from operator import attrgetter

import kafka.errors
from aiokafka.errors import (
    IllegalStateError,
    InvalidSessionTimeoutError,
    KafkaError,
    OffsetOutOfRangeError,
)
from faust.types import TP
from kafka import TopicPartition

from deadpan.errors import DeadpanError
from deadpan.streams.kafka.internals import BaseConsumer, Records
from deadpan.streams.kafka.layout import Layout, View
from deadpan.streams.kafka.stages import Fetch, Stage, carrier, gather
from deadpan.streams.kafka.table import ThreadTable
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.kafka.wire import Received

_POLL_SECONDS_WHILE_BUSY = 0.01
_POLL_SECONDS = 0.25
_SECONDS_BETWEEN_COMMITS = 1.0
_COMMIT_SECONDS = 2.0
_PASSING = (KafkaError, IllegalStateError, TimeoutError, kafka.errors.KafkaError)

logger = logging.getLogger(__name__)


class Overtaken(Exception):
    """The topics changed under work in hand. It is dropped, and done again in the next epoch."""


class Consumer(BaseConsumer):
    """An epoch is the time between rebalances. What was fetched in another is fetched again."""

    def connect(self, stages: Sequence[Stage], watch: Watch, table: ThreadTable) -> None:
        """Call it before the app starts."""
        self.stages = stages
        self.epoch = 0
        #: Whether the table is recovered and input may be handled.
        self.open = False
        #: When recovery last read something, by `time.monotonic`.
        self.last_restored = float("-inf")
        #: Partitions of the table whose changelog was deleted, and that must be logged again.
        self.unlogged: set[int] = set()
        self._watch = watch
        self._table = table
        #: The cluster as it was when this epoch began.
        self._view = watch.view
        self._assigned: set[TP] = set()
        self._generation: int | None = None
        self._recovered = self._closing = self._adrift = False
        self._done: dict[TP, int] = {}
        self._committed: dict[TP, int] = {}
        self._committing = asyncio.Lock()
        self._next_skip = 0.0

    @property
    def layout(self) -> Layout:
        """The topics as they were when this epoch began."""
        return self._view.layout

    @property
    def overtaken(self) -> bool:
        """Whether this epoch must end, since the topics are no longer as it found them."""
        return self._adrift or self._watch.view.layout != self.layout

    @asynccontextmanager
    async def working(self, stage: Stage, epoch: int) -> AsyncIterator[bool]:
        """Hold rebalances off. Gives False if the epoch is over, and no work may be done."""
        async with stage.lock:
            try:
                yield self.open and epoch == self.epoch
            except Overtaken:
                self.abandon()

    def finish(self, records: Iterable[Received]) -> None:
        """Let these records be committed. Call it in order, within `working`."""
        last = {(record.topic, record.partition): record.offset for record in records}
        self._done.update({TP(*where): offset + 1 for where, offset in last.items()})

    def release(self, fetch: Fetch) -> None:
        """Ask for the stage's next fetch."""
        if fetch.epoch == self.epoch and self.open:
            fetch.stage.busy = False

    def partitions(self, stage: Stage) -> list[TopicPartition]:
        """Those of the stage's partitions that are this worker's."""
        return [TopicPartition(*tp) for tp in self._assigned if tp.topic in stage.topics]

    def progress(self, stage: Stage, view: View) -> dict[TopicPartition, int]:
        """The first offset that is not done, in each of the stage's partitions that is here."""
        done = self._done if view.layout == self.layout else {}
        here = [tp for tp in self.partitions(stage) if tp in view.starts]
        return {tp: done.get(TP(*tp), view.resume(tp)) for tp in here}

    def abandon(self) -> None:
        """Do no more in this epoch, and begin another."""
        self.open, self._recovered, self._adrift = False, False, True

    def halt(self) -> None:
        """Let no more work begin, in this epoch or any other."""
        self.open, self._closing = False, True

    async def drain(self) -> None:
        """Halt, and then finish and commit the portions in hand."""
        self.halt()
        await self._end_epoch()

    async def keep_up(self) -> None:
        """Until cancelled, commit what is done, and end any epoch that has been overtaken."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_COMMITS)
            await self._check_membership()
            if self._generation is not None and self.overtaken:
                self.abandon()
                with suppress(*_PASSING):
                    await self.rejoin()
            with suppress(TimeoutError):  # aiokafka goes on trying a partition that is deleted.
                await asyncio.wait_for(self._commit_done(), _COMMIT_SECONDS)

    def recovered(self) -> None:
        """Let input flow, unless another rebalance has overtaken the recovery that ended."""
        self._recovered = self.recovery_is_for(self._generation) and not self._adrift
        # Faust does not ask for the events of a worker that has no partitions.
        self.open = self._recovered and not self._closing and not self._assigned

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self._end_epoch()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await self._end_epoch()
        try:
            await self._begin_epoch(assigned, generation_id)
        except Exception as error:  # aiokafka would log it and go on.
            await self.app.crash(error)
        await super().on_partitions_assigned(assigned, generation_id)

    async def next_events(self, active: set[TP]) -> Records:
        await self._open_if_recovered()
        await self._skip_markers()
        epoch, flowing, changelog = self.epoch, self.open, self.layout.names.changelog
        wanted = {tp for tp in active if tp.topic == changelog}
        for stage in self.stages:
            if flowing and not stage.busy:
                wanted |= {tp for tp in active if tp.topic in stage.topics and tp in self._done}
        busy = not flowing or any(stage.busy for stage in self.stages)
        timeout = _POLL_SECONDS_WHILE_BUSY if busy else _POLL_SECONDS
        if not wanted:  # aiokafka would take that to mean all of them.
            await asyncio.sleep(timeout)
            return {}
        try:
            fetched = await self.fetch(partial(gather, wanted, timeout))
        except OffsetOutOfRangeError:
            self.abandon()
            return {}

        events = {tp: records for tp, records in fetched.items() if tp.topic == changelog}
        if events:
            self.last_restored = time.monotonic()
        for stage in self.stages if epoch == self.epoch else ():
            if parts := {tp: part for tp, part in fetched.items() if tp.topic in stage.topics}:
                stage.busy = True
                records = list(heapq.merge(*parts.values(), key=attrgetter("timestamp")))
                tp, part = parts.popitem()
                events[tp] = [carrier(part[-1], Fetch(stage, epoch, records))]
        return events

    async def _check_membership(self) -> None:
        try:
            await self.check_membership()
        except InvalidSessionTimeoutError:
            advice = "Most brokers allow no less than 6."
            raise DeadpanError(f"Kafka does not allow this --session-seconds. {advice}") from None
        except (KafkaError, TimeoutError) as error:
            if not getattr(error, "retriable", True):
                raise DeadpanError(f"Kafka does not let this worker join: {error}") from None

    async def _begin_epoch(self, assigned: set[TP], generation: int) -> None:
        # The offsets must be those that the last owners committed as they left.
        asked = self._watch.hurry()
        while (view := self._watch.view).began < asked:
            if self._closing:
                return
            await asyncio.sleep(_POLL_SECONDS_WHILE_BUSY)
        changelog, self.unlogged = view.layout.names.changelog, set()
        for tp in assigned:
            if tp.topic == changelog:
                partition = await self._table.take_up(tp.partition, generation)
                identity, end = view.layout.topics[changelog].id, view.ends[TopicPartition(*tp)]
                if partition.attach(identity, end, up_to_date=tp in self._assigned):
                    self.unlogged.add(tp.partition)
        self._view, self._assigned = view, set(assigned)
        # The group's leader may not yet have heard of a topic that was made anew.
        posts, state = (
            {tp.partition for tp in assigned if tp.topic == topic}
            for topic in (view.layout.names.posts, changelog)
        )
        self._generation, self._adrift = generation, posts != state

    async def _end_epoch(self) -> None:
        self.open, self._recovered, self._generation = False, False, None
        self.epoch += 1
        self.allow_resets()
        async with AsyncExitStack() as locks:
            for stage in self.stages:
                await locks.enter_async_context(stage.lock)
                stage.busy = False
            await self._commit_done()
            self._done, self._committed = {}, {}

    async def _commit_done(self) -> None:
        """A commit that is missed costs little: the next makes up for it, or work is repeated."""
        async with self._committing:
            then, now = self.layout.topics, self._watch.view.layout.topics
            news = {
                tp: at
                for tp, at in self._done.items()
                if self._committed.get(tp) != at and then[tp.topic].id == now[tp.topic].id
            }
            if news:
                with suppress(*_PASSING):
                    stamp = self.layout.stamp
                    await self.commit_offsets({tp: (news[tp], stamp(tp.topic)) for tp in news})
                    self._committed |= news

    async def _open_if_recovered(self) -> None:
        if not self._recovered or self.open or self._closing:
            return
        epoch, view = self.epoch, self._view
        offsets = {TP(*tp): at for s in self.stages for tp, at in self.progress(s, view).items()}
        with suppress(*_PASSING):
            await asyncio.to_thread(self._report_losses, view)
            whole = await self._table_is_whole()
            if epoch == self.epoch and not whole:
                logger.warning("Recovery ended early; repeating it")
                self._recovered = False
                self.repeat_recovery()
            elif epoch == self.epoch:
                await self.seek_all(offsets)
                if epoch != self.epoch:
                    self.allow_resets()
                elif self._recovered and not self._closing:
                    self._done, self.open = offsets, True

    def _report_losses(self, view: View) -> None:
        for stage in self.stages:
            for partition in self.progress(stage, view):
                start, topic = view.starts[partition], partition.topic
                in_folder = (
                    topic == view.layout.names.posts and partition.partition in self.unlogged
                )
                if view.reached(partition) < start:
                    self._watch.report_expired(view, partition, view.reached(partition))
                elif view.due(partition) < start and not in_folder:
                    self._watch.report_unmended(view, topic)

    async def _table_is_whole(self) -> bool:
        """Faust takes a time-out in recovery for success, and a deposed worker may write late."""
        changelogs = [tp for tp in self._assigned if tp.topic == self.layout.names.changelog]
        epoch, ends = self.epoch, await self.highwaters(*changelogs) if changelogs else {}
        return epoch == self.epoch and all(
            ends[tp] <= self._table.partition(tp.partition).next_offset for tp in changelogs
        )

    async def _skip_markers(self) -> None:
        """Transactions leave offsets that hold no message, which must not look like a backlog."""
        if self.open and time.monotonic() >= self._next_skip:
            self._next_skip = time.monotonic() + _SECONDS_BETWEEN_COMMITS
            idle = {topic for stage in self.stages if not stage.busy for topic in stage.topics}
            epoch = self.epoch
            with suppress(*_PASSING):
                positions = await self.positions([tp for tp in self._done if tp.topic in idle])
                if epoch == self.epoch:
                    self._done |= positions
