"""One phrase of the lexicon."""

import re
from typing import Literal, get_args

from msgspec import Struct

from deadpan.errors import DeadpanError
from deadpan.models.text.tokens import words_of
from deadpan.records import Kind

#: Which word inflects. A separable verb also takes its object inside: "laid them off".
Grammar = Literal["", "verb", "separable", "noun", "fixed"]
GRAMMARS: tuple[Grammar, ...] = get_args(Grammar)

HARSHEST, NEUTRAL, SOFTEST = 1.0, 3.0, 5.0
MAX_WORDS = 12
MAX_CHARACTERS = 300
#: Words of a phrase that stand for others.
SLOTS = frozenset({"someone", "something", "one's", "someone's", "oneself"})

_TOPIC = re.compile(r"\w[\w '&/-]{0,59}")


def kind_of(tone: float) -> Kind:
    """Felt & Riloff (2020), section 5: under 2.5 is a dysphemism and over 3.5 a euphemism."""
    if tone < 2.5:
        return "dysphemism"
    return "euphemism" if tone > 3.5 else "neutral"


class Entry(Struct, frozen=True):
    """A phrase in one meaning. Raises DeadpanError if a field is out of bounds."""

    phrase: str
    topic: str
    meaning: str
    #: From 1 (harsh) to 5 (soft).
    tone: float
    origin: str = "user"
    grammar: Grammar = ""
    #: The share of the phrase's uses that have this meaning; estimated when None.
    prior: float | None = None
    #: Other spellings and wordings.
    forms: tuple[str, ...] = ()
    #: Words nearby, and frames such as "BE _", that speak for this meaning.
    cues: tuple[str, ...] = ()
    #: Words nearby that speak against it, and frames that rule it out.
    unless: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for wording in (self.phrase, *self.forms):
            _check_wording(wording)
        if not _TOPIC.fullmatch(self.topic) or self.topic != self.topic.lower().strip():
            raise DeadpanError(
                f"The topic {self.topic[:80]!r} must be a short lower-case name, such as 'firing'."
            )
        if not self.meaning.strip() or len(self.meaning) > MAX_CHARACTERS:
            raise DeadpanError(
                f"Give {self.phrase!r} a plain meaning of at most {MAX_CHARACTERS} characters."
            )
        if not HARSHEST <= self.tone <= SOFTEST:
            raise DeadpanError(
                f"The tone of {self.phrase!r} is {self.tone:g}: give 1 (harsh) to 5 (soft)."
            )
        if self.prior is not None and not 0 <= self.prior <= 1:
            raise DeadpanError(
                f"The prior of {self.phrase!r} is {self.prior:g}: give a share from 0 to 1."
            )
        if self.grammar not in GRAMMARS:
            raise DeadpanError(
                f"The grammar of {self.phrase!r} is {self.grammar!r}: "
                f"give one of {', '.join(GRAMMARS[1:])}, or leave it empty."
            )
        for cue in (*self.cues, *self.unless):
            parts = cue.split()
            if not (parts.count("_") == 1 if len(parts) > 1 else parts and "_" not in cue):
                raise DeadpanError(
                    f"The cue {cue[:80]!r} of {self.phrase!r} must be one word, or a frame with "
                    "one _ in the phrase's place, such as 'was _ from'. Put commas between cues."
                )

    @property
    def kind(self) -> Kind:
        """Euphemism, dysphemism or neutral, by the tone."""
        return kind_of(self.tone)

    @property
    def is_bare(self) -> bool:
        """Whether nothing says how the phrase is used, as with one just accepted."""
        return self.prior is None and not self.cues and not self.unless

    @property
    def key(self) -> tuple[str, str]:
        """What makes two entries the same one, whatever their letter case and hyphens."""
        return " ".join(words_of(self.phrase)), self.topic


def is_too_long(wording: str) -> bool:
    """Whether no entry could have this phrase or form."""
    return len(wording) > MAX_CHARACTERS or len(words_of(wording)) > MAX_WORDS


def _check_wording(wording: str) -> None:
    if is_too_long(wording):
        raise DeadpanError(
            f"The phrase {wording[:80]!r} is too long: "
            f"keep to {MAX_WORDS} words and {MAX_CHARACTERS} characters."
        )
    words = words_of(wording)
    if not any(word not in SLOTS and (word[0].isalnum() or word > "\u2100") for word in words):
        raise DeadpanError(f"The phrase {wording!r} has no word to look for.")
