"""What the listener needs of a service, and what it offers one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from re import Pattern
from typing import Any, ClassVar, Protocol

import msgspec
from msgspec import Struct

from deadpan.records import Gap, Post
from deadpan.settings.reading import Reading
from deadpan.streams.formats.shapes import decode_value
from deadpan.streams.sources.live.client import Client
from deadpan.streams.sources.live.rates import Backoff, Budget
from deadpan.streams.sources.source import Record

#: A reply is waiting for the answer.
LOOKUP_SECONDS = 3.0
_READING = Reading()


class Hole(Struct, frozen=True):
    """Time off the stream, whose posts are still to be fetched."""

    start: float
    end: float
    #: The id after which to go on, for a service that pages by id.
    after: str | None = None


class Cursor(Struct, frozen=True, omit_defaults=True):
    """Where to resume. It is stored in the same transaction as the verdicts before it."""

    #: Up to when the stream has been heard, in seconds since the epoch.
    time: float | None = None
    #: The service's own mark of that place, and the server to which it means something.
    id: str | None = None
    server: str | None = None
    holes: tuple[Hole, ...] = ()


class Interest(Protocol):
    """Which posts will be scored. A listener asks from its own thread."""

    def wants(self, post: Post) -> bool:
        """Whether a post's ancestors are worth fetching."""

    def x_rules(self) -> dict[str, str] | None:
        """Queries in X's language, by name. None leaves the app's rules alone."""


class Everything:
    """An `Interest` in all that a service sends."""

    def wants(self, post: Post) -> bool:
        return True

    def x_rules(self) -> None:
        return None


class Outlet(Protocol):
    """Where a service puts what it hears."""

    #: When `deliver` is called, resuming from this must bring those records again.
    cursor: Cursor

    def connected(self) -> None:
        """The stream is open."""

    async def deliver(self, records: Sequence[Record], sent: float | None = None) -> None:
        """It waits while the pipeline is behind. `sent` is when the service first had them."""

    def report(self, gap: Gap) -> None:
        """Posts are lost. Move the cursor past them before the next `await`."""


class Service(ABC):
    """One service's protocol. Its coroutines raise `Dropped`, and are then tried again."""

    #: Seconds without a heartbeat after which a connection is dead.
    silence: ClassVar[float] = 75.0
    #: After a network's fault, an HTTP error and a 429, unless the answer names a time.
    backoffs: ClassVar = (Backoff(0.25, 60), Backoff(1, 120), Backoff(5, 300))
    #: How long ids gather for one lookup. Longer where calls are scarce.
    gather_seconds: ClassVar[float] = 0.1
    #: The ids that may be looked up. A post's author can make up its parent's.
    valid_id: ClassVar[Pattern[str]]

    #: For logs, metrics and gaps.
    name: str
    token: str | None = None
    #: What to do about a token that is refused.
    token_advice: str | None = None
    #: Why it does not send all that is wanted, though it is connected.
    problem: str | None = None
    connections: Budget
    lookups: Budget
    #: How many ids one lookup takes; 0 if nothing may be fetched.
    lookup_size: int

    @abstractmethod
    async def stream(self, client: Client, outlet: Outlet) -> None:
        """Connect once, from the outlet's cursor, and deliver until the connection ends."""

    @abstractmethod
    async def look_up(self, client: Client, ids: Sequence[str]) -> list[Record]:
        """Those of the posts that are still there."""

    async def fill(self, client: Client, outlet: Outlet, hole: Hole) -> Hole | None:
        """Deliver some of a hole's posts, and return what is left of it."""
        return None

    async def attend(self, client: Client) -> None:
        """Called each second while connected."""
        return

    def decoded(self, value: Any, raw: bytes | None = None) -> list[Record]:
        """What a parsed message or answer holds."""
        return decode_value(value, raw or msgspec.json.encode(value), self.name, _READING)
