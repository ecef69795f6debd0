"""Flat records: Reddit's comments and submissions, the two plain shapes, and rows of tables."""

import re
from datetime import tzinfo
from typing import Any, Literal

from deadpan.records import PRIVATE, Notice, Post, Turn
from deadpan.streams.formats import reddit, twitter
from deadpan.streams.formats.cells import literal, person_in, unless_missing
from deadpan.streams.formats.columns import Columns
from deadpan.streams.formats.fields import (
    BLANKS,
    PRIVATE_AUDIENCES,
    Record,
    content_id,
    is_true,
    label_of,
    name_of,
    safe_text,
    text_of,
)
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.markup import without_markup
from deadpan.streams.formats.row_links import Links, links_of, title_of
from deadpan.streams.formats.times import (
    first_day_of,
    from_serial_day,
    time_if_any,
    time_of,
    zone_of,
)

_DELETED_LATER = re.compile(r"""was_deleted_later['"]: ?[Tt]rue""")


def decode_row(row: Record, columns: Columns, date_order: str | None = None) -> Post | Notice:
    """Make a post of a record whose columns have been found, unless it is private or a removal."""
    cell: Any = row.get  # A role that no column fills is None, which is no record's key.
    if columns.audience and str(cell(columns.audience)).strip().lower() in PRIVATE_AUDIENCES:
        return Notice(PRIVATE, columns.platform)
    links = links_of(row, columns)
    author = person_in(cell(columns.author))
    if columns.deleted and is_true(cell(columns.deleted)) and not cell(columns.text):
        if links.id is None and author is None:
            raise UnreadableError("the removal names neither a post's id nor an author")
        return Notice("delete", links.source, links.id, None if links.id else author)
    try:
        return _post(row, columns, links, author, date_order)
    except UnreadableError as error:
        error.about = (links.source, links.id, author)
        raise


def _post(
    row: Record, columns: Columns, links: Links, author: str | None, date_order: str | None
) -> Post:
    cell: Any = row.get
    title = "" if links.parent_id else text_of(title_of(row, columns))
    given = unless_missing(cell(columns.text)) if title else cell(columns.text)
    body = _text(given, columns) or _text(unless_missing(cell(columns.selftext)), columns)
    text = safe_text(reddit.submission_text(title, body)) if title else body
    zone = zone_of(str(cell(columns.zone))[:64]) if columns.zone else None
    zone = zone or columns.given_zone
    date_order = date_order or ("month-first" if columns.month_first else None)
    created = time_of(_date_and_time(row, columns), date_order, zone)
    label = label_of(cell(columns.label))
    edited = _edited(cell(columns.edited), created, date_order, zone)
    status = _status(text, author, links)
    if (columns.deleted and is_true(cell(columns.deleted))) or (
        title and reddit.is_withdrawn(title, body, cell(columns.removed_by))
    ):
        status = "deleted"
    elif title and reddit.is_removed(body):  # The title alone must displace any earlier copy.
        edited = (edited or created or 0.0) + 0.001

    post_id = links.id
    if post_id is None:
        # Made from what the values mean, so that saving the file another way keeps it.
        meant: dict[Any, Any] = {columns.text: text, columns.clock: None, columns.time: created}
        if label is not None:
            meant[columns.label] = label
        post_id = content_id({**row, **meant})

    parent_id = links.parent_id
    embedded = _prior_turns(cell(columns.context), parent_id) if columns.context else ()
    if embedded:
        parent_id = embedded[-1].id
    elif links.quoted_id and not parent_id and (quoted := text_of(cell(columns.quoted_text))):
        embedded = () if quoted in BLANKS else (Turn(links.quoted_id, quoted),)
    post = Post(
        id=post_id,
        text=text,
        source=links.source,
        parent_id=parent_id,
        thread_id=links.thread_id,
        community=links.community,
        author=author,
        created=created,
        # A labelled row is there to be scored, however its text begins.
        status=status if label is None else None,
        language=name_of(unless_missing(cell(columns.language))),
        embedded=embedded,
        label=label,
        edited=edited,
        quoted_id=links.quoted_id,
        repost_of=links.repost_of,
        repost_author=person_in(cell(columns.repost_author)) if links.is_repost else None,
        reply=links.reply and parent_id is None,
        erased=(label is not None and status == "deleted")
        or (columns.deleted_later is not None and _went_later(cell(columns.deleted_later))),
    )
    return twitter.as_version(post, literal(cell(columns.history))) if columns.history else post


def _text(value: Any, columns: Columns) -> str:
    if isinstance(value, str):
        # Scripts from Python 2's time write `text.encode()` into CSV, which Python 3 spells b'…'.
        if value.startswith(("b'", 'b"')) and isinstance(encoded := literal(value), bytes):
            value = encoded.decode(errors="replace")
        if columns.html or (columns.vague and value.startswith("<p>") and value.endswith("</p>")):
            value = without_markup(value)
    elif isinstance(value, list) and columns.platform == "telegram":  # Runs of styled text.
        value = "".join(text_of(run.get("text") if isinstance(run, dict) else run) for run in value)
    text = text_of(value)
    return text.replace("\\n", "\n") if columns.escaped_breaks else text


def _date_and_time(row: Record, columns: Columns) -> Any:
    cell: Any = row.get
    time, clock = cell(columns.time), cell(columns.clock)
    if columns.serial_days:
        time = (columns.years_or_months and first_day_of(time)) or time
        time = from_serial_day(time)
    if isinstance(clock, str) and ":" in clock and isinstance(time, str):
        day = time.removesuffix(" 00:00:00")
        time = f"{day} {clock}" if day and ":" not in day else time
    return time


def _edited(
    value: Any, created: float | None, date_order: str | None, zone: tzinfo | None
) -> float | None:
    """Older dumps of Reddit say only that there was an edit."""
    if not value or (flag := label_of(value)) is False:
        return None
    return (created or 0.0) if flag else time_if_any(value, date_order, zone)


def _went_later(value: Any) -> bool:
    """Arctic Shift says so under `_meta`, which a table may hold printed, or flattened."""
    if isinstance(value, dict):
        return value.get("was_deleted_later") is True
    return is_true(value) or (isinstance(value, str) and bool(_DELETED_LATER.search(value)))


def _status(
    text: str, author: str | None, links: Links
) -> Literal["deleted", "repost", "bot"] | None:
    if links.source == "reddit":
        return reddit.reddit_status(text, author)
    if links.is_repost or twitter.has_retweet_prefix(text):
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
    turns = literal(cell) if cell.startswith("[") else None
    if isinstance(turns, list) and all(isinstance(turn, str) for turn in turns):
        return turns
    return [] if cell.strip() in BLANKS else [cell]
