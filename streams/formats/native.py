"""Deadpan's own encoded `Post` and `Notice`, which anyone may have written to a topic."""

import msgspec
from msgspec.structs import replace

from deadpan.records import UNKNOWN_SOURCE, Notice, Post, Turn
from deadpan.streams.formats.fields import Record, aliases_of, name_of, safe_text
from deadpan.streams.formats.kept import checked_columns
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.times import checked_time

_POST_KEYS = frozenset({"type", *Post.__struct_fields__})
_NOTICE_KEYS = frozenset({"type", *Notice.__struct_fields__})


def is_native(record: Record) -> bool:
    """Other formats have a `type` of `post` too, but with other keys or other types."""
    if record["type"] == "notice":
        return "kind" in record and _NOTICE_KEYS.issuperset(record)
    return (
        record["type"] == "post"
        and isinstance(record.get("id"), str)
        and not isinstance(record.get("created"), str)
        and _POST_KEYS.issuperset(record)
        and type(record.get("edited", 0.0)) is float
        and isinstance(record.get("reply", False), bool)
        and type(record.get("file", 0)) is int
        and isinstance(record.get("columns", {}), dict)
    )


def decode_native(record: Record) -> Post | Notice:
    """Check a record like any other input, but leave its text, which is already unescaped."""
    try:
        if record["type"] == "notice":
            notice = msgspec.convert(record, Notice)
            return replace(
                notice,
                kind=_required(notice.kind),
                source=name_of(notice.source) or UNKNOWN_SOURCE,
                erases=name_of(notice.erases),
                erases_author=name_of(notice.erases_author),
                until=_time(notice.until),
                aliases=aliases_of(notice.aliases),
            )
        post = msgspec.convert(record, Post)
    except (msgspec.ValidationError, UnicodeError):
        raise UnreadableError("a field of the encoded record is missing or mistyped") from None
    return replace(
        post,
        id=_required(post.id),
        text=safe_text(post.text),
        source=name_of(post.source) or UNKNOWN_SOURCE,
        parent_id=name_of(post.parent_id),
        thread_id=name_of(post.thread_id),
        community=name_of(post.community),
        author=name_of(post.author),
        created=_time(post.created),
        language=name_of(post.language),
        embedded=tuple(map(_turn, post.embedded[-2:])),
        edited=_time(post.edited),
        aliases=aliases_of(post.aliases),
        quoted_id=name_of(post.quoted_id),
        repost_of=name_of(post.repost_of),
        repost_author=name_of(post.repost_author),
        columns=post.columns and checked_columns(post.columns),
    )


def _turn(turn: Turn) -> Turn:
    return Turn(
        _required(turn.id),
        turn.text and safe_text(turn.text),
        name_of(turn.parent_id),
        name_of(turn.thread_id),
        _time(turn.created),
        name_of(turn.author),
    )


def _required(value: str) -> str:
    if name := name_of(value):
        return name
    raise UnreadableError("the encoded record has an empty id or kind")


def _time(seconds: float | None) -> float | None:
    return None if seconds is None else checked_time(seconds)
