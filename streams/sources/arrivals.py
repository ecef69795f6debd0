"""Reads one file or pipe in the order in which it was written."""

import logging
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.records import PLATFORMS, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats import Decoded, decode_frame, parquet
from deadpan.streams.formats.detect import (
    UnrecognisedError,
    examine_json,
    examine_values,
    find_header,
    open_table,
)
from deadpan.streams.formats.evidence import SAMPLE_ROWS
from deadpan.streams.formats.feed import Position
from deadpan.streams.formats.framing import JsonFrames
from deadpan.streams.formats.kept import having_columns
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.shapes import UNRECOGNISED, decode_value
from deadpan.streams.formats.tables import Table
from deadpan.streams.sources.companions import completer
from deadpan.streams.sources.identical_rows import IdenticalRows
from deadpan.streams.sources.opening import FileFeed, open_feed

__all__ = ["UnrecognisedError", "read_arrivals", "read_feed"]

#: A file that begins with this many rejects is not read to its end.
_MOST_LEADING_REJECTS = 10_000
_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".js"})

logger = logging.getLogger(__name__)


def read_arrivals(
    path: str | Path,
    reading: Reading | None = None,
    *,
    start: Position | None = None,
) -> Iterator[tuple[list[Decoded], Position]]:
    """Yield what each line, row or object holds as it arrives, with the position after it.

    It blocks on a pipe. A file that is cut off or holds nothing recognisable raises `DeadpanError`
    after what could be read.
    """
    path, reading = Path(path), reading or Reading()
    with open_feed(path, reading.encoding) as feed:
        for records in read_feed(feed, reading, start):
            yield records, feed.position


def read_feed(
    feed: FileFeed,
    reading: Reading,
    start: Position | None = None,
    identical: IdenticalRows | None = None,
    file: int | None = None,
) -> Iterator[list[Decoded]]:
    """`read_arrivals`, for a caller that watches the feed itself, and may know its `Post.file`.

    One that resumes a file again and again should pass the same `identical` each time.
    """

    def earlier() -> Iterator[tuple[list[Decoded], int]]:
        if start is not None and start.offset > 0 and feed.rereadable:
            with open_feed(feed.path, reading.encoding) as again:
                for records in _decode_feed(again, reading, None):
                    if again.offset <= start.offset:
                        yield records, again.offset
                    if again.offset >= start.offset:
                        return

    identical = identical or IdenticalRows()
    if file is None and feed.rereadable:
        file = file_number(feed.path)
    decoded = _decode_feed(feed, reading, start)
    if reading.keep_column and not feed.rereadable:  # Files are looked into beforehand.
        decoded = having_columns(decoded, reading.keep_column, feed.name)
    for records in decoded:
        yield [_in_file(each, file) for each in identical.distinct(records, feed.offset, earlier)]


def file_number(path: Path) -> int:
    """The `Post.file` of what is read from a path."""
    return zlib.crc32(bytes(path.absolute()))


def _in_file(record: Decoded, file: int | None) -> Decoded:
    """Only a platform's dated posts are sure to have ids that no other file's posts have."""
    if not isinstance(record, Post) or (record.created is not None and record.source in PLATFORMS):
        return record
    return replace(record, file=file)


def _decode_feed(
    feed: FileFeed, reading: Reading, start: Position | None
) -> Iterator[list[Decoded]]:
    feed.more()
    feed.refuse_other_files()
    frames = JsonFrames(feed)
    if feed.data.startswith(parquet.MAGIC):
        batches = _from_parquet(feed, reading, start)
    elif table := _find_table(feed, reading):
        batches = _from_table(feed, table, reading, start)
    else:
        batches = _from_json(feed, frames, reading, start)

    complete = completer(feed.path)
    recognised = start is not None and start.offset > 0
    first_reject = None
    for number, records in enumerate(batches):
        if number == 0 and feed.columns and not recognised:
            logger.info("Reading columns", extra={"file": feed.name, "columns": feed.columns})
        if complete is not None:
            records = [complete(each) if isinstance(each, Post) else each for each in records]
        yield records
        if not recognised:
            rejects = [each for each in records if isinstance(each, Reject)]
            recognised = len(rejects) < len(records)
            first_reject = first_reject or next(iter(rejects), None)
            if not recognised and number >= _MOST_LEADING_REJECTS and not feed.live:
                break

    _check_whole(feed)
    if first_reject is not None and not recognised:
        raise UnrecognisedError(feed.name, _described(first_reject))
    if frames.open_arrays:
        raise DeadpanError(f"{feed.name} is incomplete: its JSON array is never closed.")


def _from_table(
    feed: FileFeed, table: Table, reading: Reading, start: Position | None
) -> Iterator[list[Decoded]]:
    if start is not None:
        feed.skip_to(start)
    if feed.rereadable:
        table.find_date_order = partial(_date_order, feed.path, reading)
    return ([record] for record in table)


def _from_json(
    feed: FileFeed, frames: JsonFrames, reading: Reading, start: Position | None
) -> Iterator[list[Decoded]]:
    findings = examine_json(feed, reading)
    if start is not None:
        feed.skip_to(start)
    for number, frame in enumerate(frames):
        if number == 0 and feed.columns is None and frame.fault is None:
            # It was too long for the sample, or had not arrived.
            findings, feed.columns = examine_values([frame.value], reading, feed.name)
        yield decode_frame(frame, f"{feed.name}:{frame.line}", reading, findings)


def _from_parquet(
    feed: FileFeed, reading: Reading, start: Position | None
) -> Iterator[list[Decoded]]:
    """The feed's position counts rows here."""
    with ExitStack() as stack:
        file = _seekable(feed, stack)
        feed.data.clear()
        # Nothing can be read until its index, which comes last, has been written.
        while feed.live and not (parquet.is_whole(file) or feed.is_finished()) and feed.more():
            feed.data.clear()
        sample: list[object] = list(islice(parquet.read_rows(file, feed.name), SAMPLE_ROWS))
        findings, feed.columns = examine_values(sample, reading, feed.name)
        done = start.offset if start else 0
        for number, row in enumerate(parquet.read_rows(file, feed.name, done), done + 1):
            feed.offset, feed.line = number, number + 1
            yield decode_value(row, b"", f"{feed.name}:{number}", reading, findings)


def _seekable(feed: FileFeed, stack: ExitStack) -> BinaryIO:
    """The file itself, or a copy of one that is piped or compressed."""
    if feed.rereadable:
        file = stack.enter_context(feed.path.open("rb"))
        if file.read(len(parquet.MAGIC)) == parquet.MAGIC:
            return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while feed.data or feed.more():
        copy.write(feed.take(len(feed.data)))
    _check_whole(feed)
    return copy


def _described(reject: Reject) -> str:
    described = f"line {reject.origin.rpartition(':')[2]}: {reject.reason}"
    if reject.reason == UNRECOGNISED:
        with suppress(UnreadableError):
            described += f" (its keys: {', '.join(parse_json(reject.raw))[:200]})"
    return described


def _check_whole(feed: FileFeed) -> None:
    if feed.damage is not None:
        raise DeadpanError(f"{feed.name} {feed.damage}. What came before was read. Fetch it again.")


def _date_order(path: Path, reading: Reading) -> str | None:
    with open_feed(path, reading.encoding) as feed:
        feed.more()
        table = _find_table(feed, reading)
        return table.first_evident_date_order() if table else None


def _find_table(feed: FileFeed, reading: Reading) -> Table | None:
    named_json = not _JSON_SUFFIXES.isdisjoint(feed.path.suffixes)
    try:
        found = find_header(feed, reading, named_json=named_json)
    except UnrecognisedError:
        _check_whole(feed)
        raise
    return None if found is None else open_table(feed, *found, reading)
