"""Rebuilds the polarity lexicons.

    python -m deadpan.models.training.polarity.learning DATA WORDNET

A situation is stereotypically negative when praise that mentions it tends to be sarcastic (the
contrast of Riloff et al. 2013), and people who mean what they say mention it in negative posts. The
first witness alone would also learn the style of sarcasm, and the second the topics of the day.
"""

import gzip
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from deadpan.models.polarity.contrast import NEGATIONS, read_contrast
from deadpan.models.polarity.lexicon import (
    EVALUATIVE_FILE,
    FILLERS,
    SITUATIONS_FILE,
    Valences,
    vader_strengths,
)
from deadpan.models.text.preparation import prepare
from deadpan.models.training.polarity.wordnet import WordNet, inflects

_SENTIMENT = ("sentiment/goemotions/train.jsonl.gz", "sentiment/semeval2017_4a/train.jsonl.gz")
_SARCASM = (
    "sarcasm/ptacek2014/all.jsonl.gz",
    "sarcasm/ghosh2016/train.jsonl.gz",
    "sarcasm/isarcasmeval/train.jsonl.gz",
)
_CORPUS = ("corpus/reddit_2023_askreddit.jsonl.gz",)
_EXCLUDED = "sentiment/semeval2015_t11/train.jsonl.gz"

#: Exclamations of approval and disgust, which WordNet lacks.
_EXCLAMATIONS = frozenset(
    """yay thanks thank thx wow woohoo woo hooray hurray bravo congrats congratulations fun favorite
    favourite luv glad genius ugh yuck meh sucks""".split()  # noqa: SIM905
)
#: A corpus speaks ill of groups of people, and the lexicon must not. Names are barred by WordNet.
_PEOPLE = set(
    """man men woman women girl boy male female lady guy gay lesbian queer trans transgender
    homosexual straight black white brown race gender immigrant migrant refugee foreigner foreign
    liberal conservative feminist feminism atheist religion religious minority disabled autistic
    old elderly fat people person child children kid wife husband mother father mom dad parent
    girlfriend boyfriend pregnant trump""".split()  # noqa: SIM905
)
#: Hope is positive, yet it is hope for something else: no praise of the situation.
_WISHES = {"hope", "hopeful", "wish"}
_PRIOR = 20.0
_MIN_POSTS = 5
#: Sincere posts mention whatever is in the news, so they count for less than sarcastic praise.
_SINCERE_WEIGHT = 0.5
#: In log-odds: how far sincere posts may lean the other way, and the least total that counts.
_DISSENT, _WEAKEST = 0.2, 0.65
_STRONGEST = 2.0


def evaluative_words(wordnet: WordNet) -> list[str]:
    """VADER's words that name an emotion or pass a judgement."""
    return sorted(
        word
        for word in vader_strengths()
        if word in _EXCLAMATIONS
        or (inflects(word, wordnet.evaluations) and not inflects(word, _WISHES))
    )


def log_odds(posts: Iterable[tuple[str, bool]]) -> dict[str, float]:
    """How much likelier each word and pair is in posts marked True, shrunk towards 0."""
    counts = (Counter[str](), Counter[str]())
    for prepared, side in posts:
        words = prepared.lower().split()
        counts[side].update({*words, *map(" ".join, pairwise(words))})
    share = counts[True].total() / (counts[True].total() + counts[False].total())
    return {
        term: math.log(
            (counts[True][term] / share + _PRIOR) / (counts[False][term] / (1 - share) + _PRIOR)
        )
        for term, count in (counts[True] + counts[False]).items()
        if count >= _MIN_POSTS
    }


def learn_situations(
    sincere: Iterable[tuple[str, bool]], praise: Iterable[tuple[str, bool]], wordnet: WordNet
) -> dict[str, float]:
    """Strengths, from posts with whether they are positive and praise with whether it is meant."""
    feeling, meant = log_odds(sincere), log_odds(praise)
    rated = vader_strengths()

    def is_plain(word: str) -> bool:
        named = word in wordnet.names or word.removesuffix("s") in wordnet.names
        barred = named or word in rated or inflects(word, _PEOPLE)
        return word.isalpha() and not barred and word not in FILLERS

    def is_content(word: str) -> bool:
        grammar = word in ENGLISH_STOP_WORDS or word in NEGATIONS or word.endswith("ly")
        return not grammar and inflects(word, wordnet.content)

    situations: dict[str, float] = {}
    for term in sorted(feeling.keys() & meant.keys(), key=lambda term: (" " in term, term)):
        strength, words = meant[term] + _SINCERE_WEIGHT * feeling[term], term.split()
        if abs(strength) < _WEAKEST or feeling[term] * math.copysign(1, strength) < -_DISSENT:
            continue
        if len(words) == 1:
            usable = is_plain(term) and is_content(term)
        else:
            compound = "_".join(words) in wordnet.content or all(map(is_content, words))
            usable = compound and all(map(is_plain, words)) and not situations.keys() & words
        if usable:
            situations[term] = round(max(-_STRONGEST, min(_STRONGEST, strength)), 1)
    return situations


def _rows(data: Path, names: Iterable[str]) -> Iterator[dict[str, Any]]:
    for name in names:
        with gzip.open(data / name, "rt", encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def _evaluation(prepared: str, lexicon: Valences) -> bool | None:
    """Whether a text's evaluations are positive, or None if it has none or both kinds."""
    signs = {
        cue.strength > 0
        for cue in read_contrast(prepared, lexicon).cues
        if cue.role == "evaluative"
    }
    return signs.pop() if len(signs) == 1 else None


def witnesses(
    data: Path, lexicon: Valences
) -> tuple[list[tuple[str, bool]], list[tuple[str, bool]]]:
    """The posts that `learn_situations` takes, less any that the comparison is made on."""
    excluded = {prepare(row["text"]) for row in _rows(data, [_EXCLUDED])}
    sincere = {
        prepare(row["text"]): row["label"] == "positive"
        for row in _rows(data, _SENTIMENT)
        if row["label"] in ("positive", "negative")
    }
    for row in _rows(data, _CORPUS):
        text = prepare(row["text"])
        if (positive := _evaluation(text, lexicon)) is not None:
            sincere[text] = positive
    praise = {}
    for row in _rows(data, _SARCASM):
        text, meant = prepare(row["response"]), row["label"] != "SARCASM"
        positive = _evaluation(text, lexicon)
        if positive:
            praise[text] = meant
        if meant and positive is not None:
            sincere[text] = positive
    # Sincere praise is scarce in the sarcasm sets.
    praise |= {
        text: True
        for row in _rows(data, _SENTIMENT[1:])
        if row["label"] == "positive" and _evaluation(text := prepare(row["text"]), lexicon)
    }
    return (
        [post for post in sincere.items() if post[0] not in excluded],
        [post for post in praise.items() if post[0] not in excluded],
    )


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("wordnet_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path, wordnet_folder: Path) -> None:
    """Rewrite the shipped polarity lexicons."""
    wordnet = WordNet(wordnet_folder)
    evaluative = evaluative_words(wordnet)
    situations = learn_situations(*witnesses(data, Valences(evaluative, {})), wordnet)
    origin = "# Written by Deadpan's polarity training, with WordNet 3.0: see WORDNET-LICENSE."
    EVALUATIVE_FILE.write_text("\n".join([origin, *evaluative, ""]), encoding="utf-8")
    rows = [f"{term}\t{strength}" for term, strength in sorted(situations.items())]
    SITUATIONS_FILE.write_text("\n".join([origin, *rows, ""]), encoding="utf-8")
    click.echo(f"{len(evaluative)} evaluative words, {len(situations)} situations")


if __name__ == "__main__":
    main()
