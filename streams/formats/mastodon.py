"""Mastodon's statuses, from its REST API, its streaming API or an account's archive."""

import re
from typing import Any

from deadpan.records import Notice, Post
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
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.times import time_of

SOURCE = "mastodon"

# Servers sanitise a status down to a few well-formed tags, so patterns are enough.
_TAG = re.compile(r"<(/?\w++)[^<>]*+>")
_QUOTE = re.compile(r"<blockquote[^<>]*>((?:(?!<blockquote).)*?)</blockquote>", re.DOTALL)
_BREAKS = {"br": "\n", "/li": "\n", "/p": "\n\n", "/pre": "\n\n", "/ul": "\n", "/ol": "\n"}


def decode_status(status: Record) -> Post:
    """A status, or the boost of one."""
    original = part(status, "reblog")
    shown = original or status
    account = part(status, "account")
    return Post(
        id=required_id(status.get("id"), status),
        text=_text(shown.get("spoiler_text"), shown.get("content")),
        source=SOURCE,
        parent_id=id_of(status.get("in_reply_to_id"), status),
        author=name_of(account.get("url") or account.get("acct") or account.get("id")),
        created=time_of(status.get("created_at")),
        status="repost" if original else "bot" if account.get("bot") is True else None,
        language=name_of(status.get("language")),
    )


def decode_activity(activity: Record) -> Post:
    """An item of an archive's `outbox.json`, where ids are addresses and a boost has no text."""
    note = part(activity, "object")
    boost = activity["type"] == "Announce"
    return Post(
        id=required_id((activity if boost else note).get("id"), activity),
        text=_text(note.get("summary"), note.get("content")),
        source=SOURCE,
        parent_id=id_of(note.get("inReplyTo"), activity),
        author=name_of(activity.get("actor")),
        created=time_of(note.get("published") or activity.get("published")),
        status="repost" if boost else None,
        language=name_of(next(iter(part(note, "contentMap")), None)),
    )


def decode_event(event: Record) -> Post | Notice:
    """A WebSocket message, whose payload is JSON inside a string."""
    payload = event["payload"]
    if event["event"] == "delete":
        return Notice("delete", SOURCE, id_of(payload, event))
    if event["event"] not in ("update", "status.update"):
        return Notice("event", SOURCE)
    if isinstance(payload, str):
        payload = parse_json(payload.encode(errors="replace"))
    if not isinstance(payload, dict):
        raise UnreadableError("the Mastodon event holds no status")
    return decode_status(payload)


def _text(warning: Any, content: Any) -> str:
    """A content warning goes before the text, as a reader meets it."""
    if not isinstance(content, str | None):
        raise UnreadableError("the text is not a string")
    body = text_of(_without_tags(_QUOTE.sub(_quoted, content or "")))
    return safe_text(f"{text_of(warning)}\n\n{body}".strip())


def _without_tags(content: str) -> str:
    return _TAG.sub(lambda tag: _BREAKS.get(tag[1], ""), content).strip()


def _quoted(quote: re.Match[str]) -> str:
    """Mark a quotation as Markdown does, so that its words are not taken for the author's."""
    lines = _without_tags(quote[1]).split("\n")
    return "".join(f"&gt; {line}\n" for line in lines if line) + "\n"
