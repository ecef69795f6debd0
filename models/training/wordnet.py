"""Opens WordNet 3.0's database files with NLTK's reader."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nltk
from nltk.corpus.reader import WordNetCorpusReader

#: Nouns, verbs, adjectives and adverbs.
PARTS = "nvar"
_LEXICOGRAPHER_FILES = 45


class WordNetFolder(WordNetCorpusReader):  # type: ignore[misc]
    """A folder such as Debian's /usr/share/wordnet, with nothing from NLTK's own downloads.

    Debian leaves out the names of the lexicographer files, so `lexname()` gives their numbers.
    """

    def __init__(self, folder: Path) -> None:
        root = str(folder.resolve())
        nltk.data.path.append(root)  # It reads only from the folders listed there.
        with warnings.catch_warnings(action="ignore"):  # That it has no other languages.
            super().__init__(root, None)

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{n} {n} -\n" for n in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """No mapping to the version that NLTK distributes is needed."""

    def senses(self, part: str) -> Iterator[tuple[str, list[Any]]]:
        """Each lower-case lemma of a part of speech with its synsets, the commonest first."""
        for lemma in sorted(self.all_lemma_names(part)):
            # `synsets` goes on to those of any word that this one may be a form of.
            found = self.synsets(lemma, part)
            own = (each for each in found if lemma in map(str.lower, each.lemma_names()))
            yield lemma, list(dict.fromkeys(own))


def linked(synset: Any, *relations: str) -> list[Any]:
    """The synsets to which these relations lead, from a synset or from any of its words."""
    found = []
    for relation in relations:
        if hasattr(synset, relation):
            found += getattr(synset, relation)()
        for lemma in synset.lemmas():
            found += [other.synset() for other in getattr(lemma, relation)()]
    return found
