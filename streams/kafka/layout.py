"""The topics as they stand, and where reading each partition should go on from.

Nothing here asks the cluster: `watch` does.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kafka import TopicPartition
from msgspec import Struct

from deadpan.streams.kafka.provisioning import Topic
from deadpan.streams.kafka.topics import Topics

Offsets = Mapping[TopicPartition, int]


class Redo(Struct, frozen=True):
    """A recorder's request to score again what a deleted topic took with it."""

    #: The id of the conversations topic, and the offset in each partition from which to go.
    topic_id: str = ""
    offsets: dict[int, int] = {}


class Committed(NamedTuple):
    """A group's offset, with the `Layout.stamp` under which it was reached, if any."""

    offset: int
    stamp: str


@dataclass(frozen=True)
class Layout:
    """Work is done under one layout. When it changes, every reader finds its place again."""

    names: Topics = field(compare=False)
    topics: Mapping[str, Topic]
    #: How many of a topic's partitions Deadpan writes to. It stays the same when more are added,
    #: so that a thread stays with its state and a tombstone follows the verdict that it erases.
    used: Mapping[str, int]
    #: The offsets at which partitions began when this installation first saw them, if not 0.
    origins: Offsets = field(default_factory=dict)
    #: The most bytes that each topic takes in a message.
    limits: Mapping[str, int] = field(default_factory=dict)
    #: The shortest time after which a topic is to drop what has been erased.
    compaction_seconds: float = 0.0
    redo: Mapping[str, Redo] = field(default_factory=dict)

    def partitions(self, topics: Iterable[str]) -> list[TopicPartition]:
        """Every partition of these topics."""
        return [TopicPartition(t, p) for t in topics for p in range(self.topics[t].partitions)]

    def stamp(self, topic: str) -> str:
        """What an offset in this topic stands for: the topic, and those that its output went to."""
        names = self.names
        if topic == names.conversations:
            outputs = sorted(self.redo)
        elif topic == names.posts:
            outputs = [self.topics[name].id for name in (names.changelog, names.conversations)]
        else:
            outputs = [self.topics[names.posts].id]
        digest = hashlib.blake2b(" ".join(outputs).encode(), digest_size=6).hexdigest()
        return f"{self.topics[topic].id}/{digest}"


@dataclass(frozen=True)
class View:
    """One look at the cluster. `ends` were read after `committed`."""

    #: When the look began, by `time.monotonic`.
    began: float
    layout: Layout
    starts: Offsets
    ends: Offsets
    committed: Mapping[TopicPartition, Committed]

    def reached(self, partition: TopicPartition) -> int:
        """The first offset that the workers have never read. Kafka may have deleted it."""
        origin = self.layout.origins.get(partition, 0)
        offset, stamp = self.committed.get(partition, (origin, ""))
        # An offset has no stamp if a person set it, or a release that made none.
        if stamp and not stamp.startswith(f"{self.layout.topics[partition.topic].id}/"):
            offset = origin
        return offset if offset <= self.ends[partition] else self.starts[partition]

    def due(self, partition: TopicPartition) -> int:
        """As `reached`, but further back if what came of those messages has been deleted."""
        layout, topic, reached = self.layout, partition.topic, self.reached(partition)
        origin = layout.origins.get(partition, 0)
        _, stamp = self.committed.get(partition, (origin, ""))
        if stamp in ("", layout.stamp(topic)):
            return reached
        if topic != layout.names.conversations:
            return min(reached, origin)
        topic_id = layout.topics[topic].id
        asked = [redo.offsets if redo.topic_id == topic_id else {} for redo in layout.redo.values()]
        return min([reached, *(offsets.get(partition.partition, origin) for offsets in asked)])

    def resume(self, partition: TopicPartition) -> int:
        """The offset from which a worker reads."""
        return max(self.due(partition), self.starts[partition])
