"""Parquet files, whose rows are read as the JSON records that they would otherwise be."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from deadpan.errors import DeadpanError
from deadpan.streams.formats.fields import Record

MAGIC = b"PAR1"
#: A key in the metadata of the tables that `deadpan export` writes.
EXPORTED = b"deadpan.export"
_BATCH_ROWS = 256
_METADATA_BYTES = 2**16


def is_whole(file: BinaryIO) -> bool:
    """Whether a file has been written to its end."""
    file.seek(max(len(MAGIC), file.seek(0, io.SEEK_END) - len(MAGIC)))
    return file.read() == MAGIC


def is_exported(file: BinaryIO) -> bool:
    """Whether it holds Deadpan's own verdicts. Metadata comes last, and is not compressed."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - _METADATA_BYTES))
    return bytes([len(EXPORTED)]) + EXPORTED in file.read()


def read_rows(file: BinaryIO, name: str, skip: int = 0) -> Iterator[Record]:
    """The rows after the first `skip`, a few at a time. Times become ISO dates."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        first = 0
        while first < table.num_row_groups and table.metadata.row_group(first).num_rows <= skip:
            skip -= table.metadata.row_group(first).num_rows
            first += 1
        groups = range(first, table.num_row_groups)
        columns = [field.name for field in table.schema_arrow if not _is_vector(field.type)]
        for batch in table.iter_batches(_BATCH_ROWS, groups, columns, use_threads=False):
            wanted, skip = batch.slice(min(skip, len(batch))), max(0, skip - len(batch))
            cells = [_values(column) for column in wanted.columns]
            yield from (
                dict(zip(batch.schema.names, row, strict=True)) for row in zip(*cells, strict=True)
            )
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise DeadpanError(
            f"{name} is a Parquet file that is damaged or incomplete ({str(error)[:200].strip()}). "
            "Fetch it again."
        ) from error


def _is_vector(kind: Any) -> bool:
    """An embedding is no use here, and costs far more to convert than a post."""
    import pyarrow as pa

    return bool(pa.types.is_floating(getattr(kind, "value_type", pa.null())) and kind.num_fields)


def _values(column: Any) -> Any:
    import pyarrow as pa

    kind = _readable(column.type)
    values = (column if kind == column.type else column.cast(kind, safe=False)).to_pylist()
    if pa.types.is_string(kind) or pa.types.is_integer(kind):
        return values
    return _without_bytes(msgspec.to_builtins(values, builtin_types=(bytes,)))


def _readable(kind: Any) -> Any:
    """Python's times stop at microseconds, and pandas writes nanoseconds."""
    import pyarrow as pa

    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_time64(kind):
        return pa.time64("us")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_readable(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_readable(kind.value_type))
    return kind


def _without_bytes(value: Any) -> Any:
    """Hive and Impala write text as bytes. Pictures are bytes too, and are dropped."""
    if isinstance(value, bytes):
        return None if b"\0" in value else value.decode(errors="replace")
    if isinstance(value, dict):
        return {key: _without_bytes(inner) for key, inner in value.items()}
    return list(map(_without_bytes, value)) if isinstance(value, list | tuple) else value
