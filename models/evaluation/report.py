"""Gathers a model's measures by source and by member, and compares two models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from deadpan.models.evaluation.measures import OF_FLAGS, Array, Figure, Scores, contrast, measure
from deadpan.models.sarcasm import SarcasmModel
from deadpan.records import Exchange

ALL = "all"


class Row(Struct, frozen=True):
    """The measures of one model, or of one of its members, on one source's posts."""

    source: str
    model: str
    member: str | None
    posts: int
    sarcastic: int
    measures: dict[str, Figure]


class ReaderReport(Struct, frozen=True):
    """What a second reader did to the first model's flags, and what that cost."""

    calls: int
    #: As its server counted them; 0 if it does not.
    tokens: int
    #: Posts that scored high enough to be sent, those graded, and those that it failed to grade.
    eligible: int
    graded: int
    failed: int
    #: Flags that it changed, for the better and for the worse.
    corrected: int
    spoilt: int
    rows: list[Row]
    #: With the reader, less without it.
    differences: list[Row]


class Report(Struct, frozen=True, omit_defaults=True):
    """What `deadpan evaluate --json` prints."""

    prevalence: float
    thresholds: dict[str, float]
    rows: list[Row]
    #: The second model less the first, when two are compared.
    differences: list[Row]
    reader: ReaderReport | None = None


@dataclass
class Readings:
    """One model's output on the labelled posts, in their order."""

    name: str
    threshold: float
    scores: list[float] = field(default_factory=list)
    members: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def read(self, model: SarcasmModel, exchanges: Sequence[Exchange], members: bool) -> None:
        """Score the next posts, and with every member too if `members` is set."""
        for sarcasm, _ in model.judge(exchanges, every_member=members):
            self.scores.append(sarcasm.score)
            if members and len(sarcasm.members) > 1:
                for member, score in sarcasm.members.items():
                    self.members[member].append(score)

    def on(self, chosen: Array) -> Scores:
        """The scores of the posts that a mask picks."""
        return Scores(np.array(self.scores)[chosen], self.threshold)


def by_source(sources: Sequence[str]) -> Iterator[tuple[str, Array]]:
    """A mask for each source, after one for them all if there are several."""
    names = sorted(set(sources))
    if len(names) > 1:
        yield ALL, np.ones(len(sources), dtype=bool)
    column = np.array(sources, dtype=object)
    for name in names:
        yield name, column == name


def build_report(
    labels: Sequence[bool], sources: Sequence[str], models: Sequence[Readings], prevalence: float
) -> Report:
    """Measure one model, or two and their difference, on the same posts."""
    truth = np.array(labels, dtype=int)
    rows, differences = [], []
    for source, chosen in by_source(sources):
        counts = int(chosen.sum()), int(truth[chosen].sum())
        for model in models:
            measures = measure(truth[chosen], model.on(chosen), prevalence)
            rows.append(Row(source, model.name, None, *counts, measures))
            rows.extend(_member_rows(source, chosen, truth, model, prevalence))
        if len(models) == 2:
            first, second = models
            gains = contrast(truth[chosen], first.on(chosen), second.on(chosen), prevalence)
            differences.append(Row(source, f"{second.name} - {first.name}", None, *counts, gains))
    return Report(prevalence, {model.name: model.threshold for model in models}, rows, differences)


def build_reader_report(
    labels: Sequence[bool],
    sources: Sequence[str],
    model: Readings,
    opinions: Mapping[int, bool],
    prevalence: float,
    **cost: int,
) -> ReaderReport:
    """Measure the flags once the reader's `opinions` of some posts have replaced the model's."""
    truth = np.array(labels, dtype=int)
    alone = (np.array(model.scores) >= model.threshold).astype(float)
    helped = alone.copy()
    helped[list(opinions)] = list(opinions.values())
    rows: list[Row] = []
    differences: list[Row] = []
    for source, chosen in by_source(sources):
        known = truth[chosen]
        before, after = Scores(alone[chosen], 0.5), Scores(helped[chosen], 0.5)
        for found, name, measures in (
            (rows, model.name, measure(known, before, prevalence)),
            (rows, f"{model.name} + reader", measure(known, after, prevalence)),
            (differences, "difference", contrast(known, before, after, prevalence)),
        ):
            of_flags = {each: measures[each] for each in OF_FLAGS}
            found.append(Row(source, name, None, len(known), int(known.sum()), of_flags))
    changed = helped != alone
    return ReaderReport(
        graded=len(opinions),
        corrected=int((changed & (helped == truth)).sum()),
        spoilt=int((changed & (helped != truth)).sum()),
        rows=rows,
        differences=differences,
        **cost,
    )


def _member_rows(
    source: str, chosen: Array, truth: Array, model: Readings, prevalence: float
) -> Iterator[Row]:
    for member, scores in model.members.items():
        labels = truth[chosen]
        measures = measure(labels, Scores(np.array(scores)[chosen], 0.5), prevalence)
        # The threshold belongs to the whole model, so a member flags nothing.
        for name in OF_FLAGS:
            del measures[name]
        yield Row(source, model.name, member, len(labels), int(labels.sum()), measures)
