"""Bluesky's Jetstream events, and the post views of its API. A post's id is its `at://` URI."""

from typing import Any

from msgspec.structs import replace

from deadpan.records import Notice, Post, Turn
from deadpan.streams.formats.fields import (
    Record,
    id_of,
    name_of,
    part,
    parts,
    required_id,
    text_of,
)
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.times import time_if_any, time_of

SOURCE = "bluesky"
POSTS = "app.bsky.feed.post"

#: An account in these states has a fault in its hosting, and has withdrawn nothing.
_STILL_PUBLIC = ("throttled", "desynchronized")
#: How many seconds a client's clock may run ahead of the server's.
_SKEW = 60
#: The start of 2006. People import old tweets with their dates, but nothing is older than those.
_EARLIEST = 1_136_073_600


def is_event(record: Record) -> bool:
    """Whether a record is an event of either version of Jetstream."""
    kind = record.get("$type")
    if isinstance(kind, str) and kind.startswith("network.bsky.jetstream."):
        return True
    return "did" in record and "kind" in record


def decode_event(event: Record) -> Post | Notice:
    """Likes, follows and Bluesky's reposts, which have no text, are notices."""
    commit = part(event, "commit") or event  # Version 2 has no such level.
    seen = event.get("time_us") or event.get("time")
    if commit.get("collection") != POSTS:
        return _account_notice(event, seen) or Notice("event", SOURCE)
    author = required_id(event.get("did"), event)
    uri = required_id(f"at://{author}/{POSTS}/{required_id(commit.get('rkey'), event)}", event)
    if commit.get("operation") == "delete":
        return Notice("delete", SOURCE, uri)
    post = _post(uri, author, part(commit, "record"), seen)
    if commit.get("operation") == "update":
        return replace(post, edited=time_of(seen) or post.created)
    return post


def is_stub(record: Record) -> bool:
    """Whether a record stands in a thread for a post that cannot be shown."""
    return "uri" in record and (record.get("notFound") is True or record.get("blocked") is True)


def decode_view(view: Record) -> Post:
    """A post as search, feeds and threads return it."""
    post = _post(required_id(view["uri"], view), _did(view), view["record"], view.get("indexedAt"))
    quoted = _quoted(part(view, "embed"))
    if post.quoted_id is None or post.parent_id is not None or "text" not in part(quoted, "value"):
        return post
    shown = _post(post.quoted_id, _did(quoted), quoted["value"], quoted.get("indexedAt"))
    turn = Turn(shown.id, shown.text, shown.parent_id, shown.thread_id, shown.created, shown.author)
    return replace(post, embedded=(turn,))


def _account_notice(event: Record, seen: Any) -> Notice | None:
    account = part(event, "account") or event
    if account.get("active") is not False or account.get("status") in _STILL_PUBLIC:
        return None
    author = required_id(account.get("did") or event.get("did"), event)
    until = None if account.get("status") == "deleted" else time_if_any(seen or account.get("time"))
    return Notice("account", SOURCE, erases_author=author, until=until)


def _did(view: Record) -> str | None:
    return name_of(part(view, "author").get("did"))


def _quoted(embed: Record) -> Record:
    """A quote that comes with pictures is one level deeper."""
    return part(embed, "record", "record") or part(embed, "record")


def _post(uri: str, author: str | None, record: Record, seen: Any) -> Post:
    if "text" not in record:
        raise UnreadableError("the Bluesky post has no text field")
    languages = record.get("langs")
    if not isinstance(languages, list) or not languages:
        languages = [None]
    english = any(str(language).partition("-")[0] == "en" for language in languages)
    quoted = name_of(_quoted(part(record, "embed")).get("uri"))
    return Post(
        id=uri,
        text=text_of(_with_whole_links(record)),
        source=SOURCE,
        parent_id=id_of(part(record, "reply", "parent").get("uri"), record),
        thread_id=id_of(part(record, "reply", "root").get("uri"), record),
        author=author,
        created=_time(time_if_any(record.get("createdAt")), seen),
        language="en" if english else name_of(languages[0]),
        # Feeds and lists are embedded in the same way.
        quoted_id=quoted if quoted and f"/{POSTS}/" in quoted else None,
    )


def _time(claimed: float | None, seen: Any) -> float | None:
    """Clients write `createdAt`, and some write nonsense. The server's time then stands."""
    if claimed is None:
        return time_of(seen)
    served = time_if_any(seen)
    return claimed if served is None or _EARLIEST <= claimed <= served + _SKEW else served


def _with_whole_links(record: Record) -> Any:
    """Clients show a link without its scheme, and cut short, so that it would pass for words."""
    text = record["text"]
    if "facets" not in record or not isinstance(text, str):
        return text
    encoded = text.encode(errors="surrogatepass")
    pieces, done = [], 0
    for facet in parts(record, "facets"):
        start, end = part(facet, "index").get("byteStart"), part(facet, "index").get("byteEnd")
        link = next((each.get("uri") for each in parts(facet, "features")), None)
        if type(start) is int and type(end) is int and done <= start and isinstance(link, str):
            shown, whole = encoded[start:end].removesuffix(b"..."), link.encode(errors="replace")
            if b"." in shown and whole.partition(b"://")[2].startswith(shown):
                pieces += [encoded[done:start], whole]
                done = end
    return b"".join([*pieces, encoded[done:]]).decode(errors="replace") if pieces else text
