"""Which topic and partition each stage's output belongs in."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from deadpan.identity import PostKey, post_name, references_of, removed_ids
from deadpan.records import ANY_SOURCE, Conversation, Notice, Post, Reject, Verdict
from deadpan.streams.kafka import wire
from deadpan.streams.kafka.layout import Layout
from deadpan.streams.kafka.wire import Linked, Message
from deadpan.streams.pipeline.linking.linker import Step

#: Messages by topic and partition.
Outputs = Mapping[tuple[str, int], Iterable[Message]]

#: Sources whose posts may be in any partition, so that a removal must go to all.
_SPREAD = ("reddit", "bluesky", "twitter")


def partition_of(key: str, partitions: int) -> int:
    """Part of the stored format: changing it would part threads from their state."""
    return zlib.crc32(key.encode()) % partitions


def state_partitions(record: Post | Notice, partitions: int) -> Sequence[int]:
    """Where the state of a record's thread is. The first partition passes a post on.

    Reddit names the thread in every post, so it is spread by thread, and so is what a listener
    has heard from Bluesky or X. Any other post is linked in one partition for its source, since it
    may name no thread, or quote a post of another. Scoring is spread by post.
    """
    if isinstance(record, Notice) and record.source in _SPREAD:
        return range(partitions)
    if isinstance(record, Notice) or record.source != "reddit":
        return [partition_of(wire.heard_thread(record) or record.source, partitions)]
    if record.thread_id is not None and record.thread_id.startswith("t3_"):
        return [partition_of(record.thread_id, partitions)]
    home = partition_of(record.source, partitions)
    if record.id.startswith("t3_"):
        # A submission is context in both, since a table of its comments may name no thread.
        # One that the linker has renamed, to tell it from a namesake, stays where it was.
        own = partition_of(record.id.partition("~")[0], partitions)
        return list(dict.fromkeys([own, home]))
    return [home]


def to_link(layout: Layout, records: Iterable[Post | Notice], arrived: float) -> Outputs:
    """Each record goes to where its thread's state is."""
    topic = layout.names.posts
    routed = defaultdict(list)
    for record in records:
        homes = state_partitions(record, layout.used[topic])
        for partition in homes:
            routed[partition].append(record)
        if isinstance(record, Post) and _removes_from_any_thread(record):
            for partition in set(range(layout.used[topic])) - set(homes):
                routed[partition].append(Notice("delete", record.source, record.id))
    return {(topic, partition): wire.bundled(routed[partition], arrived) for partition in routed}


def to_rejects(layout: Layout, rejects: Sequence[Reject], source_partition: int) -> Outputs:
    """Rejects keep the order of the partition that they came from."""
    topic = layout.names.rejects
    messages = [wire.rejected(reject, layout.limits[topic]) for reject in rejects]
    return {(topic, source_partition % layout.used[topic]): messages} if messages else {}


def passed_on(layout: Layout, partition: int, step: Step) -> Step:
    """A step without the posts that its partition keeps only as context."""
    shards = layout.used[layout.names.posts]

    def is_own(post: Post) -> bool:
        return state_partitions(post, shards)[0] == partition

    return replace(
        step,
        conversations=[each for each in step.conversations if is_own(each.post)],
        repeats=list(filter(is_own, step.repeats)),
        edits=list(filter(is_own, step.edits)),
    )


def to_score(layout: Layout, steps: Collection[Step], arrived: float) -> Outputs:
    """By post, so that the load is even and a removal follows the post that it names."""
    topic = layout.names.conversations
    count = layout.used[topic]
    routed: defaultdict[int, list[Linked]] = defaultdict(list)
    for step in steps:
        for conversation in step.conversations:
            routed[partition_of(post_name(conversation.post.id), count)].append(conversation)
    # One that went to every partition has come back from each.
    for notice in dict.fromkeys(notice for step in steps for notice in step.notices):
        routed[partition_of(post_name(notice.erases or ""), count)].append((notice,))
    return {(topic, partition): wire.bundled(routed[partition], arrived) for partition in routed}


def to_record(layout: Layout, items: Iterable[Linked], verdicts: Iterable[Verdict]) -> Outputs:
    """`verdicts` are those of the conversations among `items`, whose order is kept."""
    routed = _Recorded(layout)
    scored = iter(verdicts)
    for item in items:
        if isinstance(item, Conversation):
            verdict, references = next(scored), references_of(item)
            routed.verdict(verdict.id, wire.judged(verdict, references))
            if references is not None:
                for turn in references.turns:
                    routed.reference(wire.carried(references, turn))
            continue
        notice = Notice("delete", ANY_SOURCE, item) if isinstance(item, str) else item[0]
        for post_id in removed_ids(notice):
            routed.verdict(post_id, wire.erased(notice.source, post_id))
            routed.reference(wire.no_longer_carried(notice.source, post_id))
        if notice.erases is None or notice.erases_author is not None:
            routed.reference(wire.noted(notice))
    return routed.messages


def to_erase(layout: Layout, verdicts: Iterable[PostKey], turns: Iterable[PostKey]) -> Outputs:
    """Tombstones for the copies that only a recorder's database knows a removal to reach."""
    routed = _Recorded(layout)
    for source, post_id in verdicts:
        routed.verdict(post_id, wire.erased(source, post_id))
    for source, post_id in turns:
        routed.reference(wire.no_longer_carried(source, post_id))
    return routed.messages


def to_roll(layout: Layout) -> Outputs:
    """A message that means nothing, to each partition that the recorder reads."""
    return {
        (topic, number): [wire.ROLL] for topic, number in layout.partitions(layout.names.recorded)
    }


class _Recorded:
    """Messages for the recorder. Compaction needs those of one key in one partition."""

    def __init__(self, layout: Layout) -> None:
        self.messages: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        self._layout = layout

    def verdict(self, post_id: str, message: Message) -> None:
        self._add(self._layout.names.verdicts, post_id, message)

    def reference(self, message: Message) -> None:
        self._add(self._layout.names.references, (message.key or b"").decode(), message)

    def _add(self, topic: str, key: str, message: Message) -> None:
        self.messages[topic, partition_of(key, self._layout.used[topic])].append(message)


def _removes_from_any_thread(post: Post) -> bool:
    """Whether it says that a post is gone, but not which thread's state has it."""
    threadless = not (post.thread_id or post.id).startswith("t3_")
    return post.source in _SPREAD and (post.status == "deleted" or post.erased) and threadless
