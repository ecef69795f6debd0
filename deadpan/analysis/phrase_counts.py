"""Counts a verdict database's phrases in two periods, as `movements` needs them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from deadpan.analysis.movements import (
    MIN_USES,
    Contrast,
    Movement,
    Uses,
    describe_mix,
    find_movements,
    group_name,
)
from deadpan.store import Store
from deadpan.store.rows import READABLE

#: From a time up to, but not including, another, in epoch seconds.
Period = tuple[float, float]
#: A topic and a phrase.
Phrase = tuple[str, str]

#: An erased post has lost its tags, so it leaves the base too. A replay's undated post is at the
#: time of the replay, which says nothing.
COUNTED = f"{READABLE} AND NOT (kept AND created_at IS NULL)"
#: So many of a period's posts show how much they cluster by author and thread.
_SAMPLED = 10_000


class Use(NamedTuple):
    """A post that has a phrase."""

    at: int
    author: str | None
    thread: str
    lexicon: str


class _Lexicon(NamedTuple):
    """The posts of each period that one version of the lexicon tagged, and where they lie."""

    posts: list[float]
    first_seq: int
    last_seq: int


class PhraseCounter:
    """`conditions` narrow `verdicts AS t`, each after an AND, as `Scope.sql` gives them.

    Posts are counted exactly, in one pass over the periods. With `exact` off, a busy period's
    count is estimated from a sample, which is quick enough for a live page.
    """

    def __init__(
        self,
        store: Store,
        periods: tuple[Period, Period],
        conditions: str = "",
        parameters: Mapping[str, Any] | None = None,
        *,
        exact: bool = True,
    ) -> None:
        self._store, self._periods = store, periods
        self._conditions, self._parameters = conditions, dict(parameters or {})
        self._lexicons: dict[str, _Lexicon] = {}
        self._groups: list[Counter[str]] = [Counter(), Counter()]
        #: Each period's variance, relative to the square of its count.
        self._crowding = [self._read_period(side, exact) for side in (0, 1)]

    @property
    def posts(self) -> tuple[int, int]:
        """In each period."""
        return self._groups[0].total(), self._groups[1].total()

    @property
    def lexicons(self) -> int:
        """How many versions of the lexicon tagged them."""
        return len(self._lexicons)

    def mix(self) -> str | None:
        """A warning, if the two periods' posts come from different places."""
        return describe_mix(*self._groups)

    def phrases(self) -> list[Phrase]:
        """All that the database has."""
        return self._store.query("SELECT DISTINCT topic, phrase FROM phrases")

    def movements(
        self, phrases: Iterable[Phrase] | None = None, family: int = 0
    ) -> dict[Phrase, Movement]:
        """Test some phrases, or all. See `find_movements`."""
        start, end = min(p[0] for p in self._periods), max(p[1] for p in self._periods)
        chosen = self.phrases() if phrases is None else phrases
        return find_movements(
            {each: self.contrast(each, self.uses(each, (start, end))) for each in chosen}, family
        )

    def uses(self, phrase: Phrase, period: Period = (-math.inf, math.inf)) -> list[Use]:
        """In no order."""
        return self._rows(
            "at, author, thread_id, lexicon_version",
            f"""verdicts AS t NOT INDEXED WHERE seq IN (SELECT seq FROM tags
                INDEXED BY tags_by_phrase WHERE topic = :of_topic AND phrase = :of_phrase
                AND at >= :first AND at < :last) AND {COUNTED} {self._conditions}""",
            Use,
            period,
            of_topic=phrase[0],
            of_phrase=phrase[1],
        )

    def contrast(self, phrase: Phrase, uses: Sequence[Use]) -> Contrast:
        """Against the posts in which the phrase could have been tagged."""
        sides = [[use for use in uses if start <= use.at < end] for start, end in self._periods]
        listing = self._listing(phrase, Counter(use.lexicon for side in sides for use in side))
        bases = [sum(each.posts[side] for each in listing) for side in (0, 1)]
        return Contrast(
            *(Uses.of((use.author, use.thread) for use in side) for side in sides),
            *(Uses(n, max(n, n * n * c)) for n, c in zip(bases, self._crowding, strict=True)),
        )

    def _listing(self, phrase: Phrase, uses: Counter[str]) -> list[_Lexicon]:
        """The versions of the lexicon that had a phrase, so that no review makes it move.

        Verdicts name a version and not its phrases. One is taken to lack a phrase if it came
        before its first tag or after its last, or tagged none where it should have tagged several.
        """
        seen = [each for name, each in self._lexicons.items() if name in uses]
        if len(self._lexicons) == 1 or not seen:
            return list(self._lexicons.values())
        rate = uses.total() / sum(sum(each.posts) for each in seen)
        ((first, last),) = self._store.query(
            "SELECT min(seq), max(seq) FROM tags WHERE topic = ? AND phrase = ?", phrase
        )
        return seen + [
            each
            for name, each in self._lexicons.items()
            if name not in uses
            and first <= each.last_seq
            and each.first_seq <= last
            and rate * sum(each.posts) < MIN_USES
        ]

    def _read_period(self, side: int, exact: bool) -> float:
        during = "verdicts AS t INDEXED BY verdicts_by_time WHERE at >= :first AND at < :last"
        period = self._periods[side]
        ((size,),) = self._rows(
            "n", f"(SELECT count(*) AS n FROM {during} AND status = 'scored')", Any, period
        )
        stride, chosen = max(size // _SAMPLED, 1), f"AND {COUNTED} {self._conditions}"
        while True:
            # As good as random, the same each time, and decided from the index alone.
            sample = f"{during} AND seq * 2654435761 % 4294967291 % {stride} = 0 {chosen}"
            voices = self._rows("author, thread_id", sample, tuple[str | None, str], period)
            if stride == 1 or len(voices) >= _SAMPLED / 10:
                break
            stride = max(stride // 10, 1)  # The conditions leave few.
        posts, weight = (f"{during} {chosen}", 1) if exact else (sample, stride)
        for lexicon, source, community, number, first, last in self._rows(
            "lexicon_version, source, community, n, low, high",
            f"""(SELECT lexicon_version, source, community, count(*) AS n, min(seq) AS low,
                max(seq) AS high FROM {posts} GROUP BY 1, 2, 3)""",
            Any,
            period,
        ):
            self._groups[side][group_name(source, community)] += number * weight
            known = self._lexicons.get(lexicon, _Lexicon([0, 0], first, last))
            known.posts[side] += number * weight
            self._lexicons[lexicon] = _Lexicon(
                known.posts, min(first, known.first_seq), max(last, known.last_seq)
            )
        number, variance = Uses.of(voices)
        if not number:
            return 0.0
        return (variance - number) / number**2 + 1 / (number * stride if exact else number)

    def _rows(self, columns: str, tail: str, shape: Any, period: Period, **more: str) -> list[Any]:
        """Brought over as one value: in a busy daemon, sqlite3 waits for the GIL at each row."""
        ((packed,),) = self._store.query(
            f"SELECT json_group_array(json_array({columns})) FROM {tail}",
            {**self._parameters, "first": period[0], "last": period[1], **more},
        )
        return msgspec.json.decode(packed, type=list[shape])
