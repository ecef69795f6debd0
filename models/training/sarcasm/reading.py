"""A recipe's files, read as posts with whatever is known of them."""

import gzip
import random
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from deadpan.errors import DeadpanError
from deadpan.models.training.sarcasm.grades import GRADES_FILE, SENTIMENTS
from deadpan.models.training.sarcasm.recipe import DataSet
from deadpan.records import UNKNOWN_SOURCE, Exchange

_ENGLISH = re.compile(
    r"\b(?:the|and|you|of|is|it|my|for|that|this|with|so|in|on|at|be|are|was|i|love|not|what)\b",
    re.IGNORECASE,
)
_LABELS: dict[str | None, bool] = {"SARCASM": True, "NOT_SARCASM": False}


class Row(NamedTuple):
    """A post as its file has it."""

    post: Exchange
    label: bool | None = None
    grade: int | None = None
    sentiment: str | None = None
    thread: str | None = None
    community: str | None = None


#: Gives the posts of an archive. Models know no formats, so the command line supplies it.
ArchiveReader = Callable[[Path], Iterable[Row]]


class _Line(msgspec.Struct):
    response: str = ""
    text: str = ""
    context: tuple[str, ...] = ()
    source: str = UNKNOWN_SOURCE
    label: str | None = None
    grade: int | None = None
    sentiment: str | None = None
    thread_id: str | None = None
    community: str | None = None


def read_rows(path: Path) -> list[Row]:
    """JSON Lines, gzipped if so named, in the shared task's shape or with `text` alone."""
    rows = []
    for line in _read_lines(path):
        post = _last_of((*line.context, line.response or line.text), line.source)
        sentiment = line.label if line.label in SENTIMENTS else line.sentiment
        label = _LABELS.get(line.label)
        rows.append(Row(post, label, line.grade, sentiment, line.thread_id, line.community))
    return rows


def _read_contexts(path: Path) -> list[Row]:
    """The prior turns of such a file, each as a post of its own."""
    return [
        Row(_last_of(line.context[:end], line.source), thread=line.thread_id)
        for line in _read_lines(path)
        for end in range(1, len(line.context) + 1)
    ]


def _read_lines(path: Path) -> list[_Line]:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return msgspec.json.Decoder(_Line).decode_lines(content)
    except (OSError, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise DeadpanError(
            f"Cannot read the recipe's file {path}: {error}. docs/training.md lists what --data "
            "must hold."
        ) from error


def _last_of(turns: Sequence[str], source: str) -> Exchange:
    parent, grandparent = (*turns[-2::-1], None, None)[:2]
    return Exchange(turns[-1], parent, grandparent, source)


def read_set(data_set: DataSet, folder: Path, read_archive: ArchiveReader) -> list[Row]:
    """The rows of a set that its recipe keeps, in a seeded order."""
    readers: dict[str, ArchiveReader] = {"archive": read_archive, "contexts": _read_contexts}
    read = readers.get(data_set.kind, read_rows)
    root = GRADES_FILE.parent if data_set.kind == "written" else folder
    rows = [row for name in data_set.files for row in read(root / name)]
    random.Random(0).shuffle(rows)
    if data_set.drop_links_and_foreign:
        rows = [
            row
            for row in rows
            if "<URL>" not in row.post.response and _ENGLISH.search(row.post.response)
        ]
    return rows[: data_set.limit]
