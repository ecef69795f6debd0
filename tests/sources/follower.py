"""Takes from followed files as the daemon does, and keeps the bookmarks as its database would."""

import time

from deadpan.records import Post
from deadpan.settings.reading import Reading
from deadpan.streams.sources.following import FollowedFiles
from tests.daemon.harness import PATIENCE


def plain(*numbers):
    return [{"id": str(n), "text": f"Post number {n}.", "created_utc": 1000 + n} for n in numbers]


class Follower:
    def __init__(self, *paths, follow=True, bookmarks=None):
        self.paths, self.follow, self.bookmarks = paths, follow, bookmarks or {}
        self.gaps, self.source = [], None
        self.restart()

    def restart(self):
        if self.source:
            self.source.stop()
        self.source = FollowedFiles(self.paths, Reading(), follow=self.follow)
        self.source.resume(dict(self.bookmarks))

    def take(self, count=None):
        """The next ids, or all that come before the end. What is no post is None."""
        found, deadline = [], time.monotonic() + PATIENCE
        while not self.source.ended if count is None else len(found) < count:
            assert time.monotonic() < deadline, found
            found += self.glance(1000 if count is None else count - len(found))
        return found

    def glance(self, most=1000):
        arrivals = self.source.take(most, 0.05)
        merged = self.bookmarks | arrivals.bookmarks
        self.bookmarks = {key: mark for key, mark in merged.items() if mark}
        self.gaps += arrivals.gaps
        return [int(each.id) if isinstance(each, Post) else None for each in arrivals.records]

    def until(self, condition):
        found, deadline = [], time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, found
            found += self.glance()
        return found

    def settle(self):
        """All that comes until a few looks have found nothing."""
        found, quiet = [], 0
        while quiet < 4:
            more = self.glance()
            found, quiet = found + more, 0 if more else quiet + 1
        return found
