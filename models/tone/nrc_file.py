"""Reads a user's own copy of an NRC lexicon or of a connotation lexicon, as distributed."""

import math
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from deadpan.delimited import read_rows, read_text
from deadpan.errors import DeadpanError

MAX_BYTES = 64 << 20

# Felt & Riloff (2020), section 6.
_SIGNS = dict.fromkeys(("anger", "disgust", "fear", "sadness", "surprise", "negative"), -1)
_SIGNS |= dict.fromkeys(("anticipation", "joy", "trust", "positive"), 1)
_CONNOTATIONS = {"negative": 0.0, "neutral": 0.5, "positive": 1.0}
_DIMENSIONS = ("valence", "arousal", "dominance")
_PART_OF_SPEECH = re.compile(r"_(?:noun|verb|adjective|adverb|[nvar])$")
_SCORE = re.compile(r"-?[01][.,]\d+")
_SHAPES = (
    "word, valence, arousal, dominance (NRC VAD); word, emotion, score (NRC EmoLex or Intensity); "
    "or word, positive|neutral|negative (connotation)"
)

_Scores = dict[str, dict[str, float]]
#: The word, what is rated (an emotion, "vad" or "connotation") and the ratings.
_Row = tuple[str, str, list[float]]


def read_scores(path: Path) -> _Scores:
    """The properties that the file rates, on the scale of `lexicons.Lexicons`."""
    rows = _read_rows(path)
    if rows[0][1] == "vad":
        return _dimensions(rows)
    by_word = defaultdict(list)
    if rows[0][1] == "connotation":
        for word, _, (score,) in rows:
            by_word[_PART_OF_SPEECH.sub("", word)].append(score)
        name = "connotation"
    else:
        for word, emotion, (score,) in rows:
            if score:
                by_word[word].append(0.5 + _SIGNS[emotion] * score / 2)
        name = "emotion" if all(score in (0, 1) for _, _, (score,) in rows) else "intensity"
    return {name: {word: fmean(scores) for word, scores in by_word.items()}}


def _dimensions(rows: list[_Row]) -> _Scores:
    # Version 1 runs from 0 to 1, and version 2 from -1 to 1.
    low = -1 if any(min(scores) < 0 for _, _, scores in rows) else 0
    rated = {
        name: {word: (scores[column] - low) / (1 - low) for word, _, scores in rows}
        for column, name in enumerate(_DIMENSIONS)
    }
    # High arousal speaks for a dysphemism.
    return rated | {"arousal": {word: 1 - score for word, score in rated["arousal"].items()}}


def _read_rows(path: Path) -> list[_Row]:
    rows: list[_Row] = []
    places: list[int] = []
    for number, given in read_rows(read_text(path, MAX_BYTES), path, _fit):
        names = [cell.lower() for cell in given]
        if set(names) >= set(_DIMENSIONS):
            places = [_place_of_word(names), *map(names.index, _DIMENSIONS)]
            continue
        row = _parse(_cells([given[place] for place in places] or given))
        if row is None or (rows and _shape(row) != _shape(rows[0])):
            raise DeadpanError(
                f"{path}:{number}: cannot read this row. All must be one of: {_SHAPES}."
            )
        if not all((-1 if row[1] == "vad" else 0) <= score <= 1 for score in row[2]):
            raise DeadpanError(f"{path}:{number}: a score is out of range. Scale them to 0 to 1.")
        rows.append(row)
    if not rows:
        raise DeadpanError(f"{path} is no sentiment lexicon. Its rows must be {_SHAPES}.")
    return rows


def _place_of_word(names: list[str]) -> int:
    """The column that is named for it, or else the first that is no rating."""
    others = [place for place, name in enumerate(names) if name not in _DIMENSIONS]
    return min(others, key=lambda place: names[place] not in ("word", "term"), default=0)


def _fit(given: list[str]) -> int:
    """Lines before the first row are a header or the terms of use, unless they hold a score."""
    cells = _cells(given)
    if _parse(cells) or set(cells) >= set(_DIMENSIONS):
        return 2
    return any(map(_SCORE.fullmatch, cells))


def _cells(given: list[str]) -> list[str]:
    return [cell.lower() for cell in given if cell]


def _shape(row: _Row) -> str:
    return "emotion" if row[1] in _SIGNS else row[1]


def _parse(cells: list[str]) -> _Row | None:
    match cells:
        case [word, label] if label in _CONNOTATIONS:
            return word, "connotation", [_CONNOTATIONS[label]]
        case [word, emotion, score] if emotion in _SIGNS:
            name, numbers = emotion, [score]
        case [word, score, emotion] if emotion in _SIGNS:
            name, numbers = emotion, [score]
        case [word, *numbers] if len(numbers) == len(_DIMENSIONS):
            name = "vad"
        case _:
            return None
    try:
        scores = [float(number.replace(",", ".")) for number in numbers]
    except ValueError:
        return None
    return (word, name, scores) if all(map(math.isfinite, scores)) else None
