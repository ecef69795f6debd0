"""The ways in which a call to the reader fails."""

from typing import Literal, NamedTuple

FailureKind = Literal[
    "unreachable", "rate_limited", "adapted", "timeout", "error", "refused", "unusable"
]
#: Failures that say nothing against the question, which keeps its place.
BLAMELESS = ("unreachable", "rate_limited", "adapted", "refused")


class Failure(NamedTuple):
    """Why a call gave no answer.

    `refused` will last until the settings change, and `unusable` may be due to this one question.
    After `adapted`, the next request is spelt as this server wants it.
    """

    kind: FailureKind
    reason: str
    #: The seconds for which the server asked to be left alone.
    retry_after: float = 0.0
