"""What the embedded daemon and the publisher ask of a live input."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from deadpan.records import Gap, Notice, Post, Reject

Record = Post | Notice | Reject


@dataclass
class Arrivals:
    """A batch of input."""

    records: list[Record] = field(default_factory=list)
    #: Where to resume once these records are safe. An empty bookmark is to be forgotten.
    bookmarks: dict[str, bytes] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    #: Since when the oldest is known to have waited, in seconds since the epoch.
    at: float = field(default_factory=time.time)
    #: Whether there is a backlog behind it.
    more: bool = False
    #: How much of that backlog is in followed files.
    unread_bytes: int = 0


class Source(Protocol):
    """One thread uses a source."""

    @property
    def ended(self) -> bool:
        """Whether all has been taken, and no more will come."""

    def resume(self, bookmarks: Mapping[str, bytes]) -> None:
        """Start where an earlier run left off."""

    def take(self, most: int, seconds: float) -> Arrivals:
        """About `most` records at most, waiting up to `seconds` for the first."""

    def acknowledge(self) -> None:
        """What was last taken is safe, and its bookmarks are stored."""

    def problems(self) -> list[str]:
        """Why some input is not being read. Any thread may ask."""

    def stop(self) -> None:
        """Read no more. `take` still gives what cannot be read again."""

    def raise_failure(self) -> None:
        """Raise whatever ended an input early."""
