import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import stats

from deadpan.analysis.movements import Contrast, Uses, describe_mix, find_movements
from deadpan.analysis.phrase_counts import PhraseCounter
from deadpan.records import Notice, Versions
from deadpan.store import Store
from tests.store.samples import NOON, tag, verdict

MANY = Uses.independent(10**9)
PERIODS = (NOON, NOON + 1000), (NOON + 1000, NOON + 2000)


def plain(*numbers):
    return Contrast(*map(Uses.independent, numbers))


def directions(found):
    return {key: each.direction for key, each in found.items() if each.direction}


def test_independent_uses_get_the_exact_binomial_test():
    found = find_movements({"a": plain(10, 30, 10**9, 10**9), "b": plain(20, 20, 10**9, 10**9)})
    exact = stats.binomtest(30, 40)
    assert directions(found) == {"a": "rising"}
    assert found["a"].q == pytest.approx(2 * exact.pvalue, rel=1e-4)
    limits = [share / (1 - share) for share in exact.proportion_ci()]
    assert found["a"][1:4] == pytest.approx([3, *limits], rel=1e-4)


def test_uses_cluster_by_author_and_by_thread():
    assert Uses.of([("a", 1), ("a", 2), ("b", 2), (None, None), (None, None)]) == (5, 9)
    assert Uses.of([("a", 1)] * 30).effective == 1


def test_luck_seldom_moves_a_phrase_though_uses_come_in_threads():
    chance, wrong = random.Random(0), 0
    for _ in range(40):
        contrasts = {}
        for phrase in range(100):
            sides = [], []
            for thread in range(chance.randrange(3, 30)):
                sides[chance.random() < 0.2].extend([(None, thread)] * chance.choice([1, 1, 2, 12]))
            contrasts[phrase] = Contrast(*map(Uses.of, sides), Uses.independent(4 * 10**9), MANY)
        wrong += bool(directions(find_movements(contrasts)))
    assert wrong <= 2


@given(st.integers(0, 200), st.integers(1, 30), st.integers(1, 10**5), st.integers(0, 3))
def test_one_author_moves_nothing(steady, length, posts, place):
    parts = [Uses.independent(n) for n in (steady * length, steady, 1000 * length, 1000)]
    parts[place] = Uses(parts[place].number + posts, parts[place].variance + posts**2)
    assert directions(find_movements({"a": Contrast(*parts)})) == {}


def test_a_changed_mix_is_named_and_a_steady_one_is_not():
    said = describe_mix({"pets": 900, "law": 100}, {"pets": 50, "law": 50})
    assert "went from 10% to 50%" in said or "went from 90% to 50%" in said
    assert describe_mix({"pets": 900, "law": 100}, {"pets": 4, "law": 2}) is None
    chance = random.Random(0)
    small = (Counter(str(chance.randrange(2000)) for _ in range(3000)) for _ in range(2))
    assert describe_mix(*small) is None


def posts(phrases_of, lexicon_of=lambda n: "l1"):
    for n in range(2000):
        tags = [tag(phrase, phrase) for phrase in phrases_of(n)]
        made = verdict(str(n), at=NOON + n, tags=tags)
        yield replace(made, author=str(n), versions=Versions("m1", lexicon_of(n)))


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "verdicts.db") as store:
        yield store


def moved(store):
    found = directions(PhraseCounter(store, PERIODS).movements())
    return {phrase: direction for (_, phrase), direction in found.items()}


def uses(n):
    return ["steady"] * (n % 10 == 0) + ["new" if n >= 1000 else "old"] * (n % 20 == 0)


def test_stored_phrases_rise_and_fade(store):
    store.add(posts(uses))
    assert moved(store) == {"new": "rising", "old": "fading"}


@pytest.mark.parametrize("version", [lambda n: n // 1000, lambda n: n // 25])
def test_a_change_of_lexicon_moves_no_phrase(store, version):
    store.add(posts(uses, lambda n: str(version(n))))
    assert moved(store) == {}


def test_deleting_most_of_a_period_moves_no_phrase(store):
    store.add(posts(lambda n: ["steady"] * (n % 5 == 0)))
    store.erase([Notice("delete", "reddit", str(n)) for n in range(800)])
    assert moved(store) == {}
