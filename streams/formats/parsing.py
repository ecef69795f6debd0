"""JSON text to values, within the limits."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from deadpan.streams.formats.limits import (
    MAX_CONTAINERS,
    MAX_NESTING,
    MAX_RECORD_BYTES,
    MAX_VALUES,
    NOT_JSON,
    NOT_UTF8,
    TOO_DEEP,
    TOO_INTRICATE,
    TOO_LARGE,
    UnreadableError,
)

_STRETCH = 2**16
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{},"'))
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_decode = msgspec.json.Decoder().decode


def parse_json(raw: bytes) -> Any:
    """Parse one JSON value, or raise `UnreadableError`."""
    if len(raw) > MAX_RECORD_BYTES:
        raise UnreadableError(TOO_LARGE)
    if len(raw) > MAX_CONTAINERS or (len(raw) > MAX_NESTING and _too_deep(raw)):
        _check_structure(raw)
    try:
        try:
            return _decode(raw)
        except msgspec.DecodeError:
            # Real dumps hold lone surrogates, NaN and raw tabs, which only this parser takes.
            return json.loads(raw.decode(), strict=False)
    except UnicodeDecodeError:
        parse_json(raw.decode(errors="replace").encode())  # Mere junk is no matter of encoding.
        raise UnreadableError(NOT_UTF8) from None
    except ValueError:
        raise UnreadableError(NOT_JSON) from None
    except RecursionError:
        raise UnreadableError(TOO_DEEP) from None


def _check_structure(raw: bytes) -> None:
    """Weigh a value by its punctuation, before any of it is built."""
    marks = raw.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    marks = b"".join(_outside_strings(marks.replace(b'""', b"")))
    if marks.count(b"[") + marks.count(b"{") > MAX_CONTAINERS or marks.count(b",") > MAX_VALUES:
        raise UnreadableError(TOO_INTRICATE)
    if _too_deep(marks):
        raise UnreadableError(TOO_DEEP)


def _outside_strings(marks: bytes) -> Iterator[bytes]:
    """A stretch at a time, since a list of every piece would be many times the record's size."""
    inside = 0
    for start in range(0, len(marks), _STRETCH):
        pieces = marks[start : start + _STRETCH].split(b'"')
        yield b"".join(pieces[inside::2])
        inside = (inside + len(pieces) - 1) % 2


def _too_deep(raw: bytes) -> bool:
    brackets = raw.translate(None, _NOT_BRACKETS)
    if len(brackets) <= MAX_NESTING:
        return False
    depth = 0
    for bracket in brackets:
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_NESTING:
            return True
    return False
