"""Tells each JSON format by its shape, and unwraps the pages and threads that hold posts."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from deadpan.records import UNKNOWN_SOURCE, Notice, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats import convokit, native, platforms, twitter
from deadpan.streams.formats.cells import flattened, value_at
from deadpan.streams.formats.columns import NO_FINDINGS, Findings, find_columns, named_columns
from deadpan.streams.formats.fields import Record, is_true, label_of, part, parts
from deadpan.streams.formats.kept import with_columns
from deadpan.streams.formats.limits import MAX_ITEMS, TOO_DEEP, TOO_MANY, UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.rejects import reject_of
from deadpan.streams.formats.rows import decode_row

Decoded = Post | Notice | Reject

UNRECOGNISED = "not a post or a notice in any known format"

#: Where APIs and scripts put a list of posts, or wrap a single one.
_WRAPPERS = (
    *("data", "children", "statuses", "results", "ancestors", "descendants", "tweet", "tweets"),
    *("post", "posts", "submission", "submissions", "comments", "replies", "feed", "thread"),
    *("items", "records", "rows", "messages", "json", "things", "_source"),
    *("orderedItems", "parent", "payload", "tweet_create_events"),
)
#: Where a post holds its own replies.
_REPLIES = ("replies", "comments")


def decode_value(
    value: Any,
    raw: bytes,
    origin: str,
    reading: Reading,
    findings: Findings = NO_FINDINGS,
    flat: list[Record] | None = None,
) -> list[Decoded]:
    """Everything in a parsed JSON value. One bad post in a page costs only itself.

    The records that are read by their columns are also added to `flat`.
    """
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
            elif (record := _decode_one(item, included, reading, findings, flat)) is not None:
                if isinstance(record, Post):
                    if reading.keep_column:
                        record = with_columns(record, item, reading.keep_column)
                    record = outer = record if outer is None else _as_reply(record, outer)
                decoded.append(record)
                inner = _replies(item)
            elif inner := _contents(item, reading):
                is_v2 = platforms.is_v2_response(item)
                included = twitter.included_tweets(item) if is_v2 else None
            else:
                decoded.append(_postless(item))
        except (UnreadableError, RecursionError) as error:
            reason = error if isinstance(error, UnreadableError) else TOO_DEEP
            decoded.append(reject_of(reason, origin, (item is value and raw) or _encoded(item)))
            inner, outer = _replies(item) if isinstance(item, dict) else [], None
        if inner:
            if len(decoded) + len(pending) + len(inner) > MAX_ITEMS:
                return [reject_of(TOO_MANY, origin, raw)]
            pending.extend((each, included, outer) for each in reversed(inner))
    return decoded


def _as_reply(post: Post, outer: Post) -> Post:
    """In a home-made tree, nesting is often the only link."""
    return replace(
        post,
        parent_id=post.parent_id or outer.id,
        source=outer.source if post.source == UNKNOWN_SOURCE else post.source,
        community=post.community or outer.community,
        reply=False,
    )


def _decode_one(
    record: Record,
    included: Mapping[str, Record] | None,
    reading: Reading,
    findings: Findings,
    flat: list[Record] | None,
) -> Post | Notice | None:
    """Decode a record that is itself a post or a notice."""
    if "type" in record and native.is_native(record):
        return native.decode_native(record)
    text = reading.text_column
    found: Post | Notice | None
    if text and (text in record or value_at(record, text) is not None):
        found = platforms.withheld(record)
    else:
        found = platforms.decode_post(record, included)
    if isinstance(found, Post):
        label = label_of(record.get(reading.label_column or "label"))
        return found if label is None else replace(found, label=label)
    if (found := found or platforms.decode_event(record)) is not None:
        return found
    row = _as_row(record, reading)
    if row is None or (columns := find_columns(tuple(row), reading, findings)) is None:
        return None
    if flat is not None:
        flat.append(row)
    return decode_row(row, columns, reading.date_order)


def _as_row(record: Record, reading: Reading) -> Record | None:
    """A record whose keys are its columns, or None for one that is no post."""
    names = named_columns(reading).values()
    paths = [name for name in names if name not in record and "." in name] if names else []
    row = flattened(record, paths) if paths else record
    columns = find_columns(tuple(row), reading)
    if columns is None:
        if is_true(record.get("deleted")):  # A removal needs no text.
            return {**row, reading.text_column or "text": None}
        if _contents(record, reading):
            return None
        row = flattened(record, paths)
        columns = find_columns(tuple(row), reading)
    if columns is None or (columns.vague and not (columns.id or columns.author or columns.label)):
        return None
    nested = columns.text and isinstance(row[columns.text], dict | list)
    return None if nested and _contents(record, reading) else row


def _contents(record: Record, reading: Reading) -> list[Any]:
    if (
        "id" in record
        and (messages := parts(record, "messages"))
        and "text_entities" in messages[0]
    ):
        # Telegram numbers the messages of each chat from 1.
        return [
            {**each, "chat_id": record["id"], "chat_name": record.get("name")} for each in messages
        ]
    if "snippet" in record:  # A thread of YouTube's is a post itself, beside its `replies`.
        return []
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
    return _holds_records(value) and (
        isinstance(value, list) or "kind" in value or "comments" in value
    )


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
