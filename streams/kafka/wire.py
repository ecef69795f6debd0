"""What Deadpan's messages hold.

Messages between agents carry many posts each, because Kafka's clients charge by the message.
"""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from deadpan.identity import PostKey, post_name
from deadpan.records import (
    ANY_SOURCE,
    SOURCES,
    Conversation,
    Notice,
    Post,
    References,
    Reject,
    Turn,
    Verdict,
)
from deadpan.streams.formats import decode_message
from deadpan.streams.pipeline.linking.state import FORMAT, check_format

#: The header that marks a message as Deadpan's own, and gives its format.
FORMAT_HEADER = ("deadpan-format", b"%d" % FORMAT)
_SOURCE_HEADER = "source"
_REFERENCES_HEADER = "references"
#: Format 1 sent the text of a post's context with its verdict, where no removal could reach it.
_FORMAT_1_CONTEXT_HEADER = "context"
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


#: What goes to be scored. A notice is in a tuple, or a decoder could not tell it from a
#: conversation. In format 1, a string stood for the removal of the post with that id.
Linked = Conversation | tuple[Notice] | str

_TURN_KEY, _NOTICE_KEY = b"turn/", b"notice/"

_pack = msgspec.msgpack.Encoder().encode
_json = msgspec.json.Encoder().encode
_POSTS = msgspec.msgpack.Decoder(Bundle[Post | Notice])
_CONVERSATIONS = msgspec.msgpack.Decoder(Bundle[Linked])
_VERDICT = msgspec.json.Decoder(Verdict)
_TURNS = msgspec.json.Decoder(tuple[Turn, ...])
_REFERENCES = msgspec.json.Decoder(References)
_NOTICE = msgspec.json.Decoder(Notice)


def heard_thread(record: Post | Notice) -> str | None:
    """The thread of a post that names one and brings its ancestors, and so needs no other's."""
    if not (isinstance(record, Post) and record.sought):
        return None
    if record.source == "bluesky":
        return post_name(record.thread_id or record.id)
    return record.thread_id if record.source == "twitter" else None


def published(record: Post | Notice) -> Message:
    """A record that `deadpan publish` has decoded, keyed so that a thread keeps its order."""
    key = heard_thread(record) or record.source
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


def bundled(items: Iterable[Post | Notice | Linked], arrived: float) -> Iterator[Message]:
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


def read_conversations(received: Received) -> Bundle[Linked]:
    """A message of the conversations topic."""
    return _read_bundle(received, _CONVERSATIONS)


def judged(verdict: Verdict, references: References | None) -> Message:
    """A verdict as JSON. Its header holds no text: that of its context goes by `carried`."""
    headers = []
    if references and (ties := replace(references, turns=())) != References(*_named(references)):
        headers = [(_REFERENCES_HEADER, _json(ties))]
    return Message(_verdict_key(verdict.source, verdict.id), _json(verdict), headers)


def erased(source: str, post_id: str) -> Message:
    """A tombstone, which also makes compaction drop the post's verdict."""
    headers = [] if source == ANY_SOURCE else [(_SOURCE_HEADER, source.encode())]
    return Message(_verdict_key(source, post_id), None, headers)


def carried(references: References, turn: Turn) -> Message:
    """Context that came inside another post's payload, under a key of its own."""
    value = _json(References(*_named(references), turns=(turn,)))
    return Message(_turn_key(references.source, turn.id), value, [FORMAT_HEADER])


def no_longer_carried(source: str, post_id: str) -> Message:
    """The tombstone of `carried`."""
    return Message(_turn_key(source, post_id), None, [])


def noted(notice: Notice) -> Message:
    """A notice that says more than tombstones can: of an author, or of ids that are one post."""
    value = _json(notice)
    key = _NOTICE_KEY + hashlib.blake2b(value, digest_size=10).hexdigest().encode()
    return Message(key, value, [FORMAT_HEADER])


def read_verdict(received: Received) -> list[Verdict | References | Notice]:
    """A message of the verdicts topic. Raises `msgspec.DecodeError` or `UnicodeDecodeError`."""
    headers = dict(received.headers)
    if received.value is None:
        source = (headers.get(_SOURCE_HEADER) or b"").decode()
        post_id = (received.key or b"").removeprefix(_verdict_key(source, "")).decode()
        return [Notice("delete", source or ANY_SOURCE, post_id)] if post_id else []
    verdict = _VERDICT.decode(received.value)
    if ties := headers.get(_REFERENCES_HEADER):
        return [verdict, _REFERENCES.decode(ties)]
    if context := headers.get(_FORMAT_1_CONTEXT_HEADER):
        return [verdict, References(verdict.source, post_name(verdict.id), _TURNS.decode(context))]
    return [verdict]


def read_reference(received: Received) -> list[References | Notice]:
    """A message of the references topic. Raises as `read_verdict` does."""
    if received.value is None:
        return []
    is_notice = (received.key or b"").startswith(_NOTICE_KEY)
    return [_NOTICE.decode(received.value) if is_notice else _REFERENCES.decode(received.value)]


def _verdict_key(source: str, post_id: str) -> bytes:
    """The platforms' ids tell them apart. Sources that people name may all number from one."""
    return (post_id if source in (*SOURCES, ANY_SOURCE) else f"{source}:{post_id}").encode()


def _turn_key(source: str, post_id: str) -> bytes:
    return _TURN_KEY + _json([source, post_name(post_id)])


def _named(references: References) -> PostKey:
    return references.source, references.id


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
