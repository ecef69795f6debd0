"""Gathers the figures that the page and the report both show."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import NamedTuple, TypeVar

from deadpan.models.rates import Calibration, Estimate
from deadpan.records import Gap
from deadpan.web.labelled import FromLabels
from deadpan.web.periods import Window
from deadpan.web.queries import PhraseCount, Queries
from deadpan.web.rising import rising
from deadpan.web.selection import Selection
from deadpan.web.tally import UNCORRECTED, Tally

T = TypeVar("T")

#: Neighbouring periods are drawn as one until they average this many posts, or this few are left.
_POSTS_A_POINT, _FEWEST_POINTS = 300, 18
#: Rising phrases compare the last third of the posts with the rest.
_EARLIER_SHARE = 2 / 3
#: A smaller community's interval says nothing, and would squeeze the others' into a corner.
_MIN_COMMUNITY = 20


class Point(NamedTuple):
    """One period of the charts. The kinds are per 1,000 posts of `base`."""

    start: int
    end: int
    scored: int
    flagged: int
    sarcasm: Estimate | None
    euphemisms: float | None
    dysphemisms: float | None
    #: Of `scored`.
    negative: int
    positive: int
    #: The scored posts that have not been erased, tagged or not.
    base: int


class Topic(NamedTuple):
    """A topic's uses by kind, and its phrases, commonest first."""

    name: str
    kinds: Counter[str]
    phrases: list[PhraseCount]


class Slice(NamedTuple):
    """A community's or a track's posts."""

    name: str
    tally: Tally
    sarcasm: Estimate


class Riser(NamedTuple):
    """`growth` is None for a phrase that was not used earlier."""

    phrase: PhraseCount
    growth: float | None
    history: list[float]


@dataclass(frozen=True)
class Overview:
    """`everything` ignores the selection's topic, kind and phrase; `total` does not."""

    window: Window
    total: Tally
    everything: Tally
    #: As in `Point`.
    base: int
    sarcasm: Estimate | None
    calibrations: dict[str, Calibration]
    #: If False, every `sarcasm` is the flagged share: the error rates are unknown, or `unfit`.
    corrected: bool
    unfit: bool
    points: list[Point]
    point_seconds: int
    kinds: Counter[str]
    topics: list[Topic]
    communities: list[Slice]
    risers: list[Riser]
    #: A warning, if the later posts come from other places than the earlier.
    mix: str | None
    split: int
    gaps: list[Gap]
    tracks: list[Slice]
    #: How the later half of the posts differs from the earlier in kind, length or origin.
    changes: list[str]
    labelled: FromLabels | None


def overview(queries: Queries, selection: Selection, window: Window, rows: int) -> Overview:
    """`rows` limits the communities and the rising phrases."""
    traffic = queries.traffic()
    selected = queries.tagged_traffic(traffic) if selection.by_tag else traffic
    total, everything = Tally.of(selected), Tally.of(traffic)
    unfit = everything.contradicts(queries.calibrations)
    usable = not unfit and UNCORRECTED not in queries.calibrations.values()
    calibrations = queries.calibrations if usable else None

    wanted = max(total.scored / _POSTS_A_POINT, _FEWEST_POINTS)
    size = max(1, math.floor(len(traffic) / wanted))

    def merged(periods: Sequence[T], add: Callable[[Sequence[T]], T]) -> list[T]:
        return [add(periods[n : n + size]) for n in range(0, len(periods), size)]

    scored = [tally.scored for tally in traffic]
    readable = queries.readable(scored)
    bases = merged(readable, sum)
    makeup = queries.makeup(scored)

    def per_thousand(uses: Sequence[int]) -> list[float | None]:
        pairs = zip(merged(uses, sum), bases, strict=True)
        return [1000 * count / base if base else None for count, base in pairs]

    soft, harsh = zip(*queries.kinds(), strict=True)
    points = [
        Point(
            start,
            end,
            tally.scored,
            tally.flagged,
            tally.estimate(calibrations, makeup.effect((start, end))),
            euphemisms,
            dysphemisms,
            tally.negative,
            tally.positive,
            base,
        )
        for (start, end), tally, euphemisms, dysphemisms, base in zip(
            merged(window.periods, lambda run: (run[0][0], run[-1][1])),
            merged(selected, Tally.of),
            per_thousand(soft),
            per_thousand(harsh),
            bases,
            strict=True,
        )
    ]

    earlier, (split, _) = min(
        zip(accumulate(readable, initial=0), window.periods, strict=False),
        key=lambda cut: abs(cut[0] - _EARLIER_SHARE * sum(bases)),
    )
    later = sum(bases) - earlier
    phrases = queries.phrases(split)
    spread, mix = rising(queries, phrases, split, (earlier, later), 3 * rows)
    risers = [
        Riser(
            phrase,
            phrase.later / later / (phrase.earlier / earlier) if phrase.earlier else None,
            [rate for rate in per_thousand(queries.history(phrase)) if rate is not None],
        )
        for phrase in islice(spread, rows)
    ]

    only_one = len(selection.values("community")) == 1
    busiest = {} if selection.by_tag or only_one else queries.communities(rows, _MIN_COMMUNITY)
    communities = sorted(
        _slices(busiest, calibrations, lambda name: makeup.effect(community=name)),
        key=lambda each: -each.sarcasm.rate,
    )
    tracks = {} if selection.by_tag or selection.track else queries.tracks()
    topics = _topics(phrases)
    kinds = sum((topic.kinds for topic in topics), Counter[str]())
    sarcasm = total.estimate(calibrations, makeup.effect())
    return Overview(
        window,
        total,
        everything,
        sum(bases),
        sarcasm,
        queries.calibrations,
        usable,
        unfit,
        points,
        size * window.step,
        kinds,
        topics,
        communities,
        risers,
        mix,
        split,
        queries.gaps(),
        _slices(tracks, calibrations, lambda _: makeup.effect()),
        makeup.changes(),
        queries.from_labels(),
    )


def _slices(
    tallies: dict[str, Tally],
    calibrations: dict[str, Calibration] | None,
    effect: Callable[[str], float],
) -> list[Slice]:
    return [
        Slice(name, tally, estimate)
        for name, tally in tallies.items()
        if (estimate := tally.estimate(calibrations, effect(name)))
    ]


def _topics(phrases: Sequence[PhraseCount]) -> list[Topic]:
    """The most talked of first."""
    topics: defaultdict[str, list[PhraseCount]] = defaultdict(list)
    kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for phrase in sorted(phrases, key=lambda phrase: -phrase.earlier - phrase.later):
        topics[phrase.topic].append(phrase)
        kinds[phrase.topic][phrase.kind] += phrase.earlier + phrase.later
    order = sorted(topics, key=lambda name: (-kinds[name].total(), name))
    return [Topic(name, kinds[name], topics[name]) for name in order]
