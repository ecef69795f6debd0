"""Filters by community, date and track."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from deadpan.context import CONTEXT_WINDOW
from deadpan.records import Post
from deadpan.tracks.matching import Tracks
from deadpan.tracks.query import community_key


@dataclass(frozen=True)
class Filters:
    """The posts to score. Those left out still serve as context, so no verdict changes."""

    #: As `community_key` spells them. Empty for all.
    communities: frozenset[str] = frozenset()
    #: Seconds since the epoch. `since` is included and `until` is not.
    since: float | None = None
    until: float | None = None
    #: Whether to ignore removals.
    keep_deleted: bool = False
    tracks: Tracks = field(default_factory=Tracks)

    @classmethod
    def of(
        cls,
        communities: Iterable[str],
        since: float | None,
        until: float | None,
        keep_deleted: bool,
        tracks: Iterable[str] = (),
    ) -> Self:
        """Take communities as people type them: `College`, `r/college`, `college,nyc`."""
        names = (name for listed in communities for name in listed.split(","))
        chosen = frozenset(map(community_key, names))
        return cls(chosen, since, until, keep_deleted, Tracks.from_flags(tracks))

    def includes(self, post: Post) -> bool:
        """Whether a post is in the communities and the dates."""
        if self.communities and community_key(post.community or "") not in self.communities:
            return False
        if post.created is None:
            return self.since is None and self.until is None
        return self._in_dates(post.created, 0)

    def may_need(self, post: Post) -> bool:
        """Whether a post could matter at all. A huge dump is cut down by this as it is read."""
        if post.source != "reddit":  # Elsewhere replies cross communities and inherit threads.
            return True
        community = post.community
        if self.communities and community and community_key(community) not in self.communities:
            return False
        return post.created is None or self._in_dates(post.created, CONTEXT_WINDOW)

    def _in_dates(self, created: float, margin: float) -> bool:
        return (self.since is None or created >= self.since - margin) and (
            self.until is None or created < self.until + margin
        )
