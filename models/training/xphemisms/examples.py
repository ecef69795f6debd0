"""Labelled uses of phrases, from public sets and from the project's own labels."""

import csv
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from deadpan.models.training.xphemisms.data import read_rows
from deadpan.models.xphemisms.entry import Entry

LABELS_FILE = Path(__file__).parent / "labels.csv"
SENTENCES_FILE = Path(__file__).parent / "sentences.txt"

_MARKED = re.compile(r"<(?!(?:url|user|number)>)([^<>]+)>")


class LabelledUse(NamedTuple):
    """Whether `text[start:end]` has a sensitive meaning."""

    text: str
    start: int
    end: int
    #: 1 for yes and 0 for no, or NaN while there is no label.
    label: float
    #: The phrase in its dictionary form, by which examples are grouped.
    term: str
    #: The topic that the label is about, or None if it is about any.
    topic: str | None = None
    #: Whether `term` is an entry's phrase, and the label is about that entry alone.
    exact: bool = False

    def is_about(self, span: tuple[int, int], entry: Entry) -> bool:
        """Whether the label holds for a match of this entry."""
        if self.exact:
            return (span[0], entry.phrase, entry.topic) == (self.start, self.term, self.topic)
        return span[0] <= self.start < self.end <= span[1] and self.topic in (None, entry.topic)


def read_marked(path: Path) -> Iterator[LabelledUse]:
    """A set in FigLang 2022's shape, whose `text` has the term in angle brackets."""
    for row in read_rows(path):
        marks = list(_MARKED.finditer(row["text"]))
        if not marks:
            continue
        term = row["pet"].lower()
        mark = next((found for found in marks if found[1].strip().lower() == term), marks[0])
        before, after = row["text"][: mark.start()], row["text"][mark.end() :]
        end = len(before) + len(mark[1])
        yield LabelledUse(before + mark[1] + after, len(before), end, bool(row["label"]), term)


def read_sentences() -> Iterator[LabelledUse]:
    """Short sentences written for the purpose, above all for senses that real posts seldom have.

    A line starts with `+` or `-`, its label, or with `@` and the topic of the lines after it.
    """
    topic = None
    for line in SENTENCES_FILE.read_text(encoding="utf-8").splitlines():
        if line[0] == "@":
            topic = line[2:]
            continue
        before, term, after = _MARKED.split(line[2:])
        end = len(before + term)
        yield LabelledUse(before + term + after, len(before), end, line[0] == "+", term, topic)


def key_of(text: str) -> str:
    """The hash under which a post's labels are kept."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def read_labels(texts: Iterable[str]) -> list[LabelledUse]:
    """The model-labelled uses. The file names these posts by a hash, and holds no text."""
    with LABELS_FILE.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    wanted = {row["post"] for row in rows}
    found = {key: text for text in texts if (key := key_of(text)) in wanted}
    return [
        LabelledUse(
            found[row["post"]],
            int(row["start"]),
            int(row["end"]),
            float(row["label"]),
            row["phrase"],
            row["topic"],
            exact=True,
        )
        for row in rows
    ]
