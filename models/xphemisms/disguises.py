"""Reads disguised spellings as their plain forms: "su1cide", "a**hole", "bullshiiiit"."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from deadpan.models.text.vectors import load_vectors

#: A longer run of characters without a space is an address or code, not a word.
_LONGEST_RUN = 200
_LONGEST_WORD = 48
#: The lexicon's words are stretched more than others, so another must be this many times commoner.
_COMMONER = 100
_STRETCHED_RUN = re.compile(r"([a-z])\1\1+")

# Searched apart, since a pattern that starts with a set of characters skips ordinary text fast.
_STAND_IN = re.compile(r"[0-9$!@|+*](?:(?<=[A-Za-z][0-9$*])|(?=[A-Za-z]))")
_STRETCH = re.compile(r"([A-Za-z])\1\1")
_FOREIGN = re.compile(r"[^\x00-\xac\u2010-\u2027\U0001f300-\U0001faff]")

_REST_OF_RUN = re.compile(r"\S*")
_TECHNICAL = re.compile(r"://|www\.|[^\W_]_+[^\W_]|\w\.[a-z]{2}|[`=\\]|(?<!\w)(?:@|[ru]/)\w")
# Typographic marks and emoji, but not the circled and squared letters that lie among those.
_MARKS = r"\u2010-\u2027\u2190-\u23ff\u2500-\u2bff\ufe0f\U0001f1e6-\U0001faff"
_WORD = re.compile(rf"[^\s!-#%-/:-@\[-`{{-~{_MARKS}][^\s\"#%-),-/:-?\[-`{{}}~{_MARKS}]*")
_OPENS_EMPHASIS = re.compile(r"(?<![\w*])\*+\w")

# The likeliest words behind stars, though they name no topic: "h***" is no slur.
_OATHS = ("fuck", "shit", "damn", "hell")
_LEET = str.maketrans("0134578$@!|+l", "oieastbsaiiti")
# Cyrillic and Greek letters that are drawn as Latin ones are.
_LOOK_ALIKES = str.maketrans(
    "\u0430\u0432\u0441\u0501\u0435\u043d\u04bb\u0456\u0458\u043a\u043c\u043e\u0440\u0455\u0442"
    "\u0443\u0445\u03b1\u03b2\u03b5\u03b9\u03ba\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7\u0131\u20ac",
    "abcdehhijkmopstyxabeikvoptuxie",
)
_DRAWN_LETTER = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|NEGATIVE \w+ LATIN CAPITAL LETTER) ([A-Z])"
)


class Edit(NamedTuple):
    """A word's place in the plain text, and in the original."""

    plain_start: int
    plain_end: int
    start: int
    end: int


class Plain(NamedTuple):
    """A text with its disguised words spelt out."""

    text: str
    edits: list[Edit]

    def original(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` came from. Part of a respelt word counts as all of it."""
        return self._origin(start)[0], self._origin(end - 1)[1]

    def _origin(self, at: int) -> tuple[int, int]:
        if not (count := bisect_right(self.edits, at, key=lambda edit: edit.plain_start)):
            return at, at + 1
        edit = self.edits[count - 1]
        if at < edit.plain_end:
            return edit.start, edit.end
        at += edit.end - edit.plain_end
        return at, at + 1


class Unmasker:
    """Knows a lexicon's words. Where a disguise fits several, the one given first is meant."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = dict.fromkeys([*_OATHS, *words])
        self._by_outline: dict[str, list[str]] = defaultdict(list)
        self._by_length: dict[tuple[str, int], list[str]] = defaultdict(list)
        for word in filter(str.isalpha, self._words):
            self._by_outline[_outline(word)].append(word)
            self._by_length[word[0].translate(_LEET), len(word)].append(word)

    def read(self, text: str) -> Plain:
        """Links, handles and identifiers such as `k1ll_switch` stay as they are."""
        pieces: list[str] = []
        edits: list[Edit] = []
        done = length = 0
        emphasised: bool | None = None
        for word in _suspect_words(text):
            spelling = word[0].rstrip("!|+@")
            if spelling.endswith("*"):
                # The stars of "**this is a**" close an emphasis, and hide no letters.
                if emphasised is None:
                    emphasised = bool(_OPENS_EMPHASIS.search(text))
                if emphasised or not spelling.endswith("**"):
                    spelling = spelling.rstrip("*")
            if (plain := self._spell(spelling)) != spelling:
                pieces += text[done : word.start()], plain
                length += word.start() - done + len(plain)
                done = word.start() + len(spelling)
                edits.append(Edit(length - len(plain), length, word.start(), done))
        return Plain("".join([*pieces, text[done:]]) if edits else text, edits)

    def _spell(self, spelling: str) -> str:
        if spelling.lower() in self._words or len(spelling) > _LONGEST_WORD:
            return spelling
        # Styled letters mean their plain ones in any word, so the context is restored as well.
        unstyled = "".join(map(_unstyled, spelling)) or spelling
        word = unstyled.lower()
        if word in self._words:
            return unstyled
        if not word.isascii() and re.search("[a-z]", word):
            parts = unicodedata.normalize("NFD", word.translate(_LOOK_ALIKES))
            word = "".join(part for part in parts if not unicodedata.combining(part))
            if word in self._words:
                return word
        return self._guess(word) or unstyled

    def _guess(self, word: str) -> str | None:
        # "A55", "4x" and "80Mb" are names and numbers.
        digits, letters = (sum(map(test, word)) for test in (str.isdigit, str.isalpha))
        if len(word) < 3 or digits > letters or word[:2].isdigit():
            return None
        shape = word.translate(_LEET)
        if "*" in word:
            known = self._by_length.get((shape[0], len(word)), ())
            return next((one for one in known if all(map(_may_hide, word, one))), None)
        known = self._by_outline.get(_outline(word), ())
        plain = max((one for one in known if _stretches(word, one)), key=len, default=None)
        return plain and _commonest(plain, _STRETCHED_RUN.sub(r"\1", word))


def _suspect_words(text: str) -> Iterator[re.Match[str]]:
    """The words of each run without a space that has a sign of disguise."""
    signs = [_STAND_IN] if text.isascii() else [_STAND_IN, _FOREIGN]
    if _has_three_alike(text):
        signs.append(_STRETCH)
    end = 0
    for start in sorted([sign.start() for pattern in signs for sign in pattern.finditer(text)]):
        if start < end or text[start].isspace():
            continue
        while start > end and not text[start - 1].isspace():
            start -= 1
        end = next(_REST_OF_RUN.finditer(text, start)).end()
        if end - start <= _LONGEST_RUN and not _TECHNICAL.search(text, start, end):
            yield from _WORD.finditer(text, start, end)


def _has_three_alike(text: str) -> bool:
    """Compares each byte with the two before it all at once, far faster than a pattern does."""
    data = text.encode(errors="replace")
    number = int.from_bytes(data)
    return 0 in ((number ^ number >> 8) | (number ^ number >> 16)).to_bytes(len(data))


@lru_cache(maxsize=4096)
def _unstyled(character: str) -> str:
    """A bold, wide, circled or small capital letter as a plain one; an invisible mark as none."""
    if unicodedata.category(character) == "Cf":
        return ""
    if drawn := _DRAWN_LETTER.fullmatch(unicodedata.name(character, "")):
        return drawn[1].lower()
    plain = unicodedata.normalize("NFKC", character)
    return plain if len(plain) == 1 and plain.isascii() and plain.isalpha() else character


def _outline(word: str) -> str:
    """What a word has in common with its stretched and digit spellings."""
    return "".join(letter for letter, _ in groupby(word.translate(_LEET)))


def _may_hide(written: str, letter: str) -> bool:
    if written.isalpha():
        return written == letter
    return written in ("*", letter) or written.translate(_LEET) == letter.translate(_LEET)


def _commonest(listed: str, everyday: str) -> str:
    """Of two words that stretch alike, the likelier: "looooot" is "lot", and not "loot"."""
    vectors = load_vectors()
    ours, theirs = (
        vectors.frequencies.take(vectors.known([one])).sum() for one in (listed, everyday)
    )
    return everyday if ours and theirs > _COMMONER * ours else listed


def _stretches(word: str, plain: str) -> bool:
    """Letter for letter, except that three or more of a kind may stand for one or two."""
    spellings = [""]
    for written, run in groupby(word):
        count = len(list(run))
        counts = (1, 2) if count > 2 and written.isalpha() else (count,)
        longer = (start + written * times for start in spellings for times in counts)
        fitting = (one for one in longer if len(one) <= len(plain))
        spellings = [one for one in fitting if all(map(_may_hide, one, plain))]
    return any(len(one) == len(plain) for one in spellings)
