import random
from itertools import count

import pytest
from msgspec.structs import replace

from deadpan.lexicon_updater import removals
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.lexicon_updater.review.usage import Usage
from deadpan.records import Polarity, Versions
from tests.store.samples import NOON, tag, verdict

DAY = 86_400
STEADY = {"die": 30, "pass away": 20, "perish": 10}
_authors = count()


@pytest.fixture
def review(tmp_path):
    return Review(LexiconDatabase(tmp_path / "lexicon.db"))


def record(review, days, uses, polarity=lambda phrase: 0.0, keep=400, **fields):
    """One cycle. Returns the posts' ids."""
    usage, ids = Usage(NOON + 100 * DAY, "l1"), []
    for day in days:
        for phrase in [phrase for phrase, times in uses(day).items() for _ in range(times)]:
            ids.append(name := str(next(_authors)))
            post = verdict(name, phrase, tags=[tag(phrase, phrase, "death")])
            mood = Polarity(0, 0, 0, polarity(phrase))
            post = replace(post, **{"author": name, "polarity": mood, **fields})
            usage.count(post, name, NOON + day * DAY)
    with review.database.writing() as db:
        usage.save(db, review.database.entries(db), keep)
    return ids


def movements(review):
    return {(trend.phrase, trend.movement) for trend in review.trends().found}


def test_a_phrase_rises_as_another_fades(review):
    record(review, range(14), lambda day: STEADY)
    record(review, range(14, 21), lambda day: {"die": 30, "pass away": 20, "croak": 10})
    assert movements(review) == {("croak", "rising"), ("perish", "fading")}
    [rising] = [trend for trend in review.trends().found if trend.movement == "rising"]
    assert (rising.uses, rising.earlier_share, rising.share) == (70, 0, 0.1667)
    assert [day.uses for day in rising.days] == [0] * 14 + [10] * 7


def test_a_phrase_turns_harsh_against_its_topic(review):
    record(review, range(14), lambda day: STEADY)
    record(review, range(14, 21), lambda day: STEADY, lambda p: -0.5 * (p == "perish"))
    [trend] = review.trends().found
    assert (trend.phrase, trend.movement) == ("perish", "harsher")
    assert trend.earlier_tone - trend.tone == pytest.approx(1.0)


def test_chance_a_busier_or_darker_topic_and_a_spammer_are_no_trend(review):
    chance = random.Random(0)
    record(review, range(14), lambda day: {p: n + chance.randint(-3, 3) for p, n in STEADY.items()})
    record(review, range(14, 21), lambda day: {p: 3 * n for p, n in STEADY.items()}, lambda p: -1)
    record(review, range(14, 21), lambda day: {"croak": 200}, author="spammer")
    assert movements(review) == set()


def test_counts_are_bounded_and_a_date_in_the_future_is_today(review):
    record(review, [*range(10), 30_000], lambda day: {"die": 1}, keep=3)
    with review.database.reading() as db:
        days = [day - NOON // DAY for (day,) in db.execute("SELECT day FROM uses ORDER BY day")]
    assert days == [8, 9, 100]


def test_accepting_and_muting_make_no_trend_but_the_new_phrase_may_rise_later(review):
    record(review, range(28), lambda day: STEADY)
    review.add("zorp", "death", "die", 4)
    review.mute("die")
    assert movements(review) == set()
    after = {"pass away": 20, "perish": 10, "zorp": 25}
    for day in range(28, 42):
        record(review, [day], lambda day: after)
        assert movements(review) == set()
    record(review, range(42, 49), lambda day: after | {"zorp": 75})
    assert movements(review) == {("zorp", "rising")}


def test_a_mute_that_is_undone_makes_no_trend(review):
    record(review, range(10), lambda day: STEADY)
    review.mute("die")
    review.unmute("die")
    muted = Versions("m1", "while it was muted")
    record(review, range(10, 28), lambda day: {"pass away": 20, "perish": 10}, versions=muted)
    record(review, range(28, 35), lambda day: STEADY)
    assert movements(review) == set()


@pytest.mark.parametrize("voice", [{"author": "one"}, {"thread_id": "one"}])
def test_one_author_or_thread_in_every_cycle_is_no_trend(review, voice):
    record(review, range(35), lambda day: STEADY)
    for day in [*range(28, 35)] * 3:
        record(review, [day], lambda day: {"croak": 20}, **voice)
    assert movements(review) == set()


def test_deleted_posts_are_taken_out_of_a_trend(review):
    record(review, range(35), lambda day: STEADY)
    ids = record(review, [33, 34], lambda day: {"croak": 15})
    assert movements(review) == {("croak", "rising")}
    with review.database.writing() as db:
        removals.erase(db, ids)
    assert movements(review) == set()


def test_trends_say_when_the_mix_of_posts_has_changed(review):
    record(review, range(35), lambda day: STEADY)
    assert review.trends().mix is None
    record(review, range(28, 35), lambda day: {"croak": 60}, community="frogs")
    assert "frogs (reddit) went from 0% to 50%" in review.trends().mix
