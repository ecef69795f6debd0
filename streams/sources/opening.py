"""Opens a file or a pipe as UTF-8 bytes, whatever it is compressed with."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.streams.formats.feed import Feed, Position

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")
_CHUNK = 2**18
#: A file left alone for this many seconds before it was opened is taken to be whole.
_SETTLED = 5.0

_DECOMPRESSORS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda raw: gzip.GzipFile(fileobj=raw),
    rb"BZh[1-9]": bz2.BZ2File,
    rb"\xfd7zX": lzma.LZMAFile,
    # Pushshift compresses with a 2 GiB window. pzstd begins with a skippable frame.
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda raw: zstd.ZstdFile(
        raw, options={zstd.DecompressionParameter.window_log_max: 31}
    ),
}
#: What the decompressors raise, beside `EOFError`.
DAMAGE = (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)
_OTHER_FILES = {
    rb"PK\x03\x04": "is a zip file or a workbook. Unpack it and name the folder, or save it as CSV",
    rb"(?s).{257}ustar": "is a tar file. Unpack it and name the folder",
    rb"\xd0\xcf\x11\xe0": "is an Excel workbook. Save it as CSV",
    rb"SQLite format 3": "is a SQLite database, not an archive of posts",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "is UTF-32, not UTF-8. Pass --encoding utf-32",
    rb"\xff\xfe|\xfe\xff": "is UTF-16, not UTF-8. Pass --encoding utf-16",
    rb"(?:[^\0]\0){4}": "looks like UTF-16, not UTF-8. Pass --encoding utf-16-le",
    rb"(?:\0[^\0]){4}": "looks like UTF-16, not UTF-8. Pass --encoding utf-16-be",
}


class StoppedError(Exception):
    """The follower of a growing file has asked to stop."""


class FileFeed(Feed):
    """The bytes of one file, which may still be growing.

    At the end of a plain file it calls `wait`, which returns True to look again or False to stop.
    """

    def __init__(
        self, path: Path, file: io.FileIO, encoding: str, wait: Callable[[], bool] | None
    ) -> None:
        self.path = path
        self.name = display_name(path)
        self._file = file
        self._opened = os.fstat(file.fileno())
        self._was_at_rest = time.time() - self._opened.st_mtime > _SETTLED
        regular = stat.S_ISREG(self._opened.st_mode)
        self.rereadable = regular and path != STANDARD_INPUT
        self._raw = _Peeked(file)
        decompressor = decompressor_for(self._raw.head)
        self._stream = decompressor(self._raw) if decompressor else None
        self._recoder = text_decoder(encoding)
        self._wait = wait if regular and self._stream is None else None
        self._seekable = regular and self._stream is None and self._recoder is None
        #: Why the stream ended early, if it did.
        self.damage: str | None = None
        super().__init__(self._next_chunk, live=not regular or self._wait is not None)

    @property
    def bytes_read(self) -> int:
        """How far into the file, as it is on disk, reading has come."""
        return self._raw.count

    def refuse_other_files(self) -> None:
        """Say what a file is, when it is a well-known kind that holds no text to read."""
        for magic, advice in _OTHER_FILES.items():
            if re.match(magic, self.data):
                raise DeadpanError(f"{self.name} {advice}.")

    def is_finished(self) -> bool:
        """Whether a followed file is read to its end, and nobody seems to be writing it."""
        if self._wait is None or not self._was_at_rest:
            return False
        return self._opened.st_size == self._raw.count == os.fstat(self._file.fileno()).st_size

    def skip_to(self, position: Position) -> None:
        if self._seekable and position.offset > self.offset + len(self.data):
            self.data.clear()
            self._raw.head = b""
            self.offset = self._raw.count = self._file.seek(position.offset)
        super().skip_to(position)

    def _next_chunk(self) -> bytes:
        while True:
            chunk = self._decompressed()
            if not chunk and self._wait is not None:
                if not self._wait():
                    raise StoppedError
            elif self._recoder is None:
                return chunk
            elif (text := self._recoded(self._recoder, chunk)) or not chunk:
                return text

    def _decompressed(self) -> bytes:
        if self.damage is not None:
            return b""
        if self._stream is None:
            return self._raw.read(_CHUNK)
        try:
            return self._stream.read1(_CHUNK)
        except EOFError:
            self.damage = "is incomplete: it ends in the middle of its compressed data"
        except DAMAGE as error:
            self.damage = f"is damaged or incomplete ({error})"
        return b""

    def _recoded(self, recoder: codecs.IncrementalDecoder, chunk: bytes) -> bytes:
        try:
            return recoder.decode(chunk, final=not chunk).encode(errors="surrogatepass")
        except UnicodeError as error:
            raise DeadpanError(
                f"{self.name} is not in the encoding that --encoding names ({error})."
            ) from error


class _Peeked:
    """Lets a pipe's first bytes be looked at, and never waits to fill a buffer."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self.count = 0
        self.head = b""
        while len(self.head) < 4 and (more := file.read(_CHUNK)):
            self.head += more

    def read(self, size: int) -> bytes:
        chunk, self.head = self.head[:size], self.head[size:]
        chunk = chunk or self._file.read(size)
        self.count += len(chunk)
        return chunk

    def seekable(self) -> bool:
        return False


def decompressor_for(head: bytes) -> Callable[[Any], io.BufferedIOBase] | None:
    """What unpacks a file that begins with these bytes, if it is compressed."""
    return next((each for magic, each in _DECOMPRESSORS.items() if re.match(magic, head)), None)


def text_decoder(encoding: str) -> codecs.IncrementalDecoder | None:
    """None for UTF-8, which is checked record by record so that one bad byte costs one post."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise DeadpanError(
            f"There is no encoding named {encoding}. Usual ones are utf-8, cp1252 and utf-16."
        ) from error
    codec = codecs.lookup(encoding)
    return None if codec.name in ("utf-8", "utf-8-sig") else codec.incrementaldecoder()


def display_name(path: Path) -> str:
    """How messages and rejects name an input."""
    if path == STANDARD_INPUT:
        return "standard input"
    return os.fsencode(path).decode(errors="replace")


@contextmanager
def open_feed(path: Path, encoding: str) -> Iterator[FileFeed]:
    """Open a file, a pipe or standard input."""
    with ExitStack() as stack:
        try:
            if path == STANDARD_INPUT:
                file = io.FileIO(0, closefd=False)
            else:
                file = stack.enter_context(io.FileIO(path))
        except OSError as error:
            raise DeadpanError(f"Cannot read {display_name(path)}: {error.strerror}.") from error
        yield FileFeed(path, file, encoding, None)
