"""`model.json`: what a model folder holds, and how its parts combine."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm.batch import Floats
from deadpan.models.sarcasm.stacker import Logistic, Stacker

FILE_NAME = "model.json"
FORMAT = 2

_Tokens = Annotated[int, Meta(ge=0)]


class MemberOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """How the members read a post. A recipe's `[reading]` table."""

    #: Run spaCy's tagger and VADER on every post, in place of their quick approximations.
    exact: bool = False
    #: Whether the MLP also gets the encoder's vector of the prior turns, at over twice the cost.
    encode_context: bool = False
    #: Whether the members and the stackers weigh tweets apart from other posts.
    by_source: bool = False


class Window(Struct, frozen=True):
    """How many tokens of each turn an encoder reads."""

    response: _Tokens
    parent: _Tokens = 0
    grandparent: _Tokens = 0
    #: Whether its tokens keep capitals and emoji. If not, they are spelt out for it.
    cased: bool = False


class Stage(Struct, frozen=True):
    """A stage after the first: the ensemble around the small encoder, or the judge."""

    kind: Literal["ensemble", "judge"]
    window: Window
    #: It reads the posts whose score so far lies in this range. Other scores stand.
    unsettled: tuple[float, float]
    #: The stacker's first inputs, in order, from this stage and those before. Side inputs follow.
    members: tuple[str, ...]
    stacker: Stacker

    def reads(self, scores: Floats) -> NDArray[np.bool_]:
        """Which posts are handed on to it."""
        return (self.unsettled[0] <= scores) & (scores <= self.unsettled[1])


class Manifest(Struct, frozen=True):
    """A model with no further stages is its first stage alone."""

    format: int
    #: Turns the first stage's log-odds into a probability at even odds.
    first_stage: Logistic
    stages: tuple[Stage, ...] = ()
    reading: MemberOptions = MemberOptions()
    #: Whether its stages have learned sentiment. If not, `intended` follows the polarity rules.
    sentiment: bool = False
    #: Whether an `adapter` has the last word.
    adapted: bool = False
    #: See `format1.damped`.
    reply_damping: float = 0.0

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_bytes(msgspec.json.encode(self) + b"\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = (folder / FILE_NAME).read_text(encoding="utf-8-sig")
        fields = msgspec.json.decode(content, type=dict[str, Any])
        if fields["format"] > FORMAT:
            raise DeadpanError(
                f"The model in {folder} has format {fields['format']}, and this Deadpan reads up "
                f"to {FORMAT}. Upgrade to use it."
            )
        if ensemble := fields.get("ensemble"):  # Format 1's only further stage.
            stage = ensemble | {"kind": "ensemble", "window": {"response": ensemble["max_tokens"]}}
            fields |= {"stages": [stage], "reading": ensemble["reading"]}
        return msgspec.convert(fields, cls)
