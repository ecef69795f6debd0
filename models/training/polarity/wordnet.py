"""What the polarity lexicons take from WordNet 3.0's data files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
#: The lexicographer files noun.feeling and verb.emotion.
_EMOTION_FILES = (12, 37)
#: Heads of the adjective clusters that pass judgement without naming an emotion.
_JUDGEMENTS = frozenset(
    """good bad best worst pleasant unpleasant beautiful ugly attractive nice nasty perfect superior
    inferior extraordinary impressive intelligent smart stupid interesting uninteresting exciting
    fortunate helpful humorous lovable pleasing offensive alarming glorious incredible
    fashionable""".split()  # noqa: SIM905
)
_ENDINGS = (
    *[(ending, "") for ending in ("", "s", "es", "ed", "ing", "ly", "er", "est")],
    *[(ending, "e") for ending in ("ed", "ing", "er", "est")],
    *[(ending, "y") for ending in ("ies", "ied", "ily", "ier", "iest")],
)


class _Synset(NamedTuple):
    file: int
    lemmas: list[str]
    #: The relation's symbol, and the part of speech and offset of its target.
    pointers: list[tuple[str, str]]


class WordNet:
    """Sets of lower-case lemmas, from a folder such as Debian's /usr/share/wordnet."""

    def __init__(self, folder: Path) -> None:
        synsets = dict(_synsets(folder))
        emotions = {key for key, synset in synsets.items() if synset.file in _EMOTION_FILES}
        emotions |= {
            key
            for key, synset in synsets.items()
            if key[0] == "a"
            and any(symbol in "+=" and to in emotions for symbol, to in synset.pointers)
        }
        heads = {
            key
            for key, synset in synsets.items()
            if key[0] == "a" and synset.lemmas[0] in _JUDGEMENTS
        }
        judgements = heads | {
            to for key in heads for symbol, to in synsets[key].pointers if symbol == "&"
        }
        self.emotions: set[str] = set()
        self.evaluations: set[str] = set()
        self.content: set[str] = set()
        self.names: set[str] = set()
        for lemma, senses in _senses(folder):
            # Nearly every word has some emotional sense, so only the commonest count.
            leading = senses[: 2 if senses[0][0] == "a" else 1]
            if emotions.intersection(leading):
                self.emotions.add(lemma)
            if judgements.intersection(leading):
                self.evaluations.add(lemma)
            if senses[0][0] != "r":
                (self.content if lemma in synsets[senses[0]].lemmas else self.names).add(lemma)
        self.evaluations |= self.emotions


def inflects(word: str, lemmas: set[str]) -> bool:
    """Whether a word is one of the lemmas, or a regular form of one."""
    for ending, restored in _ENDINGS:
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 2:
            undoubled = stem[:-1] if ending and stem[-1] == stem[-2] else stem
            if stem + restored in lemmas or undoubled + restored in lemmas:
                return True
    return False


def _lines(path: Path) -> Iterator[list[str]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return (line.partition("|")[0].split() for line in lines if not line.startswith(" "))


def _synsets(folder: Path) -> Iterator[tuple[str, _Synset]]:
    for part, name in _PARTS.items():
        for fields in _lines(folder / f"data.{name}"):
            end = 4 + 2 * int(fields[3], 16)
            lemmas = [re.sub(r"\(.*", "", lemma) for lemma in fields[4:end:2]]
            starts = range(end + 1, end + 1 + 4 * int(fields[end]), 4)
            pointers = [(fields[at], fields[at + 2] + fields[at + 1]) for at in starts]
            yield part + fields[0], _Synset(int(fields[1]), lemmas, pointers)


def _senses(folder: Path) -> Iterator[tuple[str, list[str]]]:
    for part, name in _PARTS.items():
        for fields in _lines(folder / f"index.{name}"):
            yield fields[0], [part + offset for offset in fields[-int(fields[2]) :]]
