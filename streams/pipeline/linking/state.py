"""The layout of thread state in a key-value store."""

from collections.abc import Iterable
from typing import Protocol

from deadpan.errors import DeadpanError

#: Followed by a post's id: its `Turn`, or `ERASED` if only its delete notice has come.
TURN = b"t"
#: Followed by a post's id: the `Post`, while it waits for its parent.
WAITING = b"w"
#: Followed by a number and a source: turns that arrived together, and are evicted together.
COHORT = b"c"
CLOCKS = b"k"
VERSION = b"v"

ERASED = b"\xc0"
FORMAT = 1

#: Values to write, or None to delete, in an order of which any first part is safe to keep.
Changes = dict[bytes, bytes | None]


class State(Protocol):
    """What has been committed so far."""

    def get(self, key: bytes) -> bytes | None:
        """The value of a key."""

    def scan(self, prefix: bytes) -> Iterable[bytes]:
        """The values of the keys that begin with `prefix`."""


def check_format(found: bytes | None, what: str) -> None:
    """Refuse what a later release wrote."""
    if found is not None and int(found) > FORMAT:
        raise DeadpanError(
            f"{what} was written by a newer Deadpan (format {int(found)}; this one reads up to "
            f"{FORMAT}). Upgrade to use it."
        )
