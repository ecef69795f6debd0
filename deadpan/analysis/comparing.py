"""Compares groups of posts, allowing for threads, for many tests and for the mix of posts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from deadpan.analysis import mix
from deadpan.analysis.comparison import WORDINGS, Comparison, Difference, Group, Level, Phrase
from deadpan.analysis.intervals import ALPHA, Share, clustered_share, difference
from deadpan.analysis.phrases import contrast
from deadpan.analysis.posts import CELLS, Column, Posts, Tags
from deadpan.analysis.scope import CALENDAR, Scope, check_grouping, stored_names
from deadpan.analysis.tables import counted
from deadpan.errors import DeadpanError
from deadpan.tracks.query import community_key

FEWEST_POSTS, FEWEST_THREADS = 30, 10
MOST_GROUPS, USUAL_GROUPS = 24, 6
#: How the 5% chance of any false finding is shared out. Within each, the tests share it equally.
_BUDGETS = {"posts": 0.6 * ALPHA, "topics": 0.2 * ALPHA, "phrases": 0.2 * ALPHA}
#: A topic's test is skipped if either outcome is expected fewer times than this in either group.
_FEWEST_EXPECTED = 5
_PHRASES_SHOWN = 8


class _Measure(NamedTuple):
    """An outcome for each post, and the posts of each group that it is measured on."""

    name: str
    topic: str | None
    outcome: Column
    groups: Mapping[str, Column]


def choose_groups(
    posts: Posts, by: str | None, names: Sequence[str] = (), periods: Sequence[str] = ()
) -> tuple[str, dict[str, Column], list[str]]:
    """The kind of group, the groups with the reference first, and notes on what was left out."""
    if periods:
        if by or names:
            raise DeadpanError("Compare either periods or groups, not both at once.")
        if len(periods) < 2:
            raise DeadpanError("Give two periods or more, such as ..2021-06 and 2021-07..")
        by, every = "period", {text: posts.during(Scope.period(text)) for text in periods}
        names = list(every)
    else:
        by = by or _likeliest_grouping(posts, names)
        check_grouping(by)
        every = posts.groups(by)
        names = stored_names(by, names, list(every))
    notes = []
    if by in (*CALENDAR, "period") and (undated := int(posts.undated.sum())):
        notes.append(f"Left out: {counted(undated, 'post')} with no date.")
    for name in names:
        if not _is_enough(posts, every[name]):
            threads = len(np.unique(posts.thread[every[name]]))
            raise DeadpanError(
                f"The {by} {name} has {counted(len(every[name]), 'scored post')} in "
                f"{counted(threads, 'thread')}. A group needs {FEWEST_POSTS} in {FEWEST_THREADS}."
            )
    if len(names) > MOST_GROUPS:
        raise DeadpanError(f"Compare at most {MOST_GROUPS} groups at a time.")
    if len(names) < 2:
        # One name is the reference for the others.
        room = (MOST_GROUPS if by in CALENDAR else USUAL_GROUPS) - len(names)
        fit = [name for name in every if name not in names and _is_enough(posts, every[name])]
        names = [*names, *(fit[-room:] if by in CALENDAR else fit[:room])]
        if left_out := [name for name in every if name not in names]:
            which = ", ".join(left_out) if len(left_out) <= 5 else counted(len(left_out), "group")
            notes.append(
                f"Left out: {which}. Unless groups are named, the "
                f"{'latest' if by in CALENDAR else 'largest'} are compared, of those with "
                f"{FEWEST_POSTS} posts in {FEWEST_THREADS} threads."
            )
    if len(names) < 2:
        raise DeadpanError(
            f"A comparison needs two groups, each of {FEWEST_POSTS} scored posts in "
            f"{FEWEST_THREADS} threads. By {by} there {'is one' if names else 'are none'}. "
            + " ".join(notes[:1] if posts.undated.all() else ["Try other groups or periods."])
        )
    return by, {name: every[name] for name in names}, notes


def _likeliest_grouping(posts: Posts, names: Sequence[str]) -> str:
    if names:
        plain = set(map(community_key, names))
        # A week is named for its Monday, but a date alone means that day.
        known = {
            by: len(plain.intersection(map(community_key, posts.groups(by))))
            for by in ("track", "community", "source", "year", "month", "day")
        }
        return max(known, key=known.__getitem__) if any(known.values()) else "community"
    for by in ("track", "community", "source", "month", "week", "day"):
        if sum(_is_enough(posts, members) for members in posts.groups(by).values()) > 1:
            return by
    return "community"


def _is_enough(posts: Posts, members: Column) -> bool:
    return len(members) >= FEWEST_POSTS and len(np.unique(posts.thread[members])) >= FEWEST_THREADS


def compare(
    posts: Posts, tags: Tags, by: str, groups: Mapping[str, Column], notes: Sequence[str] = ()
) -> Comparison:
    """`groups` hold positions in `posts`. The first is the reference."""
    outcomes = {"sarcasm": posts.flagged, "negative": posts.negative, "positive": posts.positive}
    outcomes |= {kind: posts.tagged(tags, kind) for kind in WORDINGS}
    families = {
        "posts": [_Measure(name, None, outcome, groups) for name, outcome in outcomes.items()],
        "topics": list(_topic_measures(posts, tags, groups)),
    }
    reference, *others = groups
    levels, differences = [], []
    for family, measures in families.items():
        tests = []
        for measure in measures:
            shares = {name: _share(posts, measure, name) for name in measure.groups}
            levels += [_level(measure, name, share) for name, share in shares.items()]
            tests += [
                (measure, (name, reference), (shares[name], shares[reference]))
                for name in others
                if {name, reference} <= set(shares)
                and (family == "posts" or _can_test(shares[name], shares[reference]))
            ]
        alpha = _BUDGETS[family] / max(len(tests), 1)
        differences += [_difference(posts, *test, alpha) for test in tests]
    return Comparison(
        by=by,
        groups=[_group(posts, name, members) for name, members in groups.items()],
        levels=levels,
        differences=differences,
        phrases=_phrases(posts, tags, groups),
        notes=[*notes, *_notes(posts, groups)],
        method=_method(posts, by, reference),
    )


def _topic_measures(posts: Posts, tags: Tags, groups: Mapping[str, Column]) -> Iterator[_Measure]:
    for topic in sorted({topic for topic, _, _ in tags.phrases}):
        mentions = posts.tagged(tags, topic=topic)
        on_topic = {name: members[mentions[members]] for name, members in groups.items()}
        enough = {name: each for name, each in on_topic.items() if _is_enough(posts, each)}
        for kind in WORDINGS:
            yield _Measure(kind, topic, posts.tagged(tags, kind, topic), enough)


def _share(posts: Posts, measure: _Measure, group: str) -> Share:
    members = measure.groups[group]
    return clustered_share(measure.outcome[members], posts.thread[members])


def _can_test(one: Share, other: Share) -> bool:
    sizes = one.effective, other.effective
    pooled = float(np.average([one.value, other.value], weights=sizes))
    return min(sizes) * min(pooled, 1 - pooled) >= _FEWEST_EXPECTED


def _level(measure: _Measure, group: str, share: Share) -> Level:
    members = measure.groups[group]
    size, count = len(members), int(measure.outcome[members].sum())
    _, low, high = share.interval()
    effect = size / share.effective
    return Level(measure.name, measure.topic, group, size, count, count / size, low, high, effect)


def _difference(
    posts: Posts, measure: _Measure, names: tuple[str, str], shares: Sequence[Share], alpha: float
) -> Difference:
    def tested(first: Share, second: Share) -> tuple[float, float, float, float, bool]:
        interval, p = difference(first, second, alpha)
        return (*interval, min(p * ALPHA / alpha, 1.0), bool(p < alpha))

    group, reference = names
    alike = _standardised(posts, measure.outcome, [measure.groups[name] for name in names])
    adjusted: tuple[Any, Any, Any, Any, Any] = (
        tested(*alike) if alike else (None, None, None, None, None)
    )
    return Difference(measure.name, measure.topic, group, reference, *tested(*shares), *adjusted)


def _standardised(posts: Posts, outcome: Column, pair: Sequence[Column]) -> list[Share] | None:
    """Each group's share, had both the same mix of cells: that of Mantel and Haenszel's weights.

    The weights fall where both groups have posts, so nothing is extrapolated.
    """
    cells = [posts.cell[members] for members in pair]
    first, second = sizes = [np.bincount(each, minlength=CELLS) for each in cells]
    common = first * second / np.maximum(first + second, 1)
    if np.minimum(first, second).sum() < FEWEST_POSTS:
        return None
    shares = []
    for members, cell, size in zip(pair, cells, np.maximum(sizes, 1), strict=True):
        outcomes = outcome[members]
        # A lone post would fit its cell exactly, and hide its own variance.
        means = np.where(size > 1, np.bincount(cell, outcomes, CELLS) / size, outcomes.mean())
        weights = common / common.sum() / size
        shares.append(clustered_share(outcomes, posts.thread[members], weights[cell], means[cell]))
    return shares


def _phrases(posts: Posts, tags: Tags, groups: Mapping[str, Column]) -> list[Phrase]:
    """For each pair, the surest few that lean each way."""
    reference, *others = groups
    pairs = {name: contrast(posts, tags, groups[name], groups[reference]) for name in others}
    tests = sum(int(np.sum(~np.isnan(found.p))) for found in pairs.values())
    phrases = []
    for name, found in pairs.items():
        corrected = found.p * tests * ALPHA / _BUDGETS["phrases"]
        surest = [n for n in np.argsort(corrected, kind="stable") if corrected[n] < ALPHA]
        sides = [(name, found.first_uses), (reference, found.second_uses)]
        for sign in (1, -1):
            (more, uses), (less, other_uses) = sides[::sign]
            for n in [n for n in surest if (found.ratio[n] - 1) * sign > 0][:_PHRASES_SHOWN]:
                topic, phrase, kind = tags.phrases[n]
                counts = int(uses[n]), int(other_uses[n])
                ratio = float(found.ratio[n] ** sign) if other_uses[n] else None
                p = float(corrected[n])
                phrases.append(Phrase(phrase, topic, kind, more, less, *counts, ratio, p))
    return phrases


def _group(posts: Posts, name: str, members: Column) -> Group:
    threads = len(np.unique(posts.thread[members]))
    length, replies = np.median(posts.length[members]), np.mean(posts.kind[members] > 0)
    return Group(name, len(members), threads, float(length), float(replies))


def _notes(posts: Posts, groups: Mapping[str, Column]) -> list[str]:
    reference, *others = groups
    notes = [
        f"The mix of posts in {name} is unlike that in {reference}: {'; '.join(changes)}."
        for name in others
        if (changes := mix.contrasts(mix.traits_of(posts), groups[name], groups[reference]))
    ]
    if len(np.unique(posts.model.codes[np.concatenate(list(groups.values()))])) > 1:
        notes.append(
            "These posts were scored by different models, which can make a difference of its own. "
            "`deadpan rescore` brings them all to one."
        )
    notes.append(
        "These are shares of what the model flags and tags, and its errors may differ between "
        "groups. For the true rate of sarcasm, label a sample: see `deadpan sample --by`."
    )
    return notes


def _method(posts: Posts, by: str, reference: str) -> str:
    budgets = {family: f"{100 * alpha:g}%" for family, alpha in _BUDGETS.items()}
    return (
        f"Posts{posts.scope.described()} were scored by Deadpan (model "
        f"{', '.join(posts.model.names)}), and each {by} was compared with {reference}. Variances "
        "were linearised with threads as clusters. Intervals are score intervals on the effective "
        "number of posts, with Student's t; those of single shares are at 95%, and those of "
        "differences are never narrower than Wald's. Adjusted "
        "differences are Mantel-Haenszel differences over cells of length (eight bands) by kind "
        "of post (opening post, direct reply, deeper reply, or reply that lacks context). A "
        "topic's soft and harsh shares are of the posts that mention it. Phrases were tested "
        "against each group's amount of text, allowing for overdispersion between threads. The "
        "intervals and p-values of differences hold jointly at 95%, for the raw ones and again for "
        f"the adjusted, by Bonferroni's method: {budgets['posts']} is divided among the shares of "
        f"posts, {budgets['topics']} among the topics and {budgets['phrases']} among the phrases."
    )
