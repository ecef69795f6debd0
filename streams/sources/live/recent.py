"""The posts that a listener has lately heard or fetched, kept in memory as context."""

import time
from collections import OrderedDict

from deadpan.context import prior_id
from deadpan.records import Notice, Post, Turn

#: Half an hour of Bluesky. Each post also counts for `_OVERHEAD` characters.
_MOST_CHARACTERS, _OVERHEAD = 32 * 2**20, 500
#: A post that a service has not indexed yet may be there by then.
_ABSENT_SECONDS = 30.0
_MOST_ABSENT = 50_000


class RecentPosts:
    """Found by any of their ids. A removal takes a post out at once."""

    def __init__(self) -> None:
        self._posts: OrderedDict[str, Post] = OrderedDict()
        self._ids: dict[str, str] = {}
        self._by_author: dict[str | None, set[str]] = {}
        self._absent: OrderedDict[str, float] = OrderedDict()
        self._characters = 0

    def turn(self, post_id: str) -> Turn | None:
        post = self._posts.get(self._ids.get(post_id, post_id))
        if post is None:
            return None
        return Turn(post_id, post.text, prior_id(post), post.thread_id, post.created, post.author)

    def is_absent(self, post_id: str) -> bool:
        """Whether it has just been removed, or asked for in vain."""
        return self._absent.get(post_id, 0) > time.monotonic()

    def note_absent(self, post_id: str) -> None:
        self._absent[post_id] = time.monotonic() + _ABSENT_SECONDS
        self._absent.move_to_end(post_id)
        if len(self._absent) > _MOST_ABSENT:
            self._absent.popitem(last=False)

    def add(self, post: Post) -> None:
        if known := self._posts.get(post.id):
            if (known.edited or 0) > (post.edited or 0):
                return
            self._forget(post.id)
        if post.status in ("deleted", "repost"):
            return
        self._posts[post.id] = post
        for alias in post.aliases:
            self._ids[alias] = post.id
        self._by_author.setdefault(post.author, set()).add(post.id)
        self._characters += _OVERHEAD + len(post.text)
        while self._characters > _MOST_CHARACTERS:
            self._forget(next(iter(self._posts)))

    def remove(self, notice: Notice) -> None:
        gone = [notice.erases, *notice.aliases] if notice.erases else []
        if notice.erases_author:
            gone += self._by_author.get(notice.erases_author, ())
        for post_id in gone:
            self._forget(self._ids.get(post_id, post_id))
            self.note_absent(post_id)

    def _forget(self, post_id: str) -> None:
        if post := self._posts.pop(post_id, None):
            self._characters -= _OVERHEAD + len(post.text)
            for alias in post.aliases:
                self._ids.pop(alias, None)
            self._by_author[post.author].remove(post_id)
            if not self._by_author[post.author]:
                del self._by_author[post.author]
