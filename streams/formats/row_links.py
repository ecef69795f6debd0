"""Which post a flat record is, and which others it answers, quotes or repeats."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from deadpan.records import SOURCES, UNKNOWN_SOURCE
from deadpan.streams.formats import bluesky, reddit, twitter
from deadpan.streams.formats.cells import literal, reference_in, unless_missing
from deadpan.streams.formats.columns import Columns, simplified
from deadpan.streams.formats.fields import (
    Record,
    id_of,
    is_rounded,
    is_true,
    label_of,
    name_of,
    parts,
)
from deadpan.streams.formats.limits import UnreadableError

#: Exporters' words for v2's three kinds of reference.
_KINDS = {
    **dict.fromkeys(("reply", "repliedto", "repliesto"), "replied_to"),
    **dict.fromkeys(
        ("retweet", "retweeted", "repost", "reposted", "mentionsinretweet"), "retweeted"
    ),
    **dict.fromkeys(("quote", "quoted", "quotetweet"), "quoted"),
}
#: No platform whose ids are this long has a post 0.
_LONG_ID = 6
_DEPTH = re.compile(r"[1-9]\d*(?:\.0)?")
#: On YouTube a person is a channel.
_PERSONAL_CHANNEL = re.compile(r"(?:.*youtube\.com/channel/)?UC[\w-]{22}|.*youtube\.com/@.*")


@dataclass(slots=True)
class Links:
    """As in `Post`. `id` is None where the record has none."""

    source: str
    id: str | None
    parent_id: str | None
    thread_id: str | None
    community: str | None
    quoted_id: str | None = None
    is_repost: bool = False
    repost_of: str | None = None
    reply: bool = False


def links_of(row: Record, columns: Columns) -> Links:
    """Read a row's ids, spelt as the platform's own records would give them."""
    cell: Any = row.get  # A role that no column fills is None, which is no record's key.
    source = columns.platform
    if source == UNKNOWN_SOURCE or (columns.plain and cell(columns.source) in SOURCES):
        source = _source(cell(columns.source))
    post_id = id_of(cell(columns.id), row)
    referred = _referred(row, columns) if columns.references or columns.kind else {}
    parent_id = None
    for given in (cell(columns.parent), cell(columns.other_parent), referred.get("replied_to")):
        if given is not None and parent_id is None:
            if type(given) is int and source == "reddit" and not columns.plain:
                given = reddit.base36(given)
            parent_id = _parent_id(given, post_id, row, columns)
    community = name_of(cell(columns.community))
    if community and _PERSONAL_CHANNEL.fullmatch(community):
        community = None
    links = Links(source, post_id, parent_id, id_of(cell(columns.thread), row), community)

    if columns.repost or referred:
        repost = reference_in(cell(columns.repost)) or referred.get("retweeted")
        flag = label_of(repost)
        links.is_repost = (bool(repost) and flag is not False) or "retweeted" in referred
        links.repost_of = _optional_id(repost, row) if flag is None else None
    if not links.is_repost and (columns.quoted or referred):
        links.quoted_id = _optional_id(cell(columns.quoted) or referred.get("quoted"), row)
    _respell(links, row, columns)
    if links.parent_id is None and not links.is_repost:
        links.reply = "replied_to" in referred or _is_reply(links, row, columns)
    return links


def title_of(row: Record, columns: Columns) -> Any:
    """In a table of both kinds, a comment's title is a missing value."""
    cell: Any = row.get
    return cell(columns.title) if columns.only_submissions else unless_missing(cell(columns.title))


def _source(value: Any) -> str:
    """A platform's name however it is dressed (`Reddit Post`, `Twitter for iPhone`)."""
    name = name_of(value) or UNKNOWN_SOURCE
    first_word = name.split()[0].lower()
    return first_word if first_word in SOURCES else name


def _referred(row: Record, columns: Columns) -> dict[str, Any]:
    """The ids of the posts that one refers to, by the kind of reference. An id may be unknown."""
    cell: Any = row.get
    listed = parts({"references": literal(cell(columns.references))}, "references")
    referred = {str(each.get("type")): each.get("id") for each in listed}
    word = cell(columns.kind)
    if isinstance(word, str) and (kind := _KINDS.get(simplified(word[:40]))):
        referred.setdefault(kind, cell(columns.target))
    return referred


def _parent_id(given: Any, post_id: str | None, row: Record, columns: Columns) -> str | None:
    parent_id = id_of(reference_in(given), row)
    if parent_id == "0" and (columns.zero_is_none or len(post_id or "") >= _LONG_ID):
        return None
    if parent_id == post_id and is_rounded(parent_id):  # Rounding made them alike.
        return f"{parent_id}-parent"
    return parent_id


def _optional_id(cell: Any, row: Record) -> str | None:
    """A post is still worth having without the one that it quotes or repeats."""
    with suppress(UnreadableError):
        found = id_of(reference_in(cell), row)
        return twitter.id_in_address(found) or (None if found == "0" else found)
    return None


def _respell(links: Links, row: Record, columns: Columns) -> None:
    if columns.id and columns.id == columns.address and (tweet := twitter.id_in_address(links.id)):
        links.source, links.id = twitter.SOURCE, tweet
    if links.parent_id and links.id and links.id.isdigit():
        links.parent_id = twitter.id_in_address(links.parent_id) or links.parent_id
    if links.source == UNKNOWN_SOURCE:
        if (links.id or "").startswith("at://"):
            links.source = bluesky.SOURCE
        elif not columns.plain and any(map(reddit.is_full_name, (links.parent_id, links.id))):
            links.source = "reddit"
    if columns.separator and links.id and links.parent_id is None:
        links.parent_id = links.id.rpartition(columns.separator)[0] or None
    if links.source == "reddit":
        _respell_for_reddit(links, row, columns)
    elif columns.within and links.id and (scope := _optional_id(row.get(columns.within), row)):
        links.id = f"{scope}/{links.id}"
        links.parent_id = links.parent_id and f"{scope}/{links.parent_id}"


def _respell_for_reddit(links: Links, row: Record, columns: Columns) -> None:
    cell: Any = row.get
    links.community = links.community and links.community.removeprefix("/").removeprefix("r/")
    if columns.plain and not (
        columns.platform == "reddit" and reddit.is_full_name(links.parent_id)
    ):
        return
    submission = not links.parent_id and (bool(title_of(row, columns)) or columns.only_submissions)
    in_address = columns.id == columns.address
    permalink = (
        None
        if links.thread_id and links.community
        else reddit.read_permalink(cell(columns.address))
    )
    # A submission's `url` is what it links to, which may be another thread.
    if permalink and (
        in_address or not submission or (links.id or "").endswith(permalink.submission)
    ):
        links.community = links.community or permalink.community
        links.thread_id = links.thread_id or (None if submission else permalink.submission)
        if in_address:
            links.id = permalink.submission if submission else permalink.comment
    thread = links.thread_id = links.thread_id and reddit.full_name(
        links.thread_id, submission=True
    )
    if columns.within and thread and links.id and not submission:
        links.id = f"{thread[3:]}_{links.id}"
        links.parent_id = links.parent_id and f"{thread[3:]}_{links.parent_id}"
    links.id = links.id and reddit.full_name(links.id, submission=submission)
    if links.parent_id is not None:
        links.parent_id = reddit.parent_name(links.parent_id, thread)
    elif (columns.parent or columns.separator) and not submission and links.id != thread:
        links.parent_id = thread


def _is_reply(links: Links, row: Record, columns: Columns) -> bool:
    """Whether a row that names no parent has one all the same."""
    cell: Any = row.get
    if columns.is_reply:
        flag = cell(columns.is_reply)
        if is_true(flag) or _DEPTH.fullmatch(str(flag)):
            return True
    if columns.is_first and label_of(cell(columns.is_first)) is False:
        return True
    if links.source == "reddit" and (links.id or "").startswith("t3_"):
        return False
    if links.source == "reddit" and not columns.plain:
        # In a table of both kinds, a comment is a row with no title.
        return columns.only_comments or (columns.title is not None and not title_of(row, columns))
    if links.thread_id is not None and not is_rounded(links.id):
        if links.thread_id == links.id:
            return False
        if columns.threads_are_posts or (links.id and columns.platform == twitter.SOURCE):
            return True
    return columns.parent is None and bool(reference_in(cell(columns.addressee)))
