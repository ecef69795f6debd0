"""What discovery reads and reports. `Candidate` is stored and printed: add fields, rename none."""

from typing import Literal, NamedTuple

from msgspec import Struct

from deadpan.records import Kind

#: In a rejection, stands for every topic.
EVERY_TOPIC = ""
#: A lower `Evidence.novelty`, under five times the earlier uses, may only be a change of subject.
_COINED = 0.8


class Document(NamedTuple):
    """A post, as discovery needs it. An unknown author or thread counts as a distinct one."""

    id: str
    text: str
    author: str | None = None
    thread: str | None = None


class Passage(Struct, frozen=True):
    """A passage of a post. `start` and `end` are the phrase's offsets into this `text`."""

    post_id: str
    text: str
    start: int
    end: int


class Evidence(Struct, frozen=True):
    """Why a phrase was proposed. Plain Basilisk leaves the measures that it lacks at zero."""

    uses: int
    authors: int
    threads: int
    #: From 0 to 1: how well the words around it fit the topic's known phrases.
    context: float = 0.0
    #: Cosine between its word vectors and the topic's; 0 for an unknown word.
    meaning: float = 0.0
    #: AvgLog for its topic, less the best for any other. Without a parser it is 0.
    basilisk: float = 0.0
    #: From 0 to 1: how much commoner it is than in earlier text.
    novelty: float = 0.0
    #: Dependency patterns that it shares with the topic's known phrases.
    patterns: list[str] = []
    #: The known phrases that are used most like it.
    nearest: list[str] = []
    #: From 0 to 1: how near WordNet puts it to the topic's known phrases.
    thesaurus: float = 0.0
    #: The topics under which the lexicon lists it already, so that this meaning is a new one.
    listed_as: list[str] = []


class Opinion(Struct, frozen=True):
    """The second reader's view of a candidate."""

    agrees: bool
    #: Its draft of the plain meaning, which may be empty.
    meaning: str = ""


class Candidate(Struct, frozen=True):
    """A proposed phrase, spelt as the lexicon would have it. `rank` counts from 1 per topic."""

    phrase: str
    topic: str
    rank: int
    kind: Kind
    tone: float
    meaning: str
    #: The probability that it has one of the topic's meanings in its examples.
    score: float
    examples: list[Passage]
    evidence: Evidence
    #: Other wordings, which the tagger would not derive from `phrase`.
    forms: tuple[str, ...] = ()
    #: Whether it says the thing directly: a plain synonym, and no x-phemism.
    plain: bool = False
    opinion: Opinion | None = None


def queue_order(candidate: Candidate) -> tuple[bool, float, float]:
    """X-phemisms before plain synonyms, then the newest coinages, then the likeliest."""
    novelty = candidate.evidence.novelty
    return candidate.plain, -novelty * (novelty >= _COINED), -candidate.score


class Change(Struct, frozen=True):
    """One step in the lexicon's history."""

    revision: int
    at: str
    description: str
    #: One that holds can be undone. Reading a changed file is no decision.
    state: Literal["holds", "undone", "replaced", "no decision"]


class Refusal(Struct, frozen=True):
    """A phrase that is not tagged, or not proposed. Its topic may be `EVERY_TOPIC`."""

    phrase: str
    topic: str
    state: Literal["muted", "rejected"]


class Day(Struct, frozen=True):
    """A phrase on one day (UTC)."""

    day: str
    uses: int
    share: float
    tone: float


class Trend(Struct, frozen=True):
    """A phrase whose share of its topic, or whose tone, has moved by more than chance."""

    phrase: str
    topic: str
    movement: Literal["rising", "fading", "harsher"]
    uses: int
    share: float
    earlier_share: float
    tone: float
    earlier_tone: float
    days: list[Day]


class Trends(Struct, frozen=True):
    """What has moved, surest first. `mix` warns if the posts now come from other places."""

    found: list[Trend]
    mix: str | None


class Stats(Struct, frozen=True):
    """The updater's health. Times are in seconds, `last_success` since the epoch."""

    revision: int
    cycles: int
    failures: int
    last_success: float | None
    last_seconds: float | None
    waiting: int
