"""Splits a stream into JSON objects, however they are laid out and whatever lies between them.

JSON Lines, indented documents, objects run together and server-sent events are all read here.
The brackets and commas of an array at the top level are passed over, so a huge array is never held
whole.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Struct

from deadpan.streams.formats.feed import Feed
from deadpan.streams.formats.limits import (
    KEPT_BYTES,
    MAX_CONTAINERS,
    MAX_NESTING,
    MAX_RECORD_BYTES,
    NOT_JSON,
    NOT_UTF8,
    TOO_DEEP,
    TOO_INTRICATE,
    TOO_LARGE,
    UnreadableError,
)
from deadpan.streams.formats.parsing import parse_json

#: A field or a comment of server-sent events, in which Mastodon's heartbeats are `:)` and `:thump`.
SERVER_SENT = re.compile(
    rb"(event|data): ?([^\r\n]*+)\r?\n?|(?:id: ?\w++|retry: ?\d++|: ?\w*+\)?)\r?$"
)
_FILLER = re.compile(
    rb"(?:[\x00-\x20,;\]\x7f]++|\xef\xbb\xbf|(?:window\.YTD|Grailbird)\.[\w.]++ ?=)*+"
)
_OPENINGS = re.compile(rb"[\[\s]*+")
_BRACKETS = re.compile(rb"[\[\]\s,]*+")
_EMPTY_OBJECTS = re.compile(rb"(?:\{\}|[\s,])*+")
_STRAY = re.compile(rb"[^{\n]*+")
_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|"(?:[^"\\\n]++|\\.)*+")*+')
_STRING_BODY = re.compile(rb'(?:[^"\\\n]++|\\.)*+')
_OBJECT_START = re.compile(rb'\{\s*"')
#: The keys of the parts of a record that would pass for posts, though no removal could name them.
_PART_KEY = re.compile(
    rb'"(?:record|commit|value|legacy|object|reblog|(?:extended|note)_\w+|\w+ed_status)": ?\Z'
)
_FIRST_KEY = re.compile(rb'\{\s*"[^"\n]{0,80}"')


class Frame(Struct, gc=False):
    """One JSON object and its line, or else the bytes that are not one and why."""

    line: int
    raw: bytes
    value: Any = None
    fault: str | None = None


class JsonFrames:
    """Yields each object as soon as its last byte has arrived."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        #: Above zero at the end when a document has been cut off.
        self.open_arrays = 0
        self._indent = 0

    def __iter__(self) -> Iterator[Frame]:
        feed, data = self._feed, self._feed.data
        while data or feed.more():
            if self.open_arrays and data.startswith(b"{}"):
                line = feed.line
                yield Frame(line, self._skip_run(_EMPTY_OBJECTS), {})
            elif data[0] == 0x7B:
                yield (self._indent == 0 and self._whole_line()) or self._object()
            elif (filler := _matched(_FILLER, data)) > 0:
                self._pass_over(filler)
            elif frame := self._array() if data[0] == 0x5B else self._stray():
                yield frame

    def _whole_line(self) -> Frame | None:
        """The usual case, which needs no scanning."""
        feed = self._feed
        end = feed.data.find(b"\n") + 1 if feed.live else feed.line_end(0, 8 * 2**20)
        if end > 2:
            raw = bytes(feed.data[:end]).rstrip()
            try:
                frame = Frame(feed.line, raw, parse_json(raw))
            except UnreadableError:
                return None
            feed.take(end)
            return frame
        return None

    def _pass_over(self, size: int) -> None:
        filler = self._feed.take(size)
        self.open_arrays = max(0, self.open_arrays + filler.count(b"[") - filler.count(b"]"))
        _, newline, last_line = filler.rpartition(b"\n")
        self._indent = len(last_line) + (0 if newline else self._indent)

    def _array(self) -> Frame | None:
        """Enter an array of objects. Any other bracket, as in `[WARN`, is a stray byte."""
        feed, data = self._feed, self._feed.data
        while (at := _matched(_OPENINGS, data)) == len(data) and at < KEPT_BYTES and feed.more():
            pass
        depth = self.open_arrays + data.count(b"[", 0, at)
        if depth > MAX_NESTING:
            return Frame(feed.line, self._skip_damage(), fault=TOO_DEEP)
        if depth == 1 and data[at : at + 1] == b"]":
            return Frame(feed.line, feed.take(at + 1), [])
        if self.open_arrays or data[at : at + 1] == b"{":
            self._pass_over(max(at, data.rfind(b"]", 0, _matched(_BRACKETS, data)) + 1))
            return None
        return self._stray()

    def _stray(self) -> Frame | None:
        feed = self._feed
        while (end := _matched(_STRAY, feed.data)) == len(feed.data):
            if end > KEPT_BYTES or not feed.more():
                break
        if _matched(_FILLER, feed.data):  # Its first bytes had arrived without the rest.
            return None
        if SERVER_SENT.match(feed.data[:end]):
            return self._server_sent()
        if feed.data.startswith((b'"{', b'["{')):  # Perhaps an object that was encoded twice.
            feed.line_end(0, KEPT_BYTES)
            if frame := self._whole_line():
                return frame
        line = feed.line
        raw = self._skip_run(_STRAY) if end > KEPT_BYTES else feed.take(end)
        self.open_arrays = max(0, self.open_arrays - raw.count(b"]"))
        return Frame(line, raw, fault="expected a JSON object")

    def _skip_run(self, run: re.Pattern[bytes]) -> bytes:
        """Pass over all that a pattern matches, however long, and return the start of it."""
        feed = self._feed
        kept = feed.take(_matched(run, feed.data))[:KEPT_BYTES]
        # Waiting for more of a short run would hold back its reject.
        while (
            bytes(feed.data[:2]) in (b"", b"{")
            and (len(kept) == KEPT_BYTES or not feed.live)
            and feed.more()
        ):
            kept += feed.take(_matched(run, feed.data))[: KEPT_BYTES - len(kept)]
        return kept

    def _server_sent(self) -> Frame | None:
        """An event's name and data become the object that a WebSocket would have sent."""
        feed, data = self._feed, self._feed.data
        end = feed.line_end(0, MAX_RECORD_BYTES)
        event, field = None, SERVER_SENT.match(bytes(data[:end]))
        if field and field[1] == b"event":
            start, end = end, feed.line_end(end, MAX_RECORD_BYTES)
            event, field = field[2].strip(), SERVER_SENT.match(bytes(data[start:end]))
            end = end if field and field[1] == b"data" else start
        if end > MAX_RECORD_BYTES:
            return Frame(feed.line, self._skip_damage(), fault=TOO_LARGE)
        line, raw = feed.line, feed.take(end).rstrip()
        if not field or field[1] != b"data":
            return None
        payload = field[2].strip()
        if event is None and payload.isdigit():  # Lines that travel alone have lost their event.
            event = b"delete"
        try:
            if event in (None, b"message"):
                return Frame(line, raw, parse_json(payload))
            return Frame(line, raw, {"event": (event or b"").decode(), "payload": payload.decode()})
        except (UnreadableError, UnicodeDecodeError) as error:
            return Frame(
                line, raw, fault=NOT_UTF8 if isinstance(error, UnicodeError) else str(error)
            )

    def _object(self) -> Frame:
        feed = self._feed
        line = feed.line
        try:
            end = self._extent()
        except UnreadableError as error:
            return Frame(line, self._skip_damage(), fault=str(error))
        raw = bytes(feed.data[:end])
        try:
            frame = Frame(line, raw, parse_json(raw))
        except UnreadableError as error:
            if str(error) == NOT_JSON and (inner := _last_object(raw)):
                end = inner
            frame = Frame(line, raw[:end], fault=str(error))
        feed.take(end)
        self._indent += 0 if b"\n" in frame.raw else end
        return frame

    def _extent(self) -> int:
        """Where the object at the front ends, by its brackets."""
        data = self._feed.data
        closers = bytearray()
        at = opened = 0
        last = ord(":")
        while True:
            start, at = at, _matched(_TO_BRACKET, data, at)
            last = (data[start:at].rstrip() or (last,))[-1]
            if at == len(data):
                self._need_more()
                continue
            byte = data[at]
            if byte == 0x22:
                at = self._string_end(at + 1)
            elif byte in b"{[":
                # Anywhere else, a bracket begins the record after one that was cut short.
                if last not in (b"[," if closers[-1:] == b"]" else b":"):
                    raise UnreadableError(NOT_JSON)
                closers.append(byte + 2)
                if len(closers) > MAX_NESTING:
                    raise UnreadableError(TOO_DEEP)
                if (opened := opened + 1) > MAX_CONTAINERS:
                    raise UnreadableError(TOO_INTRICATE)
            elif byte != closers.pop():
                raise UnreadableError(NOT_JSON)
            elif not closers:
                return at + 1
            last = byte
            at += 1

    def _string_end(self, at: int) -> int:
        data = self._feed.data
        while (at := _matched(_STRING_BODY, data, at)) == len(data) or data[at : at + 2] == b"\\":
            self._need_more()
        if data[at] != 0x22:
            raise UnreadableError(NOT_JSON)
        return at

    def _need_more(self) -> None:
        if len(self._feed.data) > MAX_RECORD_BYTES:
            raise UnreadableError(TOO_LARGE)
        if not self._feed.more():
            raise UnreadableError("the record is cut off")

    def _skip_damage(self) -> bytes:
        """Pass over a broken record, up to the next place where a whole one may begin."""
        feed, data = self._feed, self._feed.data
        if self.open_arrays and (sibling := self._sibling_on_this_line()):
            return feed.take(sibling)
        end = feed.line_end(0, MAX_RECORD_BYTES)
        if end <= MAX_RECORD_BYTES and (inner := _last_object(bytes(data[:end]))):
            return feed.take(inner)

        kept = bytearray()
        indented = data[:end].rstrip() == b"{"
        while True:
            taken = feed.take(end)
            kept += taken[: KEPT_BYTES - len(kept)]
            if not taken or (taken.endswith(b"\n") and not indented):
                break
            end = feed.line_end(0, KEPT_BYTES)
            # The lines of an indented object go with it, up to its next sibling.
            if taken.endswith(b"\n") and re.match(rb"\s*[{\]]", data[: self._indent + 1]):
                break
        self._indent = 0
        return bytes(kept).rstrip()

    def _sibling_on_this_line(self) -> int | None:
        """In an array on one line, the next element is taken to begin as this one does."""
        data = self._feed.data
        if key := _FIRST_KEY.match(data):
            boundary = re.compile(rb"\n|\} ?, ?(?=%s)" % re.escape(bytes(key[0])))
            searched = 0
            while not (found := boundary.search(data, max(0, searched - 100))):
                searched = len(data)
                if searched > MAX_RECORD_BYTES or not self._feed.more():
                    return None
            return None if found[0] == b"\n" else found.end()
        return None


def _matched(pattern: re.Pattern[bytes], data: bytearray, start: int = 0) -> int:
    found = pattern.match(data, start)
    return found.end() if found else start


def _last_object(line: bytes) -> int | None:
    """Where a whole record begins that a restarted writer put straight after a cut-off one."""
    if line.rstrip().endswith(b"}") and b"\n" not in line.rstrip():
        # Each try may read the whole line, so long lines get fewer.
        for found in islice(_OBJECT_START.finditer(line, 1), min(100, 1 + 2**22 // len(line))):
            if _PART_KEY.search(line, max(0, found.start() - 40), found.start()):
                continue
            with suppress(UnreadableError):
                parse_json(line[found.start() :])
                return found.start()
    return None
