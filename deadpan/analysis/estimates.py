"""A rate to quote: the share of sarcastic posts, from a labelled sample."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import Struct, structs

from deadpan.analysis import design
from deadpan.analysis.intervals import Interval
from deadpan.analysis.posts import Column
from deadpan.analysis.samples import FEWEST_LABELS, Labeller, Labels, Sample
from deadpan.analysis.scope import CALENDAR, check_grouping, period_name
from deadpan.analysis.tables import Answer, Row, Table, between, counted, percent
from deadpan.errors import DeadpanError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_SHARED = 10
_RESAMPLES = 1000


class TooFewLabels(DeadpanError):
    """The labels so far give no rate. The message says what is needed."""


class Rate(Struct, frozen=True):
    """The estimate for a group, or by one labeller. It is None where labels are too few."""

    name: str
    labelled: int
    sarcastic: float
    rate: float | None = None
    low: float | None = None
    high: float | None = None


class Agreement(Struct, frozen=True):
    """Between two labellers, on the posts that both labelled. `kappa` is Cohen's."""

    first: str
    second: str
    posts: int
    agreed: float
    #: None where both gave every post the same label.
    kappa: float | None
    low: float | None
    high: float | None


class Estimate(Answer, frozen=True):
    """The share of the population's posts that the labellers would call sarcastic."""

    rate: float
    low: float
    high: float
    sample: int
    population: int
    drawn: int
    labelled: int
    sarcastic: float
    #: Posts that were passed over, and the interval were all of them sincere or all sarcastic.
    skipped: int
    bounds: tuple[float, float]
    by_reader: bool
    by: str | None
    groups: list[Rate]
    labellers: list[Rate]
    agreement: list[Agreement]

    def rates(self) -> list[Rate]:
        """The whole, and then each group."""
        whole = Rate("All posts", self.labelled, self.sarcastic, self.rate, self.low, self.high)
        return [whole, *self.groups]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"by": self.by if place else "all", **structs.asdict(rate)}
            for place, rate in enumerate(self.rates())
        ]

    def tables(self) -> list[Table]:
        headers = ["Labelled", "Rate", "95% interval"]
        first = (self.by or "").capitalize()
        found = [Table("Sarcasm, from labels", [first, *headers], list(map(_row, self.rates())))]
        if len(self.labellers) > 1:
            rows = list(map(_row, self.labellers))
            found.append(Table("By each labeller alone", ["Labeller", *headers], rows))
        if self.agreement:
            headers = ["Labellers", "Posts", "Agreed", "Cohen's κ", "95% interval"]
            found.append(Table("Agreement", headers, list(map(_agreement_row, self.agreement))))
        return found

    def figure(self) -> "Figure":
        from deadpan.analysis.plots import rates_figure

        return rates_figure(self)


class Labelled(NamedTuple):
    """A sample's posts, each with its label: 0, 1, a half for a tie, or NaN for none."""

    sample: Sample
    labels: Column
    #: The posts up to the last that anybody has seen. The order is random, so stopping early
    #: leaves a smaller sample that is just as fair.
    reached: Column

    @classmethod
    def by(cls, sample: Sample, labellers: Mapping[Labeller, Labels]) -> "Labelled":
        """The majority decides."""
        votes = np.array(
            [[given.get(item.item) for item in sample.items] for given in labellers.values()], float
        ).reshape(-1, len(sample.items))
        yes, no = (votes == 1).sum(0), (votes == 0).sum(0)
        seen = [any(item.item in given for given in labellers.values()) for item in sample.items]
        reached = np.logical_or.accumulate(seen[::-1])[::-1]
        return cls(sample, np.where(yes + no > 0, (np.sign(yes - no) + 1) / 2, np.nan), reached)

    @property
    def known(self) -> Column:
        return np.asarray(~np.isnan(self.labels))

    @property
    def strata(self) -> Column:
        return np.array([item.stratum for item in self.sample.items])

    def lack(self) -> str | None:
        """What is still needed for a rate, if anything."""
        have, drawn = int(self.known.sum()), len(self.labels)
        if have < FEWEST_LABELS:
            return f"A rate needs at least {FEWEST_LABELS} labels, and there are {have}."
        strata = self.strata
        sizes, labelled, waiting = (
            np.bincount(strata, each) for each in (None, self.known, ~self.reached)
        )
        if (waiting[labelled < design.FEWEST_IN_A_STRATUM] > 0).any():
            return (
                f"The {have} labels so far leave a band of scores almost unseen. Label more of "
                f"the {drawn} posts, in their order."
            )
        # A stratum that was drawn whole stands for no other post, so the rate can do without it.
        if len(blind := np.flatnonzero((labelled == 0) & (sizes < self.sample.design.populations))):
            items = [item.item for item in self.sample.items if item.stratum == blind[0]]
            return (
                f"No post in one band of scores has a clear label. Decide one of "
                f"{', '.join(items[:5])}, or draw a larger sample."
            )
        if have < drawn and not (self.labels == 0).any():
            return (
                f"All {have} labels say sarcastic, and {drawn - have} posts have none. An empty "
                "cell counts as unread: write 0 for each post that is not sarcastic."
            )
        return None

    def interval(self, inside: Column | None = None) -> Interval:
        known, populations = self.known, np.array(self.sample.design.populations)
        inside = None if inside is None else inside[known]
        return design.rate(populations, self.strata[known], self.labels[known], inside)

    def rate(self, name: str, inside: Column | None = None) -> Rate:
        """For all posts, or for those `inside`."""
        labels = self.labels[self.known if inside is None else self.known & inside]
        enough = len(labels) >= FEWEST_LABELS and self.lack() is None
        found = self.interval(inside) if enough else (None, None, None)
        return Rate(name, len(labels), float(labels.sum()), *found)


def deciding(sample: Sample, labels: Mapping[Labeller, Labels]) -> dict[Labeller, Labels]:
    """People, once their labels give a rate; until then the reader. The two are never mixed."""
    people = {who: given for who, given in labels.items() if who.via != "reader"}
    readers = {who: given for who, given in labels.items() if who.via == "reader"}
    return readers if readers and Labelled.by(sample, people).lack() else people


def estimate(sample: Sample, labels: Mapping[Labeller, Labels], by: str | None = None) -> Estimate:
    """Raises `TooFewLabels`. Without `by`, the groups are those that were sampled apart."""
    if by := by or sample.design.by:
        check_grouping(by)
    if by in CALENDAR and (undated := sample.design.undated):
        raise DeadpanError(f"There are no rates by {by}: {counted(undated, 'post')} had no date.")
    used = deciding(sample, labels)
    posts = Labelled.by(sample, used)
    if lack := posts.lack():
        raise TooFewLabels(f"Sample {sample.number}: {lack}")
    whole, skipped = posts.interval(), posts.reached & ~posts.known
    low, high = (
        posts._replace(labels=np.where(skipped, label, posts.labels)).interval() for label in (0, 1)
    )
    names = _names(labels)
    found = Estimate(
        rate=whole.value,
        low=whole.low,
        high=whole.high,
        sample=sample.number,
        population=sum(sample.design.populations),
        drawn=len(sample.items),
        labelled=int(posts.known.sum()),
        sarcastic=float(np.nansum(posts.labels)),
        skipped=int(skipped.sum()),
        bounds=(min(low.low, whole.low), max(high.high, whole.high)),
        by_reader=any(who.via == "reader" for who in used),
        by=by,
        groups=_groups(posts, by) if by else [],
        labellers=[Labelled.by(sample, {w: labels[w]}).rate(names[w]) for w in labels],
        agreement=[
            agreed
            for one, other in combinations(labels, 2)
            if (agreed := _agreement(names[one], names[other], labels[one], labels[other]))
        ],
        notes=[],
        method="",
    )
    ties = int((posts.labels == 0.5).sum())
    method = _method(found, sample, [names[who] for who in used], ties)
    return structs.replace(found, notes=_notes(found), method=method)


def _names(labels: Mapping[Labeller, Labels]) -> dict[Labeller, str]:
    uses = Counter(who.name for who in labels)
    return {
        who: f"{who.name} ({who.via})" if uses[who.name] > 1 or who.via == "reader" else who.name
        for who in labels
    }


def _groups(posts: Labelled, by: str) -> list[Rate]:
    members: dict[str, list[int]] = {}
    for place, item in enumerate(posts.sample.items):
        for name in item.names(by):
            members.setdefault(name, []).append(place)
    if not members:
        raise DeadpanError(f"No post in sample {posts.sample.number} has a {by}.")
    order = sorted(members, key=lambda name: (0 if by in CALENDAR else -len(members[name]), name))
    places = np.arange(len(posts.labels))
    return [posts.rate(name, np.isin(places, members[name])) for name in order]


def _agreement(first: str, second: str, one: Labels, other: Labels) -> Agreement | None:
    """The interval is a percentile bootstrap's."""
    pairs = [(label, other.get(item)) for item, label in one.items()]
    cells = [2 * a + b for a, b in pairs if a is not None and b is not None]
    if len(cells) < _FEWEST_SHARED:
        return None
    seen = np.bincount(cells, minlength=4) / len(cells)
    agreed = float(seen[0] + seen[3])
    if max(seen[0], seen[3]) == 1:
        return Agreement(first, second, len(cells), agreed, None, None, None)
    resampled = np.random.default_rng(0).multinomial(len(cells), seen, _RESAMPLES) / len(cells)
    neither, only_other, only_one, both = np.vstack([seen, resampled]).T
    by_one, by_other = only_one + both, only_other + both
    chance = by_one * by_other + (1 - by_one) * (1 - by_other)
    with np.errstate(invalid="ignore"):
        kappa = (neither + both - chance) / (1 - chance)
    low, high = np.nanquantile(kappa[1:], [0.025, 0.975]).tolist()
    return Agreement(first, second, len(cells), agreed, float(kappa[0]), low, high)


def _notes(found: Estimate) -> list[str]:
    notes = []
    if found.by_reader:
        notes.append("These labels are a language model's. Check them against a person's.")
    if found.skipped:
        notes.append(
            f"{counted(found.skipped, 'post')} had no clear label. The rate takes them to be like "
            "the labelled posts of similar score. If they are not, it could be anywhere from "
            f"{between(*found.bounds)}."
        )
    if waiting := found.drawn - found.labelled - found.skipped:
        notes.append(
            f"Still to be labelled: the last {waiting} of {found.drawn} posts. The order is "
            "random, so the rate is fair, but its interval is wider than it will be."
        )
    if few := sum(group.rate is None for group in found.groups):
        advice = "a larger sample" if found.by == "track" else f"`deadpan sample --by {found.by}`"
        notes.append(
            f"No rate for {counted(few, 'group')} with under {FEWEST_LABELS} labels: {advice} "
            "gives each more."
        )
    return notes


def _method(found: Estimate, sample: Sample, labellers: list[str], ties: int) -> str:
    drawn = sample.design
    dates = " to ".join(dict.fromkeys(period_name("day", at) for at in (drawn.first, drawn.last)))
    dated = "" if drawn.undated else f" ({dates}, UTC)"
    who = (
        f"a language model ({', '.join(name.removesuffix(' (reader)') for name in labellers)})"
        if found.by_reader
        else counted(len(labellers), "labeller")
    )
    sentences = [
        f"We drew a stratified random sample of {found.drawn:,} from {found.population:,} posts"
        f"{drawn.scope.described()}{dated}, leaving out deleted posts, reposts, bots and "
        "posts that were empty or not in English.",
        f"The strata were {len(design.BOUNDS)} bands of the sarcasm score of Deadpan (model "
        f"{', '.join(drawn.models)}){f' within each {drawn.by}' if drawn.by else ''}, with higher "
        f"bands sampled more densely (seed {drawn.seed}).",
        f"Of these, {found.labelled:,} were labelled by {who}, in context and blind to the scores.",
    ]
    if len(labellers) > 1:
        sentences.append(f"The majority decided, and a tie counted as half ({ties} in all).")
    sentences += [
        f"On the {each.posts:,} posts that both {each.first} and {each.second} labelled, they "
        f"agreed on {percent(each.agreed)} (Cohen's κ = {each.kappa:.2f}, unweighted)."
        for each in found.agreement
        if each.kappa is not None
    ]
    sentences.append(
        "Weighting each label by its stratum's posts per label, we estimate that "
        f"{percent(found.rate)} of the posts are sarcastic (95% score interval, with the finite "
        f"population correction: {between(found.low, found.high)})."
    )
    if found.groups:
        sentences.append(f"The rates by {found.by} are ratio estimates for those domains.")
    if found.skipped:
        sentences.append(
            f"We took the {found.skipped:,} without a clear label to be missing at random in each "
            f"stratum; without that assumption the interval is {between(*found.bounds)}."
        )
    sentences.append(
        "The interval covers the sampling of these posts, and does not depend on the model's "
        "accuracy. It does not cover errors in the labels."
    )
    return " ".join(sentences)


def _row(rate: Rate) -> Row:
    if rate.rate is None or rate.low is None or rate.high is None:
        return Row([rate.name, f"{rate.labelled:,}", "", "too few labels"])
    cells = [rate.name, f"{rate.labelled:,}", percent(rate.rate), between(rate.low, rate.high)]
    return Row(cells, (rate.rate, rate.low, rate.high))


def _agreement_row(found: Agreement) -> Row:
    kappa = ["", ""]
    if found.kappa is not None:
        kappa = [f"{found.kappa:.2f}", f"{found.low:.2f} to {found.high:.2f}"]
    names = f"{found.first} and {found.second}"
    return Row([names, f"{found.posts:,}", percent(found.agreed), *kappa])
