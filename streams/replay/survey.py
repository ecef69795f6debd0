"""The first pass over the input: accounts for every record and notes where each post belongs.

A long file that is in time order is not copied: `Run` says how to read it again. Everything else
goes to the `spool` table, from which SQLite sorts it on disk.
"""

import math
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.records import Notice, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats.feed import Position
from deadpan.streams.formats.fields import content_id, is_rounded
from deadpan.streams.formats.limits import AMBIGUOUS_DATE, NOT_UTF8
from deadpan.streams.replay.filters import Filters
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.arrivals import UnrecognisedError, read_feed
from deadpan.streams.sources.opening import FileFeed, open_feed, text_decoder

#: A time, and what orders records that share it.
Key = tuple[float, str]

#: Copying this many posts of a file costs less than opening it twice.
SPOOLED_HEAD = 50_000

_SCHEMA = (
    "CREATE TABLE posts (id TEXT PRIMARY KEY, time REAL, tie TEXT, file INT, checksum INT)"
    " WITHOUT ROWID",
    "CREATE TABLE spool (time REAL, tie TEXT, record BLOB)",
    "CREATE TABLE erasures (id TEXT PRIMARY KEY, file INT) WITHOUT ROWID",
    # The posts in a run that are not part of it: repeats, and those out of order.
    "CREATE TABLE gaps (number INTEGER PRIMARY KEY)",
)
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
    #: Posts in order, less those out of order. Far below zero, reading again is not worth it.
    balance: int = 0


def key_of(post: Post, number: int) -> Key:
    """Posts of the same second go by id, so that the order of the files changes nothing."""
    if post.created is None:
        return math.inf, f"{number:016}"
    return post.created, f"{len(post.id):03}{post.id}"


class Survey:
    """Reads every file once."""

    def __init__(
        self, database: sqlite3.Connection, reading: Reading, account: Account, filters: Filters
    ) -> None:
        text_decoder(reading.encoding)  # A misspelt name is one mistake, not one for each file.
        self.runs: list[Run] = []
        #: The distinct posts that the filters include.
        self.selected = 0
        self.has_undated_replies = False
        self._execute = database.execute
        self._reading = reading
        self._account = account
        self._filters = filters
        self._number = 0
        self._files = 0
        self._any_erasures = False
        for statement in _SCHEMA:
            database.execute(statement)

    def read(self, path: Path, required: bool, on_bytes: Callable[[int], object]) -> None:
        """Take in one file. What is wrong with it goes to the account."""
        self._files += 1
        try:
            with open_feed(path, self._reading.encoding) as feed:
                self._read(feed, on_bytes)
        except DeadpanError as error:
            if required or not isinstance(error, UnrecognisedError):
                self._account.problems.append(str(error))
            else:
                self._account.warn("skipped, since it holds no posts", str(path))

    def erased(self) -> Iterator[str]:
        """The ids that delete notices name."""
        return (post_id for (post_id,) in self._execute("SELECT id FROM erasures"))

    def is_erased(self, post_id: str) -> bool:
        """Whether a delete notice anywhere in the input names this post."""
        return self._erasing_file(post_id) is not None

    def _erasing_file(self, post_id: str) -> int | None:
        if not self._any_erasures:
            return None
        row = self._execute("SELECT file FROM erasures WHERE id = ?", (post_id,)).fetchone()
        return None if row is None else int(row[0])

    def _read(self, feed: FileFeed, on_bytes: Callable[[int], object]) -> None:
        account = self._account
        head_end = self._number + SPOOLED_HEAD
        run = None
        latest = math.inf
        needs_flag: Reject | None = None
        reported = 0
        for records in read_feed(feed, self._reading):
            account.read += len(records)
            for record in records:
                if isinstance(record, Post):
                    self._post(record, run, feed)
                    latest = math.inf if record.created is None else record.created
                elif isinstance(record, Notice):
                    self._notice(record, latest)
                else:
                    account.reject(record)
                    if needs_flag is None and record.reason in (NOT_UTF8, AMBIGUOUS_DATE):
                        needs_flag = record
            if run is None and feed.rereadable and self._number >= head_end:
                run = Run(feed.path, feed.position, self._number)
                self.runs.append(run)
            if feed.bytes_read > reported:
                on_bytes(feed.bytes_read - reported)
                reported = feed.bytes_read
        if needs_flag is not None:
            # The cause is in how the file was saved, so the posts that were read are a part only.
            raise DeadpanError(f"{needs_flag.origin}: {needs_flag.reason}.")

    def _notice(self, notice: Notice, latest: float) -> None:
        self._account.notices[notice.kind] += 1
        if notice.erases is not None:
            self._any_erasures = True
            row = (notice.erases, self._files)
            self._execute("INSERT OR REPLACE INTO erasures VALUES (?, ?)", row)
            # It has no time of its own, and takes effect where it stood among its file's posts.
            self._spool((latest, "~" if latest < math.inf else f"{self._number:016}"), notice)

    def _post(self, post: Post, run: Run | None, feed: FileFeed) -> None:
        number = self._number
        self._number += 1
        key = key_of(post, number)
        admitted = self._admit(post, key, feed)
        if run is not None and run.balance > -1000:
            if admitted is post and key > run.last_key:
                if run.last < 0:
                    run.first_key = key
                run.last, run.last_key = number, key
                run.balance += 1
                return
            run.balance -= admitted is not None
            self._execute("INSERT INTO gaps VALUES (?)", (number,))
        if admitted is not None:
            self._spool(key, admitted)

    def _admit(self, post: Post, key: Key, feed: FileFeed) -> Post | None:
        """The post as it will be passed on, or None if it is a repeat or of no use."""
        account = self._account
        if not self._filters.may_need(post):
            account.filtered += 1
            return None
        checksum = zlib.crc32(post.text.encode())
        row = (post.id, *key, self._files, checksum)
        if not self._execute("INSERT OR IGNORE INTO posts VALUES (?, ?, ?, ?, ?)", row).rowcount:
            return self._repeat(post, key, checksum, feed)
        if is_rounded(post.id) or is_rounded(post.parent_id):
            account.warn(
                "an id has been rounded (as in 1.5E+18), so the post is scored but not linked. "
                "Export the file again with its ids as text",
                feed.name,
            )
        if post.created is None and post.parent_id is not None:
            self.has_undated_replies = True
        if self._filters.includes(post):
            self.selected += 1
        else:
            account.filtered += 1
        if self._erasing_file(post.id) == self._files:  # Its notice came first, as a daemon sees.
            return replace(post, text="", author=None, status="deleted")
        return post

    def _repeat(self, post: Post, key: Key, checksum: int, feed: FileFeed) -> Post | None:
        query = "SELECT file, checksum FROM posts WHERE id = ?"
        file, first_checksum = self._execute(query, (post.id,)).fetchone()
        if checksum != first_checksum:
            if file != self._files and post.created is None and "~" not in post.id:
                # Data sets number their own rows, so two of them share ids by accident.
                self._account.warn(
                    "an undated post has the id of a different one in another file, so its id "
                    "has been given a suffix",
                    feed.name,
                )
                renamed = f"{post.id}~{content_id({'text': post.text})}"
                return self._admit(replace(post, id=renamed), key, feed)
            self._account.warn(
                "a repeated id has a different text, and the first was kept. If these are not "
                "edits, name the right column with --id-column",
                feed.name,
            )
        self._account.repeats += 1
        return None

    def _spool(self, key: Key, record: Post | Notice) -> None:
        self._execute("INSERT INTO spool VALUES (?, ?, ?)", (*key, _encode(record)))
