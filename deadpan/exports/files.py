"""Where each table goes, and writing it there as Parquet or CSV."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from deadpan.delimited import never_a_formula
from deadpan.errors import DeadpanError
from deadpan.streams.formats.parquet import EXPORTED
from deadpan.streams.replay.outputs import STANDARD_OUTPUT, holds_data, same_file

TABLES = ("posts", "tags", "series")
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv"}
_NOT_WRITTEN = (
    *(".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xls", ".db", ".sqlite", ".duckdb", ".html"),
    *(".feather", ".arrow", ".rds", ".dta", ".sav", ".gz", ".bz2", ".xz", ".zst", ".zip"),
)
#: Finds, far more quickly, every cell that `never_a_formula` would change, and a few more.
_DOUBTFUL = r"^[\s\pZ=+\-@＝＋－＠]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def plan(
    database: Path, output: Path, tables: Sequence[str], form: str | None, overwrite: bool
) -> tuple[dict[str, Path], str]:
    """Each table's file, and the format. A name that ends as no table's does is a folder's."""
    check_tables(tables)
    suffix = "" if output.is_dir() else output.suffix.lower()
    named = "csv" if output == STANDARD_OUTPUT else _FORMATS.get(suffix)
    if suffix in _NOT_WRITTEN or form not in (None, "parquet", "csv"):
        raise DeadpanError(f"Tables are written as .parquet or .csv, not {suffix or form}.")
    if named is None:
        if output.exists() and not output.is_dir():
            raise DeadpanError(f"{output} is no folder. Name a folder, or a .parquet or .csv file.")
        form = form or "parquet"
        files = {name: output / f"{name}.{form}" for name in tables or TABLES}
    elif form not in (None, named) and output != STANDARD_OUTPUT:
        raise DeadpanError(f"{output} is not a name for a {form} file.")
    elif len(set(tables)) > 1:
        raise DeadpanError("A file holds one table. For several, name a folder as the output.")
    else:
        form = form or named
        files = {tables[0] if tables else output.stem if output.stem in TABLES else "posts": output}
    for path in files.values():
        if same_file(path, database) or path.is_dir():
            raise DeadpanError(f"Cannot write a table in place of {path}.")
        if holds_data(path) and not overwrite:
            raise DeadpanError(f"{path} already exists. Pass --overwrite to replace it.")
    return files, form


def check_tables(names: Sequence[str]) -> None:
    for name in set(names) - set(TABLES):
        raise DeadpanError(f"There is no table {name!r}. The tables are {', '.join(TABLES)}.")


@contextmanager
def table_writer(path: Path, form: str) -> Iterator[Callable[[pa.Table], None]]:
    """Takes a table part by part. The file appears once the block has ended well."""
    with ExitStack() as stack:
        file = stack.enter_context(_drafted(path))
        writer: Any = None

        def write(table: pa.Table) -> None:
            nonlocal writer
            table = _as_cells(table) if form == "csv" else table
            if writer is None:
                writer = stack.enter_context(_writer(file, table.schema, form))
            if len(table):
                writer.write_table(table)

        yield write


def _writer(file: BinaryIO, schema: pa.Schema, form: str) -> Any:
    if form == "parquet":
        return pyarrow.parquet.ParquetWriter(file, schema.with_metadata({EXPORTED: "1"}))
    # The byte-order mark tells Excel that the file is UTF-8. No title needs quotes.
    file.write(f"\ufeff{','.join(schema.names)}\n".encode())
    options = pyarrow.csv.WriteOptions(include_header=False)
    return pyarrow.csv.CSVWriter(file, schema, write_options=options)


@contextmanager
def _drafted(path: Path) -> Iterator[BinaryIO]:
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _as_cells(table: pa.Table) -> pa.Table:
    return pa.table(list(map(_cells, table.columns)), table.column_names)


def _cells(column: Any) -> Any:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("s", "UTC"))
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "TRUE", "FALSE")  # R takes `true` for text.
    if not pa.types.is_string(column.type):
        return column
    column = column.combine_chunks()
    doubtful = pc.fill_null(pc.match_substring_regex(column, _DOUBTFUL), False)
    safe = list(map(never_a_formula, column.filter(doubtful).to_pylist()))
    return pc.replace_with_mask(column, doubtful, pa.array(safe, pa.string())) if safe else column
