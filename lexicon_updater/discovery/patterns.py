"""Phrases and contextual patterns, as in Felt & Riloff (2020), section 4.1.

`←NSUBJ(spread)` is the subject of "spread", and `→AGENT(by looter)` governs that agent. One
departure: a noun phrase keeps its compound nouns, since "wage theft" is not "theft".
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from deadpan.lexicon_updater.discovery.parsing import Word

_GENERAL_VERBS = ("have", "do", "be")
_SUBJECTS = ("nsubj", "nsubjpass")
_COMPLEMENTS = ("dobj", "attr", "acomp")
_PREPOSITIONS = ("prep", "agent", "dative")
_RELATIVE_PRONOUNS = ("who", "whom", "which", "that")
_UNUSED = ("punct", "det", "ROOT")


class Phrase(NamedTuple):
    """A noun or verb phrase of a sentence. `places` are its words, `head` among them."""

    notation: str
    head: int
    places: tuple[int, ...]


class Tree:
    """A parsed sentence."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self._children: list[list[int]] = [[] for _ in words]
        for place, word in enumerate(words):
            if word.head != place and word.pos != "SPACE":
                self._children[word.head].append(place)

    def phrases(self) -> Iterator[Phrase]:
        """Such as `NP(lie)` and `VP([active]be distort)MOD(clearly)DOBJ(fact)`."""
        for place, word in enumerate(self.words):
            if not word.lemma.isalpha():
                continue
            if word.pos == "NOUN" and word.dep != "compound":
                places = (*self._under(place, "compound"), place)
                yield Phrase(f"NP({self._lemmas(places)})", place, places)
            elif word.pos in ("VERB", "AUX") and word.dep not in ("aux", "auxpass"):
                yield self._verb_phrase(place)

    def heads(self, places: Collection[int]) -> list[int]:
        """The words of a span that hang on none of its others. A constituent has just one."""
        words = self.words
        return [at for at in places if words[at].head == at or words[at].head not in places]

    def patterns(self, head: int, places: Collection[int]) -> set[str]:
        """The relations that lead out of the phrase made of `places`."""
        found = set(self._upward(head))
        for child in self._children[head]:
            if child not in places and self.words[child].dep not in _UNUSED:
                found.add(f"→{self.words[child].dep.upper()}({self._downward(child)})")
        return found

    def _verb_phrase(self, verb: int) -> Phrase:
        words = self.words
        passive = bool(self._under(verb, "auxpass", "nsubjpass", "agent"))
        # "Is distorting" is `be distort`, and "is dead" `be dead`.
        core = (
            []
            if passive
            else [a for a in self._under(verb, "aux") if words[a].lemma in _GENERAL_VERBS][-1:]
        )
        core.append(verb)
        if words[verb].lemma in _GENERAL_VERBS:
            core += self._under(verb, *_COMPLEMENTS)[:1]
        modifier = self._under(verb, "advmod", "prt")[:1]
        direct = [
            at for at in self._under(verb, "dobj") if words[at].pos == "NOUN" and at not in core
        ][:1]
        notation = f"VP([{'passive' if passive else 'active'}]{self._lemmas(core)})"
        notation += f"MOD({self._lemmas(modifier)})" if modifier else ""
        notation += f"DOBJ({self._lemmas(direct)})" if direct else ""
        return Phrase(notation, verb, tuple(sorted(core + modifier + direct)))

    def _upward(self, place: int) -> Iterator[str]:
        word = self.words[place]
        governor = self.words[word.head]
        if word.dep in ("pobj", "pcomp") and governor.dep in _PREPOSITIONS:
            anchor = self._headword(governor.head, besides=place)
            yield f"←{governor.dep.upper()}({anchor} {governor.lemma})"
        elif word.dep == "dative":
            objects = self._under(word.head, "dobj")[:1]
            yield f"←DATIVE({self._lemmas([word.head, *objects])})"
        elif word.dep == "advcl":
            marks = [self.words[at].lemma for at in self._under(place, "mark")]
            yield f"←ADVCL({' '.join([self._headword(word.head, besides=place), *marks])})"
        elif word.dep not in _UNUSED:
            yield f"←{word.dep.upper()}({self._headword(word.head, besides=place)})"
        # In "the lie that spread", the lie is what spread.
        for clause in self._under(place, "relcl"):
            for pronoun in self._children[clause]:
                if self.words[pronoun].lemma in _RELATIVE_PRONOUNS:
                    yield from self._upward(pronoun)

    def _downward(self, place: int) -> str:
        word = self.words[place]
        if objects := self._under(place, "pobj", "pcomp"):
            return f"{word.lemma} {self._headword(objects[0])}"
        if word.dep == "dative":
            return self._lemmas([place, *self._under(word.head, "dobj")[:1]])
        if word.dep == "advcl":
            marks = [self.words[at].lemma for at in self._under(place, "mark")]
            return " ".join([*marks, self._headword(place)])
        governor = self.words[word.head]
        if word.lemma in _RELATIVE_PRONOUNS and governor.dep == "relcl":
            return self.words[governor.head].lemma
        return self._headword(place)

    def _headword(self, place: int, besides: int | None = None) -> str:
        """The verbs "have", "do" and "be" say little alone, so they bring their complement."""
        if self.words[place].lemma not in _GENERAL_VERBS:
            return self.words[place].lemma
        others = self._under(place, *_COMPLEMENTS) + self._under(place, *_SUBJECTS)
        return self._lemmas([place, *[at for at in others if at != besides][:1]])

    def _under(self, place: int, *relations: str) -> list[int]:
        return [child for child in self._children[place] if self.words[child].dep in relations]

    def _lemmas(self, places: Sequence[int]) -> str:
        return " ".join(self.words[place].lemma for place in places)
