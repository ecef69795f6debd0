"""Grades in the database, and the daemon's budget."""

import random

import pytest
from msgspec.structs import replace

from deadpan.models.rates import Calibration
from deadpan.reader.grading import with_grade
from deadpan.records import Notice, Polarity
from deadpan.store import Store, grades
from deadpan.streams.pipeline import ungraded
from deadpan.web import extent
from deadpan.web.queries import Queries
from deadpan.web.selection import Selection
from tests.store.samples import NOON, tag, verdict

TEXT = "They let go of everyone."


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "verdicts.db") as opened:
        yield opened


def tallies(store):
    selection, window = extent.resolve(store, Selection(), now=2e9)
    queries = Queries(store, selection, window)
    traffic = queries.traffic()
    return [*traffic, *queries.communities(5, 1).values(), *queries.tagged_traffic(traffic)]


def test_totals_follow_the_grades_and_corrected_rates_do_not(store, tmp_path):
    chance = random.Random(0)
    verdicts = [
        verdict(
            str(n),
            TEXT,
            at=NOON + chance.randrange(9000),
            score=chance.random(),
            marker=chance.random() < 0.1,
            community=chance.choice(["a", "b", None]),
            tags=[tag(TEXT, "let go")] * chance.randrange(2),
        )
        for n in range(300)
    ]
    calibration = Calibration(0.8, 0.5, 0.05, 400, 400)
    store.note_calibration("m1", calibration)
    store.add(verdicts)
    before = tallies(store)
    for _, seq in grades.ungraded(store, 0, 300, 0.5):
        verdicts[seq - 1] = with_grade(verdicts[seq - 1], chance.randrange(4))
        assert grades.write(store, verdicts[seq - 1], seq)
    assert grades.count_ungraded(store, 0.5) == 0

    after = tallies(store)
    assert [each.positives_by for each in after] == [each.positives_by for each in before]
    assert [each.flagged for each in after] != [each.flagged for each in before]
    with Store.open(tmp_path / "afresh.db") as afresh:
        afresh.note_calibration("m1", calibration)
        afresh.add(verdicts)
        assert tallies(afresh) == after
        for table in ("counts", "tags"):
            assert afresh.query(f"SELECT * FROM {table}") == store.query(f"SELECT * FROM {table}")


def test_a_late_grade_reaches_no_edited_or_erased_post(store):
    one, two = verdict("1", score=0.6), verdict("2", score=0.6)
    store.add([one, two])
    store.add([replace(one, text="Something else.", edited_at="2024-01-01T00:00:00Z")])
    store.erase([Notice("delete", "reddit", "2")])
    assert not grades.write(store, with_grade(one, 3), 1)
    assert not grades.write(store, with_grade(two, 3), 2)
    assert grades.ungraded(store, 0, 9, 0.5) == [(0.6, 3)]


def test_grading_leaves_no_copy_for_an_erasure_to_miss(store):
    chance = random.Random(2)
    verdicts = [
        replace(
            verdict(str(n), "marzipan " * int(1 + chance.expovariate(1 / 20)), score=0.6),
            polarity=Polarity(0, 0, 0, chance.choice([0, 1, -1, 0.5])),
        )
        for n in range(5000)
    ]
    store.add(verdicts)
    with store.transaction():
        for each in chance.sample(verdicts, 2500):
            assert grades.write(store, with_grade(each, chance.randrange(4)))
    store.erase([Notice("delete", "reddit", each.id) for each in verdicts])
    assert sum(path.read_bytes().count(b"marzipan") for path in store.path.parent.iterdir()) == 0


def test_the_highest_wait_first_even_when_not_all_can_be_held(store, monkeypatch):
    monkeypatch.setattr(ungraded, "_MOST_HELD", 7)
    monkeypatch.setattr(ungraded, "_ROWS_AT_ONCE", 10)
    scores = random.Random(2).sample([n / 100 for n in range(100)], 100)
    store.add([verdict(str(n), score=score) for n, score in enumerate(scores)])
    waiting, taken = ungraded.Ungraded(store, 0.5), []
    for _ in range(200):
        waiting.refresh()
        assert len(waiting) <= 7
        if waiting.complete and (seq := waiting.take()):
            grades.write(store, with_grade(store.at([seq])[seq], 0), seq)
            waiting.done(seq)
            taken.append(scores[seq - 1])
    assert taken == [n / 100 for n in range(99, 49, -1)]


def test_the_budget_is_spread_and_holds_for_every_24_hours_across_restarts(store):
    times = []
    with store.transaction():
        for now in range(NOON, NOON + 3 * 86_400, 900):
            budget = grades.DailyBudget(store, 480, clock=lambda now=now: now)
            while budget.take():
                times.append(now)
    assert times.count(NOON) == 100
    assert times.count(NOON + 900) == 5
    assert max(sum(start <= at <= start + 86_400 for at in times) for start in set(times)) == 480
    assert len(times) > 0.95 * 3 * 480


def test_a_call_that_is_given_back_can_be_made_again(store):
    budget = grades.DailyBudget(store, 1)
    assert [budget.take(), budget.take(), budget.left()] == [True, False, 0]
    budget.give_back()
    assert [budget.left(), budget.take()] == [1, True]
