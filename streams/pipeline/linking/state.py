"""The layout of thread state in a key-value store."""

from collections.abc import Iterable
from typing import Protocol

from deadpan.errors import DeadpanError

#: Followed by `entries.key_of` a name: its `Entry`. In format 1, by a post's id: its `Turn`.
ENTRY = b"t"
#: Followed by the same: the `Post`, while it waits for its parent.
WAITING = b"w"
#: Followed by a number and a source: entries that arrived together, and are evicted together.
COHORT = b"c"
#: Followed by a removed author's hash, which is also the value, until their posts are overwritten.
SWEEP = b"s"
CLOCKS = b"k"
VERSION = b"v"

#: In place of the turn of a post whose delete notice came first.
FORMAT_1_ERASED = b"\xc0"
FORMAT = 2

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
