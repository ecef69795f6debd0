"""Prepared exchanges, as every stage reads them, and what a stage says of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

#: A model that knows the source weighs its evidence by setting. To any other, all is a forum.
SETTINGS = ("forum", "tweet", "tweet reply")
_TWEET = {"reddit": 0.0, "twitter": 1.0}

#: The columns of the first stage's and the encoders' outputs. The first two are log-odds: that a
#: reader would call the post sarcastic, and that its author would mark it so. The rest are the
#: logits of the sentiment that the author means.
OUTPUTS = ("sarcasm", "marker", "negative", "neutral", "positive")
SARCASM, MARKER, SENTIMENTS = 0, 1, slice(2, 5)


class Batch(NamedTuple):
    """Columns of prepared text. A missing turn is empty."""

    responses: Sequence[str]
    parents: Sequence[str]
    grandparents: Sequence[str]
    #: 1 for Twitter, 0 for Reddit and NaN for other sources, until `placed` settles them.
    tweet: Floats

    @property
    def size(self) -> int:
        return len(self.responses)

    def contexts(self) -> list[str]:
        """The two prior turns as one text."""
        turns = zip(self.grandparents, self.parents, strict=True)
        return [f"{grandparent} {parent}".strip() for grandparent, parent in turns]

    def placed(self, by_source: bool) -> Self:
        """With whatever is not known to be a tweet as a forum's post."""
        return self._replace(tweet=np.nan_to_num(self.tweet) * by_source)

    def settings(self) -> Floats:
        """How far each exchange belongs to each of `SETTINGS`. A row sums to 1."""
        reply = np.array([bool(parent) for parent in self.parents], dtype=bool)
        return np.stack([1 - self.tweet, self.tweet * ~reply, self.tweet * reply], axis=1)

    def take(self, rows: Integers) -> Self:
        """The given rows."""
        chosen = rows.tolist()
        responses, parents, grandparents = ([texts[row] for row in chosen] for texts in self[:3])
        return type(self)(responses, parents, grandparents, self.tweet[rows])


class Opinions(NamedTuple):
    """What one stage says of a batch."""

    #: Log-odds of sarcasm, by member.
    logits: dict[str, Floats]
    #: The `SENTIMENTS` columns, from a stage that has them.
    sentiment: Floats | None = None

    @classmethod
    def of(cls, name: str, outputs: Floats) -> Self:
        """From a network's `OUTPUTS`."""
        logits = {name: outputs[:, SARCASM], marker_of(name): outputs[:, MARKER]}
        return cls(logits, outputs[:, SENTIMENTS])


def marker_of(member: str) -> str:
    """The name of a member's second opinion. Stackers read it, and verdicts do not show it."""
    return f"{member} marker"


def tweet_column(sources: Iterable[str]) -> Floats:
    """`Batch.tweet` for these sources."""
    return np.array([_TWEET.get(source, np.nan) for source in sources])


def sigmoid(logits: Floats) -> Floats:
    """Log-odds as probabilities."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def log_odds(probabilities: Floats) -> Floats:
    """The inverse of `sigmoid`, kept finite."""
    bounded = np.clip(probabilities, 1e-9, 1 - 1e-9)
    logits: Floats = np.log(bounded / (1 - bounded))
    return logits


def softmax(logits: Floats) -> Floats:
    """Each row of logits as probabilities."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=1, keepdims=True)
    return shares
