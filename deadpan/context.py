"""Gives each post its two prior turns: its parent and its grandparent."""

from collections.abc import Callable, Iterable

from deadpan.records import Conversation, Post, Turn

#: An ancestor is context when it is at most this many seconds older than the reply. The rule is
#: about the pair, so it does not depend on any clock or on when state is evicted.
CONTEXT_WINDOW = 7 * 24 * 3600

#: Finds a kept turn by post id.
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


def find_context(post: Post, lookup: Lookup) -> Conversation:
    """Find one post's context among the kept turns, or else among those in its payload."""
    parent_id = post.parent_id
    if parent_id is None or parent_id == post.id:
        return Conversation(post, post.thread_id or post.id)
    parent = _ancestor(post, parent_id, lookup)
    if parent is None:
        return Conversation(post, post.thread_id or parent_id, complete=False)

    thread_id = post.thread_id or parent.thread_id or parent.parent_id or parent_id
    complete = parent.text is not None
    grandparent = None
    if parent.parent_id is not None and parent.parent_id not in (post.id, parent_id):
        grandparent = _readable(_ancestor(post, parent.parent_id, lookup))
        complete = complete and grandparent is not None
    return Conversation(post, thread_id, _readable(parent), grandparent, complete)


def as_turn(conversation: Conversation) -> Turn:
    """What to keep of a post for the sake of its replies."""
    post = conversation.post
    text = None if post.status == "deleted" else post.text
    return Turn(post.id, text, post.parent_id, conversation.thread_id, post.created)


def _ancestor(post: Post, ancestor_id: str, lookup: Lookup) -> Turn | None:
    turn = lookup(ancestor_id)
    if turn is None:
        turn = next((turn for turn in post.embedded if turn.id == ancestor_id), None)
    if turn is None or turn.created is None or post.created is None:
        return turn
    return turn if post.created - turn.created <= CONTEXT_WINDOW else None


def _readable(turn: Turn | None) -> Turn | None:
    return None if turn is None or turn.text is None else turn
