"""The records that pass between Deadpan's parts.

Most are written to Kafka or to state stores, and `Verdict` is the public output: fields may be
added, with defaults, but never renamed or removed. An id means something only within its source.
"""

from datetime import UTC, datetime
from typing import Final, Literal, NamedTuple

from msgspec import Struct

Status = Literal["scored", "deleted", "repost", "bot", "empty", "unsupported_language", "failed"]
#: An edit that matches no track. Its verdict has no text, and only withdraws an earlier one.
UNTRACKED: Final = "untracked"
Kind = Literal["euphemism", "dysphemism", "neutral"]
#: Values of the input that were asked for by `--keep-column`, by their names.
KeptColumns = dict[str, str | int | float | bool | None]
SENTIMENTS = ("negative", "neutral", "positive")

UNKNOWN_SOURCE = "unknown"
PLATFORMS = ("reddit", "twitter", "bluesky", "mastodon")
#: Sources that decoders name. The plain shapes may name any other.
SOURCES = (*PLATFORMS, UNKNOWN_SOURCE)
#: The source of a removal that was stored without one. It reaches that id in every source.
ANY_SOURCE = ""
#: The kind of notice that stands in for a post which was not meant for the public.
PRIVATE = "private"
#: The member that holds a second reader's grade, as a share of the highest grade.
READER = "reader"


class Turn(Struct, frozen=True, omit_defaults=True):
    """What is kept of a post so that it can be the context of its replies."""

    id: str
    #: None once deleted. The turn stays, since it still links a reply to its grandparent.
    text: str | None
    parent_id: str | None = None
    thread_id: str | None = None
    #: Seconds since the epoch.
    created: float | None = None
    #: As `Post.author`, so that the removal of an account reaches this copy.
    author: str | None = None


class Post(Struct, frozen=True, omit_defaults=True, tag="post"):
    """A decoded post. Its strings are valid Unicode, with no lone surrogate and no NUL."""

    id: str
    text: str
    source: str = UNKNOWN_SOURCE
    parent_id: str | None = None
    #: None where the format names no thread; it is then inherited from the parent.
    thread_id: str | None = None
    community: str | None = None
    #: The name as given until `authors.pseudonymise` has replaced it with its keyed hash.
    author: str | None = None
    #: Seconds since the epoch, within the years 1 to 9999.
    created: float | None = None
    #: Set when the payload itself rules scoring out. `deleted` also erases every other copy.
    status: Literal["deleted", "repost", "bot", "untracked"] | None = None
    #: The platform's language code: a hint, and often wrong on short posts.
    language: str | None = None
    #: Ancestors or a quoted post that the payload carries, oldest first.
    embedded: tuple[Turn, ...] = ()
    #: Whether it is sarcastic, in labelled files.
    label: bool | None = None
    #: When this version was made, if it is an edit. The latest version wins.
    edited: float | None = None
    #: Other ids of the same post: X's later versions, or Mastodon's `uri`.
    aliases: tuple[str, ...] = ()
    #: The post that it quotes, which is its prior turn if it has no parent.
    quoted_id: str | None = None
    #: The post whose text this one repeats, and its author. Their removal erases this one too.
    repost_of: str | None = None
    repost_author: str | None = None
    #: It is a reply, though the payload does not say to what.
    reply: bool = False
    #: It has been removed since. It is scored, and its verdict keeps only the numbers.
    erased: bool = False
    #: Tells one input file from another, for data sets that each number their own rows.
    file: int | None = None
    #: From a live source, so it waits for no ancestor. If it is wanted, `embedded` has them.
    sought: bool = False
    columns: KeptColumns | None = None


class Notice(Struct, frozen=True, omit_defaults=True, tag="notice"):
    """A record that is neither a post nor an error, such as a limit notice or a `more` stub."""

    kind: str
    source: str = UNKNOWN_SOURCE
    #: The post that is gone.
    erases: str | None = None
    #: The author who is gone, spelt and then hashed as `Post.author` is.
    erases_author: str | None = None
    #: For an account that may come back: posts made after this time are spared.
    until: float | None = None
    #: Ids that name one post, the oldest first. If there is an `erases`, it is that post.
    aliases: tuple[str, ...] = ()

    @property
    def removes(self) -> bool:
        """Whether it says that a post or an author is gone."""
        return self.erases is not None or self.erases_author is not None

    @property
    def has_effect(self) -> bool:
        """Whether it concerns stored posts. Any other notice is only counted."""
        return self.removes or bool(self.aliases)


class Reject(Struct, frozen=True):
    """A record that could not be decoded."""

    #: Names the cause, and quotes no text of a post: it is logged.
    reason: str
    #: `file:line`, or `topic[partition]@offset`.
    origin: str
    raw: bytes
    #: Whose text `raw` holds, as far as could be told. The removal of any of them erases it.
    source: str = UNKNOWN_SOURCE
    post_ids: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()


class Gap(Struct, frozen=True, omit_defaults=True, tag="gap"):
    """Input that is lost for good, or may be."""

    #: One of a few fixed words, since it labels a metric: `rotated`, `truncated`, `expired`.
    kind: str
    #: The file, topic or service.
    input: str
    #: A sentence for people: what is lost, and what to do. It is logged, so it quotes no post.
    reason: str
    #: When the lost posts were due, in seconds since the epoch. `start` may be unknown.
    end: float
    start: float | None = None
    #: How many records, where that is known.
    lost: int | None = None


class Conversation(Struct, frozen=True):
    """A post with its two prior turns: all that scoring needs. Both turns have text."""

    post: Post
    thread_id: str
    parent: Turn | None = None
    grandparent: Turn | None = None
    complete: bool = True
    #: An earlier version of the post has had a verdict, so counters should pass over this one.
    again: bool = False
    #: The names of the tracks that the post matches.
    tracks: tuple[str, ...] = ()
    #: It was found fit to score before, with a hint of its language that is no longer to be had.
    english: bool = False


class References(Struct, frozen=True, omit_defaults=True):
    """What ties a post to others, which the store needs beside its verdict."""

    source: str
    id: str
    #: Context that came inside its payload, and may have no verdict of its own.
    turns: tuple[Turn, ...] = ()
    #: As in `Post`.
    aliases: tuple[str, ...] = ()
    repost_of: str | None = None
    repost_author: str | None = None
    erased: bool = False
    #: Its parent was gone, so the one turn in its verdict's context is its grandparent.
    skips_parent: bool = False


class Exchange(NamedTuple):
    """What the sarcasm model reads: raw texts, markers and all."""

    response: str
    parent: str | None = None
    grandparent: str | None = None
    source: str = UNKNOWN_SOURCE


class Context(Struct, frozen=True):
    """The prior turns that were read, oldest first."""

    ids: list[str]
    complete: bool


class Sarcasm(Struct, frozen=True):
    """`score` is a probability at even odds; `flagged` suits a stream where sarcasm is rare."""

    score: float
    flagged: bool
    marker: bool
    members: dict[str, float]


class Polarity(Struct, frozen=True):
    """The literal polarity, the two measures of contrast, and the polarity that follows."""

    literal: float
    divergence: float
    dimorphism: float
    intended: float


class Xphemism(Struct, frozen=True):
    """A tagged phrase. `start` and `end` are code-point offsets into the verdict's text."""

    start: int
    end: int
    text: str
    phrase: str
    topic: str
    kind: Kind
    meaning: str
    confidence: float


class Versions(Struct, frozen=True):
    """What made a verdict."""

    model: str
    lexicon: str


class Verdict(Struct, frozen=True):
    """Deadpan's reading of one post. `sarcasm` and `polarity` are None unless it was scored."""

    id: str
    source: str
    thread_id: str
    community: str | None
    author: str | None
    created_at: str | None
    status: Status | Literal["untracked"]
    text: str
    context: Context
    sarcasm: Sarcasm | None
    polarity: Polarity | None
    xphemisms: list[Xphemism]
    versions: Versions
    edited_at: str | None = None
    tracks: list[str] = []
    #: The original, where that can be derived. None once it is erased.
    url: str | None = None
    #: Empty once it is erased.
    columns: KeptColumns = {}


def sentiment_of(intended: float) -> str:
    """The class of an intended polarity, which is its sign."""
    return SENTIMENTS[1 + (intended > 0) - (intended < 0)]


def format_time(seconds: float) -> str:
    """Spell an epoch time as verdicts do: `2023-11-14T22:13:20Z`."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")[:-6] + "Z"
