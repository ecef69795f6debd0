"""Reads from the verdict database how many posts a track had, and which.

Only scored posts count, each at the time when it was written. So a backlog adds to the past, and
not to the present. Every period leaves out its end.
"""

from collections import Counter, defaultdict
from statistics import median_low
from typing import NamedTuple

from deadpan.store import Store
from deadpan.store.rows import ERASED, READABLE
from deadpan.store.schema import WIDTHS

FINE, BIN, DAY = WIDTHS

VOLUME, NEGATIVITY, SARCASM, DYSPHEMISMS = "volume", "negativity", "sarcasm", "dysphemisms"
#: The measure of one phrase is this and the phrase.
PHRASE = "phrase:"
#: The posts that have not been erased. The others have lost their tags.
_UNERASED = "unerased"

#: Posts are compared within one source and model, since each has its own usual shares.
Stratum = tuple[str, str]
#: For each measure, the posts that have it. Every post has `VOLUME`.
Counts = dict[Stratum, Counter[str]]

_FIRST_POSTS = 21
_MOST_VOICES = 100_000
_TAGGED = "EXISTS (SELECT 1 FROM tags WHERE at = v.at AND seq = v.seq AND {})"
_HAS = {
    VOLUME: "true",
    NEGATIVITY: "intended < 0",
    SARCASM: "flagged",
    DYSPHEMISMS: _TAGGED.format("kind = 'dysphemism'"),
}


class Hit(NamedTuple):
    """A post that has some measure."""

    seq: int
    source: str
    model: str
    thread: str
    author: str | None
    #: When it was stored, if it came without a date of its own.
    undated: float | None
    #: Higher for a clearer case of the measure.
    strength: float
    #: Tells most copies of one text from other texts.
    opening: str


class Activity:
    """Of one track, or with None of all posts."""

    def __init__(self, store: Store, track: str | None) -> None:
        self.track = track
        self._store = store
        self._first: int | None = None
        self._newest_first = "v.at DESC" if track is None else "t.at DESC"
        if track is None:
            self._counts = "counts WHERE community = ''"
            self._tags = "tags WHERE at >= :start AND at < :end"
            self._posts = "verdicts AS v WHERE at >= :start AND at < :end"
            self._in_track = "true"
        else:
            within = "WHERE track = :track AND t.at >= :start AND t.at < :end"
            self._counts = "track_counts WHERE track = :track AND community = ''"
            self._tags = f"tracked AS t CROSS JOIN tags USING (at, seq) {within}"
            self._posts = f"tracked AS t CROSS JOIN verdicts AS v USING (seq) {within}"
            self._in_track = ":track IN (SELECT value FROM json_each(tracks))"

    def first(self) -> int | None:
        """When its posts began to come: a median, since any stream has some that are backdated."""
        if self._first is not None:
            return self._first
        posts = "verdicts" if self.track is None else "tracked WHERE track = :track"
        query = f"SELECT at FROM {posts} ORDER BY seq LIMIT {_FIRST_POSTS}"
        times = [at for (at,) in self._store.query(query, {"track": self.track})]
        if len(times) == _FIRST_POSTS:
            self._first = median_low(times)
        return median_low(times) if times else None

    def bins(self, start: int, end: int) -> dict[str, dict[int, int]]:
        """For each source, the posts in each `BIN` that has any, in order of time."""
        found: dict[str, dict[int, int]] = defaultdict(dict)
        for at, source, posts in self._store.query(
            f"""SELECT at, source, sum(scored) FROM {self._counts} AND width = {BIN}
            AND at >= :start AND at < :end AND scored GROUP BY at, source ORDER BY at""",
            self._within(start, end),
        ):
            found[source][at] = posts
        return found

    def counts(self, start: int, end: int) -> Counts:
        """Both times are multiples of `FINE`."""
        within = self._within(start, end)
        inner = min(end, start + -start % BIN)
        within |= {"inner": inner, "outer": max(inner, end - end % BIN)}
        parts = " UNION ALL ".join(
            f"""SELECT source, model_version, scored, negative, flagged FROM {self._counts}
            AND width = {width} AND at >= :{first} AND at < :{last} AND scored"""
            for width, first, last in (
                (FINE, "start", "inner"),
                (BIN, "inner", "outer"),
                (FINE, "outer", "end"),
            )
        )
        found: Counts = defaultdict(Counter)
        for source, model, *totals in self._store.query(
            "SELECT source, model_version, sum(scored), sum(scored), sum(negative), sum(flagged)"
            f" FROM ({parts}) GROUP BY 1, 2",
            within,
        ):
            measures = zip((VOLUME, _UNERASED, NEGATIVITY, SARCASM), totals, strict=True)
            found[source, model].update(dict(measures))
        for source, model, erased in self._store.query(
            f"""SELECT source, model_version, count(*) FROM verdicts INDEXED BY verdicts_erased
            WHERE {ERASED} AND at >= :start AND at < :end AND {self._in_track} GROUP BY 1, 2""",
            within,
        ):
            found[source, model][_UNERASED] -= erased
        for source, model, measure, posts in self._store.query(
            f"""WITH used AS MATERIALIZED
                (SELECT source, model_version, phrase, kind, seq FROM {self._tags})
            SELECT source, model_version, '{PHRASE}' || phrase, count(DISTINCT seq)
                FROM used GROUP BY 1, 2, 3
            UNION ALL SELECT source, model_version, '{DYSPHEMISMS}', count(DISTINCT seq)
                FROM used WHERE kind = 'dysphemism' GROUP BY 1, 2""",
            within,
        ):
            found[source, model][measure] = posts
        return dict(found)

    def hits(self, measure: str, start: int, end: int, limit: int = -1) -> list[Hit]:
        """The newest first. An erased post is left out, since its author is no longer known."""
        has = _HAS.get(measure) or _TAGGED.format("phrase = :phrase")
        strength = {NEGATIVITY: "-intended", SARCASM: "score"}.get(measure, "0")
        found = self._store.query(
            f"""SELECT v.seq, source, model_version, thread_id, author,
                iif(created_at IS NULL, stored_at, NULL), {strength}, substr(text, 1, 40)
            FROM {self._posts} AND {READABLE} AND {has}
            ORDER BY {self._newest_first} LIMIT {limit}""",
            self._within(start, end) | {"phrase": measure.removeprefix(PHRASE)},
        )
        return list(map(Hit._make, found))

    def loudest(self, start: int, end: int) -> float:
        """The largest share of the posts that one thread or one author has."""
        [(most, posts)] = self._store.query(
            f"""WITH latest AS MATERIALIZED (SELECT thread_id, author FROM {self._posts}
                AND status = 'scored' ORDER BY {self._newest_first} LIMIT {_MOST_VOICES})
            SELECT max(posts), (SELECT count(*) FROM latest) FROM (
                SELECT count(*) AS posts FROM latest GROUP BY thread_id
                UNION ALL SELECT count(author) FROM latest GROUP BY author)""",
            self._within(start, end),
        )
        return float(most / posts) if posts else 0.0

    def _within(self, start: int, end: int) -> dict[str, object]:
        return {"track": self.track, "start": start, "end": end}


def base_of(measure: str) -> str:
    """The measure that counts the posts of which this one is a share."""
    return _UNERASED if measure == DYSPHEMISMS or measure.startswith(PHRASE) else VOLUME


def total(counts: Counts) -> Counter[str]:
    """Over all sources and models."""
    return sum(counts.values(), Counter())
