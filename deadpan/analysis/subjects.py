"""What draws more sarcasm or dysphemism than its share, and how that is shown."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from deadpan.analysis.tables import Answer, Row, Table, counted, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: What can be sought, and what a post that has it is called.
OUTCOMES = {"sarcasm": "flagged", "dysphemism": "harsh", "euphemism": "soft"}
SECTIONS = {"Names and hashtags": ("name", "hashtag"), "Terms": ("term",), "Threads": ("thread",)}


class Example(Struct, frozen=True):
    """A post, with the passage of it that matters."""

    source: str
    id: str
    text: str


class Subject(Struct, frozen=True):
    """`hits` of its `posts` have the outcome, where their lengths and kinds predict `expected`.

    `kind` is name, hashtag, term or thread. `q` is the false discovery rate at which it is found,
    and `clear` says that this is under 5%. The others are only leads.
    """

    name: str
    kind: str
    posts: int
    threads: int
    hits: int
    expected: float
    ratio: float
    q: float
    clear: bool
    examples: list[Example]


class Cause(Struct, frozen=True):
    """A subject, thread or community in a spike. `excess` is its hits beyond the usual rate."""

    name: str
    kind: str
    posts: int
    hits: int
    excess: float


class Spike(Struct, frozen=True):
    """A period, beside the `usual` share of all other posts. Its causes may overlap."""

    period: str
    posts: int
    hits: int
    usual: float
    excess: float
    causes: list[Cause]
    #: How its posts differ from the others in kind, length or origin.
    mix: list[str]
    examples: list[Example]


class Subjects(Answer, frozen=True):
    """`of` is the outcome: sarcasm, dysphemism or euphemism. `hits` of all `posts` have it."""

    of: str
    posts: int
    hits: int
    #: The names and hashtags with the most hits, whether or not that is more than their share.
    commonest: list[Subject]
    subjects: list[Subject]
    spikes: list[Spike]

    BARE_COLUMNS = ("list", *(name for name in Subject.__struct_fields__ if name != "examples"))

    def rows(self) -> list[dict[str, Any]]:
        """A row for each subject, and for each cause of a spike. `list` says which is which."""
        rows = [
            {"list": listed}
            | {name: value for name, value in structs.asdict(each).items() if name != "examples"}
            | {f"example_{n}": example.text for n, example in enumerate(each.examples, 1)}
            for listed, subjects in (("commonest", self.commonest), ("excess", self.subjects))
            for each in subjects
        ]
        return rows + [
            {"list": "spike", "period": spike.period} | structs.asdict(cause)
            for spike in self.spikes
            for cause in spike.causes
        ]

    def tables(self) -> list[Table]:
        called = OUTCOMES[self.of].capitalize()
        headers = ["", "Posts", "Threads", called, "Expected", "Ratio", "Above its share"]
        tables = [
            Table(
                f"The names and hashtags with the most {self.of}",
                headers,
                [_subject_row(each)._replace(lines=()) for each in self.commonest],
                empty="No name stands out.",
            )
        ]
        tables += [
            Table(
                f"{title} that draw more {self.of} than their share",
                headers,
                [_subject_row(each) for each in self.subjects if each.kind in kinds],
                empty="None, beyond chance.",
            )
            for title, kinds in SECTIONS.items()
        ]
        for spike in self.spikes:
            rows = [
                Row([c.name, c.kind, f"{c.posts:,}", f"{c.hits:,}", f"{c.excess:+,.0f}"])
                for c in spike.causes
            ]
            lines = [*map(_quoted, spike.examples)]
            lines += [f"Beside other times, {'; '.join(spike.mix)}."] if spike.mix else []
            figures = f"{spike.posts:,}", f"{spike.hits:,}", f"{spike.excess:+z,.0f}"
            tables.append(
                Table(
                    f"Behind {spike.period}: {percent(spike.hits / spike.posts)} of "
                    f"{counted(spike.posts, 'post')}, against "
                    f"{percent(spike.usual)} at other times",
                    ["", "", "Posts", called, "Beyond the usual"],
                    [*rows, Row(["All posts", "", *figures], lines=lines)],
                    labels=2,
                )
            )
        return tables

    def figure(self) -> "Figure":
        from deadpan.analysis.plots import subjects_figure

        return subjects_figure(self)


def _subject_row(found: Subject) -> Row:
    counts = (f"{number:,}" for number in (found.posts, found.threads, found.hits))
    evidence = "clearly" if found.clear else "could be chance" if found.ratio > 1 else "no"
    return Row(
        [found.name, *counts, f"{found.expected:,.1f}", f"×{found.ratio:.1f}", evidence],
        lines=list(map(_quoted, found.examples)),
    )


def _quoted(example: Example) -> str:
    return f"“{example.text}”"
