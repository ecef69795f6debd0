"""Which topic and partition each stage's output belongs in."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from deadpan.records import Conversation, Notice, Post, Reject, Verdict
from deadpan.streams.kafka import wire
from deadpan.streams.kafka.layout import Layout
from deadpan.streams.kafka.wire import Message
from deadpan.streams.pipeline.linking.linker import Step, payload_turns

#: Messages by topic and partition.
Outputs = Mapping[tuple[str, int], Iterable[Message]]


def partition_of(key: str, partitions: int) -> int:
    """Part of the stored format: changing it would part threads from their state."""
    return zlib.crc32(key.encode()) % partitions


def state_partitions(record: Post | Notice, partitions: int) -> Sequence[int]:
    """Where the state of a record's thread is. The first partition passes a post on.

    Reddit names the thread in every post, so it is spread by thread. Tweets, statuses and delete
    notices may name none, so each other source has one partition, which finds threads by
    following parents. Only linking is confined by this; scoring is spread by post.
    """
    if record.source != "reddit":
        return [partition_of(record.source, partitions)]
    if isinstance(record, Notice):
        return range(partitions)
    if record.thread_id is not None and record.thread_id.startswith("t3_"):
        return [partition_of(record.thread_id, partitions)]
    home = partition_of(record.source, partitions)
    if record.id.startswith("t3_"):
        # A submission is context in both, since a table of its comments may name no thread.
        return list(dict.fromkeys([partition_of(record.id, partitions), home]))
    return [home]


def to_link(layout: Layout, records: Iterable[Post | Notice], arrived: float) -> Outputs:
    """Each record goes to where its thread's state is."""
    topic = layout.names.posts
    routed = defaultdict(list)
    for record in records:
        for partition in state_partitions(record, layout.used[topic]):
            routed[partition].append(record)
    return {(topic, partition): wire.bundled(routed[partition], arrived) for partition in routed}


def to_rejects(layout: Layout, rejects: Sequence[Reject], source_partition: int) -> Outputs:
    """Rejects keep the order of the partition that they came from."""
    topic = layout.names.rejects
    messages = [wire.rejected(reject, layout.limits[topic]) for reject in rejects]
    return {(topic, source_partition % layout.used[topic]): messages} if messages else {}


def to_score(layout: Layout, steps: Mapping[int, Step], arrived: float) -> Outputs:
    """By post, so that the load is even and a removal follows the post that it names."""
    topic, shards = layout.names.conversations, layout.used[layout.names.posts]
    count = layout.used[topic]
    routed: defaultdict[int, list[Conversation | str]] = defaultdict(list)
    for partition, step in steps.items():
        for conversation in step.conversations:
            if state_partitions(conversation.post, shards)[0] == partition:
                routed[partition_of(conversation.post.id, count)].append(conversation)
        for post_id in step.erased:
            routed[partition_of(post_id, count)].append(post_id)
    return {(topic, partition): wire.bundled(routed[partition], arrived) for partition in routed}


def to_record(
    layout: Layout, items: Iterable[Conversation | str], verdicts: Iterable[Verdict]
) -> Outputs:
    """`verdicts` are those of the conversations among `items`, whose order is kept."""
    topic = layout.names.verdicts
    routed = defaultdict(list)
    scored = iter(verdicts)
    for item in items:
        if isinstance(item, str):
            post_id, message = item, wire.erasure(item)
        else:
            post_id, message = item.post.id, wire.judged(next(scored), payload_turns(item))
        routed[topic, partition_of(post_id, layout.used[topic])].append(message)
    return routed


def to_roll(layout: Layout) -> Outputs:
    """A message that means nothing, to each partition that the recorder reads."""
    return {
        (topic, number): [wire.ROLL] for topic, number in layout.partitions(layout.names.recorded)
    }
