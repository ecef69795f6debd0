"""Word classes and base forms without a tagger, which guesses badly at a word it has never met."""

import re
from collections.abc import Container, Iterator, Mapping

from deadpan.models.text.inflection import noun_forms, verb_forms
from deadpan.models.xphemisms import word_classes as classes

PARTICLES = frozenset({"off", "out", "up", "down", "away", "over", "under"})
#: Prepositions that can open a set phrase: "under the weather".
OPENERS = frozenset(
    {"in", "on", "at", "under", "between", "behind", "off", "out", "over", "up", "beyond", "with"}
)
_OTHER_FUNCTION_WORDS = """
    have has had having do does did doing done will would can could should may might must shall
    cannot not no nor neither either i he she we they it who whom whose what which where why how
    there here than too very yet even only more most much less own same such other others else
    again once though although unless whether without within upon onto against among during toward
    towards across along per via like one ones mine yours hers ours theirs dont doesnt didnt cant
    wont isnt wasnt ive thats gonna wanna yes yeah oh ok okay lol etc well ago often sometimes
    maybe however later soon rather instead
"""
FUNCTION_WORDS = frozenset(_OTHER_FUNCTION_WORDS.split()).union(
    PARTICLES,
    OPENERS,
    classes.BE,
    classes.CONJUNCTIONS,
    classes.DETERMINERS,
    classes.OBJECTS,
    classes.POSSESSIVES,
    classes.PREPOSITIONS,
    classes.REFLEXIVES,
    classes.THINGS,
    classes.ADVERBS - {"little", "super"},
)
#: Verbs that mean little alone but can open a phrase: "get the axe".
LIGHT_VERBS = frozenset({"get", "have", "do"})
ARTICLES = frozenset({"a", "an", "the", "one's"})
#: The function words that set phrases hold. Any other marks a stretch of a sentence.
WITHIN_PHRASES = frozenset(
    {"someone", "oneself", "it", "and", "no", "all", "own", "other", "well", "one", "back"}
).union(
    ARTICLES,
    LIGHT_VERBS,
    OPENERS,
    PARTICLES,
    classes.PREPOSITIONS,
    {"upon", "onto", "across", "without"},
)

_SLOTS = (
    dict.fromkeys(classes.POSSESSIVES, "one's")
    | dict.fromkeys(classes.REFLEXIVES, "oneself")
    | dict.fromkeys(("me", "him", "us", "them", "someone", "somebody"), "someone")
)
#: So that the longest run of words still fits an entry of the lexicon.
_LONGEST_WORD = 48
_AMBIGUOUS_FORMS = frozenset({"bit", "ground", "wound", "rose", "lay", "drunk", "news", "bore"})
_ENDING = re.compile(r"(?<=...)(?:ing|ed|(?<!s)s)$")
_TAIL = re.compile(r"(?<=..)(?:i?e|[iy]|(?<=([^aeiou]))\1)$")


def is_word(token: str) -> bool:
    """Whether a token could be part of a phrase: no number, link, handle or punctuation."""
    letters = token.replace("'", "").replace("*", "")
    return len(token) <= _LONGEST_WORD and letters.isalnum() and not token[0].isdigit()


def is_content(word: str) -> bool:
    """Whether a word carries a meaning of its own."""
    return len(word) > 1 and is_word(word) and "'" not in word and word not in FUNCTION_WORDS


def skeleton(base: str) -> str:
    """What is left of a word whichever of its forms was seen: a key, and no spelling."""
    return _TAIL.sub("", _ENDING.sub("", base))


def base_forms(counts: Mapping[str, int], dictionary: Mapping[str, int]) -> dict[str, str]:
    """Each word's base form, of which the tagger will match that word. Pronouns become slots.

    `counts` is the corpus's vocabulary, and `dictionary` ranks common words by frequency.
    """
    bases = {word: _regular_base(word, counts, dictionary) for word in counts}
    for verb in [*list(dictionary)[:10_000], "have", "do", "get"]:
        forms = verb_forms(verb)
        if verb != "be" and len(forms) > 1 and not any(form.endswith("ed") for form in forms[1:]):
            bases |= {
                form: verb for form in forms if form in counts and form not in _AMBIGUOUS_FORMS
            }
    return bases | {word: slot for word, slot in _SLOTS.items() if word in counts}


def _regular_base(word: str, seen: Container[str], dictionary: Mapping[str, int]) -> str:
    if not word.endswith(("s", "ed", "ing")) or not is_content(word) or word in _AMBIGUOUS_FORMS:
        return word
    options = [
        base
        for base in _strippings(word)
        if len(base) > 2
        and base not in FUNCTION_WORDS
        and word in verb_forms(base) + noun_forms(base)
    ]
    if known := [base for base in options if base in dictionary]:
        return min(known, key=dictionary.__getitem__)
    options = [
        base for base in options if word not in dictionary or (base in seen and len(base) > 4)
    ]
    if not options or word.endswith(("ss", "us", "is")):
        return word
    # A new word. Take the base that explains most of the forms seen, else the likeliest spelling.
    return max(options, key=lambda base: sum(form in seen for form in set(verb_forms(base))))


def _strippings(word: str) -> Iterator[str]:
    """Every base that the word might have, the likeliest first."""
    if word.endswith(("ies", "ied")):
        yield word[:-3] + "y"
    if word.endswith("s"):
        yield from (word[:-2], word[:-1]) if re.search("(?:ss|x|ch|sh)es$", word) else (word[:-1],)
        return
    stem = word.removesuffix("ing") if word.endswith("ing") else word[:-2]
    if re.search(r"([bdgkmnprtv])\1$", stem):
        yield stem[:-1]
    if re.search(r"(?:[cuv]|[aeiou][sz]|[dr]g|[^aeioulr]l|[^aeiou]at)$", stem):
        yield stem + "e"
    yield from (stem, stem + "e")
    if stem.endswith("y"):
        yield stem[:-1] + "ie"
