"""Thread state in a Faust table on RocksDB.

Faust opens the partitions and recovers them from the changelog. Writes go round `table[key] =`,
which cannot be used on a batch and does not wait for the changelog, and so use its private parts.
"""

import asyncio
import shutil
from collections.abc import Iterable, Iterator
from typing import Any

import faust
import rocksdict
from faust.stores.rocksdb import RocksDBOptions

from deadpan.streams.kafka.topics import TABLE
from deadpan.streams.pipeline.linking.state import Changes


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

    def __init__(self, store: Any, partition: int) -> None:
        self._store = store
        self._partition = partition

    def get(self, key: bytes) -> bytes | None:
        """The value of a key."""
        value: bytes | None = self._store._db_for_partition(self._partition).get(key)
        return value

    def scan(self, prefix: bytes) -> Iterator[bytes]:
        """The values of the keys that begin with `prefix`."""
        for key, value in self._store._db_for_partition(self._partition).items(from_key=prefix):
            if not key.startswith(prefix):
                return
            yield value

    def apply(self, changes: Changes, offsets: Iterable[range]) -> None:
        """Write changes that the changelog already holds, at these offsets."""
        db = self._store._db_for_partition(self._partition)
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        # After a gap, another worker has written too. The next recovery must read from there.
        last = int(db.get(self._store.offset_key) or -1)
        for written in offsets:
            if written.start == last + 1:
                last = written[-1]
                batch.put(self._store.offset_key, b"%d" % last)
        db.write(batch)


class ThreadTable:
    """Make it before the app starts."""

    def __init__(self, app: faust.App, partitions: int) -> None:
        self._partitions = partitions
        table: Any = app.Table(TABLE, key_type=bytes, value_type=bytes, partitions=partitions)
        self._store = table.data
        self._store.rocksdb_options = _SmallRocksDB(
            max_open_files=256,
            write_buffer_size=8 << 20,
            block_cache_size=8 << 20,
            bloom_filter_size=10,
        )

    def partition(self, number: int) -> TablePartition:
        """A partition that this worker owns."""
        return TablePartition(self._store, number)

    async def scrub(self) -> None:
        """Rid the disk of erased text, and of partitions that have moved to other workers."""
        for number in range(self._partitions):
            if number not in self._store._dbs:
                shutil.rmtree(self._store.partition_path(number), ignore_errors=True)
        for number in range(self._partitions):
            if number in self._store._dbs:
                await asyncio.to_thread(self._store._dbs[number].compact_range, None, None)
