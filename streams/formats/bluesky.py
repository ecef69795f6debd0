"""Bluesky's Jetstream events, and the post views of its API. A post's id is its `at://` URI."""

from typing import Any

from deadpan.records import Notice, Post
from deadpan.streams.formats.fields import Record, id_of, name_of, part, required_id, text_of
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.times import time_if_any, time_of

SOURCE = "bluesky"
_POSTS = "app.bsky.feed.post"


def is_event(record: Record) -> bool:
    """Whether a record is an event of either version of Jetstream."""
    kind = record.get("$type")
    if isinstance(kind, str) and kind.startswith("network.bsky.jetstream."):
        return True
    return "did" in record and "kind" in record


def decode_event(event: Record) -> Post | Notice:
    """Likes, follows and Bluesky's reposts, which have no text, are notices."""
    commit = part(event, "commit") or event  # Version 2 has no such level.
    if commit.get("collection") != _POSTS:
        return Notice("event", SOURCE)
    author = required_id(event.get("did"), event)
    uri = required_id(f"at://{author}/{_POSTS}/{required_id(commit.get('rkey'), event)}", event)
    if commit.get("operation") == "delete":
        return Notice("delete", SOURCE, uri)
    return _post(uri, author, part(commit, "record"), event.get("time_us") or event.get("time"))


def decode_view(view: Record) -> Post:
    """A post as search, feeds and threads return it."""
    author = name_of(part(view, "author").get("did"))
    return _post(required_id(view["uri"], view), author, view["record"], view.get("indexedAt"))


def _post(uri: str, author: str | None, record: Record, seen: Any) -> Post:
    if "text" not in record:
        raise UnreadableError("the Bluesky post has no text field")
    created = time_if_any(record.get("createdAt"))  # Clients write it, and some write nonsense.
    languages = record.get("langs")
    if not isinstance(languages, list) or not languages:
        languages = [None]
    return Post(
        id=uri,
        text=text_of(record["text"]),
        source=SOURCE,
        parent_id=id_of(part(record, "reply", "parent").get("uri"), record),
        thread_id=id_of(part(record, "reply", "root").get("uri"), record),
        author=author,
        created=time_of(seen) if created is None else created,
        language="en" if "en" in languages else name_of(languages[0]),
    )
