"""Bare texts as posts, for the Python and HTTP APIs."""

from collections.abc import Iterable, Sequence
from typing import Any

from deadpan.context import find_context
from deadpan.errors import DeadpanError
from deadpan.records import UNKNOWN_SOURCE, Conversation, Post
from deadpan.settings.reading import Reading
from deadpan.streams.formats.shapes import decode_value

_READING = Reading()


def conversation_of(
    text: str, context: str | Sequence[str], source: str | None, number: int = 0
) -> Conversation:
    """A text under the turns before it, oldest first."""
    turns = [context] if isinstance(context, str) else strings(context)
    return find_context(post_of(number, text, source, context=turns), lambda _: None)


def post_of(number: int, text: str, source: str | None, **fields: Any) -> Post:
    """Decode a text as a file's record would be, so that it is cleaned and limited alike."""
    record = {"id": str(number), "text": text, "source": source or UNKNOWN_SOURCE, **fields}
    [post] = decode_value(record, b"", "", _READING)
    if not isinstance(post, Post):
        raise DeadpanError(f"Cannot score text {number}: {getattr(post, 'reason', post)}.")
    return post


def strings(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("Expected several texts, not one string.")
    listed = list(texts)
    for number, text in enumerate(listed):
        if not isinstance(text, str):
            raise TypeError(f"Text {number} is {type(text).__name__}, not str.")
    return listed
