"""Posts with their prior turns, scored as a user would: through `deadpan.replay`."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import deadpan
from deadpan.records import Exchange, Verdict


def replayed(posts: Sequence[Exchange], model: str) -> list[Verdict]:
    """A verdict for each post, in order."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "posts.jsonl"
        with file.open("w", encoding="utf-8") as lines:
            for number, post in enumerate(posts):
                turns = [turn for turn in (post.grandparent, post.parent) if turn]
                record = {"id": f"p{number}", "response": post.response, "context": turns}
                print(json.dumps(record | {"source": post.source}), file=lines)
        found = {each.id.rpartition("p")[2]: each for each in deadpan.replay(file, model=model)}
    return [found[str(number)] for number in range(len(posts))]


def scores_of(verdicts: Sequence[Verdict]) -> np.ndarray:
    """A post that is not scored, such as one in another language, counts as scoring 0."""
    return np.array([each.sarcasm.score if each.sarcasm else 0.0 for each in verdicts])


def signs_of(verdicts: Sequence[Verdict]) -> np.ndarray:
    """The sign of each `intended`, as the index of negative, neutral or positive."""
    return np.sign([each.polarity.intended if each.polarity else 0 for each in verdicts]) + 1
