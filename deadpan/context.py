"""Gives each post its two prior turns: its parent and its grandparent."""

from collections.abc import Callable, Iterable

from deadpan.identity import post_name
from deadpan.records import Conversation, Post, Turn

#: An ancestor is context when it is at most this many seconds older than the reply. The rule is
#: about the pair, so it does not depend on any clock or on when state is evicted.
CONTEXT_WINDOW = 7 * 24 * 3600

#: Finds a kept turn of the post's own source, by its id or its name.
Lookup = Callable[[str], Turn | None]


def link(posts: Iterable[Post], lookup: Lookup) -> tuple[list[Conversation], dict[str, Turn]]:
    """Pair posts with their context, and return the turns that the caller must now keep.

    Posts are taken in order, and each sees those before it. Linking a post again gives the same
    result, so a batch may be repeated after a crash.
    """
    turns: dict[str, Turn] = {}

    def kept(post_id: str) -> Turn | None:
        return turns.get(post_id) or lookup(post_id)

    conversations = []
    for post in posts:
        conversation = find_context(post, kept)
        conversations.append(conversation)
        turns[post.id] = as_turn(conversation)
    return conversations, turns


def prior_id(post: Post) -> str | None:
    """The id of the turn before a post: its parent, or else the post that it quotes."""
    prior = post.parent_id or (None if post.reply else post.quoted_id)
    return None if prior == post.id else prior


def find_context(post: Post, lookup: Lookup) -> Conversation:
    """Find one post's context among the kept turns, or else among those in its payload."""
    parent_id = prior_id(post)
    # A quote begins a thread of its own.
    thread_id = post.thread_id or (None if post.parent_id and parent_id else post.id)
    if parent_id is None:
        return Conversation(post, thread_id or post.id, complete=not post.reply)
    parent = _ancestor(post, parent_id, lookup)
    if parent is None:
        return Conversation(post, thread_id or parent_id, complete=False)

    thread_id = thread_id or parent.thread_id or parent.parent_id or parent_id
    complete = parent.text is not None
    grandparent = None
    older = parent.parent_id
    if older is not None and post_name(older) not in (post_name(post.id), post_name(parent.id)):
        grandparent = _readable(_ancestor(post, older, lookup))
        complete = complete and grandparent is not None
    return Conversation(post, thread_id, _readable(parent), grandparent, complete)


def as_turn(conversation: Conversation) -> Turn:
    """What to keep of a post for the sake of its replies."""
    post = conversation.post
    text = None if post.status == "deleted" else post.text
    return Turn(post.id, text, prior_id(post), conversation.thread_id, post.created, post.author)


def _ancestor(post: Post, ancestor_id: str, lookup: Lookup) -> Turn | None:
    turn = lookup(ancestor_id)
    if turn is None:
        name = post_name(ancestor_id)
        turn = next((turn for turn in post.embedded if post_name(turn.id) == name), None)
    if turn is None or turn.created is None or post.created is None:
        return turn
    return turn if post.created - turn.created <= CONTEXT_WINDOW else None


def _readable(turn: Turn | None) -> Turn | None:
    return None if turn is None or turn.text is None else turn
