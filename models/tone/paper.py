"""Felt & Riloff's (2020) ways to tell a euphemism from a dysphemism by sentiment."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from deadpan.models.text.tokens import words_of
from deadpan.records import Kind

GAMMA = 0.10

#: The shares of sentences that are negative, neutral and positive.
Shares = tuple[float, float, float]
KINDS: tuple[Kind, Kind, Kind] = ("dysphemism", "neutral", "euphemism")


def kind_by_lexicon(phrase: str, scores: Mapping[str, float]) -> Kind | None:
    """Section 6: the mean score of the phrase's words, cut into quadrants."""
    found = [scores[word] for word in words_of(phrase) if word in scores]
    if not found:
        return None
    score = fmean(found)
    if score <= 0.25:
        return "dysphemism"
    return "euphemism" if score >= 0.75 else "neutral"


def kind_by_vote(phrase: str, lexicons: Sequence[Mapping[str, float]]) -> Kind | None:
    """Section 6.1: the commonest label. The earlier lexicon, connotation, breaks a tie."""
    votes = Counter(kind for scores in lexicons if (kind := kind_by_lexicon(phrase, scores)))
    return votes.most_common(1)[0][0] if votes else None


def polarity_by_lexicons(sentence: str, lexicons: Sequence[Mapping[str, float]]) -> int:
    """Section 7: -1 or 1 by a majority of words, or 0. The earlier lexicon takes precedence."""
    balance = 0
    for word in words_of(sentence):
        score = next((scores[word] for scores in lexicons if word in scores), 0.5)
        balance += (score > 0.5) - (score < 0.5)
    return (balance > 0) - (balance < 0)


def shares_of(polarities: Iterable[int]) -> Shares | None:
    """How polarities of -1, 0 and 1 are distributed, or None if there are none."""
    counts = Counter(polarities)
    total = counts.total()
    return (counts[-1] / total, counts[0] / total, counts[1] / total) if total else None


def kind_by_margin(phrase: Shares, topic: Shares) -> Kind:
    """Section 7: whether the phrase's sentences lean further than the topic's by over gamma."""
    if round(phrase[2] - topic[2], 9) > GAMMA:
        return "euphemism"
    return "dysphemism" if round(phrase[0] - topic[0], 9) > GAMMA else "neutral"


def kind_by_largest_difference(phrase: Shares, topic: Shares) -> Kind:
    """Section 7, with a classifier: the polarity that the phrase raises most. Ties are neutral."""
    return KINDS[max((1, 0, 2), key=lambda polarity: phrase[polarity] - topic[polarity])]
