"""The first pass over the input: accounts for every record and notes where each post belongs.

It puts every record to the linker's register, so that it knows each post's winning version, and
its fate, before anything is written. A long file that is in time order is not copied: `Run` says
how to read it again. Everything else goes to the `spool` table, from which SQLite sorts it on disk.
"""

import math
import pickle
import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from deadpan.context import prior_id
from deadpan.errors import DeadpanError
from deadpan.identity import PostKey, in_every_likely_source, post_name
from deadpan.records import Notice, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats.feed import Position
from deadpan.streams.formats.fields import is_rounded
from deadpan.streams.formats.limits import NEEDS_FLAG
from deadpan.streams.pipeline.linking.entries import Entries
from deadpan.streams.pipeline.linking.register import Register
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.state import ScratchState
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.arrivals import UnrecognisedError, read_feed
from deadpan.streams.sources.opening import FileFeed, open_feed, text_decoder

#: A time, and what orders records that share it.
Key = tuple[float, str]
_NEVER: Key = (math.inf, "~")

#: Copying this many posts of a file costs less than opening it twice.
SPOOLED_HEAD = 50_000
#: Files that are read side by side. Each may hold a decompressor's window of 2 GiB.
_MOST_OPEN = 4
_CACHED_ENTRIES = 5000

_SCHEMA = (
    # Posts and notices, by their numbers.
    "CREATE TABLE spool (number INTEGER PRIMARY KEY, time REAL, tie TEXT, record BLOB)",
    "CREATE TABLE notices (record BLOB)",
    "CREATE TABLE rejects (record BLOB)",
    # Whose post each repost repeats. The register knows that only of originals in the input.
    "CREATE TABLE reposts (source, name, author, created, PRIMARY KEY (source, name))",
    # The posts in a run that are not part of it: repeats, old versions, and those out of order.
    "CREATE TABLE gaps (number INTEGER PRIMARY KEY)",
)
_WARNINGS = {
    "namesake": "a post has the id of a different one in another file, so its id has been given "
    "a suffix",
    "conflict": "a repeated id has a different text, and the first was kept. If these are edits, "
    "give them an edited_at. If not, name the right column with --id-column",
}
_encode = msgspec.msgpack.Encoder().encode


@dataclass
class Run:
    """A stretch of a file whose posts, but for its gaps, are already in order."""

    path: Path
    start: Position
    #: The numbers of its first and last posts, counting every post that was read.
    first: int
    last: int = -1
    first_key: Key = (-math.inf, "")
    last_key: Key = (-math.inf, "")
    #: It must end before this, where too many other runs are being read.
    limit: Key = _NEVER
    #: Posts in order, less those out of order. Far below zero, reading again is not worth it.
    balance: int = 0


def key_of(source: str, post_id: str, created: float | None, number: int) -> Key:
    """Posts of the same second go by id, so that the order of the files changes nothing."""
    if created is None:
        return math.inf, f"{number:016}"
    name = post_name(post_id)
    return created, f"{len(name):03}{name} {source}"


class Survey:
    """Reads every file once. Call `finish` after the last."""

    def __init__(
        self, database: sqlite3.Connection, reading: Reading, account: Account, filters: Filters
    ) -> None:
        text_decoder(reading.encoding)  # A misspelt name is one mistake, not one for each file.
        self.runs: list[Run] = []
        #: About how many distinct posts the filters include.
        self.selected = 0
        self.has_undated_replies = False
        self._state = ScratchState(database, "posts")
        self._entries = Entries(self._state)
        self.register = Register(self._entries, keep_deleted=filters.keep_deleted)
        self._execute = database.execute
        self._reading = reading
        self._account = account
        self._filters = filters
        self._number = 0
        #: Notices are numbered apart from posts, and below them.
        self._notices = 0
        self._leading_notices = 0
        #: The time of the file's latest new post, if it has had one.
        self._latest: float | None = None
        for statement in _SCHEMA:
            database.execute(statement)

    def read(self, path: Path, required: bool, on_bytes: Callable[[int], object]) -> None:
        """Take in one file. What is wrong with it goes to the account."""
        self._latest, self._leading_notices = None, self._notices
        try:
            with open_feed(path, self._reading.encoding) as feed:
                self._read(feed, on_bytes)
        except DeadpanError as error:
            if required or not isinstance(error, UnrecognisedError):
                self._account.problems.append(str(error))
            else:
                self._account.warn("skipped, since it holds no posts", str(path))

    def finish(self) -> None:
        """Hand on the rejects, now that it is known whose text must not be kept."""
        register = self.register
        for (stored,) in self._execute("SELECT record FROM rejects"):
            reject: Reject = pickle.loads(stored)
            source = reject.source
            removed = any(register.id_is_removed(source, each) for each in reject.post_ids) or any(
                register.author_is_removed(source, author, None) for author in reject.authors
            )
            self._account.reject(Reject(reject.reason, reject.origin, b"") if removed else reject)
            self.bound_memory()

    def notices(self) -> Iterator[Notice]:
        """Every removal, and what else the input says of posts that may be stored already."""
        decode = msgspec.msgpack.Decoder(Notice).decode
        return (decode(record) for (record,) in self._execute("SELECT record FROM notices"))

    def removed_among(self, posts: Iterable[Post]) -> set[PostKey]:
        """Those that a notice anywhere in the input reaches."""
        register = self.register
        return {
            (post.source, post.id)
            for post in (posts if self._notices else ())
            if (entry := register.find(post.source, post.id))
            and register.post_is_removed(post, entry)
        }

    def is_removed(self, source: str, post_id: str) -> bool:
        """As `removed_among`, for a post of which only the id is in hand."""
        register = self.register
        if not self._notices:
            return False
        query = "SELECT author, created FROM reposts WHERE source = ? AND name = ?"
        repost = self._execute(query, (source, post_name(post_id))).fetchone()
        return register.id_is_removed(source, post_id) or (
            repost is not None and register.author_is_removed(source, *repost)
        )

    def bound_memory(self) -> None:
        """Call it now and then while using the register, when no entry is in hand."""
        if len(self._entries) >= _CACHED_ENTRIES:
            self._state.write(self._entries.take_changes()[1])

    def _read(self, feed: FileFeed, on_bytes: Callable[[int], object]) -> None:
        head_end = self._number + SPOOLED_HEAD
        run = None
        needs_flag: Reject | None = None
        reported = 0
        for records in read_feed(feed, self._reading):
            self._account.read += len(records)
            for record in records:
                if isinstance(record, Post):
                    self._post(record, run, feed)
                elif isinstance(record, Notice):
                    self._account.notices[record.kind] += 1
                    for notice in in_every_likely_source(record) if record.has_effect else ():
                        self._spool_notices(self.register.note(notice))
                else:
                    # Not MessagePack, which cannot hold a file name that is not Unicode.
                    self._execute("INSERT INTO rejects VALUES (?)", (pickle.dumps(record),))
                    if needs_flag is None and record.reason in NEEDS_FLAG:
                        needs_flag = record
            self.bound_memory()
            if run is None and feed.rereadable and self._number >= head_end:
                run = Run(feed.path, feed.position, self._number)
                self.runs.append(run)
            if feed.bytes_read > reported:
                on_bytes(feed.bytes_read - reported)
                reported = feed.bytes_read
        self._account.note_columns(feed.columns, feed.name)
        if needs_flag is not None:
            # The cause is in how the file was saved, so the posts that were read are a part only.
            raise DeadpanError(f"{needs_flag.origin}: {needs_flag.reason}.")

    def _post(self, post: Post, run: Run | None, feed: FileFeed) -> None:
        number = self._number
        self._number += 1
        admitted = self._admit(post, number, feed)
        key = key_of(post.source, (admitted or post).id, post.created, number)
        if run is not None and run.balance > -1000:
            if run.last < 0:
                run.first_key, run.limit = key, self._first_crowded(key)
            if admitted is post and run.last_key < key < run.limit:
                run.last, run.last_key = number, key
                run.balance += 1
                return
            run.balance -= admitted is not None
            self._execute("INSERT INTO gaps VALUES (?)", (number,))
        if admitted is not None:
            self._spool(number, key, admitted)

    def _first_crowded(self, since: Key) -> Key:
        """The first moment, from `since` on, at which no further file may be open."""
        others = [run for run in self.runs if run.last_key >= since]
        ends = sorted(run.last_key for run in others)
        starts = enumerate(sorted(max(run.first_key, since) for run in others), 1)
        crowded = (at for begun, at in starts if begun - bisect_left(ends, at) >= _MOST_OPEN)
        return next(crowded, _NEVER)

    def _admit(self, post: Post, number: int, feed: FileFeed) -> Post | None:
        """The post as it will be passed on, or None if it is a repeat or of no use."""
        account = self._account
        if not self._filters.may_need(post):
            account.filtered += 1
            return None
        admission = self.register.admit(post)
        outcome, post, entry = admission.outcome, admission.post, admission.entry
        if admission.notices:
            self._spool_notices(admission.notices)
        if outcome in _WARNINGS:
            account.warn(_WARNINGS[outcome], f"{feed.name}, id {post.id}")
        if outcome in ("repeat", "conflict"):
            account.repeats += 1
            return None
        if outcome == "newer":
            account.repeats += 1
            self._execute("DELETE FROM spool WHERE number = ?", (entry.number,))
            self._execute("INSERT OR IGNORE INTO gaps VALUES (?)", (entry.number,))
            if entry.erased and not admission.notices:  # The version that said so is not passed on.
                self._spool_notices([Notice("delete", post.source, post.id)])
        else:
            self.selected += self._filters.includes(post) and self._filters.tracks.wants(post)
            if self._latest is None:
                self._put_notices_first()
            self._latest = math.inf if post.created is None else post.created
        entry.number = number
        if post.repost_author is not None:
            repost = (post.source, post_name(post.id), post.repost_author, post.created)
            self._execute("REPLACE INTO reposts VALUES (?, ?, ?, ?)", repost)
        if is_rounded(post.id) or is_rounded(post.parent_id):
            account.warn(
                "an id has been rounded (as in 1.5E+18), so the post is scored but not linked. "
                "Export the file again with its ids as text",
                f"{feed.name}, id {post.id}",
            )
        if post.created is None and prior_id(post) is not None:
            self.has_undated_replies = True
        return post

    def _put_notices_first(self) -> None:
        """Notices take effect last in a file of their own, and first at the head of any other."""
        self._execute(
            "UPDATE spool SET time = ? WHERE number BETWEEN ? AND ?",
            (-math.inf, -self._notices, -self._leading_notices - 1),
        )

    def _spool_notices(self, notices: Sequence[Notice]) -> None:
        """A notice has no time, and takes effect where it stood among its file's posts."""
        time = math.inf if self._latest is None else self._latest
        tie = f"{self._number - 1:016}~" if self._latest == math.inf else "~"
        for notice in notices:
            self._notices += 1
            self._spool(-self._notices, (time, tie), notice)
            self._execute("INSERT INTO notices VALUES (?)", (_encode(notice),))

    def _spool(self, number: int, key: Key, record: Post | Notice) -> None:
        self._execute("INSERT INTO spool VALUES (?, ?, ?, ?)", (number, *key, _encode(record)))
