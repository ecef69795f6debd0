"""What names a post, which version wins and what a removal reaches, for linker and store.

A post is its source and its id. Within a source, a post or an author has a *name*, which can be
kept after they are gone because it says nothing of them. Every copy of a text is kept under the
names of those to whom it belongs, and a removal erases whatever is kept under the names it gives.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterable
from datetime import datetime

from msgspec.structs import replace

from deadpan.records import UNKNOWN_SOURCE, Conversation, Notice, References, Verdict

#: A post's source and its id.
PostKey = tuple[str, str]

#: Bluesky's ids hold their author's DID, and ActivityPub's their author's name.
_REVEALING = ("at://", "https://", "http://")
_HIDDEN = "erased:"
_ID_SHAPES = {
    "reddit": re.compile(r"t[13]_"),
    "twitter": re.compile(r"[0-9]{15,20}$"),
    "bluesky": re.compile(r"at://"),
    "mastodon": re.compile(r"[0-9]{15,20}$|https?://"),
}


def reveals_author(post_id: str) -> bool:
    """Whether an id must itself be hidden once its post is erased."""
    return "://" in post_id and post_id.startswith(_REVEALING)


def post_name(post_id: str) -> str:
    """The id itself, or a digest of one that reveals its author. A name is its own name."""
    if "://" not in post_id or not reveals_author(post_id):  # The first test is only quicker.
        return post_id
    return _HIDDEN + hashlib.blake2b(post_id.encode(), digest_size=10).hexdigest()


def author_name(author: str) -> str:
    """The name of an author's hash, apart from those of posts."""
    return f"author:{author.casefold()}"


def account_name(post_id: str) -> str | None:
    """The name of the Bluesky account that an id spells out."""
    if not post_id.startswith("at://"):
        return None
    return post_name("at://" + post_id[5:].partition("/")[0])


def names_in(post_id: str) -> list[str]:
    """The names whose removal removes the post with this id, whether or not it was ever seen."""
    account = account_name(post_id)
    return [post_name(post_id), account] if account else [post_name(post_id)]


def removed_ids(notice: Notice) -> list[str]:
    """The ids that a notice erases. An account that is gone for good counts as one."""
    if notice.erases is not None:
        return [notice.erases, *notice.aliases]
    if notice.until is None and (notice.erases_author or "").startswith("did:"):
        return [post_name(f"at://{notice.erases_author}")]
    return []


def in_every_likely_source(notice: Notice) -> list[Notice]:
    """A removal, and the same for the sources in which its id cannot be there by accident.

    People leave the source out of a removal, and tables of tweets often do not say what they hold.
    """
    post_id = notice.erases or ""
    sources: Iterable[str] = ()
    if notice.source == UNKNOWN_SOURCE:
        sources = [source for source, shape in _ID_SHAPES.items() if shape.match(post_id)]
    elif notice.source == "twitter" and _ID_SHAPES["twitter"].match(post_id):
        sources = [UNKNOWN_SOURCE]
    return [notice, *(replace(notice, source=source) for source in sources)]


def reaches(until: float | None, created: float | None) -> bool:
    """Whether an author's removal, which spares what follows `until`, takes a post of this date."""
    return until is None or created is None or created <= until


def references_of(conversation: Conversation) -> References | None:
    """What to store beside the conversation's verdict. Most posts have nothing."""
    post = conversation.post
    skips_parent = conversation.parent is None and conversation.grandparent is not None
    tied = post.embedded or post.aliases or post.repost_of or post.repost_author
    if not (tied or post.erased or skips_parent):
        return None
    carried = {turn.id for turn in post.embedded}
    prior = (conversation.grandparent, conversation.parent)
    return References(
        post.source,
        post_name(post.id),
        tuple(turn for turn in prior if turn and turn.id in carried),
        tuple(map(post_name, post.aliases)),
        post.repost_of and post_name(post.repost_of),
        None if post.erased else post.repost_author,
        post.erased,
        skips_parent,
    )


def blanked(verdict: Verdict) -> Verdict:
    """What a removal leaves: the numbers, and nothing that was said or who said it."""
    name = post_name(verdict.id)
    thread_id = name if verdict.thread_id == verdict.id else verdict.thread_id
    return replace(
        verdict,
        id=name,
        thread_id=thread_id,
        text="",
        author=None,
        xphemisms=[],
        url=None,
        columns={},
    )


def with_ids_hidden(verdict: Verdict, is_removed: Callable[[str, str], bool]) -> Verdict:
    """A verdict that does not reveal who wrote the removed posts above it."""
    held = [verdict.thread_id, *verdict.context.ids]
    if "://" not in "".join(held):
        return verdict
    thread_id, *ids = hidden = [
        post_name(each) if reveals_author(each) and is_removed(verdict.source, each) else each
        for each in held
    ]
    if hidden == held:
        return verdict
    return replace(verdict, thread_id=thread_id, context=replace(verdict.context, ids=ids))


def version_rank(placeholder: bool, edited: float | None) -> tuple[bool, float]:
    """The greater version wins: any text beats `[deleted]`, and an edit beats what it follows."""
    return not placeholder, -math.inf if placeholder or edited is None else edited


def rank_of(verdict: Verdict) -> tuple[bool, float]:
    """The rank of the version that a verdict is of, to the second."""
    edited = datetime.fromisoformat(verdict.edited_at).timestamp() if verdict.edited_at else None
    return version_rank(verdict.status == "deleted", edited)


def supersedes(verdict: Verdict, stored: Verdict) -> bool:
    """Whether a verdict replaces the one that came before it. Otherwise the first stands."""
    rank, stored_rank = rank_of(verdict), rank_of(stored)
    if rank != stored_rank or verdict.edited_at is None:
        return rank > stored_rank
    # Edits within one second leave the linker in their order. An erased one has no text to differ.
    return verdict.text != stored.text or (not verdict.text and verdict.sarcasm != stored.sarcasm)
