"""Makes the reject for a record, which may be cut off or not JSON at all.

Its bytes are searched for what a later removal could name, and for signs of a private post.
"""

import re
from collections.abc import Iterable

from deadpan.records import PRIVATE, UNKNOWN_SOURCE, Notice, Reject
from deadpan.streams.formats import bluesky
from deadpan.streams.formats.fields import PRIVATE_AUDIENCES
from deadpan.streams.formats.limits import KEPT_BYTES, UnreadableError

_AUDIENCE = re.compile(r"""["']visibility["']\s*:\s*["'](\w+)["']""")
_ADDRESSED = re.compile(r'"to"\s*:\s*\[?\s*"https?:')
_HTML_CONTENT = re.compile(r'"content"\s*:\s*"(?:<|u003c)p')
_SOURCES = {
    "bluesky": r'"did:\w+:|"at://',
    "mastodon": r'"(?:spoiler_text|in_reply_to_account_id|acct|attributedTo|actor|reblog)"',
    "reddit": r'"(?:subreddit|link_id|selftext)"',
    "twitter": r'"(?:id_str|screen_name|author_id|conversation_id|edit_history_\w+|matching_rules'
    r'|referenced_(?:tweet|post)s|in_reply_to_status_id)"|"data"[\s:\[{]+"id"[\s:]+"\d',
}
_VALUE = r'"\s*:\s*(?:"([^"]{1,512})"|(\d{1,30})\b)'
_MOST_NAMES = 1000


def reject_of(error: UnreadableError | str, origin: str, raw: bytes) -> Reject | Notice:
    """A private post is only counted. Where public ones lie with it, the bytes are not kept."""
    reason = str(error)
    raw = raw[:KEPT_BYTES]
    # A streaming event holds its status as a string, with its quotation marks escaped.
    text = raw.decode(errors="replace").replace("\\", "").replace("\0", "")
    audiences = set(_AUDIENCE.findall(text))
    to_everyone = len(re.findall('[#:]Public"', text))
    is_public = to_everyone > 0 or not audiences <= PRIVATE_AUDIENCES
    if len(_ADDRESSED.findall(text)) > to_everyone or not audiences.isdisjoint(PRIVATE_AUDIENCES):
        return Reject(reason, origin, b"") if is_public else Notice(PRIVATE, "mastodon")
    if isinstance(error, str) and not is_public and _may_hold_a_status(text):
        return Reject(reason, origin, b"")  # It broke off before it said who may see it.
    if isinstance(error, UnreadableError) and error.about is not None:
        source, post_id, author = error.about
        return Reject(reason, origin, raw, source, _distinct([post_id]), _distinct([author]))
    return Reject(reason, origin, raw, *_named(text))


def _may_hold_a_status(text: str) -> bool:
    signs = re.search(_SOURCES["mastodon"], text) or _HTML_CONTENT.search(text)
    return '"content"' in text and signs is not None


def _named(text: str) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The source, ids and authors in JSON. Naming too many only erases a reject early."""
    source = next((name for name, signs in _SOURCES.items() if re.search(signs, text)), None)
    ids = _values("id|id_str|rest_id|uri", text)
    authors = _values("author|author_id|user_id_str|did|actor", text)
    match source:
        case "bluesky":
            keys = _values("rkey", text)
            ids += [f"at://{did}/{bluesky.POSTS}/{key}" for did in authors[:1] for key in keys]
        case "mastodon":
            authors += _values("url|acct", text)
        case "reddit":
            ids += [f"{kind}_{each}" for each in ids for kind in ("t1", "t3")]
        case "twitter":
            authors += ids  # In v1.1 a user's id has the same key as a tweet's.
        case _:
            source = next(iter(_values("source", text)), UNKNOWN_SOURCE)
    return source, _distinct(ids), _distinct(authors)


def _values(keys: str, text: str) -> list[str]:
    return [quoted or number for quoted, number in re.findall(f'"(?:{keys}){_VALUE}', text)]


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))[:_MOST_NAMES]
