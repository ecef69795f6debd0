"""What counts as the same word, for tracks and for search."""

import re
import unicodedata

#: Scripts that put no space between words. Each of their letters is taken as a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002ffff]")
#: Accents, and marks that cannot be seen.
_IGNORED = re.compile("[\u00ad\u0300-\u036f\u200b-\u200f\u2060\ufe0e\ufe0f\ufeff]")
#: They would be decomposed into letters, and join the word before them.
_SIGNS = re.compile("[™℠]")
#: The vowel signs and tones of Indic scripts and Thai, and the voicing of kana. `\w` leaves them
#: out, but they make another word.
MARKS = "".join(
    each
    for each in map(chr, (*range(0x900, 0xF00), 0x3099, 0x309A))
    if unicodedata.category(each).startswith("M")
)
_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r" ?(\w+|[^\s\x00-\x7f])")
#: For ASCII, splitting with this gives the same in a third of the time.
_SPACED = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))


def fold(text: str) -> str:
    """A text without its case, accents and typography."""
    # Most text beyond ASCII has no more than a curly apostrophe.
    if (text := text.replace("’", "'")).isascii():
        return text.lower()
    plain = unicodedata.normalize("NFKD", _SIGNS.sub(" ", text)).casefold()
    plain = _IGNORED.sub("", plain).replace("ʼ", "'")
    return _UNSPACED.sub(lambda letter: f" {letter[0]} ", plain)


def words_of(folded: str) -> list[str]:
    """The runs of letters and digits, so that `@acme`, `acme's` and `acme.com` all hold `acme`."""
    return _WORD.findall(folded)


def tokens_of(folded: str) -> list[str]:
    """What an index holds of a text: its words, and its signs beyond ASCII, such as emoji."""
    if folded.isascii():
        return folded.encode().translate(_SPACED).decode().split()
    return _TOKEN.findall(folded)
