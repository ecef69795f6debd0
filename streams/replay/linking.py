"""Feeds a timeline to the daemon's linker."""

import sqlite3
from collections.abc import Iterator

from msgspec.structs import replace

from deadpan.authors import pseudonymise, pseudonymise_notice
from deadpan.identity import PostKey
from deadpan.records import Conversation, Post
from deadpan.settings.daemon import Daemon
from deadpan.settings.reading import Reading
from deadpan.streams.pipeline.limits import batches, record_bytes
from deadpan.streams.pipeline.linking.eviction import DAY
from deadpan.streams.pipeline.linking.linker import Linker
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.ordering import Timeline
from deadpan.streams.replay.state import ScratchState
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.files import Paths, find_files
from deadpan.streams.sources.scratch import scratch_database

#: A replay has no running time, so state is evicted by the posts' dates alone.
_SETTINGS = Daemon(state_grace_minutes=0)


def read_conversations(
    paths: Paths, reading: Reading | None = None, account: Account | None = None
) -> Iterator[list[Conversation]]:
    """`read_ordered`, in batches, with each post's context. Authors are still as given."""
    account = account or Account()
    with scratch_database() as database:
        timeline = Timeline(database, find_files(paths), reading or Reading(), account, Filters())
        yield from link_timeline(database, timeline, account)
    account.raise_problems()


def link_timeline(
    database: sqlite3.Connection,
    timeline: Timeline,
    account: Account,
    author_key: bytes | None = None,
) -> Iterator[list[Conversation]]:
    """Link every post. One that a removal anywhere in the input reaches is marked `erased`."""
    survey, state = timeline.survey, ScratchState(database, "threads")
    linker = Linker(state, _SETTINGS, in_order=True, keep_deleted=timeline.filters.keep_deleted)
    for records in batches(timeline, record_bytes):
        removed = survey.removed_among(each for each in records if isinstance(each, Post))
        if author_key is not None:
            records = [
                pseudonymise(each, author_key)
                if isinstance(each, Post)
                else pseudonymise_notice(each, author_key)
                for each in records
            ]
        # Dates more than a day past `now` move no clock, so nothing that is needed is evicted.
        step = linker.link(records, now=timeline.earliest_to_come() - DAY)
        state.write(step.changes)
        state.write(linker.tick(0, waited=0).changes)
        # Two posts may have turned out to be one only after both had been counted.
        account.repeats += len(step.repeats)
        if step.conversations:
            yield marked_erased(step.conversations, removed)


def marked_erased(conversations: list[Conversation], removed: set[PostKey]) -> list[Conversation]:
    """With these posts set to be scored and then blanked."""
    return [
        replace(each, post=replace(each.post, erased=True))
        if (each.post.source, each.post.id) in removed
        else each
        for each in conversations
    ]
