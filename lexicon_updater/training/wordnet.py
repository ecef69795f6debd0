"""Reduces WordNet 3.0 to what `thesaurus` reads: words, senses, definitions and links."""

import re
from itertools import chain
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.wordnet import WORDNET_FILE
from deadpan.lexicon_updater.discovery.words import is_content
from deadpan.models.text.tokens import words_of
from deadpan.models.text.vectors import load_vectors
from deadpan.models.training.wordnet import PARTS, WordNetFolder, linked
from deadpan.models.xphemisms.weights import pack_names

_RELATED = ("derivationally_related_forms", "similar_tos", "verb_groups", "also_sees", "pertainyms")
#: noun.animal and noun.plant: a quarter of the nouns, and mostly Latin.
_SPECIES = ("5", "20")
_DEFINING = 6
#: NLTK takes the examples out of a definition, and leaves their authors' names.
_AFTER_EXAMPLES = re.compile(r"[;:] *[;-].*")


def build_thesaurus(folder: Path, output: Path = WORDNET_FILE) -> None:
    """`folder` holds WordNet's database files, such as `data.verb` and `index.verb`."""
    reader = WordNetFolder(folder)
    synsets = [
        synset
        for part in PARTS
        for synset in reader.all_synsets(part)
        if synset.lexname() not in _SPECIES and any(map(str.islower, synset.lemma_names()))
    ]
    definitions = []
    for synset in synsets:
        defining = filter(is_content, words_of(_AFTER_EXAMPLES.sub("", synset.definition())))
        definitions.append([word for word in defining if word in load_vectors().index][:_DEFINING])
    vocabulary = {word: row for row, word in enumerate(sorted(set(chain(*definitions))))}
    number = {synset: row for row, synset in enumerate(synsets)}
    links = {
        name: [
            (number[synset], number[target])
            for synset in synsets
            for target in linked(synset, *relations)
            if target in number
        ]
        for name, relations in (("related", _RELATED), ("broader", ("hypernyms",)))
    }

    senses: dict[str, list[tuple[int, int]]] = {}
    for part in PARTS:
        for lemma, listed in reader.senses(part):
            for rank, synset in enumerate(listed):
                if synset in number and re.fullmatch("[a-z'_-]+", lemma):
                    senses.setdefault(" ".join(words_of(lemma)), []).append((number[synset], rank))
    words = sorted(senses)
    np.savez_compressed(
        output,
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
        broader=np.array(sorted(links["broader"]), dtype=np.int32).T.copy(),
    )
