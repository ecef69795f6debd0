"""A set of tracks, and which of them a post is in."""

import re
from collections.abc import Iterable, Mapping
from typing import Self

from deadpan.errors import DeadpanError
from deadpan.records import Post
from deadpan.tracks.parsing import parse
from deadpan.tracks.query import Query, Subject, anchors, x_rule
from deadpan.tracks.words import fold, tokens_of

#: Each is a label in the metrics.
MOST_TRACKS = 100
_NAME = re.compile(r"\w(?:[\w. -]{0,38}\w)?")


class Tracks:
    """It never changes, so any thread may use it. It is false if it holds no track."""

    def __init__(self, queries: Mapping[str, str] | None = None) -> None:
        """Raises `DeadpanError`, which names the track that is wrong."""
        #: By name, each on one line.
        self.queries = {name: " ".join(q.split()) for name, q in sorted((queries or {}).items())}
        if len(self.queries) > MOST_TRACKS:
            raise DeadpanError(f"There may be {MOST_TRACKS} tracks at most.")
        self._parsed = {name: _parsed(name, query) for name, query in self.queries.items()}
        # Most posts hold no word of any track, and cost the same however many tracks there are.
        self._by_word: dict[str, list[str]] = {}
        self._always: list[str] = []
        for name, query in self._parsed.items():
            if (words := anchors(query)) is None:
                self._always.append(name)
            for word in words or ():
                self._by_word.setdefault(word, []).append(name)
        self.x_rules = {name: rule for name, q in self._parsed.items() if (rule := x_rule(q))}

    @classmethod
    def from_flags(cls, flags: Iterable[str]) -> Self:
        """From each NAME=QUERY."""
        queries: dict[str, str] = {}
        for flag in filter(None, map(str.strip, flags)):
            name, equals, query = map(str.strip, flag.partition("="))
            if not equals:
                raise DeadpanError(
                    f"--track takes NAME=QUERY, as in --track 'acme=acme OR \"road runner\"'. "
                    f"There is no = in {flag[:60]!r}."
                )
            if queries.setdefault(name, query) != query:
                raise DeadpanError(f"Two tracks are named {name!r}. Join them with OR.")
        return cls(queries)

    def __bool__(self) -> bool:
        return bool(self.queries)

    def of(self, post: Post) -> list[str]:
        """The names of the tracks that a post's own text matches, in order."""
        text = fold(post.text)
        found = self._by_word.keys() & tokens_of(text)
        if not (found or self._always):
            return []
        subject = Subject(text, post.community, post.source)
        names = {name for word in found for name in self._by_word[word]}.union(self._always)
        return [name for name in sorted(names) if self._parsed[name].matches(subject)]

    def wants(self, post: Post) -> bool:
        """Whether a post gets a verdict. Without tracks, every post does."""
        return not self.queries or bool(self.of(post))


def _parsed(name: str, query: str) -> Query:
    if not _NAME.fullmatch(name):
        raise DeadpanError(
            f"{name[:60]!r} cannot name a track. Use up to 40 letters and digits, with spaces, "
            "dots or dashes between them."
        )
    try:
        return parse(query)
    except DeadpanError as error:
        raise DeadpanError(f"Cannot read the track {name}. {error}") from None
