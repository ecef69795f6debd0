"""Mastodon's statuses, from its REST API, its streaming API or an account's archive.

A post that was not meant for the public becomes a notice before any other field of it is read, so
that no fault in it can make it a reject.
"""

from typing import Any

from deadpan.records import PRIVATE, Notice, Post, Turn
from deadpan.streams.formats.fields import (
    Record,
    id_of,
    name_of,
    part,
    required_id,
    safe_text,
    text_of,
)
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.markup import without_markup
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.times import time_if_any, time_of

SOURCE = "mastodon"

_OPEN = (None, "public", "unlisted")
_EVERYONE = ("https://www.w3.org/ns/activitystreams#Public", "as:Public", "Public")
_ACTIVITIES = ("Create", "Update", "Announce", "Delete")
_PRIVATE = Notice(PRIVATE, SOURCE)


def decode_status(status: Record) -> Post | Notice:
    """A status, or the boost of one."""
    original = part(status, "reblog")
    if not (_is_public(status) and _is_public(original)):
        return _PRIVATE
    post_id = required_id(status.get("id"), status)
    parent_id = id_of(status.get("in_reply_to_id"), status)
    # `id` belongs to one server's database. `uri` is the same on all of them.
    uri = name_of(status.get("uri"))
    quote = part(status, "quote")
    quoted = part(quote, "quoted_status") or quote  # Other servers than Mastodon's have no level.
    quoted_id = id_of(quoted.get("id") or quote.get("quoted_status_id"), status)
    carried = quoted_id and not parent_id and "content" in quoted and _is_public(quoted)
    return Post(
        id=post_id,
        text=_status_text(original or status),
        source=SOURCE,
        parent_id=parent_id,
        author=_author(status),
        created=time_of(status.get("created_at")),
        status="repost" if original else "bot" if _is_bot(status) else None,
        language=name_of(status.get("language")),
        embedded=(_turn(quoted),) if carried else (),
        edited=time_if_any(status.get("edited_at")),
        aliases=(uri,) if uri and uri != post_id else (),
        quoted_id=quoted_id,
        repost_of=id_of(original.get("id"), status),
        repost_author=_author(original),
        # Once a parent is deleted, only its author is still named.
        reply=parent_id is None and bool(status.get("in_reply_to_account_id")),
    )


def is_notification(record: Record) -> bool:
    """Whether a record is a notification or a conversation, either of which may hold a status."""
    if "last_status" in record:
        return "accounts" in record
    return "type" in record and "account" in record and "acct" in part(record, "account")


def decode_notification(notification: Record) -> Post | Notice:
    """A conversation is one of direct messages."""
    if "last_status" in notification:
        return _PRIVATE
    status = part(notification, "status")
    return decode_status(status) if status else Notice("event", SOURCE)


def is_activity(record: Record) -> bool:
    """Whether a record is in ActivityPub's terms, as the items of `outbox.json` are."""
    if record["type"] == "Note":
        return "attributedTo" in record or "to" in record
    return record["type"] in _ACTIVITIES and "actor" in record and "object" in record


def decode_activity(activity: Record) -> Post | Notice:
    """Here ids are addresses, and a boost has no text."""
    kind = activity["type"]
    note = activity if kind == "Note" else part(activity, "object")
    author = name_of(activity.get("actor") or note.get("attributedTo"))
    if kind == "Delete":
        gone = required_id(note.get("id") or activity["object"], activity)
        if gone == author:
            return Notice("account", SOURCE, erases_author=author)
        return Notice("delete", SOURCE, gone)
    if not (_is_addressed_to_all(activity) and _is_addressed_to_all(note)):
        return _PRIVATE
    if kind == "Update" and "content" not in note:  # Of a profile.
        return Notice("event", SOURCE)
    boost = kind == "Announce"
    return Post(
        id=required_id((activity if boost else note).get("id"), activity),
        text=_text(note.get("summary"), note.get("content")),
        source=SOURCE,
        parent_id=id_of(note.get("inReplyTo"), activity),
        author=author,
        created=time_of(note.get("published") or activity.get("published")),
        status="repost" if boost else None,
        language=name_of(next(iter(part(note, "contentMap")), None)),
        edited=time_if_any(note.get("updated")),
        quoted_id=name_of(note.get("quote") or note.get("quoteUri") or note.get("quoteUrl")),
        repost_of=name_of(note.get("id") or activity["object"]) if boost else None,
    )


def is_event(record: Record) -> bool:
    """Whether a record is a message of the streaming API. Some have no payload."""
    return "payload" in record or record.keys() <= {"event", "stream"}


def decode_event(event: Record) -> Post | Notice:
    """A message of the streaming API, whose payload is JSON inside a string."""
    kind, payload = event["event"], event.get("payload")
    if kind == "delete":
        return Notice("delete", SOURCE, id_of(payload, event))
    if kind in ("conversation", "encrypted_message"):
        return _PRIVATE
    if kind not in ("update", "status.update", "notification"):
        return Notice("event", SOURCE)
    if isinstance(payload, str):
        payload = parse_json(payload.encode(errors="replace"))
    if not isinstance(payload, dict):
        raise UnreadableError("the Mastodon event holds no status")
    return decode_notification(payload) if kind == "notification" else decode_status(payload)


def _is_public(status: Record) -> bool:
    """Servers have more words for a limited audience than `private` and `direct`."""
    return status.get("visibility") in _OPEN


def _is_addressed_to_all(item: Record) -> bool:
    fields = [item[key] for key in ("to", "cc") if key in item]
    lists = (field if isinstance(field, list) else [field] for field in fields)
    return not fields or any(each in _EVERYONE for audience in lists for each in audience)


def _is_bot(status: Record) -> bool:
    return part(status, "account").get("bot") is True


def _author(status: Record) -> str | None:
    account = part(status, "account")
    return name_of(account.get("url") or account.get("acct") or account.get("id"))


def _turn(status: Record) -> Turn:
    return Turn(
        required_id(status.get("id"), status),
        _status_text(status),
        id_of(status.get("in_reply_to_id"), status),
        created=time_if_any(status.get("created_at")),
        author=_author(status),
    )


def _status_text(status: Record) -> str:
    return _text(status.get("spoiler_text"), status.get("content"))


def _text(warning: Any, content: Any) -> str:
    """A content warning goes before the text, as a reader meets it."""
    if not isinstance(content, str | None):
        raise UnreadableError("the text is not a string")
    body = text_of(without_markup(content or ""))
    return safe_text(f"{text_of(warning)}\n\n{body}".strip())
