"""What a labelled sample says of the posts that the page or the report shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deadpan.analysis.scope import FACETS, Scope
from deadpan.identity import PostKey
from deadpan.models.rates import Estimate
from deadpan.records import Verdict, format_time
from deadpan.store import Store
from deadpan.store.rows import AMONG, as_json
from deadpan.store.samples import item_of
from deadpan.web.asking import DURING, Asking
from deadpan.web.periods import Window
from deadpan.web.selection import POST_FACETS, Selection


class FromLabels(NamedTuple):
    """A rate for the selected posts. Unless it is `whole`, some were not there to be sampled."""

    sarcasm: Estimate
    labels: int
    sample: int
    by_reader: bool
    whole: bool


def scope_of(selection: Selection, window: Window) -> Scope:
    facets = {name: tuple(selection.values(name)) for name in FACETS}
    return Scope(window.start, window.end, **facets)


class Sampled(Asking):
    """The samples' view of one selection."""

    def rate(self) -> FromLabels | None:
        """From the newest sample that stands for all the posts, or else for some."""
        store, scope = self._store, scope_of(self._selection, self._window)
        if self._selection.by_tag or not store.query("SELECT 1 FROM sample_labels LIMIT 1"):
            return None
        # Only now, so that a daemon without labels never loads the libraries of statistics.
        from deadpan.analysis import samples
        from deadpan.analysis.estimates import Labelled, deciding

        found = []
        for number in samples.numbers(store, labelled=True)[:5]:
            sample = samples.load(store, number)
            labels = deciding(sample, samples.labels_of(store, number))
            inside = [scope.holds(i.at, {f: i.names(f) for f in FACETS}) for i in sample.items]
            rate = Labelled.by(sample, labels).rate("", np.array(inside))
            if rate.rate is not None and rate.low is not None and rate.high is not None:
                by_reader = any(who.via == "reader" for who in labels)
                whole = self._all_within(sample.design.scope, sample.design.position)
                estimate = Estimate(rate.rate, rate.low, rate.high)
                found.append(FromLabels(estimate, rate.labelled, number, by_reader, whole))
        return max(found, key=lambda each: each.whole, default=None)

    def _all_within(self, population: Scope, position: int) -> bool:
        """Whether every selected post could have been drawn."""
        for facet in FACETS:
            names, selected = set(getattr(population, facet)), self._selection.values(facet)
            if names and not (selected and names.issuperset(selected)):
                return False
        scored = f"status = 'scored' AND {DURING} {self._matching(POST_FACETS)} LIMIT 1"
        start, end, _ = self._window
        before = start, min(end, start if population.since is None else population.since)
        after = max(start, end if population.until is None else population.until), end
        return not any(
            self._fetch(1, f"SELECT 1 FROM verdicts AS t WHERE {scored}", start=first, end=last)
            for first, last in (before, after)
            if first < last
        ) and not self._fetch(
            1, f"SELECT 1 FROM verdicts AS t NOT INDEXED WHERE seq > {position} AND {scored}"
        )


def votes_on(store: Store, verdicts: Sequence[Verdict]) -> dict[PostKey, tuple[int, int]]:
    """How many people called each sampled post sarcastic, and how many not, as it now reads."""
    posts = {item_of(verdict.source, verdict.id): verdict for verdict in verdicts}
    found = store.query(
        f"""SELECT item, sarcastic, max(labelled_at) FROM sample_labels
        WHERE item {AMONG} AND via != 'reader' AND sarcastic NOTNULL GROUP BY item, labeller""",
        [as_json(list(posts))],
    )
    votes: dict[PostKey, tuple[int, int]] = {}
    for item, sarcastic, at in found:
        if (posts[item].edited_at or "") <= format_time(at):
            yes, no = votes.get(key := (posts[item].source, posts[item].id), (0, 0))
            votes[key] = yes + sarcastic, no + 1 - sarcastic
    return votes
