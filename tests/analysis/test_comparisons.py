import csv
import io
import random

import numpy as np
import pytest

import deadpan
from deadpan.analysis.comparing import compare
from deadpan.analysis.posts import Posts
from deadpan.analysis.scope import Scope
from deadpan.store import Store
from tests.analysis.streams import DAY, post, run, stored
from tests.store.samples import NOON, tag

SHORT, LONG = "Fine.", "A longer account of the day. " * 10


def sarcasm(found):
    return next(each for each in found.differences if each.measure == "sarcasm")


def test_a_lead_that_comes_from_length_vanishes_when_adjusted(tmp_path):
    posts = []
    for n in range(4000):
        group, place = divmod(n, 2000)
        short = place < (1600, 400)[group]
        flagged = place % (5 if short else 50) == 0
        text, name = SHORT if short else LONG, ("brief", "=wordy")[group]
        posts.append(post(n, n // 3, text, flagged=flagged, community=name))
    db = stored(tmp_path / "v.db", posts)
    found = deadpan.compare(db, "community", ["r/Brief", "=wordy"])
    assert (sarcasm(found).difference, sarcasm(found).adjusted) == pytest.approx((-0.108, 0))
    assert sarcasm(found).reading == "not clear when adjusted"
    assert "median length" in found.notes[0]
    printed = run("compare", db, "brief", "--csv", "--plot", tmp_path / "c.svg").stdout
    assert {row["group"] for row in csv.DictReader(io.StringIO(printed))} == {"brief", "'=wordy"}
    assert "Adjusted for length" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize("in_one_thread", [True, False])
def test_a_difference_counts_only_if_it_is_spread_over_threads(tmp_path, in_one_thread):
    posts = []
    for n in range(4000):
        extra = n < 100 if in_one_thread else n < 2000 and n % 20 == 1
        posts.append(post(n, n // 100, flagged=extra or n % 50 == 0, at=NOON + n // 2000 * DAY))
    found = deadpan.compare(
        stored(tmp_path / "v.db", posts), periods=["..2023-11-14", "2023-11-15"]
    )
    assert sarcasm(found).differs is not in_one_thread


def test_wording_and_phrases_set_groups_apart(tmp_path):
    text = "They were let go, or sacked."
    soft, harsh = tag(text, "let go"), tag(text, "sacked", kind="dysphemism")
    posts = [
        post(n, n, text, community="ab"[n % 2], tags=[harsh if n % 10 in (0, 2, 4, 6, 1) else soft])
        for n in range(600)
    ]
    found = deadpan.compare(stored(tmp_path / "v.db", posts))
    harsher = next(d for d in found.differences if d.topic and d.measure == "dysphemism")
    assert (harsher.group, harsher.difference, harsher.differs) == ("b", pytest.approx(-0.6), True)
    assert {(p.phrase, p.group, round(p.ratio)) for p in found.phrases} == {
        ("sacked", "a", 4),
        ("let go", "b", 4),
    }


def test_random_halves_seldom_differ(tmp_path):
    chance, posts = random.Random(0), []
    for thread in range(150):
        rate = chance.betavariate(1, 9)
        for _ in range(int(chance.expovariate(1 / 20)) + 1):
            posts.append(post(len(posts), thread, flagged=chance.random() < rate))
    with Store.open(stored(tmp_path / "v.db", posts)) as store:
        posts = Posts.read(store, Scope())
        tags = posts.tags(store)
    false = 0
    for seed in range(60):
        half = (np.random.default_rng(seed).random(150) < 0.5)[posts.thread]
        groups = {"one": np.flatnonzero(half), "other": np.flatnonzero(~half)}
        false += any(each.differs for each in compare(posts, tags, "half", groups).differences)
    assert false <= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "source"], "By source there is one"),
        (["--by", "author"], "can be grouped by community"),
        (["big", "small"], "small has 5 scored posts in 5 threads. A group needs 30 in 10"),
        (["big", "smal"], "Did you mean one of these: small"),
        (["--period", "2020", "--period", "2023"], "2020 has 0 scored posts"),
        (["--period", "01/02/2023", "--period", "2023"], "Cannot read the date"),
        (["--plot", "figure.doc"], "must end in"),
    ],
)
def test_what_cannot_be_compared_is_explained(tmp_path, arguments, message):
    posts = [post(n, n, community="small" if n < 5 else "big") for n in range(60)]
    assert message in run("compare", stored(tmp_path / "v.db", posts), *arguments, status=1).stderr


def test_a_group_whose_only_hits_have_no_match_in_the_other_is_still_adjusted(tmp_path):
    lengths = {"a": [30] * 40 + [60, 300], "b": [30] * 40 + [60]}
    posts = [
        post(f"{name}{n}", f"{name}{n}", "x" * length, community=name, flagged=length == 300)
        for name in lengths
        for n, length in enumerate(lengths[name])
    ]
    found = sarcasm(deadpan.compare(stored(tmp_path / "v.db", posts)))
    assert (found.adjusted, found.adjusted_p) == (0, 1)
    assert -0.2 < found.adjusted_low < 0 < found.adjusted_high < 0.2


def test_groups_are_known_by_their_names(tmp_path):
    days = [-1, 0, 6, 365]  # A Monday, the day and the week after it, and the next year.
    posts = [post(n, n, at=NOON + DAY * days[n % 4]) for n in range(120)]
    db = stored(tmp_path / "v.db", posts)
    for names, by, sizes in (
        (["2023-11-13", "2023-11-14"], "day", [30, 30]),
        (["2023-11-13", "2023-11-20"], "day", [30, 30]),
        (["2023", "2024"], "year", [90, 30]),
    ):
        found = deadpan.compare(db, groups=names)
        assert (found.by, [group.posts for group in found.groups]) == (by, sizes)


def test_a_year_may_be_a_number():
    assert Scope.of(since=2021, until=2022) == Scope.of(since="2021", until="2022")
