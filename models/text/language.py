"""Decides whether a post has English words to score.

Detectors and platforms alike call much short, slangy English foreign, so a post is English
unless the evidence against that is plain.
"""

import re
import unicodedata

import pycld2

from deadpan.models.text.tokens import ADDRESS, PICTURE

#: With their markup. Reddit writes a pasted link as `[link](link)`, and pads it with U+200B.
_LINKS_AND_HANDLES = re.compile(rf"{PICTURE}|[\[(</]?(?:{ADDRESS})[\])]?|\u200b")
_MAYBE_LINK = re.compile(r"@|://|!\[|\.[a-z]|u/")
_OPENS_WITH_WORD = re.compile(r"(?:@\w++ )*+[A-Za-z]++[ ,']")
_TAGS = re.compile(r"#\w+|<URL>")
# The leading space and the first branch change no result. They spare most words the slower tests.
_WORD = re.compile(r" ?([a-z]++(?= )|[^\W\d_]+(?:['’][^\W\d_]+)?)")
#: A post's opening is enough to tell its language, and bounds the cost.
_SAMPLE = 600
#: Below this many words the detector alone is not believed.
_SENTENCE = 4
#: CLD2's labels for no language, and for English and what slang passes for.
_NOT_FOREIGN = frozenset({"un", "en", "sco", "bi", "kha", "crs", "mfe", "zzp"})
#: Frequent in English and rare as words of other languages.
_ENGLISH = frozenset(
    """the and you your that this with what when they have not but it's i'm don't just like for
    are from would about his her she who why how there their out get got it my""".split()  # noqa: SIM905
)


def is_wordless(text: str) -> bool:
    """True when nothing is left once links and handles are taken out."""
    return not (_OPENS_WITH_WORD.match(text) or _without_links(text).strip())


def is_english(text: str, hint: str | None = None) -> bool:
    """True unless the text is plainly in another language. `hint` is the platform's guess."""
    sample = _without_links(text[:_SAMPLE])
    if "#" in sample or "<" in sample:
        sample = _TAGS.sub(" ", sample)
    if not sample.isascii():
        # Turns the ornamental alphabets of display fonts back into plain letters.
        sample = unicodedata.normalize("NFKC", sample)
    words = _WORD.findall(sample.lower())
    if sum(map(_ENGLISH.__contains__, words)) * 8 >= len(words):
        return True
    letters = " ".join(words)
    if _in_another_script(letters):
        return False

    claimed = hint.split("-")[0].lower() if hint else None
    reliable, _, guesses = pycld2.detect(letters, isPlainText=True, bestEffort=bool(claimed))
    language = guesses[0][1]
    if language in _NOT_FOREIGN or language.startswith("xx"):
        return True
    if language == claimed and len(words) > 1:
        return False
    if not reliable or len(set(words)) < _SENTENCE:
        return True
    # Ask again, leaning towards English: real foreign sentences withstand that, slang does not.
    second_opinion: str = pycld2.detect(letters, isPlainText=True, hintLanguage="en")[2][0][1]
    return second_opinion in _NOT_FOREIGN


def _without_links(text: str) -> str:
    return _LINKS_AND_HANDLES.sub(" ", text) if _MAYBE_LINK.search(text) else text


def _in_another_script(letters: str) -> bool:
    """Faces such as ಠ_ಠ borrow a letter or two from other scripts; words use more."""
    if letters.isascii():
        return False
    others = [
        letter
        for letter in letters
        if letter > "\u036f" and "LATIN" not in unicodedata.name(letter, "")
    ]
    return len(set(others)) >= 4 and 2 * len(others) > len(letters) - letters.count(" ")
