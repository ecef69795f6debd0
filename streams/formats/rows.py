"""Flat records: Reddit's comments and submissions, the two plain shapes, and rows of CSV."""

import ast
import re
from contextlib import suppress
from typing import Any, Literal

from deadpan.records import SOURCES, UNKNOWN_SOURCE, Post, Turn
from deadpan.streams.formats import reddit
from deadpan.streams.formats.columns import Columns
from deadpan.streams.formats.fields import (
    BLANKS,
    Record,
    content_id,
    id_of,
    is_rounded,
    label_of,
    name_of,
    parts,
    safe_text,
    text_of,
)
from deadpan.streams.formats.limits import MAX_TEXT_CHARACTERS, UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.times import from_serial_day, time_of
from deadpan.streams.formats.twitter import has_retweet_prefix

#: Only the escapes that Python prints: it warns about any other.
_PRINTED = re.compile(r"""(?:b['"]|\[['"{])(?:[^\\]++|\\[\\'"nrtxuU])*+""")


def decode_row(row: Record, columns: Columns, date_order: str | None = None) -> Post:
    """Make a post of a record whose columns have been found."""
    cell: Any = row.get  # A role that no column fills is None, which is no record's key.
    source = columns.platform
    if source == UNKNOWN_SOURCE or (columns.plain and cell(columns.source) in SOURCES):
        source = _source(cell(columns.source))
    parent, repost = cell(columns.parent), cell(columns.repost)
    if columns.references:
        references = _references(cell(columns.references))
        parent = parent or references.get("replied_to")
        repost = repost or references.get("retweeted")
    if type(parent) is int and source == "reddit" and not columns.plain:
        parent = reddit.base36(parent)
    post_id, parent_id = id_of(cell(columns.id), row), id_of(parent, row)
    if parent_id == post_id and is_rounded(parent_id):  # Rounding made them alike.
        parent_id = f"{parent_id}-parent"
    thread_id = id_of(cell(columns.thread), row)
    if source == UNKNOWN_SOURCE and not columns.plain and reddit.is_full_name(parent_id):
        source = "reddit"

    title = "" if parent_id else text_of(cell(columns.title))
    text = _text(cell(columns.text), columns) or _text(cell(columns.selftext), columns)
    if title:
        text = safe_text(reddit.submission_text(title, text))
    created = _time(cell(columns.time), cell(columns.clock), columns, date_order)
    author = _author(cell(columns.author))
    community = name_of(cell(columns.community))
    label = label_of(cell(columns.label))

    if source == "reddit":
        community = community and community.removeprefix("/").removeprefix("r/")
        if not columns.plain or (columns.platform == "reddit" and reddit.is_full_name(parent_id)):
            submission = not parent_id and (bool(title) or columns.only_submissions)
            post_id = post_id and reddit.full_name(post_id, submission=submission)
            thread_id = thread_id and reddit.full_name(thread_id, submission=True)
            if parent_id is not None:
                parent_id = reddit.parent_name(parent_id, thread_id)
            elif columns.parent and not submission:
                parent_id = thread_id
    if post_id is None:
        # Made from what the values mean, so that saving the file another way keeps it.
        meant: dict[Any, Any] = {columns.text: text, columns.clock: None, columns.time: created}
        if label is not None:
            meant[columns.label] = label
        post_id = content_id({**row, **meant})

    embedded = _prior_turns(cell(columns.context), parent_id) if columns.context else ()
    return Post(
        id=post_id,
        text=text,
        source=source,
        parent_id=embedded[-1].id if embedded else parent_id,
        thread_id=thread_id,
        community=community,
        author=author,
        created=created,
        # A labelled row is there to be scored, however its text begins.
        status=_status(text, author, source, repost) if label is None else None,
        language=name_of(cell(columns.language)),
        embedded=embedded,
        label=label,
    )


def _text(value: Any, columns: Columns) -> str:
    # Scripts from Python 2's time write `text.encode()` into CSV, which Python 3 spells b'…'.
    if isinstance(value, str) and value.startswith(("b'", 'b"')):
        encoded = _literal(value)
        value = encoded.decode(errors="replace") if isinstance(encoded, bytes) else value
    text = text_of(value)
    return text.replace("\\n", "\n") if columns.escaped_breaks else text


def _time(time: Any, clock: Any, columns: Columns, date_order: str | None) -> float | None:
    if columns.serial_days:
        time = from_serial_day(time)
    if isinstance(clock, str) and ":" in clock and isinstance(time, str) and ":" not in time:
        time = time and f"{time} {clock}"
    return time_of(time, date_order)


def _references(cell: Any) -> dict[str, Any]:
    """The ids of the tweets that one refers to, by the kind of reference."""
    listed = {"references": _literal(cell) if isinstance(cell, str) else cell}
    return {str(each.get("type")): each.get("id") for each in parts(listed, "references")}


def _source(value: Any) -> str:
    """A platform's name however it is dressed (`Reddit Post`, `Twitter for iPhone`)."""
    name = name_of(value) or UNKNOWN_SOURCE
    first_word = name.split()[0].lower()
    return first_word if first_word in SOURCES else name


def _author(value: Any) -> str | None:
    if isinstance(value, dict):
        value = value.get("id") or value.get("username") or value.get("name")
    name = name_of(value)
    return None if name == "[deleted]" or name in BLANKS else name


def _status(
    text: str, author: str | None, source: str, repost: Any
) -> Literal["deleted", "repost", "bot"] | None:
    if source == "reddit":
        return reddit.reddit_status(text, author)
    if repost and str(repost) not in BLANKS and label_of(repost) is not False:
        return "repost"
    if has_retweet_prefix(text):
        return "repost"
    return "deleted" if reddit.is_removed(text) else None


def _prior_turns(context: Any, parent_id: str | None) -> tuple[Turn, ...]:
    """The last two of the texts that a record lists, oldest first, with ids made from them."""
    if isinstance(context, str):
        context = _listed(context)
    if not isinstance(context, list):
        return ()
    turns: list[Turn] = []
    last_two = context[-2:]
    for number, value in enumerate(last_two, 1):
        text = text_of(value)
        above = turns[-1].id if turns else None
        given_id = parent_id if number == len(last_two) else None
        turn_id = given_id or content_id({"turn": f"after {above}: {text}"})
        turns.append(Turn(turn_id, None if reddit.is_removed(text) else text, above))
    return tuple(turns)


def _listed(cell: str) -> list[Any]:
    """A cell holds one turn, or a list of them."""
    turns = _literal(cell) if cell.startswith("[") else None
    if isinstance(turns, list) and all(isinstance(turn, str) for turn in turns):
        return turns
    return [] if cell.strip() in BLANKS else [cell]


def _literal(cell: str) -> Any:
    """What a cell spells as JSON or as Python prints it, or None."""
    if not 0 < len(cell) <= MAX_TEXT_CHARACTERS:
        return None
    with suppress(UnreadableError):
        return parse_json(cell.encode(errors="replace"))
    if _PRINTED.fullmatch(cell):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return None
