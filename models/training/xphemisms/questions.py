"""What the teacher is asked about a match."""

import re
from typing import NamedTuple, Self

from deadpan.models.text.spans import Span
from deadpan.models.xphemisms.entry import Entry

#: The characters read on each side.
BEFORE, AFTER = 190, 130

_SPACES = re.compile(r"\s+")


class Question(NamedTuple):
    """Is the claim true of these words, where they stand?"""

    before: str
    words: str
    after: str
    claim: str

    @classmethod
    def about(cls, span: Span, entry: Entry) -> Self:
        """Whether the span has the entry's meaning."""
        text, start, end = span
        before, after = text[max(start - BEFORE, 0) : start], text[end : end + AFTER]
        if start > BEFORE:
            before = before.partition(" ")[2]
        if end + AFTER < len(text):
            after = after.rpartition(" ")[0]
        claim = f'Here "{entry.phrase}" means: {entry.meaning} ({entry.topic}).'
        # A lone surrogate is no text to the tokenizer.
        parts = (
            part.encode(errors="replace").decode() for part in (before, text[start:end], after)
        )
        before, words, after = (_SPACES.sub(" ", part) for part in parts)
        return cls(before, words, after, claim)
