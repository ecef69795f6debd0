"""Posts in CSV and its relatives, as spreadsheets and scripts save them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from deadpan.delimited import MAX_ROW_BYTES, STRAY, BrokenRowError, Layout, layout_of, split_row
from deadpan.records import PRIVATE, UNKNOWN_SOURCE, Notice, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats.cells import person_in
from deadpan.streams.formats.columns import NO_FINDINGS, Columns, Findings, find_columns
from deadpan.streams.formats.feed import Feed
from deadpan.streams.formats.fields import PRIVATE_AUDIENCES
from deadpan.streams.formats.kept import with_columns
from deadpan.streams.formats.limits import NOT_UTF8, UnreadableError
from deadpan.streams.formats.rejects import reject_of
from deadpan.streams.formats.row_links import links_of
from deadpan.streams.formats.rows import decode_row
from deadpan.streams.formats.times import evident_date_order, has_two_readings

#: Stands for a carriage return that ends no line. pandas leaves those unquoted.
_LONE_RETURN = "\udc0d"


class Header(NamedTuple):
    """A line that names a text column, and how the table's lines end."""

    names: tuple[str, ...]
    layout: Layout
    newline: bytes
    #: How many of the names were recognised.
    known: int


def parse_header(line: bytes, newline: bytes, reading: Reading) -> Header | None:
    """Read a line as a header, with the separator under which most of its names are known."""

    def known(cells: Sequence[str]) -> int:
        columns = find_columns(_distinct(cells), reading)
        return len(columns.used()) if columns else 0

    layout = layout_of(line.decode(errors="replace"), known)
    if layout is None:
        return None
    return Header(_distinct(layout.cells), layout, newline, known(layout.cells))


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for number, name in enumerate(names):
        found[f"{name} ({number})" if name in found else name] = None
    return tuple(found)


class Table:
    """The rows under a header. Each is yielded as soon as its line has ended."""

    def __init__(
        self, feed: Feed, header: Header, reading: Reading, findings: Findings = NO_FINDINGS
    ) -> None:
        columns = find_columns(header.names, reading, findings) or Columns()
        if columns.platform == UNKNOWN_SOURCE and columns.source is None and not columns.exporter:
            columns = replace(columns, plain=False)  # Its ids may yet be Reddit's.
        self._feed = feed
        self._header = header
        self._columns = columns
        self._kept = reading.keep_column
        self._date_order: str | None = reading.date_order
        #: Looks through the whole file for a date that shows whether days come first.
        self.find_date_order: Callable[[], str | None] | None = None
        needed = filter(None, (columns.text or columns.title, columns.id, columns.audience))
        self._fewest_cells = 1 + max(map(header.names.index, needed), default=0)
        self._end = 0

    def __iter__(self) -> Iterator[Post | Notice | Reject]:
        feed = self._feed
        while feed.data or feed.more():
            record: Post | Notice | Reject | None
            try:
                row = self._row()
                record = self._record(row) if row else None
            except (UnreadableError, BrokenRowError) as error:
                record = self._reject(error)
            self._move_on()
            if record is not None:
                yield record

    def rows(self) -> Iterator[dict[str, str]]:
        """The rows that can be split, as they are."""
        while self._feed.data or self._feed.more():
            with suppress(UnreadableError, BrokenRowError):
                if row := self._row():
                    yield row
            self._move_on()

    def first_evident_date_order(self) -> str | None:
        """Read on until a date has a day above 12."""
        cells = (row.get(self._columns.time or "", "") for row in self.rows())
        return next(filter(None, map(evident_date_order, cells)), None)

    def _move_on(self) -> None:
        feed, newline = self._feed, self._header.newline
        taken = feed.take(self._end)
        if newline == b"\r":
            feed.line += taken.count(b"\r") - taken.count(b"\n")
        while len(taken) > MAX_ROW_BYTES and not taken.endswith(newline):
            taken = feed.take(feed.line_end(0, MAX_ROW_BYTES, newline))

    def _lines(self) -> Iterator[str]:
        """The lines at the front of the feed. `_end` is where the last one drawn ends."""
        feed, newline = self._feed, self._header.newline
        self._end = 0
        while self._end <= MAX_ROW_BYTES:
            start = self._end
            # A finished file often has no line break after its last row.
            unended = feed.live and feed.data.find(newline, start) < 0
            if unended and start < len(feed.data) and feed.is_finished():
                self._end = len(feed.data)
            else:
                self._end = feed.line_end(start, MAX_ROW_BYTES, newline)
            if self._end == start:
                return
            raw = feed.data[start : self._end]
            line = raw.decode(errors="surrogateescape").rstrip("\r\n").replace("\r", _LONE_RETURN)
            yield (line if start else line.lstrip(STRAY)) + ("\n" if raw.endswith(newline) else "")

    def _row(self) -> dict[str, str] | None:
        """None for a blank row, and for the header again where files have been joined."""
        names = self._header.names
        try:
            cells = split_row(self._lines, self._header.layout)
        finally:
            if self._end > MAX_ROW_BYTES:
                raise UnreadableError(f"the row is larger than {MAX_ROW_BYTES // 2**20} MiB")
        if not any(map(str.strip, cells)):
            return None
        if cells[0].strip() == names[0] and _distinct([cell.strip() for cell in cells]) == names:
            return None
        raw = self._feed.data[: self._end]
        try:
            raw.decode()
        except UnicodeDecodeError:
            raise UnreadableError(NOT_UTF8) from None
        if len(cells) < self._fewest_cells:
            raise UnreadableError(f"the row does not have the header's {len(names)} cells")
        if re.search(rb"\r[^\r\n]", raw):
            cells = [cell.replace(_LONE_RETURN, "\n") for cell in cells]
        return dict(zip(names, cells, strict=False))

    def _record(self, row: dict[str, str]) -> Post | Notice:
        record, columns = self._decode(row), self._columns
        if isinstance(record, Post) and not record.text:
            undated = columns.time is not None and record.created is None
            if undated or (columns.id is not None and not row[columns.id]):  # Such as a total.
                raise UnreadableError("the row has no text, and no date or no id")
        if self._kept and isinstance(record, Post):
            return with_columns(record, dict.fromkeys(self._header.names) | row, self._kept)
        return record

    def _decode(self, row: dict[str, str]) -> Post | Notice:
        date = row.get(self._columns.time or "", "")
        if self.find_date_order and not self._date_order and has_two_readings(date):
            self._date_order, self.find_date_order = self.find_date_order(), None
        return decode_row(row, self._columns, self._date_order)

    def _reject(self, error: ValueError) -> Reject | Notice:
        """Even a row that cannot be split is searched for its id, and for being private."""
        feed, columns = self._feed, self._columns
        raw = bytes(feed.data[: self._end]).rstrip(b"\r\n")
        pieces = raw.decode(errors="replace").split(self._header.layout.separator)
        cells = [piece.strip(' "') for piece in pieces]
        if columns.audience and not PRIVATE_AUDIENCES.isdisjoint(map(str.lower, cells)):
            return Notice(PRIVATE, columns.platform)
        fault = error if isinstance(error, UnreadableError) else UnreadableError(error)
        if fault.about is None:
            row = dict(zip(self._header.names, cells, strict=False))
            with suppress(UnreadableError):
                links = links_of(row, columns)
                fault.about = (links.source, links.id, person_in(row.get(columns.author or "")))
        return reject_of(fault, f"{feed.name}:{feed.line}", raw)
