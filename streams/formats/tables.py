"""CSV and its relatives, as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from deadpan.errors import DeadpanError
from deadpan.records import UNKNOWN_SOURCE, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.formats.columns import Columns, find_columns, simplified
from deadpan.streams.formats.limits import AMBIGUOUS_DATE, NOT_UTF8, UnreadableError
from deadpan.streams.formats.rows import decode_row
from deadpan.streams.formats.times import evident_date_order
from deadpan.streams.sources.opening import FileFeed

MAX_ROW_BYTES = 4 * 2**20
_SEPARATORS = ",\t;|"
#: Stands for a carriage return that ends no line. pandas leaves those unquoted.
_LONE_RETURN = "\udc0d"
#: Also the end-of-file mark of DOS, and the byte-order marks of files joined together.
_STRAY = "\ufeff\0\x1a"

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))


class Header(NamedTuple):
    """A line that names a text column."""

    names: tuple[str, ...]
    separator: str
    #: Typed by hand, with a space after each separator.
    spaced: bool
    columns: Columns


def parse_header(line: bytes, reading: Reading) -> Header | None:
    """Read a line as a header, with the separator under which most of its names are known."""
    text = line.decode(errors="replace").strip(_STRAY + "\r\n")
    headers = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            names = _distinct([cell.strip() for cell in cells])
            if columns := find_columns(names, reading):
                if columns.platform == UNKNOWN_SOURCE and columns.source is None:
                    columns = replace(columns, plain=False)  # Its ids may yet be Reddit's.
                headers.append(Header(names, separator, f"{separator} " in text, columns))
    return max(headers, key=lambda each: (each.columns.roles(), len(each.names)), default=None)


def _distinct(names: list[str]) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for number, name in enumerate(names):
        found[f"{name} ({number})" if name in found else name] = None
    return tuple(found)


class Table:
    """The rows under a header. Each is yielded as soon as its line has ended."""

    def __init__(self, feed: FileFeed, header: Header, newline: bytes, reading: Reading) -> None:
        _check_named_columns(feed.name, header, reading)
        self._feed = feed
        self._header = header
        self._newline = newline
        self._date_order: str | None = reading.date_order
        #: Looks through the whole file for a date that shows whether days come first.
        self.find_date_order: Callable[[], str | None] | None = None
        names, columns = header.names, header.columns
        needed = (columns.text or columns.title, columns.id)
        self._fewest_cells = 1 + max(names.index(name) for name in needed if name is not None)
        self._end = 0

    def __iter__(self) -> Iterator[Post | Reject]:
        feed = self._feed
        while feed.data or feed.more():
            origin = f"{feed.name}:{feed.line}"
            record: Post | Reject | None
            try:
                record = self._post(self._cells())
            except UnreadableError as error:
                record = Reject(str(error), origin, bytes(feed.data[: self._end]).rstrip(b"\r\n"))
            taken = feed.take(self._end)
            if self._newline == b"\r":
                feed.line += taken.count(b"\r") - taken.count(b"\n")
            while len(taken) > MAX_ROW_BYTES and not taken.endswith(self._newline):
                taken = feed.take(feed.line_end(0, MAX_ROW_BYTES, self._newline))
            if record is not None:
                yield record

    def first_evident_date_order(self) -> str | None:
        """Read on until a date has a day above 12."""
        time = self._header.names.index(self._header.columns.time or "")
        while self._feed.data or self._feed.more():
            with suppress(UnreadableError, IndexError):
                if order := evident_date_order(self._cells()[time]):
                    return order
            self._feed.take(self._end)
        return None

    def _cells(self) -> list[str]:
        """Split the row at the front of the feed, and note where it ends."""
        separator, width = self._header.separator, len(self._header.names)
        for spaced in (self._header.spaced, True):
            with suppress(csv.Error):
                lines = self._lines()
                rows = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced)
                cells = next(rows, [])
                if not any(cells[width:]):
                    return cells
        # Quotation marks that are only text, which must not swallow the rows that follow.
        spanned = self._end
        line = next(self._lines(), "").rstrip("\n")
        cells = [line] if width == 1 else line.split(separator)
        if len(cells) == width and (line.endswith('"') or self._newline_follows()):
            return cells
        if spanned == self._end and line.count('"') % 2 == 0:
            raise UnreadableError(f"the row does not have the header's {width} cells")
        raise UnreadableError("the row has a quotation mark that is never closed, or extra cells")

    def _newline_follows(self) -> bool:
        return self._feed.data[self._end - 1 : self._end] == self._newline

    def _lines(self) -> Iterator[str]:
        feed = self._feed
        self._end = 0
        while self._end <= MAX_ROW_BYTES:
            start = self._end
            # A finished file often has no line break after its last row.
            unended = feed.live and feed.data.find(self._newline, start) < 0
            if unended and start < len(feed.data) and feed.is_finished():
                self._end = len(feed.data)
            else:
                self._end = feed.line_end(start, MAX_ROW_BYTES, self._newline)
            if self._end == start:
                return
            line = feed.data[start : self._end].decode(errors="surrogateescape").rstrip("\r\n")
            yield (line if start else line.lstrip(_STRAY)).replace("\r", _LONE_RETURN) + "\n"

    def _post(self, cells: list[str]) -> Post | None:
        """None for a blank row, and for the header again where files have been joined."""
        if self._end > MAX_ROW_BYTES:
            raise UnreadableError(f"the row is larger than {MAX_ROW_BYTES // 2**20} MiB")
        names = self._header.names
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
        row = dict(zip(names, cells, strict=False))
        post = self._decode(row)
        columns = self._header.columns
        undated = columns.time is not None and post.created is None
        if not post.text and (undated or (columns.id is not None and not row[columns.id])):
            raise UnreadableError("the row has no text, and no date or no id")  # Such as a total.
        return post

    def _decode(self, row: dict[str, str]) -> Post:
        try:
            return decode_row(row, self._header.columns, self._date_order)
        except UnreadableError as error:
            if str(error) != AMBIGUOUS_DATE or self.find_date_order is None:
                raise
        self._date_order, self.find_date_order = self.find_date_order(), None
        return self._decode(row)


def _check_named_columns(file: str, header: Header, reading: Reading) -> None:
    present = {simplified(name) for name in header.names}
    for flag, name in vars(reading).items():
        if flag.endswith("_column") and name and simplified(name) not in present:
            raise DeadpanError(
                f"{file} has no column {name}, which --{flag.replace('_', '-')} names. "
                f"Its columns are: {', '.join(header.names)}."
            )
