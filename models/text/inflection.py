"""English inflection, generously: a form that nobody writes costs nothing, a missing one a tag."""

import re
from functools import cache
from pathlib import Path

_IRREGULAR_PLURALS = {
    "child": "children",
    "foot": "feet",
    "life": "lives",
    "person": "people",
    "thief": "thieves",
    "tooth": "teeth",
    "wife": "wives",
}
_SHORT_ENDING = re.compile(r"(?:^|[^aeiou]|qu)[aeiou][bdfgklmnprtvz]$")
_ONE_SYLLABLE = re.compile(r"(?:qu|[^aeiou])*[aeiou][^aeiou]")


@cache
def _irregular_verbs() -> dict[str, list[str]]:
    lines = (Path(__file__).parent / "data" / "irregular.txt").read_text("utf-8").splitlines()
    return {forms[0]: forms for forms in map(str.split, lines)}


def noun_forms(word: str) -> list[str]:
    """A noun and its plural."""
    if word in _IRREGULAR_PLURALS:
        return [word, _IRREGULAR_PLURALS[word], word + "s"]
    if word.endswith("man"):
        return [word, word[:-2] + "en", word + "s"]
    return [word, _with_s(word)]


def verb_forms(word: str) -> list[str]:
    """A verb and its inflections."""
    if irregular := _irregular_verbs().get(word):
        return irregular
    forms = [word, _with_s(word)]
    if word.endswith("ie"):
        return [*forms, word + "d", word[:-2] + "ying"]
    if word.endswith("e"):
        return [*forms, word + "d", word[:-1] + "ing", word + "ing"]
    if _ends_in_consonant_y(word):
        return [*forms, word[:-1] + "ied", word + "ing"]
    stems = [word]
    if _SHORT_ENDING.search(word):
        # "Rob" must double, or it would match "robed". Longer words vary: "cancel(l)ed".
        stems = [word + word[-1]] if _ONE_SYLLABLE.fullmatch(word) else [word, word + word[-1]]
    return forms + [stem + ending for stem in stems for ending in ("ed", "ing")]


def _ends_in_consonant_y(word: str) -> bool:
    return len(word) > 1 and word[-1] == "y" and word[-2] not in "aeiou"


def _with_s(word: str) -> str:
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return word + "es"
    return word[:-1] + "ies" if _ends_in_consonant_y(word) else word + "s"
