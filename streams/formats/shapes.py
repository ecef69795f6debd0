"""Tells each JSON format by its shape, and unwraps the pages and threads that hold posts."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from deadpan.records import SOURCES, UNKNOWN_SOURCE, Notice, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats import bluesky, convokit, mastodon, native, twitter
from deadpan.streams.formats.columns import find_columns
from deadpan.streams.formats.fields import Record, label_of, part
from deadpan.streams.formats.limits import MAX_ITEMS, TOO_DEEP, TOO_MANY, UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.rows import decode_row

Decoded = Post | Notice | Reject

UNRECOGNISED = "not a post or a notice in any known format"

#: Where APIs and scripts put a list of posts, or wrap a single one.
_WRAPPERS = (
    *("data", "children", "statuses", "results", "ancestors", "descendants", "tweet", "tweets"),
    *("post", "posts", "submission", "submissions", "comments", "replies", "feed", "thread"),
    *("items", "records", "rows", "messages", "json", "things", "_source"),
    *("orderedItems", "parent", "payload"),
)
#: Where a post holds its own replies.
_REPLIES = ("replies", "comments")


def decode_value(value: Any, raw: bytes, origin: str, reading: Reading) -> list[Decoded]:
    """Everything in a parsed JSON value. One bad post in a page costs only itself."""
    if value == []:
        return [Notice("empty_page")]
    decoded: list[Decoded] = []
    # Each value comes with the v2 tweets included beside it, and the post that it is nested in.
    pending: list[tuple[Any, Mapping[str, Record] | None, Post | None]] = [(value, None, None)]
    while pending:
        item, included, outer = pending.pop()
        inner: list[Any] = []
        try:
            if isinstance(item, list) and not _holds_only_numbers(item):
                inner = item
            elif isinstance(item, str) and item.startswith('{"'):  # Encoded twice by a collector.
                inner = [parse_json(item.encode(errors="replace"))]
            elif not isinstance(item, dict):
                raise UnreadableError("expected a JSON object")
            elif (record := _decode_one(item, included, reading)) is not None:
                if isinstance(record, Post):
                    record = outer = record if outer is None else _as_reply(record, outer)
                decoded.append(record)
                inner = _replies(item)
            elif inner := _contents(item, reading):
                included = twitter.included_tweets(item) if _is_v2_response(item) else None
            else:
                decoded.append(_postless(item))
        except (UnreadableError, RecursionError) as error:
            reason = TOO_DEEP if isinstance(error, RecursionError) else str(error)
            decoded.append(Reject(reason, origin, raw if item is value else _encoded(item)))
            inner, outer = _replies(item) if isinstance(item, dict) else [], None
        if inner:
            if len(decoded) + len(pending) + len(inner) > MAX_ITEMS:
                return [Reject(TOO_MANY, origin, raw)]
            pending.extend((each, included, outer) for each in reversed(inner))
    return decoded


def _as_reply(post: Post, outer: Post) -> Post:
    """In a home-made tree, nesting is often the only link."""
    return replace(
        post,
        parent_id=post.parent_id or outer.id,
        source=outer.source if post.source == UNKNOWN_SOURCE else post.source,
        community=post.community or outer.community,
    )


def _decode_one(
    record: Record, included: Mapping[str, Record] | None, reading: Reading
) -> Post | Notice | None:
    """Decode a record that is itself a post or a notice."""
    if "type" in record and native.is_native(record):
        return native.decode_native(record)
    if reading.text_column not in record and (post := _platform_post(record, included)):
        label = label_of(record.get(reading.label_column or "label"))
        return post if label is None else replace(post, label=label)
    if (notice := _platform_event(record)) is not None:
        return notice
    columns = find_columns(tuple(record), reading)
    if columns is None or (columns.vague and not (columns.id or columns.author or columns.label)):
        return None
    if (
        columns.text
        and isinstance(record[columns.text], dict | list)
        and _contents(record, reading)
    ):
        return None
    return decode_row(record, columns, reading.date_order)


def _platform_post(record: Record, included: Mapping[str, Record] | None) -> Post | None:
    if "text" in record or "full_text" in record:
        if "id_str" in record or ("id" in record and _has_v1_keys(record)):
            return twitter.decode_v1(record)
        if convokit.is_utterance(record):
            return convokit.decode_utterance(record)
        if included is not None or _has_v2_keys(record):
            return twitter.decode_v2(record, included or {})
    if "content" in record and isinstance(record.get("account"), dict):
        return mastodon.decode_status(record)
    if "actor" in record and "object" in record and record.get("type") in ("Create", "Announce"):
        return mastodon.decode_activity(record)
    if "uri" in record and isinstance(record.get("record"), dict):
        return bluesky.decode_view(record)
    return None


def _has_v1_keys(record: Record) -> bool:
    return (
        "in_reply_to_status_id" in record
        or "extended_tweet" in record
        or "retweeted_status" in record
        or "full_text" in record
        or "screen_name" in part(record, "user")
    )


def _has_v2_keys(record: Record) -> bool:
    if "id" in record and not twitter.V2_KEYS.isdisjoint(record):
        return True
    return ("author_id" in record or "conversation_id" in record) and _may_be_v2(record)


def _may_be_v2(record: Record) -> bool:
    """A tweet's id is a string of digits, and it has none of the plain shape's other keys."""
    post_id = record.get("id")
    return (
        isinstance(post_id, str)
        and post_id.isdigit()
        and {"parent_id", "thread_id", "created_utc", "community"}.isdisjoint(record)
        and record.get("source") not in SOURCES
    )


def _platform_event(record: Record) -> Post | Notice | None:
    if bluesky.is_event(record):
        return bluesky.decode_event(record)
    if "event" in record and "payload" in record:
        return mastodon.decode_event(record)
    if "kind" in record and record["kind"] in ("more", "t2", "t4", "t5", "t6"):
        return Notice("more" if record["kind"] == "more" else "other", "reddit")
    if len(record) <= 3:
        for key in record:
            if key in twitter.NOTICE_KEYS and isinstance(record[key], (dict, list)):
                return twitter.decode_notice(key, record)
    if "noteTweet" in record:
        return Notice("note", twitter.SOURCE)
    if "tweet_count" in record and "start" in record:
        return Notice("count", twitter.SOURCE)
    if "action" in record and "id" in record and "reason" in record and "text" not in record:
        return twitter.decode_compliance_result(record)
    return None


def _is_v2_response(record: Record) -> bool:
    """A bare `data` may be anyone's wrapper."""
    if "includes" in record or "matching_rules" in record or "__twarc" in record:
        return True
    data = record.get("data")
    first = data[0] if isinstance(data, list) and data else data
    return isinstance(first, dict) and _may_be_v2(first)


def _contents(record: Record, reading: Reading) -> list[Any]:
    if wrapped := [record[key] for key in _WRAPPERS if _holds_records(record.get(key))]:
        return wrapped
    values = list(record.values())
    if not values or not all(isinstance(value, dict) for value in values):
        return []
    if find_columns(tuple(record), reading) and _is_by_column(values):
        # pandas writes a table column by column, unless told otherwise.
        return [{name: cells.get(row) for name, cells in record.items()} for row in values[0]]
    columns = find_columns(tuple(values[0]), reading)
    return values if columns and columns.text and columns.id else []  # Posts keyed by their ids.


def _is_by_column(columns: list[Record]) -> bool:
    rows = columns[0].keys()
    return all(map(str.isdigit, rows)) and all(cells.keys() == rows for cells in columns)


def _replies(record: Record) -> list[Any]:
    return [record[key] for key in _REPLIES if key in record and _holds_replies(record[key])]


def _holds_records(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, (dict, list)) for item in value)
    return isinstance(value, dict) and bool(value)


def _holds_only_numbers(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, int | float | None) for item in items)


def _holds_replies(value: Any) -> bool:
    return _holds_records(value) and (isinstance(value, list) or "kind" in value)


def _postless(record: Record) -> Notice:
    """Name a well-formed response that holds no post."""
    if "errors" in record or "error" in record or ("title" in record and "detail" in record):
        return Notice("error")
    if "result_count" in part(record, "meta") or any(record.get(key) == [] for key in _WRAPPERS):
        return Notice("empty_page")
    if convokit.is_conversation_index(record):
        return Notice("titles")
    raise UnreadableError(UNRECOGNISED)


def _encoded(item: Any) -> bytes:
    try:
        return msgspec.json.encode(item)
    except (UnicodeError, RecursionError):
        return ascii(item).encode()
