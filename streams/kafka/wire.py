"""What Deadpan's messages hold.

Messages between agents carry many posts each, because Kafka's clients charge by the message.
"""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from deadpan.records import Conversation, Notice, Post, Reject, Turn, Verdict
from deadpan.streams.formats import decode_message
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


#: Has Kafka close a segment that is due, so that it can be compacted. It names no post.
ROLL = Message(b"", None, [])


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


def rejected(reject: Reject, limit: int) -> Message:
    """The reason and the origin in headers, and as many of the original bytes as fit a topic.

    A reject that is known to hold a post has none: no removal could reach them in that topic.
    """
    details = {"reason": reject.reason, "origin": reject.origin}
    headers = [(name, text.encode(errors="replace")) for name, text in details.items()]
    raw = b"" if reject.post_ids or reject.authors else reject.raw[: limit // 2]
    return Message(None, raw, headers)


def bundled(
    items: Iterable[Post | Notice | Conversation | str], arrived: float
) -> Iterator[Message]:
    """Items in as few messages as keep each of a modest size.

    Each is made as it is sent, since a few bytes of reply may bring a very long parent along.
    """
    bundle: list[msgspec.Raw] = []
    size = 0
    for item in items:
        packed = _pack(item)
        if bundle and size + len(packed) > _BUNDLE_BYTES:
            yield Message(None, _pack(Bundle(arrived, bundle)), [FORMAT_HEADER])
            bundle, size = [], 0
        bundle.append(msgspec.Raw(packed))
        size += len(packed)
    if bundle:
        yield Message(None, _pack(Bundle(arrived, bundle)), [FORMAT_HEADER])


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


def size_of(received: Received) -> int:
    """Roughly what a message takes in memory."""
    return 100 + len(received.value or b"")


def origin_of(received: Received) -> str:
    """Where a message is, for a log or a reject."""
    return f"{received.topic}[{received.partition}]@{received.offset}"
