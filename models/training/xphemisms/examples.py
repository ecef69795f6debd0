"""Labelled uses of phrases, from public sets and from the project's own labels."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from deadpan.models.training.xphemisms.data import read_rows

LABELS_FILE = Path(__file__).parent / "labels.csv"
SENTENCES_FILE = Path(__file__).parent / "sentences.txt"

_MARKED = re.compile(r"<(?!(?:url|user|number)>)([^<>]+)>")


class LabelledUse(NamedTuple):
    """Whether `text[start:end]` has a sensitive meaning."""

    text: str
    start: int
    end: int
    label: bool
    #: The phrase in its dictionary form, by which examples are grouped.
    term: str
    #: The topic that the label is about, or None if it is about any.
    topic: str | None = None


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
    """Short sentences written for the purpose, since the other sets have few but long posts."""
    for line in SENTENCES_FILE.read_text(encoding="utf-8").splitlines():
        sign, before, term, after = line[0], *_MARKED.split(line[2:])
        yield LabelledUse(before + term + after, len(before), len(before + term), sign == "+", term)


def read_labels(posts: Iterable[tuple[str, str]]) -> list[LabelledUse]:
    """The model-labelled uses. The file names these posts by id and holds none of their text."""
    with LABELS_FILE.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    wanted = {row["post"] for row in rows}
    texts = {post: text for post, text in posts if post in wanted}
    return [
        LabelledUse(
            texts[row["post"]],
            int(row["start"]),
            int(row["end"]),
            row["label"] == "1",
            row["phrase"],
            row["topic"],
        )
        for row in rows
    ]
