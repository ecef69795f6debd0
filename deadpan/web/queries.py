"""The questions that the page and the report ask of the verdict database.

Rates come from the stored totals, so their cost does not grow with the number of posts. Questions
about tags walk the `tags` of the period, which are far fewer and smaller than its verdicts.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from deadpan.analysis.phrase_counts import PhraseCounter
from deadpan.models.rates import Calibration
from deadpan.records import Gap
from deadpan.store import Store
from deadpan.store.rows import ERASED, GRADED, as_json
from deadpan.web.asking import DURING, Asking, fetch
from deadpan.web.labelled import FromLabels, Sampled
from deadpan.web.makeup import Makeup
from deadpan.web.periods import DAY, Window, pieces
from deadpan.web.selection import FACETS, POST_FACETS, TAG_FACETS, Selection
from deadpan.web.tally import UNCORRECTED, Tally

_IN_PERIOD = "at >= asked.first AND at < asked.last"
_COUNTED = ("source", "community")
#: A step that cuts no window but at 1970.
_FOR_EVER = 10**12 + 5


class PhraseCount(NamedTuple):
    """The posts that used a phrase before a moment, and from it on."""

    topic: str
    phrase: str
    kind: str
    meaning: str
    earlier: int
    later: int


def totals_of(track: str | None) -> str:
    """A table of totals and the start of a WHERE clause, which needs the parameter :track."""
    return "track_counts WHERE track = :track AND" if track else "counts WHERE"


def track_names(store: Store) -> list[str]:
    """Of every track that has posts, whether or not it is still tracked."""
    # From one name to the next, since DISTINCT would read every row.
    names = """WITH RECURSIVE names (name) AS (SELECT min(track) FROM tracked UNION ALL
        SELECT (SELECT min(track) FROM tracked WHERE track > name) FROM names WHERE name NOTNULL)
        SELECT name FROM names WHERE name NOTNULL"""
    return [name for (name,) in fetch(store, 1, names, {})]


def _asked(*more: str) -> str:
    """Unpacks the JSON rows in :asked once, rather than for each row that they are joined to."""
    names = ("first", "last", *more)
    columns = ", ".join(f"json_extract(value, '$[{n}]') AS {name}" for n, name in enumerate(names))
    return f"WITH asked AS MATERIALIZED (SELECT key, {columns} FROM json_each(:asked))"


class Queries(Asking):
    """Answers for one selection in one window."""

    def __init__(self, store: Store, selection: Selection, window: Window) -> None:
        super().__init__(store, selection, window)
        self._periods = window.periods
        self._counts = totals_of(selection.track)
        #: The part of the window that has posts; narrowed by `traffic`.
        self.busy = window.start, window.start
        #: By model; filled by `traffic`, which must be asked first.
        self.calibrations: dict[str, Calibration] = {}

    def makeup(self, scored: Sequence[int]) -> Makeup:
        """Given each period's scored posts."""
        return Makeup(self._store, self._selection, self._window, scored)

    def from_labels(self) -> FromLabels | None:
        """The rate that a labelled sample gives for these posts, if one does."""
        return Sampled(self._store, self._selection, self._window).rate()

    def gaps(self) -> list[Gap]:
        """Where input was lost. A gap does not know whose posts it held, so no filter applies."""
        return self._store.gaps(self._window.start, self._window.end)

    def traffic(self) -> list[Tally]:
        """Each period's posts, tagged or not."""
        by_community = [
            self._totals([(community, *period) for period in self._periods])
            for community in self._selection.values("community") or [""]
        ]
        tallies = [Tally.of(parts) for parts in zip(*by_community, strict=True)]
        for place, model, source, count in self._flags_beyond_scores("(at - :origin) / :step"):
            tallies[place].positives_by[model, source] -= count
        # A rare source would otherwise be sought among all the posts of the others.
        if busy := [p for p, tally in zip(self._periods, tallies, strict=True) if tally.scored]:
            self.busy = busy[0][0], busy[-1][1]
        return tallies

    def communities(self, limit: int, least: int) -> dict[str, Tally]:
        """The busiest communities that have at least so many scored posts, busiest first."""
        start, end, _ = self._window
        # Whole days cheaply rule out the small ones, of which there are most.
        busiest = self._fetch(
            1,
            f"""{_asked("span")}, large AS MATERIALIZED (
                SELECT community AS name FROM {self._counts} width = {DAY} AND community > ''
                    AND at > :start - {DAY} AND at < :end {self._matching(_COUNTED)}
                GROUP BY community HAVING sum(scored) >= :least)
            SELECT name FROM large CROSS JOIN asked CROSS JOIN {self._counts}
                width = span AND community = name AND {_IN_PERIOD} {self._matching(("source",))}
            GROUP BY name HAVING sum(scored) >= :least ORDER BY sum(scored) DESC LIMIT {limit}""",
            asked=as_json([(first, last, width) for width, first, last in pieces(start, end)]),
            least=least,
        )
        names = [name for (name,) in busiest]
        tallies = dict(zip(names, self._totals([(n, start, end) for n in names]), strict=True))
        for name, model, source, count in self._flags_beyond_scores("coalesce(community, '')"):
            if name in tallies:
                tallies[name].positives_by[model, source] -= count
        return dict(sorted(tallies.items(), key=lambda pair: -pair[1].scored))

    def tracks(self) -> dict[str, Tally]:
        """Each track that has scored posts, busiest first."""
        whole = self._window._replace(step=_FOR_EVER)
        tallies = {}
        for name in track_names(self._store):
            own = Queries(self._store, replace(self._selection, track=name), whole)
            own.calibrations = self.calibrations
            if (tally := Tally.of(own.traffic())).scored:
                tallies[name] = tally
        return dict(sorted(tallies.items(), key=lambda pair: -pair[1].scored))

    def tagged_traffic(self, traffic: Sequence[Tally]) -> list[Tally]:
        """Each period's posts that bear a selected tag."""
        asked = [
            (place, model)
            for place, tally in enumerate(traffic)
            for model, scored in tally.scored_by.items()
            if scored
        ]
        found = self._per_period(
            f"""SELECT json_array(count(*), total(flagged),
                total(intended < 0), total(intended > 0),
                json_group_array(source)
                    FILTER (WHERE iif(asked.threshold, score >= asked.threshold, flagged)))
            FROM (SELECT flagged, intended, score, source FROM tags AS t NOT INDEXED
                WHERE {_IN_PERIOD} {self._matching(FACETS)} AND model_version = asked.model
                GROUP BY at, seq)""",
            [(*self._periods[n], model, self.calibrations[model].threshold) for n, model in asked],
            ("model", "threshold"),
        )
        tallies = [Tally() for _ in traffic]
        for (place, model), (posts, flagged, negative, positive, positives) in zip(
            asked, found, strict=True
        ):
            tally = tallies[place]
            tally.posts += posts
            tally.flagged += int(flagged)
            tally.negative += int(negative)
            tally.positive += int(positive)
            if posts:
                tally.scored_by[model] = posts
                tally.positives_by.update((model, source) for source in positives)
        return tallies

    def readable(self, scored: Sequence[int]) -> list[int]:
        """Each period's scored posts, less the erased ones, which can have no tags."""
        erased = self._per_period(
            f"""SELECT count(*) FROM verdicts AS t INDEXED BY verdicts_erased
            WHERE {ERASED} AND {_IN_PERIOD} {self._matching(POST_FACETS)}""",
            self._periods,
        )
        return [posts - gone for posts, gone in zip(scored, erased, strict=True)]

    def kinds(self) -> list[list[int]]:
        """Each period's [euphemisms, dysphemisms]."""
        return self._per_period(
            f"""SELECT json_array(count(*) FILTER (WHERE kind = 'euphemism'),
                count(*) FILTER (WHERE kind = 'dysphemism'))
            FROM tags AS t NOT INDEXED WHERE {_IN_PERIOD} {self._matching(FACETS)}""",
            self._periods,
        )

    def phrases(self, split: int) -> list[PhraseCount]:
        """Every selected phrase that was used, counted on either side of `split`."""
        uses = f"""SELECT count(*) FROM tags AS t INDEXED BY tags_by_phrase
            WHERE topic = p.topic AND phrase = p.phrase AND kind = p.kind
            {self._matching(POST_FACETS)}"""
        found = self._fetch(
            6,
            f"""SELECT topic, phrase, kind, meaning, ({uses} AND at >= :start AND at < :split),
                ({uses} AND at >= :split AND at < :end)
            FROM phrases AS p WHERE true {self._matching(TAG_FACETS)}""",
            split=split,
        )
        return [PhraseCount(*row) for row in found if row[4] or row[5]]

    def history(self, phrase: PhraseCount) -> list[int]:
        """A phrase's uses in each period."""
        return self._per_period(
            f"""SELECT count(*) FROM tags AS t INDEXED BY tags_by_phrase
            WHERE topic = :topic AND phrase = :phrase AND kind = :kind AND {_IN_PERIOD}
            {self._matching(POST_FACETS)}""",
            self._periods,
            **phrase._asdict(),
        )

    def counter(self, split: int) -> PhraseCounter:
        """For a closer look at some phrases, on either side of `split`."""
        periods = (self._window.start, split), (split, self._window.end)
        conditions = self._matching(POST_FACETS)
        return PhraseCounter(self._store, periods, conditions, self._parameters, exact=False)

    def _totals(self, asked: Sequence[tuple[str, int, int]]) -> list[Tally]:
        """A tally for each (community, start, end), taking every flagged post as a positive."""
        tiles = [
            (first, last, width, community, place)
            for place, (community, start, end) in enumerate(asked)
            for width, first, last in pieces(start, end)
        ]
        found = self._fetch(
            9,
            f"""{_asked("span", "name", "place")}
            SELECT place, model_version, source, sum(posts), sum(scored), sum(flagged),
                sum(incomplete), sum(negative), sum(positive)
            FROM asked CROSS JOIN {self._counts}
                width = span AND community = name AND {_IN_PERIOD} {self._matching(("source",))}
            GROUP BY place, model_version, source""",
            asked=as_json(tiles),
        )
        parts: defaultdict[int, list[Tally]] = defaultdict(list)
        for place, model, source, posts, scored, flagged, *others in found:
            part = Tally(posts, flagged, *others)
            parts[place].append(part)
            if scored:
                part.scored_by[model], part.positives_by[model, source] = scored, flagged
                if model not in self.calibrations:
                    self.calibrations[model] = self._store.calibration(model) or UNCORRECTED
        return [Tally.of(parts[place]) for place in range(len(asked))]

    def _flags_beyond_scores(self, group: str) -> list[list[Any]]:
        """[group, model, source, flags less positives]. Error rates know no marker or reader."""
        where = f"{DURING} {self._matching(POST_FACETS)} AND model_version = :model"
        return [
            row
            for model, calibration in self.calibrations.items()
            if calibration is not UNCORRECTED
            for row in self._fetch(
                4,
                f"""SELECT {group}, :model, source, count(*)
                FROM verdicts AS t INDEXED BY verdicts_marked
                WHERE flagged = 1 AND marker = 1 AND {where} AND score < :threshold GROUP BY 1, 3
                UNION ALL SELECT {group}, :model, source, sum(flagged - (score >= :threshold))
                FROM verdicts AS t INDEXED BY verdicts_graded WHERE {GRADED} AND {where}
                GROUP BY 1, 3""",
                model=model,
                threshold=calibration.threshold,
            )
        ]

    def _per_period(
        self, sql: str, periods: Sequence[Sequence[Any]], columns: Sequence[str] = (), **more: Any
    ) -> list[Any]:
        """The one value of `sql` for each period. `columns` name what follows its two ends."""
        found = self._fetch(
            2,
            f"{_asked(*columns)} SELECT key, json(({sql})) FROM asked",
            asked=as_json(periods),
            **more,
        )
        # SQLite may forget, across a subquery, that a value is JSON.
        return [msgspec.json.decode(v) if isinstance(v, str) else v for _, v in found]
