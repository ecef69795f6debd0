"""Keeps what has been told, and what is still to be delivered, in the verdict database."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from deadpan.notifications.messages import QUOTES, Message, Quote
from deadpan.store import Store
from deadpan.store.rows import AMONG, as_json


class Episode(Struct):
    """A rise that has been told. Times are in epoch seconds."""

    #: The length of the window in which it was found.
    window: int
    #: When it was last seen to go on.
    seen: int


class Era(Struct):
    """Posts are compared only with others that were chosen and scored in the same way."""

    way: str
    #: When the way last changed. 0 if it never has.
    began: int = 0


class TrackMemory(Struct):
    eras: dict[str, Era] = {}
    episodes: dict[str, Episode] = {}
    told: int = 0


class Memory(Struct):
    """What keeps one event from giving a second message."""

    tracks: dict[str, TrackMemory] = {}
    #: The sources whose outage has been told.
    down: list[str] = []
    #: The end of the last day that had its digest.
    digest: int | None = None


class Waiting(NamedTuple):
    number: int
    message: Message
    failures: int


class Outbox:
    """Any method may raise `StoreUnavailable`, and can then be called again."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def memory(self) -> Memory:
        found = self._store.query("SELECT memory FROM notified")
        return msgspec.json.decode(found[0][0], type=Memory) if found else Memory()

    def add(
        self, messages: Sequence[Message], addresses: Sequence[str], memory: Memory, now: float
    ) -> None:
        """One transaction, so that a kill leaves an event either told or still to be found."""
        rows = [(key, as_json(each), now, now) for each in messages for key in addresses]
        with self._store.transaction() as db:
            db.execute("INSERT OR REPLACE INTO notified VALUES (1, ?)", (as_json(memory),))
            db.conn.executemany("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, 0)", rows)

    def next_due(self, address: str, now: float) -> Waiting | None:
        """The oldest that is due. One that a service always refuses does not hold up the rest."""
        found = self._store.query(
            "SELECT seq, message, failures FROM outbox WHERE address = ? AND due <= ?"
            " ORDER BY seq LIMIT 1",
            (address, now),
        )
        if not found:
            return None
        number, message, failures = found[0]
        return Waiting(number, msgspec.json.decode(message, type=Message), failures)

    def count(self, address: str) -> int:
        query = "SELECT count(*) FROM outbox WHERE address = ?"
        return int(self._store.query(query, (address,))[0][0])

    def quotes(self, message: Message) -> list[Quote]:
        """Read at each attempt, so that a post which has been erased or edited is passed over."""
        found = self._store.query(
            f"SELECT seq, text, at FROM verdicts WHERE seq {AMONG} AND NOT erased",
            (as_json(message.posts),),
        )
        left = {seq: Quote(text, at) for seq, text, at in found}
        return [left[seq] for seq in message.posts if seq in left][:QUOTES]

    def remove(self, number: int) -> None:
        with self._store.transaction() as db:
            db.execute("DELETE FROM outbox WHERE seq = ?", (number,))

    def put_off(self, number: int, until: float) -> None:
        with self._store.transaction() as db:
            change = "UPDATE outbox SET due = ?, failures = failures + 1 WHERE seq = ?"
            db.execute(change, (until, number))

    def expire(self, made_before: float) -> int:
        """Give up old messages, those for addresses that are no longer in use among them."""
        if not self._store.query("SELECT 1 FROM outbox WHERE made < ?", (made_before,)):
            return 0
        with self._store.transaction() as db:
            return db.execute("DELETE FROM outbox WHERE made < ?", (made_before,)).rowcount
