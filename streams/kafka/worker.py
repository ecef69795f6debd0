"""The three Faust agents.

    inputs -> intake -> posts -> link -> conversations -> score -> verdicts

Only `link` has state. `commit` has the order in which their work is made safe.
"""

import asyncio
import gc
import logging
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import faust

from deadpan.metrics import Metrics
from deadpan.records import Conversation, Notice, Post
from deadpan.settings.daemon import Daemon
from deadpan.streams.kafka import routing, wire
from deadpan.streams.kafka.app import build_app
from deadpan.streams.kafka.backlog import WaitClock
from deadpan.streams.kafka.cluster import Cluster
from deadpan.streams.kafka.commit import Committer, Work
from deadpan.streams.kafka.monitor import Monitor
from deadpan.streams.kafka.stages import Fetch, Stage
from deadpan.streams.kafka.table import ThreadTable
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.kafka.wire import Received
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.intake import Intake
from deadpan.streams.pipeline.limits import RejectRun
from deadpan.streams.pipeline.linking.linker import Linker, Step
from deadpan.streams.pipeline.linking.state import VERSION
from deadpan.streams.pipeline.scoring import Judge
from deadpan.streams.pipeline.tracking import tracked

_TICK_SECONDS = 0.25
_LAST_COMMIT_SECONDS = 10.0
SCRUB_SECONDS = 24 * 3600.0
#: Segments are closed this many times within a topic's compaction lag, and soon after a start.
_ROLLS = 24
_FIRST_ROLL_SECONDS = 300.0

Handler = Callable[[list[Received]], Awaitable[None]]
logger = logging.getLogger(__name__)


class Worker:
    """Make it, and await `run`, within one event loop."""

    def __init__(
        self,
        cluster: Cluster,
        watch: Watch,
        daemon: Daemon,
        folder: Path,
        intake: Intake,
        judge: Judge,
        metrics: Metrics,
        health: RoleHealth,
    ) -> None:
        self._watch = watch
        self._daemon = daemon
        self._intake = intake
        self._reject_run = RejectRun(daemon.max_rejects)
        self._judge = judge
        self._metrics = metrics
        self._scoring = ThreadPoolExecutor(1, "scoring")
        self._failure: BaseException | None = None
        self._linkers: dict[int, Linker] = {}
        self._linkers_epoch = -1
        self._clock = WaitClock(daemon.parent_wait_seconds)

        layout = watch.view.layout
        topics, shards = layout.names, layout.used[layout.names.changelog]
        self._app = build_app(cluster, folder, {topics.posts: shards, topics.changelog: shards})
        self._table = ThreadTable(self._app, shards)
        self._link_stage = Stage("link", [topics.posts], 256 << 10)
        agents: list[tuple[Stage, Handler]] = [
            (Stage("intake", topics.inputs, 512 << 10), self._take_in),
            (self._link_stage, self._link),
            (Stage("score", [topics.conversations], 256 << 10), self._score),
        ]
        self._consumer = self._app.batch_consumer
        self._consumer.connect([stage for stage, _ in agents], watch, self._table)
        self._commit = Committer(self._app, self._table, watch, health).commit
        self._monitor = Monitor(self._consumer, watch, metrics, health)
        for stage, handler in agents:
            self._add_agent(stage, handler)

    async def run(self, stop: Event) -> None:
        """Work until told to stop. Raises whatever an agent could not get past."""
        # Each step of each agent waits this long for the scoring thread to let go.
        sys.setswitchinterval(0.003)
        # Collections stop every thread: spare them the models and the lexicon, and make them rare.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        duties = (
            self._app.start(),
            self._consumer.keep_up(),
            self._monitor.run(),
            self._keep_time(),
            self._keep_compacting(),
            self._scrub(),
        )
        tasks = [asyncio.create_task(self._guarded(duty)) for duty in duties]
        while not stop.is_set():
            if failure := self._failure or self._app.crash_reason:
                with suppress(TimeoutError):  # So that the next start goes on from here.
                    await asyncio.wait_for(self._consumer.drain(), _LAST_COMMIT_SECONDS)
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
                    self._monitor.began(stage, records)
                    self._judge.expect_work()
                    await handle(records)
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
        decoded = [item for record in records for item in wire.read_input(record)]
        batch = self._intake.sort(decoded)
        layout, first = self._consumer.layout, records[0]
        arrived = first.timestamp / 1000 if first.timestamp > 0 else time.time()
        outputs = {
            **routing.to_link(layout, batch.accepted, arrived),
            **routing.to_rejects(layout, batch.rejects, first.partition),
        }
        await self._commit(Work(outputs, inputs=records))
        self._intake.count(batch)
        self._reject_run.check(decoded)

    async def _link(self, records: list[Received]) -> None:
        linkers = await self._current_linkers()
        bundles = [(record.partition, wire.read_posts(record)) for record in records]
        routed: defaultdict[int, list[Post | Notice]] = defaultdict(list)
        for partition, bundle in bundles:
            routed[partition] += bundle.items
        arrived = min(bundle.arrived for _, bundle in bundles)
        steps = {p: linkers[p].link(routed[p], time.time()) for p in routed}
        await self._pass_on(steps, arrived, records)
        await self._release_replies(arrived)

    async def _score(self, records: list[Received]) -> None:
        bundles = [wire.read_conversations(record) for record in records]
        items = [item for bundle in bundles for item in bundle.items]
        conversations = [item for item in items if isinstance(item, Conversation)]
        verdicts = await asyncio.wrap_future(self._scoring.submit(self._judge.judge, conversations))
        outputs = routing.to_record(self._consumer.layout, items, verdicts)
        await self._commit(Work(outputs, inputs=records))

        pairs = zip(verdicts, conversations, strict=True)
        self._metrics.count(verdict for verdict, conversation in pairs if not conversation.again)
        for bundle in bundles:
            scored = sum(isinstance(item, Conversation) for item in bundle.items)
            self._metrics.observe_latency(time.time() - bundle.arrived, scored)

    async def _pass_on(
        self, steps: Mapping[int, Step], arrived: float, inputs: Sequence[Received] = ()
    ) -> None:
        layout, tracks = self._consumer.layout, self._intake.tracking.tracks
        steps = {p: tracked(routing.passed_on(layout, p, steps[p]), tracks) for p in steps}
        outputs = routing.to_score(layout, steps.values(), arrived)
        await self._commit(Work(outputs, {p: step.changes for p, step in steps.items()}, inputs))
        for step in steps.values():
            step.count(self._metrics)

    async def _release_replies(self, arrived: float) -> None:
        linkers = self._linkers
        while self._consumer.open and (ready := [p for p in linkers if linkers[p].has_more]):
            await self._pass_on({p: linkers[p].link((), time.time()) for p in ready}, arrived)
        self._metrics.waiting.set(sum(linker.waiting for linker in linkers.values()))

    async def _current_linkers(self) -> dict[int, Linker]:
        """Another worker may have had any partition since the last epoch."""
        consumer = self._consumer
        if self._linkers_epoch != consumer.epoch:
            epoch, layout = consumer.epoch, consumer.layout
            owned = sorted(tp.partition for tp in consumer.partitions(self._link_stage))
            for number in sorted(consumer.unlogged):
                for changes in self._table.partition(number).contents():
                    await self._commit(Work(changes={number: changes}))
                    self._monitor.advanced(self._link_stage)
                self._table.partition(number).follow(layout.topics[layout.names.changelog].id)
            self._linkers = {p: Linker(self._table.partition(p), self._daemon) for p in owned}
            self._linkers_epoch, self._clock = epoch, WaitClock(self._daemon.parent_wait_seconds)
            logger.info("Took up partitions", extra={"partitions": owned})
        return self._linkers

    async def _tick(self) -> None:
        linkers, view = await self._current_linkers(), self._watch.view
        # Time stands still in an outage or a rebalance, when no parent could arrive.
        if self._watch.current and view.layout == self._consumer.layout:
            linked = self._consumer.progress(self._link_stage, view)
            waited = self._clock.advance(_TICK_SECONDS, view, linked)
            steps = {p: linkers[p].tick(_TICK_SECONDS, waited=waited) for p in linkers}
            await self._pass_on(steps, time.time())
            await self._release_replies(time.time())

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self._with_state(self._tick)

    async def _roll_segments(self) -> None:
        """Kafka compacts only closed segments, and closes one only when it is written to."""
        linkers = await self._current_linkers()
        versions = {number: self._table.partition(number).get(VERSION) for number in linkers}
        outputs = routing.to_roll(self._consumer.layout) if 0 in linkers else {}
        await self._commit(Work(outputs, {p: {VERSION: v} for p, v in versions.items() if v}))

    async def _keep_compacting(self) -> None:
        soonest = _FIRST_ROLL_SECONDS
        while True:
            interval = max(1.0, self._consumer.layout.compaction_seconds / _ROLLS)
            await asyncio.sleep(min(interval, soonest))
            soonest = interval if await self._with_state(self._roll_segments) else _TICK_SECONDS

    async def _with_state(self, duty: Callable[[], Awaitable[None]]) -> bool:
        """Take a turn beside the `link` agent. False if the state is not to be had just now."""
        async with self._consumer.working(self._link_stage, self._consumer.epoch) as current:
            if current:
                await duty()
                return True
        return False

    async def _scrub(self) -> None:
        # Soon enough that a worker which is restarted every day still comes to it.
        await asyncio.sleep(SCRUB_SECONDS / 24)
        while True:
            while not self._consumer.open:
                await asyncio.sleep(_TICK_SECONDS)
            await self._table.scrub()
            await asyncio.sleep(SCRUB_SECONDS)
