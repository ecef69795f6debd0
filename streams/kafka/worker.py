"""The three Faust agents.

    inputs -> intake -> posts -> link -> conversations -> score -> verdicts

Only `link` has state. Each agent delivers its output before its input may be committed.
"""

import asyncio
import gc
import logging
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

import faust

from deadpan.metrics import Metrics
from deadpan.records import Conversation, Notice, Post
from deadpan.settings.daemon import Daemon
from deadpan.streams.kafka import wire
from deadpan.streams.kafka.app import build_app
from deadpan.streams.kafka.cluster import Cluster
from deadpan.streams.kafka.fetching import Consumer, Fetch, Stage
from deadpan.streams.kafka.monitor import Monitor
from deadpan.streams.kafka.table import ThreadTable
from deadpan.streams.kafka.topics import Topics
from deadpan.streams.kafka.wire import Message, Received
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.intake import Intake
from deadpan.streams.pipeline.linking.linker import Linker, Step, payload_turns
from deadpan.streams.pipeline.scoring import Judge

_TICK_SECONDS = 0.25
SCRUB_SECONDS = 24 * 3600.0

Handler = Callable[[list[Received]], Awaitable[None]]
logger = logging.getLogger(__name__)


class Worker:
    """Make it, and await `run`, within one event loop."""

    def __init__(
        self,
        cluster: Cluster,
        topics: Topics,
        daemon: Daemon,
        folder: Path,
        intake: Intake,
        judge: Judge,
        metrics: Metrics,
        health: RoleHealth,
    ) -> None:
        self._topics = topics
        self._daemon = daemon
        self._intake = intake
        self._judge = judge
        self._metrics = metrics
        self._health = health
        self._scoring = ThreadPoolExecutor(1, "scoring")
        self._failure: BaseException | None = None
        self._linkers: dict[int, Linker] = {}
        self._linkers_epoch = -1

        self._app = build_app(cluster, folder)
        self._table = ThreadTable(self._app, topics.partitions[topics.changelog])
        self._link_stage = Stage("link", [topics.posts], 256 << 10)
        agents: list[tuple[Stage, Handler]] = [
            (Stage("intake", topics.inputs, 512 << 10), self._take_in),
            (self._link_stage, self._link),
            (Stage("score", [topics.conversations], 256 << 10), self._score),
        ]
        self._consumer: Consumer = self._app.batch_consumer
        self._consumer.stages = [stage for stage, _ in agents]
        self._monitor = Monitor(self._consumer, metrics, health)
        for stage, handler in agents:
            self._add_agent(stage, handler)

    async def run(self, stop: Event) -> None:
        """Work until told to stop. Raises whatever an agent could not get past."""
        # Each step of each agent waits this long for the scoring thread to let go.
        sys.setswitchinterval(0.003)
        # Collections stop every thread: spare them the models and the lexicon, and make them rare.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        duties = (self._app.start(), self._monitor.watch(), self._keep_time(), self._scrub())
        tasks = [asyncio.create_task(self._guarded(duty)) for duty in duties]
        while not stop.is_set():
            if failure := self._failure or self._app.crash_reason:
                raise failure
            await asyncio.sleep(_TICK_SECONDS)
        await self._consumer.drain()
        for task in tasks[1:]:
            task.cancel()
        await self._app.stop()

    def _add_agent(self, stage: Stage, handle: Handler) -> None:
        async def work_through(fetch: Fetch) -> None:
            for records in fetch.portions():
                async with self._consumer.working(stage, fetch.epoch) as current:
                    if not current:
                        return
                    self._monitor.began(stage, records[0].timestamp / 1000)
                    await handle(records)
                    self._consumer.finish(records)
                    self._monitor.advanced(stage)
            self._consumer.release(fetch)

        async def agent(stream: faust.StreamT[Fetch]) -> None:
            async for fetch in stream:
                await self._guarded(work_through(fetch))

        self._app.agent(self._app.topic(*stage.topics), name=stage.name)(agent)

    async def _guarded(self, work: Awaitable[Any]) -> None:
        """Faust would restart a failed agent and go on. Here the worker ends instead."""
        try:
            await work
        except Exception as error:
            self._consumer.halt()
            self._failure = self._failure or error

    async def _take_in(self, records: list[Received]) -> None:
        batch = self._intake.sort(item for record in records for item in wire.read_input(record))
        topics = self._topics
        routed: defaultdict[int, list[Post | Notice]] = defaultdict(list)
        for item in batch.accepted:
            for partition in wire.state_partitions(item, topics.partitions[topics.posts]):
                routed[partition].append(item)
        arrived = records[0].timestamp / 1000 if records[0].timestamp > 0 else time.time()
        await self._send(topics.posts, {p: wire.bundled(routed[p], arrived) for p in routed})
        if batch.rejects:
            partition = records[0].partition % topics.partitions[topics.rejects]
            await self._send(topics.rejects, {partition: list(map(wire.rejected, batch.rejects))})
        self._intake.count(batch)

    async def _link(self, records: list[Received]) -> None:
        bundles = [(record.partition, wire.read_posts(record)) for record in records]
        routed: defaultdict[int, list[Post | Notice]] = defaultdict(list)
        for partition, bundle in bundles:
            routed[partition] += bundle.items
        arrived = min(bundle.arrived for _, bundle in bundles)
        linkers = self._current_linkers()
        await self._commit({p: linkers[p].link(routed[p], time.time()) for p in routed}, arrived)
        await self._release_replies(arrived)

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            async with self._consumer.working(self._link_stage, self._consumer.epoch) as current:
                # Time stands still in an outage or a rebalance, when no parent could arrive.
                if current and self._monitor.connected:
                    behind = self._monitor.behind
                    linkers = self._current_linkers()
                    steps = {p: linkers[p].tick(_TICK_SECONDS, behind=behind) for p in linkers}
                    await self._commit(steps, time.time())
                    await self._release_replies(time.time())

    async def _release_replies(self, arrived: float) -> None:
        linkers = self._linkers
        while self._consumer.open and (ready := [p for p in linkers if linkers[p].has_more]):
            await self._commit({p: linkers[p].link((), time.time()) for p in ready}, arrived)
        self._metrics.waiting.set(sum(linker.waiting for linker in linkers.values()))

    def _current_linkers(self) -> dict[int, Linker]:
        """Another worker may have had any partition since the last epoch."""
        if self._linkers_epoch != self._consumer.epoch:
            owned = sorted(tp.partition for tp in self._consumer.partitions(self._link_stage))
            self._linkers = {p: Linker(self._table.partition(p), self._daemon) for p in owned}
            self._linkers_epoch = self._consumer.epoch
            logger.info("Took up partitions", extra={"partitions": owned})
        return self._linkers

    async def _commit(self, steps: Mapping[int, Step], arrived: float) -> None:
        """Deliver, then log the changes, then apply them: the state is never ahead."""
        topic = self._topics.conversations
        count = self._topics.partitions[topic]
        # By post, so that the load is even and an erasure follows the post that it names.
        routed: defaultdict[int, list[Conversation | str]] = defaultdict(list)
        shards = self._topics.partitions[self._topics.posts]
        for partition, step in steps.items():
            for conversation in step.conversations:
                if wire.state_partitions(conversation.post, shards)[0] == partition:
                    routed[wire.partition_of(conversation.post.id, count)].append(conversation)
            for post_id in step.erased:
                routed[wire.partition_of(post_id, count)].append(post_id)
        await self._send(topic, {p: wire.bundled(routed[p], arrived) for p in routed})

        changelog = {
            partition: [Message(key, value, []) for key, value in step.changes.items()]
            for partition, step in steps.items()
            if step.changes
        }
        for partition, offsets in (await self._send(self._topics.changelog, changelog)).items():
            self._table.partition(partition).apply(steps[partition].changes, offsets)
        for step in steps.values():
            step.count(self._metrics)

    async def _score(self, records: list[Received]) -> None:
        bundles = [wire.read_conversations(record) for record in records]
        items = [item for bundle in bundles for item in bundle.items]
        conversations = [item for item in items if not isinstance(item, str)]
        verdicts = await asyncio.wrap_future(self._scoring.submit(self._judge.judge, conversations))

        topic = self._topics.verdicts
        count = self._topics.partitions[topic]
        routed: defaultdict[int, list[Message]] = defaultdict(list)
        for verdict, conversation in zip(verdicts, conversations, strict=True):
            message = wire.judged(verdict, payload_turns(conversation))
            routed[wire.partition_of(verdict.id, count)].append(message)
        for item in items:
            if isinstance(item, str):
                routed[wire.partition_of(item, count)].append(wire.erasure(item))
        await self._send(topic, routed)

        self._metrics.count(verdicts)
        for bundle in bundles:
            scored = sum(not isinstance(item, str) for item in bundle.items)
            self._metrics.observe_latency(time.time() - bundle.arrived, scored)

    async def _send(
        self, topic: str, routed: Mapping[int, Sequence[Message]]
    ) -> dict[int, list[range]]:
        def on_retry(error: Exception) -> None:
            self._health.blocked(f"Cannot send to Kafka: {type(error).__name__}")

        sending = [self._app.deliver(topic, p, routed[p], on_retry) for p in routed]
        return dict(zip(routed, await asyncio.gather(*sending), strict=True)) if sending else {}

    async def _scrub(self) -> None:
        # Soon enough that a worker which is restarted every day still comes to it.
        await asyncio.sleep(SCRUB_SECONDS / 24)
        while True:
            while not self._consumer.open:
                await asyncio.sleep(_TICK_SECONDS)
            await self._table.scrub()
            await asyncio.sleep(SCRUB_SECONDS)
