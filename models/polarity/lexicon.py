"""The two valenced lexicons: words that evaluate, and words for what is evaluated."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from deadpan.models.text.preparation import prepare

DATA = Path(__file__).parent / "data"
EVALUATIVE_FILE, SITUATIONS_FILE = DATA / "evaluative.txt", DATA / "situations.tsv"

#: `situation` is stereotypical too, but learned from a corpus where the others are VADER's.
Role = Literal["evaluative", "stereotypical", "situation"]

#: VADER rates these, but in posts they are mostly grammar or filler.
FILLERS = frozenset(
    {"like", "well", "yeah", "yes", "okay", "sure", "please", "pretty", "want", "kind"}
    | {"seriously", "fucking", "freaking", "damn"}
)
#: Emoji are missing from VADER's word list. The ambivalent ones (😂, 😭, 🙃) stay out.
_EMOJI = dict.fromkeys("😀😃😄😁😊☺🙂😍🥰😘❤♥💕💖👍👌👏🎉🙌", 2.0) | dict.fromkeys(
    "😞😔😢☹🙁😠😡🤬😒🙄😑😤😩😫😖🤮💔👎", -2.0
)


class Valences:
    """Terms of one or two lower-case tokens, with strengths from -4 to 4 and their roles."""

    def __init__(self, evaluative: Iterable[str], situations: Mapping[str, float]) -> None:
        evaluating = set(evaluative)
        self.terms: dict[str, tuple[float, Role]] = {
            term: (strength, "situation") for term, strength in situations.items()
        }
        for term, strength in vader_strengths().items():
            evaluates = term in evaluating or not term[0].isalpha()
            self.terms[term] = (strength, "evaluative" if evaluates else "stereotypical")
        self.pair_openers = frozenset(term.split()[0] for term in self.terms if " " in term)


@cache
def vader_strengths() -> dict[str, float]:
    """VADER's words (Hutto and Gilbert 2014), which stand in for SentiStrength's."""
    text = (files("vaderSentiment") / "vader_lexicon.txt").read_text(encoding="utf-8")
    rated = {term: float(mean) for term, mean, *_ in (row.split("\t") for row in text.splitlines())}
    words = {
        term: strength
        for term, strength in rated.items()
        if term.isalpha() and term.islower() and len(term) > 2 and term not in FILLERS
    }
    return words | {prepare(face): rated[face] for face in (":)", ":(", ";)", "<3")} | _EMOJI


@cache
def shipped_lexicon() -> Valences:
    """The lexicons that `python -m deadpan.models.training.polarity.learning` wrote."""
    situations = (row.split("\t") for row in _rows(SITUATIONS_FILE))
    return Valences(_rows(EVALUATIVE_FILE), {term: float(value) for term, value in situations})


def _rows(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]
