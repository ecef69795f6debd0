"""Every private name of Faust and aiokafka that Deadpan uses. Both are pinned exactly for it.

The rest of the package sees only the plain methods here. `tests/kafka/test_internals.py` lists
these names, and fails if an upgrade moves one or if another module takes one up.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import aiokafka.client
import faust
from aiokafka import AIOKafkaProducer
from aiokafka.consumer.fetcher import OffsetResetStrategy
from aiokafka.protocol.metadata import MetadataRequest
from faust.assignor import PartitionAssignor
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

#: The broker gathers for this long, unless it has this much: a batch costs less than its posts.
#: A shorter wait lengthens latency, because the fetches then crowd the scoring thread out.
_FETCH_WAIT_MS = 30
_FETCH_BYTES = 64 << 10
#: aiokafka holds up every fetch this long for a partition whose agent is busy; 0.1 by default.
_PREFETCH_SECONDS = 0.01
_ANSWER_SECONDS = 10.0

T = TypeVar("T")
Records = dict[TP, list[Any]]
#: Gives at most so many records of these partitions, waiting so many seconds for the first.
Take = Callable[[Collection[TP], float, int], Awaitable[Records]]

# A stock broker creates any topic that aiokafka asks after, with one partition and no compaction.
aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)


class _Thread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust")

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._fetch_max_wait_ms, consumer._fetch_min_bytes = _FETCH_WAIT_MS, _FETCH_BYTES
        consumer._isolation_level = "read_committed"
        return consumer

    async def on_start(self) -> None:
        await super().on_start()
        self._ensure_consumer()._fetcher._prefetch_backoff = _PREFETCH_SECONDS


class BaseConsumer(driver.Consumer):
    """Faust's consumer, less its fetching and committing, which a subclass does."""

    logger = logging.getLogger("faust")
    _thread: _Thread

    async def next_events(self, active: set[TP]) -> Records:
        """What Faust is to pass on to the agents, and to the table while it recovers."""
        raise NotImplementedError

    async def fetch(self, gather: Callable[[Take], Awaitable[Records]]) -> Records:
        """Run `gather` in the client's thread. Raises `OffsetOutOfRangeError`, after `seek_all`."""

        async def take(partitions: Collection[TP], timeout: float, most: int) -> Any:
            client = self._thread._ensure_consumer()
            return await self._thread._fetch_records(client, set(partitions), timeout, most)

        fetched: Records = await self._thread.call_thread(gather, take)
        return fetched

    async def seek_all(self, offsets: Mapping[TP, int]) -> None:
        """Read from these offsets. From now on, one that Kafka lacks is an error."""

        async def seek(client: Any) -> None:
            for partition, offset in offsets.items():
                client.seek(aiokafka.TopicPartition(*partition), offset)
            client._fetcher._default_reset_strategy = OffsetResetStrategy.NONE

        await self._ask(seek)
        for partition in offsets:
            self._read_offset[partition] = None

    def allow_resets(self) -> None:
        """Undo `seek_all`'s strictness, as Faust's recovery needs."""
        fetcher = self._thread._ensure_consumer()._fetcher
        fetcher._default_reset_strategy = OffsetResetStrategy.EARLIEST

    async def positions(self, partitions: Collection[TP]) -> dict[TP, int]:
        """The offsets after what has been fetched, and after transactions' markers and aborts."""

        async def read(client: Any) -> dict[TP, int]:
            return {p: await client.position(aiokafka.TopicPartition(*p)) for p in partitions}

        return await self._ask(read)

    async def commit_offsets(self, offsets: Mapping[TP, tuple[int, str]]) -> None:
        """Commit offsets, each with a note. Raises aiokafka's errors, or `TimeoutError`."""
        plain = {aiokafka.TopicPartition(*partition): at for partition, at in offsets.items()}
        await self._ask(lambda client: client.commit(plain))

    async def rejoin(self) -> None:
        """Have the partitions assigned afresh, from the topics as they are now."""

        async def request(client: Any) -> None:
            await client._client.force_metadata_update()
            client._coordinator.request_rejoin()

        await self._ask(request)

    async def check_membership(self) -> None:
        """Raise the error at which joining the group has stopped. Faust would never ask."""

        async def check(client: Any) -> None:
            client._coordinator.check_errors()

        if self._thread._consumer is not None and self._thread._consumer._coordinator is not None:
            await self._ask(check)

    def recovery_is_for(self, generation: int | None) -> bool:
        """Whether the table's last recovery was for this generation, and no other is due."""
        recovery = self._recovery
        return recovery._generation_id == generation and not recovery.signal_recovery_start.is_set()

    def repeat_recovery(self) -> None:
        """Read the changelog again from where the table stands."""
        self._recovery.signal_recovery_start.set()

    @property
    def _recovery(self) -> Any:
        return self.app.tables.recovery  # type: ignore[attr-defined]

    async def _ask(self, call: Callable[[Any], Coroutine[Any, Any, T]]) -> T:
        """Not through Faust's queue of calls, where one that hangs holds up the rest."""
        asking = call(self._thread._ensure_consumer())
        answer = asyncio.run_coroutine_threadsafe(asking, self._thread.thread_loop)
        return await asyncio.wait_for(asyncio.wrap_future(answer), _ANSWER_SECONDS)

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        return await self.next_events(active_partitions or set())

    def _filter_committable_offsets(self, tps: Any) -> dict[TP, int]:
        """None: Faust would commit a batch that raised."""
        self._acked.clear()
        self._acked_index.clear()
        return {}

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Offsets are done in order, so those between two events need no record."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's warnings of slowness assume an event for each message."""


class BaseApp(faust.App):
    """A Faust app with a consumer of its own."""

    logger = logging.getLogger("faust")
    consumer_class: type[BaseConsumer]

    @property
    def plain_producer(self) -> AIOKafkaProducer:
        """aiokafka's producer, which can send a batch and tell when it has arrived."""
        return self.producer._producer  # type: ignore[attr-defined]

    def _new_transport(self) -> Any:
        transport: Any = super()._new_transport()
        transport.Consumer = self.consumer_class
        return transport


class Assignor(PartitionAssignor):
    """Faust's parts a topic from its changelog if either gains partitions, and goes on assigning
    partitions that a topic has lost."""

    def __init__(self, app: faust.App, replicas: int, most: Mapping[str, int]) -> None:
        """`most` says of some topics how many of their partitions are to be assigned."""
        super().__init__(app, replicas)
        self._most = most
        self._counts: dict[str, int] = {}

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        found = {topic: len(cluster.partitions_for_topic(topic)) for topic in cluster.topics()}
        self._counts = {topic: min(n, self._most.get(topic, n)) for topic, n in found.items()}
        capped: Any = SimpleNamespace(
            partitions_for_topic=lambda topic: set(range(self._counts.get(topic, 0)))
        )
        return super().assign(capped, member_metadata)

    def _get_client_metadata(self, metadata: Any) -> Any:  # type: ignore[override]
        member = super()._get_client_metadata(metadata)
        held = member.assignment.actives
        for topic in held:
            held[topic] = [number for number in held[topic] if number < self._counts.get(topic, 0)]
        return member


class Databases:
    """The RocksDB databases of a Faust table, one for each partition."""

    def __init__(self, table: Any) -> None:
        self._store = table.data
        #: Under this key, each holds the offset of the last changelog record that it has.
        self.offset_key: bytes = self._store.offset_key

    def open(self, partition: int) -> Any:
        """Do not keep it: Faust closes a database by dropping it."""
        return self._store._db_for_partition(partition)

    async def open_when_free(self, partition: int, generation: int) -> None:
        """Open it, waiting out a compaction that began before the partition last moved away."""
        await self._store._try_open_db_for_partition(partition, generation_id=generation)

    def is_open(self, partition: int) -> bool:
        """Whether the partition is in use here."""
        return partition in self._store._dbs

    def folder(self, partition: int) -> Path:
        """Where its files are."""
        return Path(self._store.partition_path(partition))
