"""An entry's cues: words that may be anywhere near the phrase, and frames right around it."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, product

from deadpan.models.text.inflection import noun_forms, verb_forms
from deadpan.models.text.tokens import Tokens, words_of
from deadpan.models.xphemisms import word_classes as classes

_REACH = 5
_SKIPPED_ON_RIGHT = classes.DETERMINERS | classes.POSSESSIVES
_OPEN_CLASSES = frozenset({"END", "NUMBER", "MY", "NAME"})
#: Marks a position that accepts one of the open classes, whose members no list holds.
_OPEN = " "
_CLASS_NAMES = frozenset({*classes.CLASSES, "END", "NAME", "NUMBER"})
_SPACED_SLASH = re.compile(r"(?<=[^\s_]) ?/ ?(?=[^\s_])")

#: What each position accepts, going outwards from the phrase.
_Side = list[frozenset[str]]


def inflected(words: Iterable[str]) -> frozenset[str]:
    """The words in every form that they might take."""
    return frozenset(form for word in words for form in (*verb_forms(word), *noun_forms(word)))


class Surroundings:
    """The tokens on either side of a match, nearest first."""

    def __init__(self, tokens: Tokens, first: int, last: int) -> None:
        self._tokens = tokens
        self._left = range(first - 1, first - 1 - _REACH, -1)
        self._right = range(last, last + _REACH)

    def fits(self, left: _Side, right: _Side) -> bool:
        """Adverbs may intervene on the left ("was just fired"), articles on the right."""
        return (not left or self._side_fits(left, self._left, classes.ADVERBS)) and (
            not right or self._side_fits(right, self._right, _SKIPPED_ON_RIGHT)
        )

    def _side_fits(self, side: _Side, indexes: range, skipped: frozenset[str]) -> bool:
        words = self._tokens.words
        position = 0
        for index in indexes:
            word = words[index] if 0 <= index < len(words) else "."
            accepted = side[position]
            if word in accepted or (
                _OPEN in accepted and self._is_in_open_class(index, word, accepted)
            ):
                position += 1
                if position == len(side):
                    return True
            elif word not in skipped or "END" in accepted:
                return False
        return False

    def _is_in_open_class(self, index: int, word: str, accepted: frozenset[str]) -> bool:
        return (
            ("END" in accepted and not word[0].isalnum())
            or ("NUMBER" in accepted and word[0].isdigit())
            or ("MY" in accepted and classes.is_possessive(word))
            or ("NAME" in accepted and self._tokens.is_capitalised(index))
        )


class Cues:
    """Compiled cues. A frame is written "BE _ from/by", with `_` in the phrase's place."""

    def __init__(self, cues: Sequence[str]) -> None:
        self.lemmas = [word for cue in cues if " " not in cue for word in words_of(cue)]
        self.words = inflected(self.lemmas)
        self._frames: list[tuple[_Side, _Side]] = []
        for parts in (_SPACED_SLASH.sub("/", cue).split() for cue in cues if " " in cue):
            gap = parts.index("_")
            lefts = [side[::-1] for side in _sides(parts[:gap])]
            self._frames += product(lefts, _sides(parts[gap + 1 :]))

    @property
    def has_frames(self) -> bool:
        """Whether any cue is a frame."""
        return bool(self._frames)

    def frame_fits(self, surroundings: Surroundings) -> bool:
        """Whether any frame fits."""
        return any(surroundings.fits(left, right) for left, right in self._frames)


def _sides(positions: list[str]) -> list[_Side]:
    """In the text's order. A choice of several tokens, such as "part-time", makes another side."""
    options = []
    for position in positions:
        choices = [[one] if one in _CLASS_NAMES else words_of(one) for one in position.split("/")]
        single = _accepted(words[0] for words in choices if len(words) == 1)
        longer = [[_accepted([word]) for word in words] for words in choices if len(words) > 1]
        options.append([[single], *longer] if single or not longer else longer)
    return [list(chain(*chosen)) for chosen in product(*options)]


def _accepted(choices: Iterable[str]) -> frozenset[str]:
    accepted: set[str] = set()
    for choice in choices:
        if choice in _CLASS_NAMES:
            accepted |= {choice, *classes.CLASSES.get(choice, ())}
        elif len(choice) < 3 or choice in classes.DETERMINERS | classes.POSSESSIVES:
            accepted.add(choice)
        else:
            accepted |= inflected([choice])
    return frozenset(accepted if accepted.isdisjoint(_OPEN_CLASSES) else {*accepted, _OPEN})
