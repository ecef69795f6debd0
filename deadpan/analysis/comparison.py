"""What a comparison of groups finds, and how it is shown."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from deadpan.analysis.tables import Answer, Row, Table, between, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The measures that are shares of all posts.
MEASURES = {
    "sarcasm": "Flagged as sarcastic",
    "negative": "Negative",
    "positive": "Positive",
    "euphemism": "Has a euphemism",
    "dysphemism": "Has a dysphemism",
}
#: The measures that are shares of the posts which mention a topic.
WORDINGS = {"euphemism": "soft", "dysphemism": "harsh"}


class Group(Struct, frozen=True):
    """`length` is the median, in characters, and `replies` the share that are replies."""

    name: str
    posts: int
    threads: int
    length: float
    replies: float


class Level(Struct, frozen=True):
    """One measure in one group, with a 95% interval that allows for threads."""

    measure: str
    topic: str | None
    group: str
    posts: int
    count: int
    share: float
    low: float
    high: float
    design_effect: float


class Difference(Struct, frozen=True):
    """A group's share less the reference's. Intervals and p-values allow for the many tests.

    The adjusted figures are None where the groups have too few posts of the same kind and length.
    """

    measure: str
    topic: str | None
    group: str
    reference: str
    difference: float
    low: float
    high: float
    p: float
    differs: bool
    adjusted: float | None
    adjusted_low: float | None
    adjusted_high: float | None
    adjusted_p: float | None
    adjusted_differs: bool | None

    @property
    def reading(self) -> str:
        """In a few words."""
        if self.adjusted is None:
            return "differs; cannot adjust" if self.differs else "not clear"
        if self.differs and self.adjusted_differs:
            return "differs" if self.difference * self.adjusted > 0 else "reverses when adjusted"
        if self.adjusted_differs:
            return "clear only when adjusted"
        return "not clear when adjusted" if self.differs else "not clear"


class Phrase(Struct, frozen=True):
    """A phrase that `group` uses more than `other`. `ratio` is for equal amounts of text."""

    phrase: str
    topic: str
    kind: str
    group: str
    other: str
    uses: int
    other_uses: int
    ratio: float | None
    p: float


class Comparison(Answer, frozen=True):
    """The first group is the reference, with which each of the others is compared."""

    by: str
    groups: list[Group]
    levels: list[Level]
    differences: list[Difference]
    phrases: list[Phrase]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each measure in each group, and then one for each telling phrase."""
        found = {(d.measure, d.topic, d.group): structs.asdict(d) for d in self.differences}
        rows = []
        for level in self.levels:
            difference = found.get((level.measure, level.topic, level.group), {})
            renamed = {
                f"difference_{name}" if name in ("low", "high") else name: value
                for name, value in difference.items()
            }
            rows.append(structs.asdict(level) | renamed)
        return rows + [
            {
                "measure": "phrase",
                "topic": each.topic,
                "group": each.group,
                "count": each.uses,
                "reference": each.other,
                "p": each.p,
                "differs": True,
                "phrase": each.phrase,
                "reference_count": each.other_uses,
                "ratio": each.ratio,
            }
            for each in self.phrases
        ]

    def tables(self) -> list[Table]:
        by, reference = self.by.capitalize(), self.groups[0].name
        changes = ["Raw", "Interval", "Adjusted", "Interval", "Reading"]
        shares = {(each.measure, each.topic, each.group): each.share for each in self.levels}
        topics = [
            Row(
                [
                    f"{d.topic}, {WORDINGS[d.measure]}",
                    d.group,
                    " vs ".join(
                        percent(shares[d.measure, d.topic, name]) for name in (d.group, reference)
                    ),
                    *_changes(d, 1),
                ]
            )
            for d in self.differences
            if d.topic and (d.differs or d.adjusted_differs)
        ]
        return [
            Table(
                "Groups",
                [by, "Posts", "Threads", "Median characters", "Replies"],
                list(map(_group_row, self.groups)),
            ),
            Table(
                "Shares of posts",
                ["Measure", by, "Share", "95% interval", "Design effect"],
                [_level_row(level) for level in self.levels if not level.topic],
                labels=2,
            ),
            Table(
                f"Differences from {reference}, in points: raw, and adjusted for length and kind",
                ["Measure", by, *changes],
                [
                    Row([MEASURES[d.measure], d.group, *_changes(d, 2)])
                    for d in self.differences
                    if not d.topic
                ],
                labels=2,
            ),
            Table(
                f"Topics that are put more softly or harshly than in {reference}",
                ["Topic", by, "Of its posts", *changes],
                topics,
                labels=2,
                empty="None, beyond chance.",
            ),
            Table(
                "Phrases that set the groups apart",
                ["Phrase", "Topic", "More in", "Than in", "Uses", "For equal text"],
                list(map(_phrase_row, self.phrases)),
                labels=4,
                empty="None, beyond chance.",
            ),
        ]

    def figure(self) -> "Figure":
        from deadpan.analysis.plots import comparison_figure

        return comparison_figure(self)


def _group_row(group: Group) -> Row:
    figures = (f"{number:,.0f}" for number in (group.posts, group.threads, group.length))
    return Row([group.name, *figures, percent(group.replies, 0)])


def _level_row(level: Level) -> Row:
    figures = percent(level.share, 2), between(level.low, level.high, 2)
    return Row(
        [MEASURES[level.measure], level.group, *figures, f"{level.design_effect:.1f}"],
        (level.share, level.low, level.high),
    )


def _changes(d: Difference, digits: int) -> list[str]:
    def points(value: float | None, low: float | None, high: float | None) -> list[str]:
        if value is None or low is None or high is None:
            return ["", ""]
        middle, least, most = (f"{100 * each:+z.{digits}f}" for each in (value, low, high))
        return [middle, f"{least} to {most}"]

    adjusted = points(d.adjusted, d.adjusted_low, d.adjusted_high)
    return [*points(d.difference, d.low, d.high), *adjusted, d.reading]


def _phrase_row(found: Phrase) -> Row:
    uses = f"{found.uses:,} vs {found.other_uses:,}"
    ratio = "only there" if found.ratio is None else f"×{found.ratio:.1f}"
    return Row(
        [found.phrase, f"{found.topic}, {found.kind}", found.group, found.other, uses, ratio]
    )
