"""What is particular to Reddit: full names, removals and bots.

Its records are flat, so `rows` finds their fields, in JSON and in CSV alike.
"""

import re
from typing import Any, Literal, NamedTuple

_PREFIXES = ("t1_", "t3_")
_PLACEHOLDER = re.compile(
    r"\s*+\\?\[ ?(deleted|removed)"
    r"(?: by (user|reddit|moderator)(?:[^\[\]]|\[[^\[\]]{0,80}\]){0,200})? ?\\?\]\s*",
    re.IGNORECASE,
)
#: Redact overwrites a post with random words, and signs it. One who quotes that does not link it.
_REDACT_FOOTER = re.compile(
    r"^(?!>).*mass (?:deleted|edited).{0,60}redact\.dev\S*+\W*\Z"
    r"|^[ *^(]*This (?:post|comment) was mass deleted and anonymi[sz]ed with \[?Redact\S*\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)
#: The values of `removed_by_category` for which a submission's title must go too.
_TAKEN_WHOLE = ("deleted", "author", "content_takedown", "copyright_takedown", "anti_evil_ops")
#: A bare `bot` ending would take in Talbot and every robot.
_BOT_NAME = re.compile(r"(?i:^automoderator$|^autotldr$|[-_]bot$|-modteam$)|[a-z0-9]Bot$")
_BOT_FOOTER = "I am a bot, and this action was performed automatically"
_PERMALINK = re.compile(
    r"(?:https?://(?:\w+\.)?reddit\.com)?/r/(\w+)/comments/([a-z0-9]+)(?:/[^/?]*/([a-z0-9]+))?"
)


class Permalink(NamedTuple):
    """What the address of a submission or a comment says."""

    community: str
    submission: str
    comment: str | None


def read_permalink(address: Any) -> Permalink | None:
    """None for any other address."""
    found = _PERMALINK.match(address[:600]) if isinstance(address, str) else None
    return Permalink(*found.groups()) if found else None


def is_full_name(post_id: str | None) -> bool:
    """Whether an id already says that it is a comment's or a submission's."""
    return post_id is not None and post_id.startswith(_PREFIXES)


def full_name(post_id: str, *, submission: bool) -> str:
    """`t3_…` for a submission and `t1_…` for a comment."""
    if post_id.startswith(_PREFIXES):
        return post_id
    return f"t3_{post_id}" if submission else f"t1_{post_id}"


def parent_name(parent_id: str, thread_id: str | None) -> str:
    """A bare parent id is a comment's, unless it is the thread's own."""
    return full_name(parent_id, submission=f"t3_{parent_id}" == thread_id)


def base36(number: int) -> str:
    """Spell an id as Reddit does. Some Pushshift years give `parent_id` as its number."""
    digits = ""
    while number > 0:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return digits


def is_removed(text: str) -> bool:
    """Whether a text is only what a removal leaves."""
    if _PLACEHOLDER.fullmatch(text):
        return True
    tail = text[-250:]
    return "edact" in tail and _REDACT_FOOTER.search(tail) is not None


def is_withdrawn(title: str, body: str, removed_by: Any = None) -> bool:
    """Whether a submission is gone, title and all. Moderators take away only its body."""
    if removed_by in _TAKEN_WHOLE or is_removed(title):
        return True
    found = _PLACEHOLDER.fullmatch(body)
    if found and found[1].lower() == "removed" and (found[2] or "moderator").lower() == "moderator":
        return False
    return is_removed(body)


def submission_text(title: str, body: str) -> str:
    """Title, then body."""
    if not title:
        return body
    return title if not body.strip() or is_removed(body) else f"{title}\n\n{body}"


def reddit_status(text: str, author: str | None) -> Literal["deleted", "bot"] | None:
    """Why a comment or a submission is not to be scored, if it is not."""
    if is_removed(text):
        return "deleted"
    if author is not None and _BOT_NAME.search(author):
        return "bot"
    # A person who quotes the footer does not end on it with AutoModerator's link.
    return "bot" if _BOT_FOOTER in text[-300:] and text.endswith("concerns.*") else None
