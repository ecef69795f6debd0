"""Verdicts as JSON Lines and as CSV, and what a resumed replay needs to read back from them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from deadpan.delimited import never_a_formula
from deadpan.records import Context, Verdict, Versions, Xphemism
from deadpan.streams.formats.kept import column_titles, name_of_kept

#: Controls that JSON leaves bare, but that steer a terminal or end a line for some readers.
_BARE_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")
_TITLES = (
    *("source", "id", "thread_id", "community", "author", "created_at", "status", "text"),
    *("context_ids", "context_complete", "score", "flagged", "marker", "literal", "divergence"),
    *("dimorphism", "intended", "phrases", "xphemisms", "model_version", "lexicon_version"),
    *("edited_at", "tracks", "url"),
)
_encoder = msgspec.json.Encoder()
_decode_tags = msgspec.json.Decoder(list[Xphemism]).decode


class Written(NamedTuple):
    """A whole verdict that is in a file already."""

    #: From CSV it has only what tells its post and version, and what an erasure changes.
    verdict: Verdict
    #: The offset just past it.
    end: int


class Format(Protocol):
    """A way of writing verdicts."""

    header: bytes

    def encode(self, verdicts: Sequence[Verdict]) -> bytes: ...

    def as_written(self, name: str) -> str:
        """A source or an id as `written` gives it back."""

    def written(self, file: BinaryIO) -> Iterator[Written]:
        """Pass over a last verdict that is cut short. Raise `ValueError` for anything foreign."""

    def amended(self, line: bytes, old: Verdict, new: Verdict) -> bytes:
        """The line that `written` read as `old`, with what is different in `new`."""


def json_lines(values: Sequence[object]) -> bytes:
    """One JSON value a line."""
    lines = _encoder.encode_lines(values)
    return _BARE_CONTROLS.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), lines)


class JsonLines:
    """The verdict as it is published."""

    header = b""

    def encode(self, verdicts: Sequence[Verdict]) -> bytes:
        return json_lines(verdicts)

    def as_written(self, name: str) -> str:
        return name

    def written(self, file: BinaryIO) -> Iterator[Written]:
        decode = msgspec.json.Decoder(Verdict).decode
        end = 0
        for line in file:
            if not line.endswith(b"\n") and _may_be_cut_verdict(line):
                return
            if not line.endswith(b"\n"):
                raise ValueError("not a verdict")
            end += len(line)
            yield Written(decode(line), end)

    def amended(self, line: bytes, old: Verdict, new: Verdict) -> bytes:
        return self.encode([new])


def _may_be_cut_verdict(line: bytes) -> bool:
    return (
        re.fullmatch(rb'\{?"?i?d?"?:?|\{"id":"[^"]*(?:"(?:,"source":.*|.{0,10}))?', line)
        is not None
    )


class Csv:
    """One flat row a verdict, for spreadsheets. No cell can be taken for a formula."""

    def __init__(self, keep: Sequence[str] = ()) -> None:
        self._kept = column_titles(list(map(name_of_kept, keep)), _TITLES)
        # The byte-order mark tells Excel that the file is UTF-8.
        self.header = f"\ufeff{','.join([*_TITLES, *self._kept.values()])}\r\n".encode()

    def encode(self, verdicts: Sequence[Verdict]) -> bytes:
        return _csv_lines(map(self._row, verdicts))

    def as_written(self, name: str) -> str:
        return never_a_formula(name).removeprefix("'")

    def written(self, file: BinaryIO) -> Iterator[Written]:
        first = file.readline(len(self.header))
        if not self.header.startswith(first):
            raise ValueError("another header")
        end = len(first)
        row: list[bytes] = []
        quotes = 0
        for line in file:
            row.append(line)
            quotes += line.count(b'"')
            if quotes % 2 == 0 and line.endswith(b"\n"):
                end += sum(map(len, row))
                yield Written(self._verdict(_cells(b"".join(row))), end)
                row.clear()

    def amended(self, line: bytes, old: Verdict, new: Verdict) -> bytes:
        cells = zip(_cells(line), self._row(old), self._row(new), strict=True)
        return _csv_lines([[cell if was == now else now for cell, was, now in cells]])

    def _verdict(self, cells: list[str]) -> Verdict:
        own = dict(zip(_TITLES, cells[: len(_TITLES)], strict=True))
        kept = zip(self._kept, cells[len(_TITLES) :], strict=True)
        return Verdict(
            id=own["id"].removeprefix("'"),
            source=own["source"].removeprefix("'"),
            thread_id=own["thread_id"].removeprefix("'"),
            community=None,
            author=own["author"] or None,
            created_at=own["created_at"] or None,
            status="scored",
            text=own["text"],
            context=Context(own["context_ids"].split(" "), True),
            sarcasm=None,
            polarity=None,
            xphemisms=_decode_tags(own["xphemisms"]),
            versions=Versions(own["model_version"], own["lexicon_version"]),
            edited_at=own["edited_at"] or None,
            url=own["url"] or None,
            columns={name: cell for name, cell in kept if cell},
        )

    def _row(self, verdict: Verdict) -> list[object]:
        sarcasm, polarity = verdict.sarcasm, verdict.polarity
        cells = (
            *(verdict.source, verdict.id, verdict.thread_id, verdict.community, verdict.author),
            *(verdict.created_at, verdict.status, verdict.text),
            *(" ".join(verdict.context.ids), verdict.context.complete),
            *((sarcasm.score, sarcasm.flagged, sarcasm.marker) if sarcasm else [None] * 3),
            *(msgspec.structs.astuple(polarity) if polarity else [None] * 4),
            "; ".join(tag.phrase for tag in verdict.xphemisms),
            _encoder.encode(moved(verdict.xphemisms, verdict.text)).decode(),
            *(verdict.versions.model, verdict.versions.lexicon, verdict.edited_at),
            *("; ".join(verdict.tracks), verdict.url),
            *map(verdict.columns.get, self._kept),
        )
        return [never_a_formula(cell) if isinstance(cell, str) else cell for cell in cells]


def _cells(row: bytes) -> list[str]:
    return next(csv.reader([row.decode()]))


def _csv_lines(rows: Iterable[Sequence[object]]) -> bytes:
    lines = io.StringIO()
    csv.writer(lines).writerows(rows)
    return lines.getvalue().encode()


def moved(tags: list[Xphemism], text: str) -> list[Xphemism]:
    """Tags whose offsets fit the text's cell, as a program reads it back."""
    if not tags or (cell := never_a_formula(text)) == text:
        return tags
    marked = len(cell) - len(text) + text.count("\r\n")
    fitted = []
    for tag in tags:
        start, end = (at + marked - text.count("\r\n", 0, at) for at in (tag.start, tag.end))
        fitted.append(replace(tag, start=start, end=end, text=cell[start:end]))
    return fitted
