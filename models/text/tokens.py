"""Cuts text into the tokens that phrases, cues and word vectors are all spelt in."""

import re
from functools import cached_property

# A link ends at a closing bracket that it did not open, as in Markdown.
_PATH = r"(?:\([^\s()]*+\)|\[[^\s\[\]]*+\]|[^\s)\]])*+"
#: A pattern for a picture in a Reddit comment, such as `![gif](giphy|a1B2|downsized)`.
PICTURE = r"!\[\w++\]\([^\s()]*+\)"
#: A pattern for a link, a mail address or a handle. Bluesky shows a link without its scheme, and
#: its handles, like Mastodon's, hold a domain.
ADDRESS = (
    rf"(?:https?://|www\.(?=\w)){_PATH}|@\w++(?:[.@-]\w++)*+|(?<![^\W_])(?:u/[\w-]++"
    # Only at the start of a name, or a long one would be searched again from each of its parts.
    r"|(?<![^\W_][._+-])(?:[a-z0-9]++(?:[._+-][a-z0-9]++)*+@[\w-]++(?:\.[\w-]++)++"
    r"|(?:[a-z0-9]++[.-])+(?<=\.)"
    rf"(?:[a-z]{{2,}}+/{_PATH}|(?:com|org|net|io|dev|app|social|uk)\b)))"
)

# An address is one token, and so is a subreddit, so no phrase is found inside them. Hyphens and
# Markdown emphasis are no token at all: "well-off", "well off" and "*well* off" are the same.
# The leading space and the first branch change no result. They spare most words the other tests.
_TOKEN = re.compile(
    rf" ?([a-z]++(?= )|{ADDRESS}|{PICTURE}|r/\w++(?:/{_PATH})?"
    r"|[^\W_]+(?:(?:'|\*{1,3})[^\W_]+)*"
    r"|(?<=\s)-+(?=\s)|--+|[^\s*_~#\-\u2010\u2011\u200b\ufe0f]|\n)"
)
_CAPITAL = re.compile(r"[^\x00-@\[-\x7f]")
_HASHTAG_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def _fold(text: str) -> str:
    """Lower-case text without moving any offset: "İ" alone lower-cases to two code points."""
    return text.replace("\u0130", "i").replace("\u2019", "'").lower()


def words_of(text: str) -> list[str]:
    """The lower-case words and punctuation marks of a text."""
    return _TOKEN.findall(_fold(text))


class Tokens:
    """A text's tokens. Their offsets are worked out on demand, since most posts need none."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._folded = _fold(text)
        self.words: list[str] = (
            [self._folded[start:end] for start, end in self._spans]
            if "#" in text
            else _TOKEN.findall(self._folded)
        )

    def span(self, first: int, last: int) -> tuple[int, int]:
        """The code-point offsets of `words[first:last]`."""
        return self._spans[first][0], self._spans[last - 1][1]

    def is_capitalised(self, index: int) -> bool:
        """Whether a word is written as a name is, somewhere other than a sentence's start."""
        if not 0 < index < len(self.words) or self.words[index - 1] in '.!?\n":':
            return False
        if self.words[index][:2] not in self._capitals:
            return False
        start, end = self._spans[index]
        return end - start > 1 and self.text[start].isupper() and self.text[start + 1].islower()

    @cached_property
    def _capitals(self) -> set[str]:
        """How the words begin that may have a capital. It costs far less than `_spans`."""
        return {
            self._folded[at : at + 2] for at in map(re.Match.start, _CAPITAL.finditer(self.text))
        }

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        spans = [token.span(1) for token in _TOKEN.finditer(self._folded)]
        if "#" not in self.text:
            return spans
        parts = []
        for start, end in spans:
            if start and self.text[start - 1] == "#":
                parts += self._split_hashtag(start, end)
            else:
                parts.append((start, end))
        return parts

    def _split_hashtag(self, start: int, end: int) -> list[tuple[int, int]]:
        if self.text[start:end].isascii():
            parts = [word.span() for word in _HASHTAG_WORD.finditer(self.text, start, end)]
            return parts or [(start, end)]
        return [(start, end)]
