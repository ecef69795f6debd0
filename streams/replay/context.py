"""Gives the posts of a timeline their prior turns."""

import sqlite3
from collections.abc import Iterator
from itertools import islice

import msgspec

from deadpan.context import CONTEXT_WINDOW, as_turn, find_context
from deadpan.records import Conversation, Post, Turn
from deadpan.settings.reading import Reading
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.ordering import Timeline
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.files import Paths, find_files
from deadpan.streams.sources.scratch import scratch_database

BATCH_SIZE = 256
_BATCHES_BETWEEN_SWEEPS = 200

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Turn).decode


def read_conversations(
    paths: Paths, reading: Reading | None = None, account: Account | None = None
) -> Iterator[list[Conversation]]:
    """`read_ordered`, in batches, with each post's context. Authors are still as given."""
    account = account or Account()
    with scratch_database() as database:
        timeline = Timeline(database, find_files(paths), reading or Reading(), account, Filters())
        yield from link_timeline(database, timeline)
    account.raise_problems()


def link_timeline(database: sqlite3.Connection, timeline: Timeline) -> Iterator[list[Conversation]]:
    """Link every post, keeping on disk the turns that a reply to come may need."""
    turns = _Turns(database)
    records = iter(timeline)
    batches = 0
    while chunk := list(islice(records, BATCH_SIZE)):
        batch = []
        for record in chunk:
            if isinstance(record, Post):
                conversation = find_context(record, turns.get)
                turns.put(as_turn(conversation))
                batch.append(conversation)
            elif record.erases is not None:
                turns.erase(record.erases)
        if batch:
            yield batch
        batches += 1
        if batches % _BATCHES_BETWEEN_SWEEPS == 0:
            turns.forget_before(timeline.earliest_to_come() - CONTEXT_WINDOW)


class _Turns:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._execute = database.execute
        self._execute("CREATE TABLE turns (id TEXT UNIQUE, created REAL, turn BLOB)")
        self._execute("CREATE INDEX turns_by_age ON turns (created)")

    def get(self, post_id: str) -> Turn | None:
        row = self._execute("SELECT turn FROM turns WHERE id = ?", (post_id,)).fetchone()
        return None if row is None else _decode(row[0])

    def put(self, turn: Turn) -> None:
        row = (turn.id, turn.created, _encode(turn))
        self._execute("INSERT OR REPLACE INTO turns VALUES (?, ?, ?)", row)

    def erase(self, post_id: str) -> None:
        """Also for a post that was never seen, which a later payload may still embed."""
        self.put(msgspec.structs.replace(self.get(post_id) or Turn(post_id, None), text=None))

    def forget_before(self, time: float) -> None:
        self._execute("DELETE FROM turns WHERE created < ?", (time,))
