"""What Deadpan's messages hold, and which partition each belongs in.

Messages between agents carry many posts each, because Kafka's clients charge by the message.
"""

import logging
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from deadpan.records import Conversation, Notice, Post, Reject, Turn, Verdict
from deadpan.streams.formats import decode_message
from deadpan.streams.kafka.cluster import MAX_MESSAGE_BYTES
from deadpan.streams.pipeline.linking.state import FORMAT, check_format

#: The header that marks a message as Deadpan's own, and gives its format.
FORMAT_HEADER = ("deadpan-format", b"%d" % FORMAT)
_CONTEXT_HEADER = "context"
_BUNDLE_BYTES = 128 << 10

T = TypeVar("T")
#: A record as aiokafka or kafka-python gives it.
Received = Any

logger = logging.getLogger(__name__)


class Message(NamedTuple):
    """A record to send."""

    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


class Bundle(Struct, Generic[T], array_like=True):
    """Items, and when the first of them reached Kafka, in seconds since the epoch."""

    arrived: float
    items: list[T]


_pack = msgspec.msgpack.Encoder().encode
_json = msgspec.json.Encoder().encode
_POSTS = msgspec.msgpack.Decoder(Bundle[Post | Notice])
_CONVERSATIONS = msgspec.msgpack.Decoder(Bundle[Conversation | str])
_VERDICT = msgspec.json.Decoder(Verdict)
_TURNS = msgspec.json.Decoder(list[Turn])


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


def published(record: Post | Notice) -> Message:
    """A record that `deadpan publish` has decoded, keyed so that a thread keeps its order."""
    key = record.source
    if isinstance(record, Post) and key == "reddit":
        key = record.thread_id or (record.id if record.id.startswith("t3_") else key)
    return Message(key.encode(), _json(record), [])


def read_input(received: Received) -> Sequence[Post | Notice | Reject]:
    """Decode a message of an input topic, whoever sent it."""
    if received.value is None:
        return [Notice("tombstone")]
    return decode_message(received.value, origin_of(received))


def rejected(reject: Reject) -> Message:
    """The original bytes, with the reason and the origin in headers."""
    details = {"reason": reject.reason, "origin": reject.origin}
    headers = [(name, text.encode(errors="replace")) for name, text in details.items()]
    return Message(None, reject.raw[: MAX_MESSAGE_BYTES // 2], headers)


def bundled(items: Iterable[Post | Notice | Conversation | str], arrived: float) -> list[Message]:
    """Items in as few messages as keep each of a modest size."""
    bundles: list[list[msgspec.Raw]] = []
    size = _BUNDLE_BYTES
    for item in items:
        packed = _pack(item)
        if size + len(packed) > _BUNDLE_BYTES:
            bundles.append([])
            size = 0
        bundles[-1].append(msgspec.Raw(packed))
        size += len(packed)
    return [Message(None, _pack(Bundle(arrived, raw)), [FORMAT_HEADER]) for raw in bundles]


def read_posts(received: Received) -> Bundle[Post | Notice]:
    """A message of the posts topic."""
    return _read_bundle(received, _POSTS)


def read_conversations(received: Received) -> Bundle[Conversation | str]:
    """A message of the conversations topic. A string is the id of a post to erase."""
    return _read_bundle(received, _CONVERSATIONS)


def judged(verdict: Verdict, turns: Sequence[Turn]) -> Message:
    """A verdict as JSON, keyed by id. Context that has no verdict of its own is in a header."""
    headers = [(_CONTEXT_HEADER, _json(turns))] if turns else []
    return Message(verdict.id.encode(), _json(verdict), headers)


def erasure(post_id: str) -> Message:
    """A tombstone, which also makes compaction drop the post's verdict."""
    return Message(post_id.encode(), None, [])


def read_verdict(received: Received) -> tuple[Verdict, list[Turn]]:
    """Undo `judged`. Raises `msgspec.DecodeError`."""
    context = dict(received.headers).get(_CONTEXT_HEADER) if received.headers else None
    return _VERDICT.decode(received.value), _TURNS.decode(context) if context else []


def check_message_format(received: Received) -> None:
    """Raise `DeadpanError` if a later release sent this."""
    found = dict(received.headers).get(FORMAT_HEADER[0])
    if found and found.isdigit():
        check_format(found[:9], origin_of(received))


def _read_bundle(received: Received, decoder: msgspec.msgpack.Decoder[Bundle[T]]) -> Bundle[T]:
    check_message_format(received)
    try:
        return decoder.decode(received.value or b"")
    except (msgspec.DecodeError, UnicodeDecodeError):
        logger.error("Skipped a message that is not Deadpan's", extra={"at": origin_of(received)})
        return Bundle(math.inf, [])


def origin_of(received: Received) -> str:
    """Where a message is, for a log or a reject."""
    return f"{received.topic}[{received.partition}]@{received.offset}"
