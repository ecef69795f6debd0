"""Knows a file by its content, which outlasts a move, a copy and compression."""

import io
import os
from contextlib import suppress
from hashlib import sha256

from msgspec import Struct

from deadpan.streams.sources.opening import DAMAGE, decompressor_for

_SAMPLE_BYTES = 1024


class ReplacedError(Exception):
    """A file no longer holds what was read from it."""


class Fingerprint(Struct, frozen=True):
    """Digests of both ends of a file's first `size` bytes. Tables may share a long header."""

    size: int = 0
    head: bytes = sha256().digest()
    #: None in a bookmark of format 1.
    tail: bytes | None = None

    @classmethod
    def of(cls, descriptor: int, size: int) -> "Fingerprint":
        length = min(size, _SAMPLE_BYTES)
        head, tail = (os.pread(descriptor, length, at) for at in (0, size - length))
        return cls(size, sha256(head).digest(), sha256(tail).digest())

    def fits(self, descriptor: int) -> bool:
        """Whether a file, as it is on disk, begins with those bytes."""
        found = Fingerprint.of(descriptor, self.size)
        whole = os.fstat(descriptor).st_size >= self.size
        return whole and found.head == self.head and self.tail in (None, found.tail)


class Content:
    """An open file, to be compared with many fingerprints."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._head = os.pread(descriptor, _SAMPLE_BYTES, 0)
        self._decompressor = decompressor_for(self._head)
        self._unpacked_head: bytes | None = None

    @property
    def compressed(self) -> bool:
        return self._decompressor is not None

    def begins_like(self, known: Fingerprint) -> bool:
        """Whether it may become a copy of that file, plain or compressed."""
        if sha256(self._head[: known.size]).digest() == known.head:
            return True
        if self._unpacked_head is None:
            self._unpacked_head = self._unpacked(0, _SAMPLE_BYTES)
        return sha256(self._unpacked_head[: known.size]).digest() == known.head

    def continues(self, known: Fingerprint, *, exactly: bool = False) -> bool:
        """Whether it holds all that the known file did, and with `exactly` nothing more."""
        if not self.begins_like(known):
            return False
        if known.fits(self._descriptor):
            return not exactly or os.fstat(self._descriptor).st_size == known.size
        length = min(known.size, _SAMPLE_BYTES)
        end = self._unpacked(known.size - length, length + exactly)
        return len(end) == length and known.tail in (None, sha256(end).digest())

    def _unpacked(self, offset: int, length: int) -> bytes:
        """Nothing, unless the file is compressed and sound that far."""
        if self._decompressor is not None:
            with io.FileIO(self._descriptor, closefd=False) as raw, suppress(EOFError, *DAMAGE):
                raw.seek(0)
                with self._decompressor(raw) as stream:
                    stream.seek(offset)
                    return stream.read(length)
        return b""


class Snapshot(io.FileIO):
    """An open file as it was when its fingerprint was taken.

    Were it truncated and refilled, a plain reader would go on in the middle of the new content.
    """

    def __init__(self, descriptor: int, fingerprint: Fingerprint) -> None:
        super().__init__(descriptor, closefd=False)
        self._fingerprint = fingerprint
        self.seek(0)

    def read(self, size: int | None = -1, /) -> bytes:
        """Raises `ReplacedError`."""
        left = max(0, self._fingerprint.size - self.tell())
        chunk = super().read(left if size is None or size < 0 else min(size, left))
        if not self._fingerprint.fits(self.fileno()):
            raise ReplacedError
        return chunk
