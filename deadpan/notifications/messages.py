"""A message as it waits in the outbox, and as it is spelt for one service."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from msgspec import Struct

from deadpan.notifications.inert import inert
from deadpan.records import format_time

Topic = Literal["volume", "negativity", "sarcasm", "dysphemisms", "phrase", "down", "digest"]

QUOTES = 3
#: Where a service takes little, quotes get shorter and lose their own links.
_FITS = ((240, True), (140, True), (140, False), (60, False))


class Message(Struct, frozen=True, omit_defaults=True):
    """It holds no post's text or id, so an erasure has nothing to reach here."""

    topic: Topic
    #: These two are inert already.
    title: str
    lines: list[str]
    #: The positions of posts to quote, best first, with spares for those that get erased.
    posts: list[int] = []
    #: The page's filters for what the message is about. None if it is about no posts.
    view: dict[str, str] | None = None


class Quote(NamedTuple):
    text: str
    at: int


def period(start: int, end: int) -> dict[str, str]:
    """The page's filters for a stretch of time."""
    return {"from": format_time(start), "to": format_time(end)}


def spell_moment(seconds: float) -> str:
    """A message may be read, or delivered, long after it is made, so it never says "now"."""
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment:%H:%M} UTC on {moment.day} {moment:%B}"


def spell_body(
    message: Message, quotes: Sequence[Quote], page: str, *, markdown: bool, limit: int
) -> str:
    """The fullest spelling that has at most `limit` characters."""

    def link(label: str, view: dict[str, str]) -> str:
        # Apprise would escape an underscore, and so break the link.
        query = urlencode(view, safe=":").replace("_", "%5F")
        url = f"{page}/?{query}#posts"
        return f"[{label}]({url})" if markdown else f"{label}: {url}"

    def spellings() -> Iterator[list[str]]:
        view = message.view
        last = [] if view is None else [link("All of them on the page", view)]
        for length, linked in _FITS:
            quoted = []
            for text, at in quotes:
                quoted.append(f"“{inert(text, length)}”")
                if linked and view is not None:
                    quoted[-1] += "\n" + link("On the page", view | period(at, at + 1))
            yield [*message.lines, *quoted, *last]
        for kept in range(len(message.lines) - 1, 0, -1):
            yield [*message.lines[:kept], *quoted, *last]
        yield [message.lines[0], *last]

    bodies = map("\n\n".join, spellings())
    return next((body for body in bodies if len(body) <= limit), message.lines[0][:limit])
