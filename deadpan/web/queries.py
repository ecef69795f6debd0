"""The questions that the page and the report ask of the verdict database.

Rates come from the stored totals, so their cost does not grow with the number of posts. Questions
about tags walk the `tags` of the period, which are far fewer and smaller than its verdicts.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import msgspec

from deadpan.analysis.phrase_counts import PhraseCounter
from deadpan.models.rates import Calibration
from deadpan.records import Gap
from deadpan.store import Store
from deadpan.store.rows import GRADED, as_json
from deadpan.web.periods import DAY, Window, pieces
from deadpan.web.selection import FACETS, Selection
from deadpan.web.tally import UNCORRECTED, Tally

_DURING = "at >= :start AND at < :end"
_IN_PERIOD = "at >= asked.first AND at < asked.last"
_POST_FACETS = ("source", "community")


class PhraseCount(NamedTuple):
    """The posts that used a phrase before a moment, and from it on."""

    topic: str
    phrase: str
    kind: str
    meaning: str
    earlier: int
    later: int


def fetch(store: Store, columns: int, sql: str, parameters: dict[str, Any]) -> list[list[Any]]:
    """A query's rows, sorted, brought over as one value.

    sqlite3 lets go of the GIL at each row, and in a busy daemon waits 5 ms to regain it.
    """
    names = ", ".join(f"c{n}" for n in range(columns))
    ((packed,),) = store.query(
        f"WITH found ({names}) AS ({sql}) SELECT json_group_array(json_array({names})) FROM found",
        parameters,
    )
    return sorted(msgspec.json.decode(packed))


def _asked(*more: str) -> str:
    """Unpacks the JSON rows in :asked once, rather than for each row that they are joined to."""
    names = ("first", "last", *more)
    columns = ", ".join(f"json_extract(value, '$[{n}]') AS {name}" for n, name in enumerate(names))
    return f"WITH asked AS MATERIALIZED (SELECT key, {columns} FROM json_each(:asked))"


class Queries:
    """Answers for one selection in one window."""

    def __init__(self, store: Store, selection: Selection, window: Window) -> None:
        self._store = store
        self._selection = selection
        self._window = window
        self._parameters = {**asdict(selection), **window._asdict(), "origin": window.origin}
        self._parameters |= {f"any_{name}": as_json(selection.values(name)) for name in FACETS}
        self._periods = window.periods
        self._busy = window.start, window.start
        #: By model; filled by `traffic`, which must be asked first.
        self.calibrations: dict[str, Calibration] = {}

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
            self._busy = busy[0][0], busy[-1][1]
        return tallies

    def communities(self, limit: int) -> dict[str, Tally]:
        """The busiest communities, busiest first."""
        # Whole days pick the contenders cheaply; only those are then counted exactly.
        contenders = self._fetch(
            1,
            f"""SELECT community FROM counts WHERE width = {DAY} AND community > ''
            AND at > :start - {DAY} AND at < :end {self._matching(_POST_FACETS)}
            GROUP BY community ORDER BY sum(scored) DESC LIMIT {4 * limit}""",
        )
        names = [name for (name,) in contenders]
        totals = self._totals([(name, self._window.start, self._window.end) for name in names])
        tallies = dict(zip(names, totals, strict=True))
        for name, model, source, count in self._flags_beyond_scores("coalesce(community, '')"):
            if name in tallies:
                tallies[name].positives_by[model, source] -= count
        busiest = sorted(names, key=lambda name: -tallies[name].scored)[:limit]
        return {name: tallies[name] for name in busiest if tallies[name].scored}

    def tagged_traffic(self, traffic: Sequence[Tally]) -> list[Tally]:
        """Each period's posts that bear a selected tag."""
        asked = [
            (place, model)
            for place, tally in enumerate(traffic)
            for model, scored in tally.scored_by.items()
            if scored
        ]
        found = self._per_period(
            f"""SELECT json_array(count(*), total(flagged), total(dimorphism),
                json_group_array(source)
                    FILTER (WHERE iif(asked.threshold, score >= asked.threshold, flagged)))
            FROM (SELECT flagged, dimorphism, score, source FROM tags NOT INDEXED WHERE {_IN_PERIOD}
                {self._matching(FACETS)} AND model_version = asked.model
                GROUP BY at, seq)""",
            [(*self._periods[n], model, self.calibrations[model].threshold) for n, model in asked],
            ("model", "threshold"),
        )
        tallies = [Tally() for _ in traffic]
        for (place, model), (posts, flagged, dimorphism, positives) in zip(
            asked, found, strict=True
        ):
            tally = tallies[place]
            tally.posts += posts
            tally.flagged += int(flagged)
            tally.dimorphism += dimorphism
            if posts:
                tally.scored_by[model] = posts
                tally.positives_by.update((model, source) for source in positives)
        return tallies

    def kinds(self) -> list[list[int]]:
        """Each period's [euphemisms, dysphemisms]."""
        return self._per_period(
            f"""SELECT json_array(count(*) FILTER (WHERE kind = 'euphemism'),
                count(*) FILTER (WHERE kind = 'dysphemism'))
            FROM tags NOT INDEXED WHERE {_IN_PERIOD} {self._matching(FACETS)}""",
            self._periods,
        )

    def phrases(self, split: int) -> list[PhraseCount]:
        """Every selected phrase that was used, counted on either side of `split`."""
        uses = f"""SELECT count(*) FROM tags INDEXED BY tags_by_phrase
            WHERE topic = p.topic AND phrase = p.phrase AND kind = p.kind
            {self._matching(_POST_FACETS)}"""
        found = self._fetch(
            6,
            f"""SELECT topic, phrase, kind, meaning, ({uses} AND at >= :start AND at < :split),
                ({uses} AND at >= :split AND at < :end)
            FROM phrases AS p WHERE true {self._matching(("topic", "kind", "phrase"))}""",
            split=split,
        )
        return [PhraseCount(*row) for row in found if row[4] or row[5]]

    def history(self, phrase: PhraseCount) -> list[int]:
        """A phrase's uses in each period."""
        return self._per_period(
            f"""SELECT count(*) FROM tags INDEXED BY tags_by_phrase
            WHERE topic = :topic AND phrase = :phrase AND kind = :kind AND {_IN_PERIOD}
            {self._matching(_POST_FACETS)}""",
            self._periods,
            **phrase._asdict(),
        )

    def counter(self, split: int) -> PhraseCounter:
        """For a closer look at some phrases, on either side of `split`."""
        periods = (self._window.start, split), (split, self._window.end)
        conditions = self._matching(_POST_FACETS)
        return PhraseCounter(self._store, periods, conditions, self._parameters, exact=False)

    def newest(self, show: str, limit: int) -> list[tuple[int, int]]:
        """The (time, position) of the newest posts before the selection's cursor."""
        at, seq = self._selection.before or (self._window.end, 0)
        found: set[tuple[int, int]] = set()
        for posts in self._posts(show):
            rows = self._fetch(
                2,
                f"""SELECT DISTINCT t.at, t.seq
                FROM {posts} AND (at < :at OR seq < :seq)
                ORDER BY at DESC, seq DESC LIMIT {limit}""",
                start=self._busy[0],
                end=min(self._busy[1], at + 1),
                at=at,
                seq=seq,
            )
            found.update((at, seq) for at, seq in rows)
        return sorted(found, reverse=True)[:limit]

    def examples(self, show: str, order: str, limit: int, **tag: str) -> list[int]:
        """The positions of the first posts in some order. It reads every post that is selected."""
        (posts,) = self._posts(show)
        narrowed = "".join(f" AND {name} = :{name}" for name in tag)
        found = self._store.query(
            f"""SELECT seq FROM verdicts WHERE seq IN (SELECT seq FROM {posts}{narrowed})
            ORDER BY {order} LIMIT {limit}""",
            {**self._parameters, **tag},
        )
        return [seq for (seq,) in found]

    def _posts(self, show: str) -> list[str]:
        """FROM and WHERE clauses, one for each set of posts that `show` unites."""
        where = f"WHERE {_DURING} {self._matching(FACETS)}"
        tags = f"tags AS t NOT INDEXED {where}"
        if self._selection.by_tag:
            narrowed = {"sarcasm": " AND flagged", "xphemisms": " AND kind != 'neutral'"}
            return [tags + narrowed.get(show, "")]
        if show == "all":
            only_one = len(self._selection.values("community")) == 1
            index = "verdicts_by_community" if only_one else "verdicts_by_time"
            where += " AND community = :community" if only_one else ""
            return [
                f"verdicts AS t INDEXED BY {index} {where} AND status = 'scored' AND NOT erased"
            ]
        sarcasm = f"verdicts AS t INDEXED BY verdicts_flagged {where} AND flagged = 1"
        sets = {
            "sarcasm": f"{sarcasm} AND NOT erased",
            "xphemisms": f"{tags} AND kind != 'neutral'",
        }
        return [sets[show]] if show in sets else list(sets.values())

    def _totals(self, asked: Sequence[tuple[str, int, int]]) -> list[Tally]:
        """A tally for each (community, start, end), taking every flagged post as a positive."""
        tiles = [
            (first, last, width, community, place)
            for place, (community, start, end) in enumerate(asked)
            for width, first, last in pieces(start, end)
        ]
        found = self._fetch(
            8,
            f"""{_asked("span", "name", "place")}
            SELECT place, model_version, source, sum(posts), sum(scored), sum(flagged),
                sum(incomplete), total(dimorphism)
            FROM asked CROSS JOIN counts
            WHERE width = span AND community = name AND {_IN_PERIOD} {self._matching(("source",))}
            GROUP BY place, model_version, source""",
            asked=as_json(tiles),
        )
        parts: defaultdict[int, list[Tally]] = defaultdict(list)
        for place, model, source, posts, scored, flagged, incomplete, dimorphism in found:
            part = Tally(posts, flagged, incomplete, dimorphism)
            parts[place].append(part)
            if scored:
                part.scored_by[model], part.positives_by[model, source] = scored, flagged
                if model not in self.calibrations:
                    self.calibrations[model] = self._store.calibration(model) or UNCORRECTED
        return [Tally.of(parts[place]) for place in range(len(asked))]

    def _flags_beyond_scores(self, group: str) -> list[list[Any]]:
        """[group, model, source, flags less positives]. Error rates know no marker or reader."""
        where = f"{_DURING} {self._matching(_POST_FACETS)} AND model_version = :model"
        return [
            row
            for model, calibration in self.calibrations.items()
            if calibration is not UNCORRECTED
            for row in self._fetch(
                4,
                f"""SELECT {group}, :model, source, count(*)
                FROM verdicts INDEXED BY verdicts_marked
                WHERE flagged = 1 AND marker = 1 AND {where} AND score < :threshold GROUP BY 1, 3
                UNION ALL SELECT {group}, :model, source, sum(flagged - (score >= :threshold))
                FROM verdicts INDEXED BY verdicts_graded WHERE {GRADED} AND {where}
                GROUP BY 1, 3""",
                model=model,
                threshold=calibration.threshold,
            )
        ]

    def _matching(self, facets: Sequence[str]) -> str:
        # The + keeps SQLite to the order of time, in which it can stop at the first page.
        return " ".join(
            f"AND +{name} = :{name}"
            if len(values) == 1
            else f"AND +{name} IN (SELECT value FROM json_each(:any_{name}))"
            for name in facets
            if (values := self._selection.values(name))
        )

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

    def _fetch(self, columns: int, sql: str, **more: Any) -> list[list[Any]]:
        return fetch(self._store, columns, sql, {**self._parameters, **more})
