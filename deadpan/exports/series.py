"""The table with a row for each period, or for each period and group."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadpan.analysis.scope import CALENDAR, FACETS, check_grouping
from deadpan.errors import DeadpanError
from deadpan.exports.posts import count_tags, from_json
from deadpan.exports.reading import TIME, Batch
from deadpan.models.rates import Calibration
from deadpan.store import Store
from deadpan.store.rows import first_column
from deadpan.web.tally import Tally

PERIODS = ("hour", *CALENDAR)
_COUNTS = (
    *("posts", "scored", "erased", "incomplete", "flagged", "negative", "positive"),
    *("with_euphemism", "with_dysphemism"),
)
_KEYS = ["period", "group", "source", "model_version"]
_NUMPY_UNITS = {"hour": "h", "day": "D", "week": "D", "month": "M", "year": "Y"}


class Series:
    """Is shown every batch, and then gives its table."""

    def __init__(self, store: Store, every: str, by: str | None) -> None:
        if every not in PERIODS:
            raise DeadpanError(f"A series is by {', '.join(PERIODS)}, but not by {every!r}.")
        if by is not None:
            check_grouping(by, FACETS)
        self.needs = ["source", "community", "tracks", "created_at", "model_version"]
        self.needs += ["score", "flagged", "intended", "erased", "context_complete"]
        self._every, self._by = every, by
        models = first_column(store.query("SELECT model_version FROM calibrations"))
        self._calibrations: dict[str, Calibration] = {
            model: found for model in models if (found := store.calibration(model))
        }
        self._parts: list[pa.Table] = []

    def add(self, batch: Batch) -> None:
        posts, calibrations = batch.posts, self._calibrations
        scored = pc.is_valid(posts["score"])
        model = pc.index_in(posts["model_version"], pa.array(calibrations, pa.string()))
        threshold = pa.array([each.threshold for each in calibrations.values()], "float64")
        flags = {
            "posts": pc.is_valid(posts["source"]),
            "scored": scored,
            "erased": pc.and_(scored, posts["erased"]),
            "incomplete": pc.and_not(scored, posts["context_complete"]),
            "flagged": posts["flagged"],
            "negative": pc.less(posts["intended"], 0),
            "positive": pc.greater(posts["intended"], 0),
            "with_euphemism": pc.greater(count_tags(batch, "euphemism"), 0),
            "with_dysphemism": pc.greater(count_tags(batch, "dysphemism"), 0),
            "at_threshold": pc.greater_equal(posts["score"], threshold.take(model)),
        }
        table = pa.table(
            {
                "period": pc.floor_temporal(
                    posts["created_at"].cast("timestamp[ms]"), 1, self._every
                ),
                **{name: posts[name] for name in ("source", "model_version")},
                **{name: pc.fill_null(flag, False).cast("int64") for name, flag in flags.items()},
            }
        )
        if self._by == "track":
            tracks = from_json(posts["tracks"], lambda each: each or [None], pa.list_(pa.string()))
            table, group = table.take(pc.list_parent_indices(tracks)), pc.list_flatten(tracks)
        else:
            group = posts[self._by] if self._by else pa.nulls(len(table), pa.string())
        self._parts.append(_summed(table.append_column("group", group), _KEYS))

    def table(self) -> pa.Table:
        """Oldest first. Undated posts come last, with no period."""
        order = [("period", "ascending"), ("group", "ascending")]
        fine = _summed(pa.concat_tables(self._parts), _KEYS).sort_by(order)
        totals = _summed(fine.drop_columns(_KEYS[2:]), _KEYS[:2]).sort_by(order)
        totals = totals.append_column("estimated_rate", self._rates(fine))
        if self._by is None:
            totals = self._without_holes(totals).sort_by("period")
        counts = {name: pc.fill_null(totals[name], 0) for name in _COUNTS}
        scored = pc.if_else(pc.greater(counts["scored"], 0), counts["scored"], None)
        return pa.table(
            {
                "period": totals["period"].cast(TIME if self._every == "hour" else pa.date32()),
                **({self._by: totals["group"]} if self._by else {}),
                **counts,
                "flagged_share": pc.divide(counts["flagged"].cast("float64"), scored),
                "estimated_rate": totals["estimated_rate"],
            }
        )

    def _rates(self, fine: pa.Table) -> pa.Array:
        """As on the page, there is none where the models' error rates are unknown or unfit."""
        known, whole, rates = self._calibrations, Tally(), []
        for tally in _tallies(fine):
            usable = tally.scored_by.keys() <= known.keys()
            estimate = tally.estimate(known) if usable else None
            rates.append(estimate and estimate.rate)
            if usable:
                whole.scored_by.update(tally.scored_by)
                whole.positives_by.update(tally.positives_by)
        return pa.array([None] * len(rates) if whole.contradicts(known) else rates, pa.float64())

    def _without_holes(self, totals: pa.Table) -> pa.Table:
        """A period with no posts has a row too, or a plot would draw a line across it."""
        present = pc.drop_null(totals["period"]).to_numpy()
        if not len(present):
            return totals
        first, last = present[[0, -1]].astype(f"datetime64[{_NUMPY_UNITS[self._every]}]")
        every = np.arange(first, last, 7 if self._every == "week" else 1).astype(present.dtype)
        holes = pa.table({"period": np.setdiff1d(every, present)})
        return pa.concat_tables([totals, holes], promote_options="default")


def _summed(table: pa.Table, keys: list[str]) -> pa.Table:
    names = [name for name in table.column_names if name not in keys]
    summed = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in names])
    return summed.rename_columns({f"{name}_sum": name for name in names})


def _tallies(fine: pa.Table) -> Iterator[Tally]:
    """One for each period and group, in order."""
    wanted = fine.set_column(0, "period", fine["period"].cast("int64"))
    wanted = wanted.select([*_KEYS, "scored", "at_threshold"])
    rows: Iterator[Any] = (
        row
        for part in wanted.to_batches(10_000)
        for row in zip(*part.to_pydict().values(), strict=True)
    )
    for _, same in groupby(rows, itemgetter(0, 1)):
        scored_by, positives_by = Counter[str](), Counter[tuple[str, str]]()
        for _, _, source, model, scored, positives in same:
            if scored:
                scored_by[model] += scored
                positives_by[model, source] += positives
        yield Tally(scored_by=scored_by, positives_by=positives_by)
