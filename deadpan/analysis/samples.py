"""Draws samples to be labelled, and keeps them and their labels in the database."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from deadpan.analysis import design
from deadpan.analysis.posts import Column, Posts
from deadpan.analysis.scope import CALENDAR, Scope, check_grouping, period_name
from deadpan.errors import DeadpanError
from deadpan.identity import post_name
from deadpan.records import Verdict
from deadpan.store import Store, mentions
from deadpan.store.rows import as_json
from deadpan.store.samples import item_of

#: Fewer labels than this give no interval worth quoting, for the whole or for a group.
FEWEST_LABELS = 30
MOST_POSTS = 20_000
BALANCED = ("community", "source", *CALENDAR)

Via = Literal["file", "page", "reader"]


class Design(msgspec.Struct, frozen=True):
    """How a sample was drawn."""

    scope: Scope
    seed: int
    #: Each group of this kind was sampled by itself, to about the same size.
    by: str | None
    #: The posts in each stratum.
    populations: list[int]
    #: The dates of the first and last posts, and the last position, in the population.
    first: int
    last: int
    position: int
    models: list[str]
    #: Posts without a date, whose time of storing stands in for it.
    undated: int


class Item(NamedTuple):
    """A sampled post. `id` is `identity.post_name` of its id."""

    item: str
    stratum: int
    id: str
    source: str
    community: str | None
    at: int
    tracks: list[str]

    def names(self, by: str) -> Sequence[str]:
        """The groups of this kind that it is in."""
        if by in CALENDAR:
            return [period_name(by, self.at)]
        return self.tracks if by == "track" else list(filter(None, [getattr(self, by)]))


class Labeller(NamedTuple):
    name: str
    via: Via


#: By item. None says that the labeller could not tell.
Labels = dict[str, bool | None]


class Sample(NamedTuple):
    """`items` are in the order of labelling, which is random."""

    number: int
    design: Design
    items: list[Item]


class Passage(NamedTuple):
    """All that a labeller may see of a post. `context` is oldest first; a lost turn is empty."""

    verdict: Verdict
    context: list[str]


def draw(store: Store, scope: Scope, size: int, seed: int, by: str | None = None) -> Sample:
    """Draw and remember a sample. The same draw again gives the same sample, with its labels."""
    if not FEWEST_LABELS <= size <= MOST_POSTS:
        raise DeadpanError(f"A sample has from {FEWEST_LABELS} to {MOST_POSTS:,} posts.")
    if seed < 0:
        raise DeadpanError("The seed cannot be negative.")
    posts = Posts.read(store, scope)
    if len(posts) < FEWEST_LABELS:
        raise DeadpanError(
            f"A rate needs at least {FEWEST_LABELS} scored posts, and there are {len(posts)}."
        )
    chance = np.random.default_rng(seed)
    strata = [
        (len(members), group[chosen])
        for group, share in _parts(posts, size, by)
        for members, chosen in design.draw(posts.score[group], share, chance)
        if len(members)
    ]
    drawn = [(n, h) for h, (_, chosen) in enumerate(strata) for n in chosen]
    verdicts = store.at(int(posts.seq[n]) for n, _ in drawn)
    if len(verdicts) < len(drawn):
        raise DeadpanError("Posts were edited or pruned while the sample was drawn. Try again.")
    items = []
    for n, stratum in (drawn[place] for place in chance.permutation(len(drawn))):
        v, at = verdicts[posts.seq[n]], int(posts.at[n])
        place = (v.source, v.community, at, list(v.tracks))
        items.append(Item(item_of(v.source, v.id), stratum, post_name(v.id), *place))
    extent = (int(posts.at.min()), int(posts.at.max()), int(posts.seq[-1]))
    populations = [population for population, _ in strata]
    scored = posts.model.names, int(posts.undated.sum())
    return _keep(store, Design(posts.scope, seed, by, populations, *extent, *scored), items)


def _parts(posts: Posts, size: int, by: str | None) -> list[tuple[Column, int]]:
    """The sets of posts that are sampled apart, each with its share of the sample."""
    if by is None:
        return [(np.arange(len(posts)), size)]
    check_grouping(by, BALANCED)
    if by in CALENDAR and posts.undated.any():
        raise DeadpanError(f"Posts cannot be sampled by {by}, since some have no date.")
    if not (groups := list(posts.groups(by).values())):
        raise DeadpanError(f"Posts cannot be sampled by {by}, since none has one.")
    rest = np.ones(len(posts), bool)
    for group in groups:
        rest[group] = False
    groups += [np.flatnonzero(rest)] if rest.any() else []
    room = np.array([len(group) for group in groups])
    if (needed := int(np.minimum(room, FEWEST_LABELS).sum())) > size:
        raise DeadpanError(
            f"{len(groups):,} groups by {by} need a sample of at least {needed:,}. Raise the size, "
            "or narrow the posts to fewer groups."
        )
    shares = design.allocate(size, np.ones(len(groups)), room, FEWEST_LABELS)
    return list(zip(groups, shares.tolist(), strict=True))


def _keep(store: Store, drawn: Design, items: list[Item]) -> Sample:
    with store.transaction() as db:
        same = store.query("SELECT number FROM samples WHERE design = ?", [as_json(drawn)])
        for (number,) in same:
            if (known := load(store, number)).items == items:
                return known
        added = db.execute("INSERT INTO samples (design) VALUES (?)", [as_json(drawn)])
        number = added.lastrowid or 0
        db.conn.executemany(
            "INSERT INTO sampled VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(number, n, *item[:-1], as_json(item.tracks)) for n, item in enumerate(items)],
        )
    return Sample(number, drawn, items)


def numbers(store: Store, *, labelled: bool = False) -> list[int]:
    """The samples, newest first."""
    table, column = ("sample_labels", "sample") if labelled else ("samples", "number")
    return [n for (n,) in store.query(f"SELECT DISTINCT {column} FROM {table} ORDER BY 1 DESC")]


def load(store: Store, number: int | None = None) -> Sample:
    """Without a number: the newest sample that has labels, or else the newest."""
    if not (known := numbers(store)):
        raise DeadpanError(
            f"No sample has been drawn from {store.path}. Labels give a rate only for posts that "
            f"were drawn at random: `deadpan sample {store.path} --output sample.csv` draws them."
        )
    if number is None:
        number = (numbers(store, labelled=True) or known)[0]
    if number not in known:
        listed = ", ".join(map(str, sorted(known)))
        raise DeadpanError(f"There is no sample {number}. The samples are: {listed}.")
    ((drawn, rows),) = store.query(
        """SELECT design, (SELECT json_group_array(json_array(item, stratum, id, source, community,
                at, json(tracks))) FROM (SELECT * FROM sampled WHERE sample = :n ORDER BY place))
        FROM samples WHERE number = :n""",
        {"n": number},
    )
    decode = msgspec.json.decode
    return Sample(number, decode(drawn, type=Design), decode(rows, type=list[Item]))


def passages(store: Store, items: Iterable[Item]) -> dict[str, Passage]:
    """By item, read afresh: a post that has been erased or pruned since the draw is left out."""
    keys = {item.item: (item.source, item.id) for item in items}
    found = store.get(keys.values())
    hidden = [name for key in keys.values() if key not in found for name in key[1:]]
    for verdict in store.at(mentions.positions(store.db.conn, hidden)).values():
        found[verdict.source, post_name(verdict.id)] = verdict
    verdicts = {item: found[key] for item, key in keys.items() if key in found and found[key].text}
    texts = store.texts((v.source, turn) for v in verdicts.values() for turn in v.context.ids)
    return {
        item: Passage(v, [texts.get((v.source, turn), "") for turn in v.context.ids])
        for item, v in verdicts.items()
    }


def labels_of(store: Store, number: int) -> dict[Labeller, Labels]:
    """Every label of a sample."""
    found = store.query(
        """SELECT labeller, via, json_group_object(item, sarcastic) FROM sample_labels
        WHERE sample = ? GROUP BY 1, 2""",
        [number],
    )
    return {
        Labeller(name, via): msgspec.json.decode(labels, type=Labels, strict=False)
        for name, via, labels in found
    }


def add_labels(store: Store, number: int, labels: Mapping[Labeller, Labels]) -> None:
    """A labeller's later label of a post replaces their earlier one."""
    with store.transaction() as db:
        db.conn.executemany(
            "INSERT OR REPLACE INTO sample_labels VALUES (?, ?, ?, ?, ?, ?)",
            [
                (item, number, *labeller, label, time.time())
                for labeller, given in labels.items()
                for item, label in given.items()
            ],
        )
