"""Literal polarity, divergence and dimorphism of one text."""

import math
from functools import lru_cache
from itertools import compress, count

from msgspec import Struct

from deadpan.models.polarity.lexicon import Role, Valences
from deadpan.records import Polarity

MAX_STRENGTH = 4
#: VADER's factor: "not great" is less bad than "great" is good.
_NEGATED = -0.74
#: How many tokens a negation reaches. "Don't do their homework" leaves homework what it was.
_REACH: dict[Role, int] = {"evaluative": 3, "stereotypical": 3, "situation": 2}
NEGATIONS = frozenset(
    ["not", "no", "never", "nothing", "nobody", "neither", "nor", "without", "hardly", "cannot"]
    + [
        verb + ending
        for verb in "do does did is are was were has have had ca wo could would should ai".split()  # noqa: SIM905
        for ending in ("n't", "nt")
    ]
)
#: After a negation these make praise of it: "can't wait", "nothing better", "never been happier".
_NOT_NEGATED = frozenset(["only", "more", "better", "happier", "been", "so"])
_EAGER = frozenset(["can't", "cant", "cannot"])
_PAUSES = frozenset('.,!?;:#()"')
#: What follows one of these is conceded in earnest, so it is no contrast with what came before.
CONCESSIONS = frozenset(["but", "though", "although", "however", "despite", "except", "tho"])
#: Tokens between an evaluation and what it can be about.
_FARTHEST = 12
_GRAMMAR = NEGATIONS | _PAUSES | CONCESSIONS
_NEUTRAL = Polarity(0.0, 0.0, 0.0, 0.0)


class Cue(Struct, frozen=True, gc=False):
    """A valenced term as it was read: a negation has already turned its strength."""

    text: str
    strength: float
    role: Role
    #: How many concessions came before it.
    clause: int
    position: int


class Contrast(Struct, frozen=True, gc=False):
    """A text's polarity, and the evidence."""

    polarity: Polarity
    cues: list[Cue]
    #: The evaluation and the situation that oppose each other, if dimorphism is not 0.
    sides: tuple[Cue, Cue] | None
    tokens: int

    def sentiment(self) -> tuple[float, float, float, float]:
        """Negative, neutral and positive shares and the compound score, by VADER's formulas."""
        rated = [cue.strength for cue in self.cues if cue.role != "situation"]
        positive = sum(strength + 1 for strength in rated if strength > 0)
        negative = sum(1 - strength for strength in rated if strength < 0)
        neutral = self.tokens - len(rated)
        whole = positive + negative + neutral or 1
        total = sum(rated)
        return negative / whole, neutral / whole, positive / whole, total / math.sqrt(total**2 + 15)


def read_contrast(prepared: str, lexicon: Valences) -> Contrast:
    """Measure a text that `deadpan.models.text.preparation.prepare` returned.

    As in the paper, literal polarity is the strongest positive plus the strongest negative, over 4,
    and divergence is the distance between the two, where both exist. Dimorphism is that distance
    between an evaluation and a situation. A learned situation counts only as one side of such a
    contrast, so "I did my homework" is neutral. The paper reverses any dimorphic text; here only
    praise is reversed, since a complaint about something pleasant is nearly always meant.
    """
    tokens = prepared.lower().split()
    if not (cues := _cues(tokens, lexicon)):
        return Contrast(_NEUTRAL, cues, None, len(tokens))
    rated = [0.0, *[cue.strength for cue in cues if cue.role != "situation"]]
    positive, negative = max(rated), min(rated)
    literal = intended = (positive + negative) / MAX_STRENGTH
    dimorphism, sides = 0.0, None
    for evaluation in [cue for cue in cues if cue.role == "evaluative"]:
        for situation in cues:
            if (
                evaluation.strength * situation.strength < 0
                and situation.role != "evaluative"
                and evaluation.clause == situation.clause
                and abs(evaluation.position - situation.position) <= _FARTHEST
                and (distance := abs(evaluation.strength - situation.strength)) > dimorphism
            ):
                dimorphism, sides = distance, (evaluation, situation)
    divergence = max(dimorphism, positive - negative if positive and negative else 0.0)
    if sides and sides[0].strength > 0:
        intended = -abs(literal) or sides[1].strength / MAX_STRENGTH
    measures = literal, divergence, dimorphism, intended
    values = [(value and round(value, 3)) + 0.0 for value in measures]
    return Contrast(Polarity(*values), cues, sides, len(tokens))


@lru_cache(maxsize=4)
def _telling(lexicon: Valences) -> frozenset[str]:
    """The tokens that `_cues` does anything with."""
    return _GRAMMAR.union(lexicon.terms, lexicon.pair_openers)


def _cues(tokens: list[str], lexicon: Valences) -> list[Cue]:
    terms, openers = lexicon.terms, lexicon.pair_openers
    cues = []
    clause, negation, resume = 0, None, 0
    for at in compress(count(), map(_telling(lexicon).__contains__, tokens)):
        if at < resume:
            continue
        token = tokens[at]
        if token in openers and (pair := " ".join(tokens[at : at + 2])) in terms:
            token, resume = pair, at + 2
        elif token in _GRAMMAR:
            following = tokens[at + 1] if at + 1 < len(tokens) else ""
            if token in _EAGER and following == "wait":
                cues.append(Cue(f"{token} wait", 2.0, "evaluative", clause, at))
                resume = at + 2
            else:
                clause += token in CONCESSIONS
                negation = at if token in NEGATIONS else None
            continue
        if token not in terms:
            continue
        strength, role = terms[token]
        if (
            negation is not None
            and at - negation <= _REACH[role]
            and _NOT_NEGATED.isdisjoint(tokens[negation + 1 : at + 1])
        ):
            if role == "situation":
                continue
            token, strength = " ".join(tokens[negation : at + 1]), strength * _NEGATED
            negation = None
        cues.append(Cue(token, strength, role, clause, at))
    return cues
