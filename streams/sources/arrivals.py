"""Reads one file or pipe in the order in which it was written."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.records import PLATFORMS, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats import Decoded, decode_frame
from deadpan.streams.formats.feed import Position
from deadpan.streams.formats.framing import JsonFrames
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.formats.shapes import UNRECOGNISED
from deadpan.streams.formats.tables import Header, Table, parse_header
from deadpan.streams.sources.companions import completer
from deadpan.streams.sources.identical_rows import IdenticalRows
from deadpan.streams.sources.opening import FileFeed, StoppedError, open_feed

#: Title rows and logging may come before the first header or object, but not without end.
_PREAMBLE_LINES = 100
_PREAMBLE_BYTES = 2**20
#: A file that begins with this many rejects is not read to its end.
_MOST_LEADING_REJECTS = 10_000
_JSON = re.compile(rb'\{\s*\\?"[^"]*"\s*:|^[^\w{]*+\{\s*$|^\W{0,9}\[\s*+\]?\s*$|^\W*window\.YTD\.')
_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".js"})
#: As Excel for Mac ends its lines. `\r\r\n` is a script's mistake on Windows.
_ENDS_IN_RETURN = re.compile(rb"[^\r\n]*+\r++[^\n]")


class UnrecognisedError(DeadpanError):
    """A file holds nothing that Deadpan can read."""

    def __init__(self, name: str, found: str) -> None:
        super().__init__(
            f"Nothing in {name} was recognised: {found}. Expected JSON or JSON Lines from Reddit, "
            'Twitter, Bluesky, Mastodon or ConvoKit, objects such as {"id": "1", "text": "…"}, '
            "or CSV with a header that names a text column. --text-column names an unusual one."
        )


def read_arrivals(
    path: str | Path,
    reading: Reading | None = None,
    *,
    start: Position | None = None,
    wait: Callable[[], bool] | None = None,
    identical: IdenticalRows | None = None,
) -> Iterator[tuple[list[Decoded], Position]]:
    """Yield what each line, row or object holds as it arrives, with the position after it.

    It blocks on a pipe. At the end of a plain file it calls `wait`, which returns True to look
    again or False to stop; a half-written record is then left for the next `start`. A file that
    is cut off or holds nothing recognisable raises `DeadpanError` after what could be read.
    A caller that resumes one file again and again should pass the same `identical` each time.
    """
    path, reading = Path(path), reading or Reading()
    with open_feed(path, reading.encoding, wait) as feed, suppress(StoppedError):
        for records in read_feed(feed, reading, start, identical):
            yield records, feed.position


def read_feed(
    feed: FileFeed,
    reading: Reading,
    start: Position | None = None,
    identical: IdenticalRows | None = None,
) -> Iterator[list[Decoded]]:
    """`read_arrivals`, for a caller that watches the feed itself."""

    def earlier() -> Iterator[tuple[list[Decoded], int]]:
        if start is not None and start.offset > 0 and feed.rereadable:
            with open_feed(feed.path, reading.encoding) as again:
                for records in _decode_feed(again, reading, None):
                    if again.offset <= start.offset:
                        yield records, again.offset
                    if again.offset >= start.offset:
                        return

    identical = identical or IdenticalRows()
    file = zlib.crc32(bytes(feed.path.absolute())) if feed.rereadable else None
    for records in _decode_feed(feed, reading, start):
        yield [_in_file(each, file) for each in identical.distinct(records, feed.offset, earlier)]


def _in_file(record: Decoded, file: int | None) -> Decoded:
    """Only a platform's dated posts are sure to have ids that no other file's posts have."""
    if not isinstance(record, Post) or (record.created is not None and record.source in PLATFORMS):
        return record
    return replace(record, file=file)


def _decode_feed(
    feed: FileFeed, reading: Reading, start: Position | None
) -> Iterator[list[Decoded]]:
    table = _find_table(feed, reading)
    if start is not None:
        feed.skip_to(start)
    frames = JsonFrames(feed)
    batches: Iterator[list[Decoded]]
    if table is None:
        batches = (decode_frame(each, f"{feed.name}:{each.line}", reading) for each in frames)
    else:
        batches = ([record] for record in table)
        if feed.rereadable:
            table.find_date_order = partial(_date_order, feed.path, reading)

    complete = completer(feed.path)
    recognised = start is not None and start.offset > 0
    first_reject = None
    for number, records in enumerate(batches):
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
        table = _find_table(feed, reading)
        return table.first_evident_date_order() if table else None


def _find_table(feed: FileFeed, reading: Reading) -> Table | None:
    """Tell CSV from JSON by the first lines, and leave the feed after a table's header."""
    feed.more()
    feed.refuse_other_files()
    named_json = not _JSON_SUFFIXES.isdisjoint(feed.path.suffixes)
    if named_json and re.search(rb'(?m)^\{"', feed.data):
        return None
    start = 0
    for _ in range(_PREAMBLE_LINES):
        if _JSON.search(feed.data[start : start + 200].partition(b"\n")[0]):
            return None
        newline = b"\r" if _ENDS_IN_RETURN.match(feed.data, start) else b"\n"
        end = feed.line_end(start, _PREAMBLE_BYTES, newline)
        line = bytes(feed.data[start:end])
        if _JSON.search(line[:_PREAMBLE_BYTES]):
            return None
        if end == start or end > _PREAMBLE_BYTES:
            break
        if header := parse_header(line, reading):
            header, end = _best_header(feed, header, end, newline, reading)
            preamble = feed.take(end)
            feed.line = 1 + preamble.count(newline)
            return Table(feed, header, newline, reading)
        start = end

    _check_whole(feed)
    if re.search(rb'\{\s*"', feed.data) or (named_json and len(feed.data) > _PREAMBLE_BYTES):
        return None
    first = feed.data[:2000].decode(errors="replace").strip("\ufeff \t\r\n").splitlines()
    found = f"it begins {first[0][:200]!r}" if first else "it is empty"
    raise UnrecognisedError(feed.name, found)


def _best_header(
    feed: FileFeed, header: Header, end: int, newline: bytes, reading: Reading
) -> tuple[Header, int]:
    """A title such as `Tweets` looks like a header, until the real one is seen below it."""
    if header.columns.roles() == 1:
        at = end
        for line in bytes(feed.data[end : end + 2**16]).split(newline)[:-1][:10]:
            at += len(line) + 1
            if (below := parse_header(line, reading)) and below.columns.roles() > 1:
                return below, at
    return header, end
