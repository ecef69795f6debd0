"""Finds every wording of every entry in one pass over a text, with a trie of words."""

from collections.abc import Iterable, Iterator
from itertools import compress, count, product
from typing import NamedTuple

from deadpan.models.text.inflection import noun_forms, verb_forms
from deadpan.models.text.tokens import Tokens, words_of
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms import word_classes as classes
from deadpan.models.xphemisms.entry import SLOTS, Entry

_MAX_OBJECT_WORDS = 4
#: A first word, the longest object, and the word after it.
_REACH = _MAX_OBJECT_WORDS + 2
# Euphemisms attract them, often around one word only: '"enhanced" interrogation'.
_SCARE_QUOTES = frozenset('"“”')
_NOT_IN_OBJECT = classes.PREPOSITIONS - {"of"} | classes.CONJUNCTIONS | classes.BE
_OPENS_OBJECT = classes.DETERMINERS | classes.POSSESSIVES
_WHOLE_OBJECT = classes.OBJECTS | classes.REFLEXIVES | classes.PEOPLE


class Match(NamedTuple):
    """`words[first:last]` is a wording of the entry, though perhaps not in its meaning."""

    first: int
    last: int
    entry: Entry


class _Node:
    __slots__ = ("entries", "slots", "words")

    def __init__(self) -> None:
        self.words: dict[str, _Node] = {}
        self.slots: tuple[tuple[str, _Node], ...] = ()
        self.entries: tuple[Entry, ...] = ()

    def child(self, word: str) -> "_Node":
        node = self.words.get(word)
        if node is None:
            node = self.words[word] = _Node()
            if word in SLOTS:
                self.slots += ((word, node),)
        return node


class Matcher:
    """The cost of `find` grows with the text, and not with the number of entries."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        root = _Node()
        self._ranks: dict[str, int] = {}
        for entry in entries:
            for wording in _wordings(entry):
                node = root
                rank = (len(wording) > 1) + (entry.kind != "dysphemism")
                for word in wording:
                    node = node.child(word)
                    self._ranks[word] = min(rank, self._ranks.get(word, rank))
                node.entries += (entry,)
        self._openings = {word: _opening(node) for word, node in root.words.items()}

    def words(self) -> list[str]:
        """Every word of a wording, the likeliest to be disguised first: lone, harsh and common."""
        rows = load_vectors().index
        return sorted(self._ranks, key=lambda word: (self._ranks[word], rows.get(word, len(rows))))

    def find(self, tokens: Tokens) -> list[Match]:
        """All matches in order of their first word, overlapping ones included."""
        matches: list[Match] = []
        words, openings = [*tokens.words, ""], self._openings
        for first in compress(count(), map(openings.__contains__, words)):
            node, is_enough, seconds, beyond_slot = openings[words[first]]
            if (
                is_enough
                or words[first + 1] in seconds
                or (beyond_slot and not beyond_slot.isdisjoint(words[first + 2 : first + _REACH]))
            ):
                _walk(node, tokens, first, first + 1, matches)
        return list(dict.fromkeys(matches)) if len(matches) > 1 else matches


def _opening(node: _Node) -> tuple[_Node, bool, frozenset[str], frozenset[str]]:
    """A first word's node, and what must follow it for a walk to be worth its cost.

    That is nothing more, or one of these second words, or one of these words after a slot. A third
    of all words could begin a phrase, and few of them go on to.
    """
    slots = [child for _, child in node.slots]
    is_enough = bool(node.entries) or any(child.entries or child.slots for child in slots)
    beyond_slot = frozenset(word for child in slots for word in child.words)
    return node, is_enough, _SCARE_QUOTES.union(node.words), beyond_slot


def _walk(node: _Node, tokens: Tokens, first: int, position: int, matches: list[Match]) -> None:
    for entry in node.entries:
        matches.append(Match(first, position, entry))
    if position == len(tokens.words):
        return
    word = tokens.words[position]
    if word in _SCARE_QUOTES and position + 1 < len(tokens.words):
        position += 1
        word = tokens.words[position]
    if child := node.words.get(word):
        _walk(child, tokens, first, position + 1, matches)
    for slot, child in node.slots:
        for end in _slot_ends(slot, child, tokens, position):
            _walk(child, tokens, first, end, matches)


def _slot_ends(slot: str, after: _Node, tokens: Tokens, start: int) -> Iterator[int]:
    """Where a filler of the slot that begins at `start` could end."""
    words = tokens.words
    word = words[start]
    if slot == "oneself":
        if word in classes.REFLEXIVES:
            yield start + 1
    elif slot.endswith("'s"):
        if classes.is_possessive(word):
            yield start + 1
        if word in _OPENS_OBJECT and "".join(words[start + 1 : start + 2]).endswith("'s"):
            yield start + 2
    else:
        for end in range(start + 1, min(start + _MAX_OBJECT_WORDS, len(words)) + 1):
            if words[end - 1] in _NOT_IN_OBJECT or not words[end - 1][0].isalnum():
                return
            continues = after.entries or after.slots or "".join(words[end : end + 1]) in after.words
            if continues and _is_object(slot, tokens, start, end):
                yield end


def _is_object(slot: str, tokens: Tokens, start: int, end: int) -> bool:
    opener, head = tokens.words[start], tokens.words[end - 1]
    if end - start == 1:
        is_thing = slot == "something" and (head in classes.THINGS or head.endswith("s"))
        return is_thing or head in _WHOLE_OBJECT or head.isdigit() or tokens.is_capitalised(start)
    if head in classes.PEOPLE or tokens.is_capitalised(end - 1):
        return opener not in classes.OBJECTS or tokens.words[start + 1] == "of"
    # With no parser, only a short phrase is safely one object: "the whole team".
    is_opened = opener in _OPENS_OBJECT or opener.isdigit()
    return is_opened and end - start < _MAX_OBJECT_WORDS and "of" not in tokens.words[start:end]


def _wordings(entry: Entry) -> list[tuple[str, ...]]:
    wordings: set[tuple[str, ...]] = set()
    for text in (entry.phrase, *entry.forms):
        words = words_of(text)
        # An object at the end may be elsewhere ("was cheated on"), unless it is half the phrase.
        while words[0] in SLOTS:
            del words[0]
        if len(words) > 2 and words[-1] in ("someone", "something"):
            del words[-1]
        choices = [[word] for word in words]
        if entry.grammar in ("", "verb", "separable"):
            # A verb with hyphens may inflect at either end: "laid-off", "self-harmed".
            parts = min(len(words_of(text.split()[0])), len(words))
            for at in {0, parts - 1} if parts > 1 else {0}:
                choices[at] = verb_forms(words[at])
        if entry.grammar in ("", "noun"):
            head = words.index("of", 1) - 1 if "of" in words[1:] else len(words) - 1
            if words[head] not in SLOTS:
                choices[head] = choices[head] + noun_forms(words[head])
        wordings.update(product(*choices))
        if entry.grammar in ("", "separable") and len(words) == 2 and words[1] in classes.PARTICLES:
            wordings.update(product(choices[0], ["someone"], words[1:]))
    # Sorted, so that ties between matches fall the same way in every process.
    return sorted(wordings)
