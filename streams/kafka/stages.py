"""What an agent is given to work on, and how much at once."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord
from faust.types import TP

from deadpan.streams.kafka.internals import Records, Take
from deadpan.streams.kafka.wire import Received, size_of

#: Kafka bounds a fetch by its compressed size, so a partition's is unpacked only this far at once.
_UNPACKED_BYTES = 1 << 20
_UNPACKED_AT_ONCE = 8


@dataclass
class Stage:
    """One agent's input. It is worked through in portions of about `portion_bytes`."""

    name: str
    topics: Sequence[str]
    portion_bytes: int
    busy: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class Fetch:
    """An agent's event: records of its partitions, oldest first."""

    stage: Stage
    epoch: int
    records: list[Received] = field(repr=False)

    def portions(self) -> Iterator[list[Received]]:
        """The records in order, so that the agent can stop between portions."""
        portion: list[Received] = []
        size = 0
        for record in self.records:
            portion.append(record)
            size += size_of(record)
            if size >= self.stage.portion_bytes:
                yield portion
                portion, size = [], 0
        if portion:
            yield portion


async def gather(partitions: set[TP], timeout: float, take: Take) -> Records:
    """What has been fetched of these partitions, having waited so long for anything."""
    fetched = dict(await take(partitions, timeout, 1))
    for partition in partitions if fetched else ():
        size = sum(map(size_of, fetched.get(partition, ())))
        while size < _UNPACKED_BYTES and (more := await take([partition], 0, _UNPACKED_AT_ONCE)):
            fetched.setdefault(partition, []).extend(more[partition])
            size += sum(map(size_of, more[partition]))
    return fetched


def carrier(last: Received, fetch: Fetch) -> Received:
    """A record that Faust can route to the agent, with a whole fetch as its value."""
    return ConsumerRecord(
        last.topic, last.partition, last.offset, last.timestamp, 0, None, fetch, None, 0, 0, ()
    )
