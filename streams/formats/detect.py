"""Tells a table from JSON by a stream's first lines, and examines the columns of either."""

import re
from functools import lru_cache
from itertools import islice

from deadpan.delimited import PREAMBLE_LINES, layout_of
from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.streams.formats.columns import Findings, named_columns, simplified
from deadpan.streams.formats.evidence import SAMPLE_ROWS, examine
from deadpan.streams.formats.evidence.sample import no_such_column
from deadpan.streams.formats.feed import Feed
from deadpan.streams.formats.fields import Record
from deadpan.streams.formats.framing import JsonFrames
from deadpan.streams.formats.shapes import decode_value
from deadpan.streams.formats.tables import Header, Table, parse_header

_PREAMBLE_BYTES = 2**20
#: One read of a file, so that following it and replaying it see the same sample.
_SAMPLE_BYTES = 2**18
_JSON = re.compile(
    rb'\{\s*\\?"[^"]*"\s*:|^[^\w{]*+\{\s*$|^\W{0,9}\[\s*+\]?\s*$|^\W*window\.YTD\.'
    rb"|^(?::\)|:thump|event: ?[\w.]+)\s*$"
)
#: As Excel for Mac ends its lines. `\r\r\n` is a script's mistake on Windows.
_ENDS_IN_RETURN = re.compile(rb"[^\r\n]*+\r++[^\n]")


class UnrecognisedError(DeadpanError):
    """A file holds nothing that Deadpan can read."""

    def __init__(self, name: str, found: str) -> None:
        super().__init__(
            f"Nothing in {name} was recognised: {found}. Expected JSON or JSON Lines from Reddit, "
            'Twitter, Bluesky, Mastodon or ConvoKit, objects such as {"id": "1", "text": "…"}, '
            "or CSV or Parquet with a text column. --text-column names an unusual one."
        )


def find_header(feed: Feed, reading: Reading, *, named_json: bool) -> tuple[Header, int] | None:
    """A table's header and where it ends, or None for JSON. Nothing is taken from the feed."""
    if named_json and re.search(rb'(?m)^\{"', feed.data):
        return None
    start = 0
    for _ in range(PREAMBLE_LINES):
        if _JSON.search(feed.data[start : start + 200].partition(b"\n")[0]):
            return None
        newline = b"\r" if _ENDS_IN_RETURN.match(feed.data, start) else b"\n"
        end = feed.line_end(start, _PREAMBLE_BYTES, newline)
        if end > _PREAMBLE_BYTES or _JSON.search(line := bytes(feed.data[start:end])):
            return None
        if end == start:
            break
        header = parse_header(line, newline, reading)
        if header and (
            reading.text_column or header.known > 1 or not _is_a_row(header, feed.data[:start])
        ):
            return _best_header(feed, header, start, end, reading)
        start = end

    if re.search(rb'\{\s*"', feed.data):
        return None
    first = feed.data[:2000].decode(errors="replace").strip("\ufeff \t\r\n").splitlines()
    found = f"it begins {first[0][:200]!r}" if first else "it is empty"
    raise UnrecognisedError(feed.name, found)


def _is_a_row(header: Header, above: bytearray) -> bool:
    """With a cell such as `comment`, a row would pass for a header, but for the one above it."""
    width = len(header.names)
    if width < 3:  # A title block may have two columns.
        return False
    layouts = (
        layout_of(line, lambda cells: len(cells) == width and all(cells[1:]))
        for line in above.decode(errors="replace").splitlines()
    )
    return any(
        each and each.separator == header.layout.separator and not each.spaced for each in layouts
    )


def _best_header(
    feed: Feed, header: Header, start: int, end: int, reading: Reading
) -> tuple[Header, int]:
    """A title such as `Tweets` looks like a header, until the real one is seen below it."""
    if header.known == 1:
        at = end
        for line in bytes(feed.data[end : end + 2**16]).split(header.newline)[:-1][:10]:
            at += len(line) + 1
            below = parse_header(line, header.newline, reading)
            if below and below.known > 1 and not _is_a_row(below, feed.data[start:end]):
                return below, at
    return header, end


def open_table(feed: Feed, header: Header, end: int, reading: Reading) -> Table:
    """Examine the rows under a header that ends at `end`, and leave the feed at the first."""
    present = set(map(simplified, header.names))
    for role, name in named_columns(reading).items():
        if name and simplified(name) not in present:
            raise no_such_column(feed.name, role, name, header.names)
    if len(feed.data) == end:
        feed.more()
    head = _head(feed)
    if feed.live or len(head) == _SAMPLE_BYTES:  # Its last row may be only a part of one.
        head = head[: head.rfind(header.newline) + 1]
    findings, feed.columns = _examine_table(head[end:], header, reading, feed.name)
    feed.line = 1 + feed.take(end).count(header.newline)
    return Table(feed, header, reading, findings)


def examine_json(feed: Feed, reading: Reading) -> Findings:
    """Examine the flat records among the first objects."""
    findings, feed.columns = _examine_json(_head(feed), reading, feed.name)
    return findings


def examine_values(
    values: list[object], reading: Reading, name: str
) -> tuple[Findings, str | None]:
    """Examine the flat records in parsed values."""
    rows: list[Record] = []
    for value in values:
        if len(rows) < SAMPLE_ROWS:
            decode_value(value, b"", "", reading, flat=rows)
    return examine(rows[:SAMPLE_ROWS], reading, name)


def _head(feed: Feed) -> bytes:
    while not feed.live and len(feed.data) < _SAMPLE_BYTES and feed.more():
        pass
    return bytes(feed.data[:_SAMPLE_BYTES])


# A followed file is opened again whenever it grows, with the same first bytes.
@lru_cache(maxsize=32)
def _examine_table(
    head: bytes, header: Header, reading: Reading, name: str
) -> tuple[Findings, str | None]:
    rows = islice(Table(Feed.of(head), header, reading).rows(), SAMPLE_ROWS)
    return examine(list(rows), reading, name, header.names)


@lru_cache(maxsize=32)
def _examine_json(head: bytes, reading: Reading, name: str) -> tuple[Findings, str | None]:
    frames = islice(JsonFrames(Feed.of(head)), SAMPLE_ROWS)
    return examine_values([each.value for each in frames if each.fault is None], reading, name)
