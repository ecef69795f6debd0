"""The model-labelled grades that come with Deadpan, kept by a hash of each post and its parent."""

import csv
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from deadpan.records import Exchange

GRADES_FILE = Path(__file__).parent / "data" / "grades.csv"
#: How likely a reader is to call a post of each grade sarcastic.
GRADE_CHANCES = (0.01, 0.25, 0.75, 0.97)
SENTIMENTS = ("negative", "neutral", "positive")
_SIGNS = dict(zip("-o+", SENTIMENTS, strict=True))


class Grade(NamedTuple):
    """Grades 2 and 3 are sarcastic."""

    grade: int
    sentiment: str
    #: `test` and `random` posts were drawn at random from their streams. Others were `chosen`.
    draw: str


def key_of(post: Exchange) -> str:
    """The hash under which a post's grade is kept."""
    turns = (" ".join(text.split()) for text in (post.parent or "", post.response))
    return hashlib.sha256("\n".join(turns).encode()).hexdigest()[:12]


@cache
def shipped_grades() -> dict[str, Grade]:
    """Every grade, by `key_of`."""
    with GRADES_FILE.open(encoding="utf-8", newline="") as file:
        return {
            row["key"]: Grade(int(row["grade"]), _SIGNS[row["sentiment"]], row["draw"])
            for row in csv.DictReader(file)
        }
