"""A window on a stream of bytes that keeps count of its place."""

from collections.abc import Callable

from msgspec import Struct


class Position(Struct, frozen=True):
    """A place between records, in the bytes as they are after decompression and recoding."""

    offset: int = 0
    line: int = 1


class Feed:
    """Readers look at `data`, ask for `more`, and `take` what they have understood.

    `read` returns what is there without waiting for a full buffer, and nothing at the end.
    """

    #: How messages and rejects name the stream.
    name = ""
    #: Which column served for what, once flat records have been read from it.
    columns: str | None = None

    def __init__(self, read: Callable[[], bytes], *, live: bool = False) -> None:
        self.data = bytearray()
        self.offset = 0
        self.line = 1
        #: Whether asking for more may block until somebody writes it.
        self.live = live
        self._read = read

    @staticmethod
    def of(data: bytes) -> "Feed":
        """A stream that has ended after these bytes."""
        feed = Feed(bytes)
        feed.data += data
        return feed

    def is_finished(self) -> bool:
        """Whether a live stream is read to its end, and nobody seems to be writing it."""
        return False

    @property
    def position(self) -> Position:
        return Position(self.offset, self.line)

    def more(self) -> bool:
        """Extend `data`, or return False at the end of the stream."""
        chunk = self._read()
        self.data += chunk
        return bool(chunk)

    def take(self, size: int) -> bytes:
        """Remove bytes from the front of `data`."""
        taken = bytes(self.data[:size])
        del self.data[:size]
        self.offset += len(taken)
        self.line += taken.count(b"\n")
        return taken

    def line_end(self, start: int, limit: int, newline: bytes = b"\n") -> int:
        """Where the line at `start` ends, read no further than about `limit` or the stream."""
        while (found := self.data.find(newline, start)) < 0:
            start = len(self.data)
            if start > limit or not self.more():
                return start
        return found + 1

    def skip_to(self, position: Position) -> None:
        """Pass over everything before a position."""
        while self.offset < position.offset and (self.data or self.more()):
            self.take(position.offset - self.offset)
        self.line = max(self.line, position.line)
