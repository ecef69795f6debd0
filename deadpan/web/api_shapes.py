"""What the HTTP API takes and gives. The docstrings and descriptions go into its schema."""

from typing import Annotated, Self

from msgspec import Meta, Struct

from deadpan.analysis.scope import spell_time
from deadpan.models.rates import Estimate
from deadpan.records import Gap, Verdict
from deadpan.web.overview import Overview, Point, Slice

MOST_POSTS = 1000
MOST_CHARACTERS = 40_000
MOST_BYTES = 2 << 20
MOST_VERDICTS = 1000
DEFAULT_VERDICTS = 100

Text = Annotated[str, Meta(max_length=MOST_CHARACTERS)]
Time = Annotated[str, Meta(description="UTC, such as 2023-11-14T22:13:20Z.")]


class PostToScore(Struct, forbid_unknown_fields=True):
    """A text, and the turns before it, oldest first. The last two are read."""

    text: Text
    context: Annotated[list[Text], Meta(max_length=100)] | Text | None = None
    source: Annotated[str, Meta(max_length=100)] | None = None


class ScoreRequest(Struct, forbid_unknown_fields=True):
    """Posts to score. Nothing is stored or counted."""

    posts: Annotated[list[PostToScore], Meta(max_length=MOST_POSTS)]


class Scores(Struct):
    """One verdict for each post, in order. Its id is its place in the request, from 0."""

    verdicts: list[Verdict]


class Verdicts(Struct):
    """Verdicts in the order in which they were stored or changed."""

    verdicts: list[Verdict]
    keys: Annotated[
        list[str], Meta(description="For each verdict, what names its post even once it is erased.")
    ]
    cursor: Annotated[str, Meta(description="Give it as `after` in the next call.")]
    more: Annotated[bool, Meta(description="Whether to call again at once.")]


class Rate(Struct):
    """A share of the scored posts, with its 95% interval."""

    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate | None) -> Self | None:
        return None if estimate is None else cls(estimate.rate, estimate.low, estimate.high)


class Period(Struct):
    """One point of the page's charts."""

    start: Time
    end: Time
    scored: int
    flagged: int
    sarcasm: Rate | None
    negative: int
    positive: int
    euphemisms_per_1000: float | None
    dysphemisms_per_1000: float | None

    @classmethod
    def of(cls, point: Point) -> Self:
        return cls(
            spell_time(point.start),
            spell_time(point.end),
            point.scored,
            point.flagged,
            Rate.of(point.sarcasm),
            point.negative,
            point.positive,
            point.euphemisms,
            point.dysphemisms,
        )


class Part(Struct):
    """A track or a community."""

    name: str
    scored: int
    flagged: int
    sarcasm: Rate | None
    negative: int
    positive: int

    @classmethod
    def of(cls, part: Slice) -> Self:
        tally, rate = part.tally, Rate.of(part.sarcasm)
        return cls(part.name, tally.scored, tally.flagged, rate, tally.negative, tally.positive)


class TopicUses(Struct):
    """A phrase counts once in a post."""

    name: str
    euphemisms: int
    dysphemisms: int
    neutral: int


class Rates(Struct):
    """The page's figures. `negative`, `positive` and `flagged` count scored posts."""

    start: Time
    end: Time
    posts: int
    scored: int
    flagged: int
    sarcasm: Rate | None
    corrected: Annotated[bool, Meta(description="If false, `sarcasm` is the flagged share.")]
    negative: int
    positive: int
    euphemisms: int
    dysphemisms: int
    periods: list[Period]
    tracks: list[Part]
    communities: list[Part]
    topics: list[TopicUses]
    gaps: list[Gap]

    @classmethod
    def of(cls, figures: Overview) -> Self:
        total = figures.total
        return cls(
            start=spell_time(figures.window.start),
            end=spell_time(figures.window.end),
            posts=total.posts,
            scored=total.scored,
            flagged=total.flagged,
            sarcasm=Rate.of(figures.sarcasm),
            corrected=figures.corrected,
            negative=total.negative,
            positive=total.positive,
            euphemisms=figures.kinds["euphemism"],
            dysphemisms=figures.kinds["dysphemism"],
            periods=list(map(Period.of, figures.points)),
            tracks=list(map(Part.of, figures.tracks)),
            communities=list(map(Part.of, figures.communities)),
            topics=[
                TopicUses(name, kinds["euphemism"], kinds["dysphemism"], kinds["neutral"])
                for name, kinds, _ in figures.topics
            ],
            gaps=figures.gaps,
        )


class Problem(Struct):
    """What is wrong, and what to do about it."""

    error: str
