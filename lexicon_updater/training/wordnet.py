"""Reduces WordNet 3.0 to what `thesaurus` reads: words, senses, definitions and links."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.thesaurus import THESAURUS_FILE
from deadpan.lexicon_updater.discovery.words import is_content
from deadpan.models.text.tokens import words_of
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.weights import pack_names

_PARTS = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}
#: Derivation, similar adjective, verb group, "see also", participle, pertainym.
_RELATED = {"+", "&", "$", "^", "<", "\\"}
_BROADER = "@"
#: noun.animal and noun.plant: a quarter of the nouns, and mostly Latin.
_SPECIES = {"05", "20"}
_DEFINING = 6


def build_thesaurus(folder: Path) -> None:
    """`folder` holds WordNet's database files, such as `data.verb` and `index.verb`."""
    lines, definitions = {}, []
    for part in ("noun", "verb", "adj", "adv"):
        for fields, gloss in _records(folder / f"data.{part}"):
            if fields[1] not in _SPECIES and any(word.islower() for word in _members(fields)):
                lines[part, fields[0]] = fields
                defining = filter(is_content, words_of(gloss.partition('"')[0]))
                definitions.append([w for w in defining if w in load_vectors().index][:_DEFINING])
    vocabulary = {word: row for row, word in enumerate(sorted(set(chain(*definitions))))}
    number = {sense: row for row, sense in enumerate(lines)}
    links: dict[str, list[tuple[int, int]]] = {"related": [], "broader": []}
    for sense, fields in lines.items():
        start = 5 + 2 * len(_members(fields))
        for place in range(start, start + 4 * int(fields[start - 1]), 4):
            symbol, offset, part = fields[place : place + 3]
            target = number.get((_PARTS[part], offset))
            if target is not None and (symbol == _BROADER or symbol in _RELATED):
                links["broader" if symbol == _BROADER else "related"].append(
                    (number[sense], target)
                )

    senses: dict[str, list[tuple[int, int]]] = {}
    for part in ("noun", "verb", "adj", "adv"):
        for fields, _ in _records(folder / f"index.{part}"):
            for rank, offset in enumerate(fields[-int(fields[2]) :]):
                if (part, offset) in number and re.fullmatch("[a-z'_-]+", fields[0]):
                    word = " ".join(words_of(fields[0]))
                    senses.setdefault(word, []).append((number[part, offset], rank))
    words = sorted(senses)
    np.savez_compressed(
        THESAURUS_FILE,
        words=pack_names(words),
        sense_counts=np.array([len(senses[word]) for word in words], dtype=np.uint8),
        senses=np.array([sense for word in words for sense, _ in senses[word]], dtype=np.int32),
        ranks=np.array([rank for word in words for _, rank in senses[word]], dtype=np.uint8),
        vocabulary=pack_names(list(vocabulary)),
        definition_lengths=np.array(list(map(len, definitions)), dtype=np.uint8),
        definitions=np.array([vocabulary[word] for word in chain(*definitions)], dtype=np.uint16),
        related=np.array(
            sorted({(min(pair), max(pair)) for pair in links["related"]}), np.int32
        ).T.copy(),
        broader=np.array(links["broader"], dtype=np.int32).T.copy(),
    )


def _records(path: Path) -> Iterator[tuple[list[str], str]]:
    with path.open(encoding="utf-8") as file:
        for line in file:
            if not line.startswith(" "):  # The licence.
                fields, _, gloss = line.partition("|")
                yield fields.split(), gloss


def _members(fields: list[str]) -> list[str]:
    return fields[4 : 4 + 2 * int(fields[3], 16) : 2]
