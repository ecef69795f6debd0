"""Sentiment lexicons on the paper's scale: 0 speaks for a dysphemism and 1 for a euphemism.

The paper's own may not be redistributed, so open ones stand in until a user supplies them.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from deadpan.models.polarity.lexicon import shipped_lexicon, vader_strengths
from deadpan.models.text.vectors import load_vectors
from deadpan.models.tone.nrc_file import read_scores

#: By the name of the property, then by word.
Lexicons = Mapping[str, Mapping[str, float]]

_VADER_RANGE = 8
# A word that seems half as strong as VADER's strongest has a connotation of 0 or 1.
_CONNOTATION_RANGE = 4


def load_lexicons(paths: Sequence[Path] = ()) -> Lexicons:
    """The stand-ins, each replaced by the same property from the user's files."""
    lexicons = dict(_stand_ins())
    for path in paths:
        lexicons.update(read_scores(path))
    return lexicons


@cache
def _stand_ins() -> Lexicons:
    valence = {word: 0.5 + score / _VADER_RANGE for word, score in vader_strengths().items()}
    terms = shipped_lexicon().terms
    emotions = [word for word in valence if word in terms and terms[word][1] == "evaluative"]
    return {
        "connotation": _connotations(),
        "valence": valence,
        "emotion": {word: float(valence[word] > 0.5) for word in emotions},
        "intensity": {word: valence[word] for word in emotions},
    }


def _connotations() -> dict[str, float]:
    """VADER spread to every word by ridge regression, as ConnotationWordNet spreads its seeds."""
    vectors, strengths = load_vectors(), vader_strengths()
    seeds = [word for word in strengths if word in vectors.index]
    rated = vectors.rows(seeds)
    weights = np.linalg.solve(
        rated.T @ rated + np.eye(vectors.width), rated.T @ [strengths[word] for word in seeds]
    )
    scores = (0.5 + vectors.rows(vectors.index) @ weights / _CONNOTATION_RANGE).clip(0, 1)
    # Like the original, it calls faint words neutral and leaves out "the" and "of".
    scores[abs(scores - 0.5) < 0.1] = 0.5
    return {word: float(scores[row]) for word, row in vectors.index.items() if row > 50}
