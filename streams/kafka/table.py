"""Thread state in a Faust table on RocksDB.

Faust opens the partitions and recovers them from the changelog. Writes go round `table[key] =`,
which cannot be used on a batch and does not wait for the changelog.
"""

import asyncio
import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from typing import Any

import faust
import rocksdict
from faust.stores.rocksdb import RocksDBOptions

from deadpan.streams.kafka.internals import Databases
from deadpan.streams.kafka.topics import DAY_MS, TABLE, TOMBSTONE_MS
from deadpan.streams.pipeline.linking.state import Changes

#: The id of the changelog that a database follows. Like Faust's offset, it is not logged.
_CHANGELOG_KEY = b"__deadpan\0changelog__"
#: When a database was last known to lack nothing that the changelog had. It is not logged either.
_IN_STEP_KEY = b"__deadpan\0in step__"
#: Any longer, and the changelog may drop a tombstone before recovery has read it.
_LONGEST_ABSENCE_SECONDS = (TOMBSTONE_MS - DAY_MS) / 1000
_BATCH_BYTES = 1 << 20

logger = logging.getLogger(__name__)


class _SmallRocksDB(RocksDBOptions):
    """Faust's defaults allow each partition more than 2 GiB of memory."""

    def as_options(self) -> Any:
        options = super().as_options()
        options.set_compression_type(rocksdict.DBCompressionType.lz4())
        options.set_keep_log_file_num(2)
        options.set_max_log_file_size(1 << 20)
        return options


class TablePartition:
    """One partition of a Faust table on RocksDB, as a `linking.state.State`."""

    def __init__(self, databases: Databases, number: int) -> None:
        self._databases = databases
        self._number = number

    @property
    def next_offset(self) -> int:
        """The first offset of the changelog that is not known to have been applied."""
        return int(self.get(self._databases.offset_key) or -1) + 1

    def get(self, key: bytes) -> bytes | None:
        """The value of a key."""
        value: bytes | None = self._db.get(key)
        return value

    def scan(self, prefix: bytes) -> Iterator[bytes]:
        """The values of the keys that begin with `prefix`."""
        for key, value in self._db.items(from_key=prefix):
            if not key.startswith(prefix):
                return
            yield value

    def apply(self, changes: Changes, offsets: Iterable[range] = ()) -> None:
        """Write changes that the changelog already holds, at these offsets."""
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        # After a gap, another worker has written too. The next recovery must read from there.
        expected = self.next_offset
        for written in offsets:
            if written.start == expected:
                expected = written.stop
                batch.put(self._databases.offset_key, b"%d" % written[-1])
                batch.put(_IN_STEP_KEY, b"%d" % time.time())
        self._db.write(batch)

    def attach(self, changelog_id: str, end: int, *, up_to_date: bool) -> bool:
        """Before recovery, make ready to follow this changelog, which ends at `end`.

        If it is not the one that was followed so far, and what is here is the best that is left,
        returns True: log all the `contents` then, and call `follow`.
        """
        followed = self.get(_CHANGELOG_KEY)
        if self.next_offset <= end and followed in (None, changelog_id.encode()):
            if self.next_offset < end and not up_to_date and self._long_out_of_step:
                logger.info("Reading old thread state afresh", extra={"partition": self._number})
                self._clear()
            self.follow(changelog_id)
            return False
        keep = up_to_date or not end
        if not keep:  # Another worker has written it back, and knew better.
            self._clear()
        details = {"partition": self._number, "outcome": "written back" if keep else "replaced"}
        logger.warning("The changelog of the thread state here was deleted", extra=details)
        self.apply({self._databases.offset_key: b"-1"})
        self.follow("none" if keep else changelog_id)
        return keep

    def follow(self, changelog_id: str) -> None:
        """Note that this changelog holds all that is here."""
        self.apply({_CHANGELOG_KEY: changelog_id.encode()})

    def contents(self) -> Iterator[Changes]:
        """All the state, a modest amount at a time."""
        changes: Changes = {}
        size = 0
        for key, value in self._db.items():
            if key not in (_CHANGELOG_KEY, _IN_STEP_KEY, self._databases.offset_key):
                changes[key] = value
                size += len(key) + len(value)
            if size >= _BATCH_BYTES:
                yield changes
                changes, size = {}, 0
        if changes:
            yield changes

    def _clear(self) -> None:
        """Have recovery read the whole changelog. If cut short, the next `attach` does it again."""
        for changes in self.contents():
            self.apply(dict.fromkeys(changes))
        self.apply({self._databases.offset_key: b"-1", _IN_STEP_KEY: b"%d" % time.time()})

    @property
    def _long_out_of_step(self) -> bool:
        in_step = self.get(_IN_STEP_KEY)
        return in_step is not None and time.time() - int(in_step) > _LONGEST_ABSENCE_SECONDS

    @property
    def _db(self) -> Any:
        return self._databases.open(self._number)


class ThreadTable:
    """Make it before the app starts."""

    def __init__(self, app: faust.App, partitions: int) -> None:
        self._partitions = partitions
        table: Any = app.Table(TABLE, key_type=bytes, value_type=bytes, partitions=partitions)
        table.data.rocksdb_options = _SmallRocksDB(
            max_open_files=256,
            write_buffer_size=8 << 20,
            block_cache_size=8 << 20,
            bloom_filter_size=10,
        )
        self._databases = Databases(table)

    def partition(self, number: int) -> TablePartition:
        """A partition that this worker owns."""
        return TablePartition(self._databases, number)

    async def take_up(self, number: int, generation: int) -> TablePartition:
        """A partition that has just been assigned to this worker."""
        await self._databases.open_when_free(number, generation)
        return self.partition(number)

    async def scrub(self) -> None:
        """Rid the disk of erased text, and of partitions that have moved to other workers."""
        databases = self._databases
        for number in range(self._partitions):
            if not databases.is_open(number):
                shutil.rmtree(databases.folder(number), ignore_errors=True)
        for number in range(self._partitions):
            if databases.is_open(number):
                await asyncio.to_thread(databases.open(number).compact_range, None, None)
