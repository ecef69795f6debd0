"""The order in which a worker makes its work safe, on which the delivery guarantee rests."""

import asyncio
import itertools
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import kafka.errors
from aiokafka import errors

from deadpan.errors import DeadpanError
from deadpan.records import Gap
from deadpan.streams.kafka.app import App
from deadpan.streams.kafka.fetching import Overtaken
from deadpan.streams.kafka.provisioning import MESSAGE_BYTES
from deadpan.streams.kafka.routing import Outputs
from deadpan.streams.kafka.table import ThreadTable
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.kafka.wire import Message, Received
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.linking.state import Changes

_RETRY_SECONDS = 0.5


@dataclass
class Work:
    """What came of some input."""

    outputs: Outputs = field(default_factory=dict)
    #: To the thread state, by partition.
    changes: Mapping[int, Changes] = field(default_factory=dict)
    #: The input that is dealt with once the rest is safe.
    inputs: Sequence[Received] = ()


class Committer:
    """Faust's own sends only queue a message, and do not hold a commit back if they fail."""

    def __init__(self, app: App, table: ThreadTable, watch: Watch, health: RoleHealth) -> None:
        self._app = app
        self._consumer = app.batch_consumer
        self._table = table
        self._watch = watch
        self._health = health

    async def commit(self, work: Work) -> None:
        """Waits out any outage. After a crash at any step, doing the work again is right."""
        # 1. Every in-sync replica has the output. A repeat of it changes nothing that is stored.
        await self._deliver(work.outputs)

        # 2. The changelog has the changes. A post that is in the state has thus been passed on.
        topic = self._consumer.layout.names.changelog
        logged = await self._deliver(
            {
                (topic, partition): [Message(key, value, []) for key, value in changes.items()]
                for partition, changes in work.changes.items()
                if changes
            }
        )

        # 3. RocksDB has them. It is never ahead of the changelog.
        for (_, partition), offsets in logged.items():
            self._table.partition(partition).apply(work.changes[partition], offsets)

        # 4. The input's offsets go to Kafka within a second, and before its partitions move.
        self._consumer.finish(work.inputs)

    async def _deliver(self, outputs: Outputs) -> dict[tuple[str, int], list[range]]:
        """Returns the offsets of each batch. Nothing is still being sent if it raises."""
        sending = [self._send(*where, messages) for where, messages in outputs.items()]
        results = await asyncio.gather(*sending, return_exceptions=True)
        offsets = {}
        for where, result in zip(outputs, results, strict=True):
            if isinstance(result, BaseException):
                raise result
            offsets[where] = result
        return offsets

    async def _send(self, topic: str, partition: int, messages: Iterable[Message]) -> list[range]:
        offsets: list[range] = []
        rest = iter(messages)
        unsent: list[Message] = []
        while True:
            batch, batched, unsent = self._fill(unsent, rest)
            if not batched:
                return offsets
            try:
                first = await self._send_batch(batch, topic, partition)
            except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError):
                await self._report_oversized(topic, batched)
            except errors.KafkaError as error:
                if not (error.retriable or isinstance(error, errors.KafkaTimeoutError)):
                    raise
                if self._consumer.overtaken:
                    raise Overtaken from error
                unexplained = f"Cannot send to Kafka: {type(error).__name__}"
                self._health.blocked(self._watch.obstacle or unexplained)
                await asyncio.sleep(_RETRY_SECONDS)
                unsent = batched + unsent
            else:
                offsets.append(range(first, first + len(batched)))

    def _fill(
        self, unsent: list[Message], rest: Iterable[Message]
    ) -> tuple[Any, list[Message], list[Message]]:
        """A batch, the messages in it, and those that were drawn and did not fit."""
        batch, now = self._app.plain_producer.create_batch(), int(time.time() * 1000)
        batched: list[Message] = []
        for message in itertools.chain(unsent, rest):
            key, value, headers = message
            if batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
                return batch, batched, unsent[len(batched) :] or [message]
            batched.append(message)
        return batch, batched, []

    async def _send_batch(self, batch: Any, topic: str, partition: int) -> int:
        producer = self._app.plain_producer
        if partition not in await producer.partitions_for(topic):
            await producer.client.force_metadata_update()
            raise errors.UnknownTopicOrPartitionError
        delivery = await producer.send_batch(batch, topic, partition=partition)
        return int((await delivery).offset)

    async def _report_oversized(self, topic: str, batched: list[Message]) -> None:
        """One post that can never be sent must not hold up all the rest."""
        advice = f"Raise {MESSAGE_BYTES} on {topic}."
        if len(batched) > 1:
            raise DeadpanError(f"Kafka refused an ordinary batch as too large. {advice}")
        value = batched[0].value or b""
        reason = f"A message of {len(value)} bytes about one post was too large to send. {advice}"
        gap = Gap("oversized", topic, reason, time.time(), lost=1)
        while True:
            with suppress(kafka.errors.KafkaError):
                name = f"oversized/{topic}/{zlib.crc32(value)}"
                return await asyncio.to_thread(self._watch.report, name, gap)
            await asyncio.sleep(_RETRY_SECONDS)
