import random
from itertools import count

import pytest
from msgspec.structs import replace

from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.lexicon_updater.review.trends import Usage
from deadpan.records import Polarity
from tests.store.samples import NOON, tag, verdict

DAY = 86_400
STEADY = {"die": 30, "pass away": 20, "perish": 10}
_authors = count()


@pytest.fixture
def review(tmp_path):
    return Review(LexiconDatabase(tmp_path / "lexicon.db"))


def record(review, days, uses, polarity=lambda phrase: 0.0, author=None, keep=400):
    usage = Usage(NOON + 100 * DAY)
    for day in days:
        for phrase in [phrase for phrase, times in uses(day).items() for _ in range(times)]:
            post = verdict("a", phrase, tags=[tag(phrase, phrase, "death")])
            mood = Polarity(0, 0, 0, polarity(phrase))
            post = replace(post, author=author or str(next(_authors)), polarity=mood)
            usage.count(post, NOON + day * DAY)
    with review.database.writing() as db:
        usage.save(db, keep)


def movements(review):
    return {(trend.phrase, trend.movement) for trend in review.trends()}


def test_a_phrase_rises_as_another_fades(review):
    record(review, range(14), lambda day: STEADY)
    record(review, range(14, 21), lambda day: {"die": 30, "pass away": 20, "croak": 10})
    assert movements(review) == {("croak", "rising"), ("perish", "fading")}
    [rising] = [trend for trend in review.trends() if trend.movement == "rising"]
    assert (rising.uses, rising.earlier_share, rising.share) == (70, 0, 0.1667)
    assert [day.uses for day in rising.days] == [0] * 14 + [10] * 7


def test_a_phrase_turns_harsh_against_its_topic(review):
    record(review, range(14), lambda day: STEADY)
    record(review, range(14, 21), lambda day: STEADY, lambda p: -0.5 * (p == "perish"))
    [trend] = review.trends()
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
