import time

import pytest
from msgspec.structs import replace

from deadpan.identity import post_name
from deadpan.lexicon_updater.records import (
    Candidate,
    Day,
    Evidence,
    Opinion,
    Passage,
    Trend,
    Trends,
)
from deadpan.lexicon_updater.removals import erase
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.lexicon_updater.review.queueing import enqueue
from tests.web.client import ask

pytestmark = pytest.mark.browser

MARKUP = "\"'></title><img src=x onerror=alert(1)><script>alert(1)</script>{{ 7*7 }}"


def candidate(phrase, topic="firing", **fields):
    examples = [Passage("1", f"🙃 {phrase} {MARKUP}", 2, 2 + len(phrase))]
    evidence = Evidence(12, 9, 7, patterns=[MARKUP], nearest=["let go"])
    made = Candidate(phrase, topic, 1, "euphemism", 4, "dismiss", 0.9, examples, evidence)
    return replace(made, **fields)


def propose(review, *candidates):
    with review.database.writing() as db:
        enqueue(review.database, db, candidates, time.time(), 100)


def accepted(review):
    return {e.phrase: e for e in review.database.lexicon().entries if e.origin == "discovered"}


@pytest.fixture
def review(tmp_path):
    review = Review(LexiconDatabase(tmp_path / "lexicon.db"))
    propose(review, candidate("zorp", forms=("z'orp",)), candidate("glim"), candidate("blarg"))
    return review


@pytest.fixture
def url(start, review):
    return f"{start(review=review)}/review"


def card(page, phrase):
    return page.locator(f"form[data-phrase='{phrase}']")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_every_decision_is_listed_and_can_be_undone(page, url, review, expect):
    page.goto(url)
    assert card(page, "zorp").locator("blockquote").text_content() == f"🙃 zorp {MARKUP}"
    for phrase, button in (("zorp", "Accept"), ("glim", "Reject"), ("blarg", "Mute")):
        press(card(page, phrase), button)
        expect(page.locator("#changes")).to_contain_text(f'"{phrase}"')
    assert review.queue() == []
    press(card(page, "blarg"), "Undo")
    expect(card(page, "blarg").get_by_role("button", name="Accept")).to_be_visible()
    page.reload()
    press(page, 'Undo Rejected "glim" (firing)')
    expect(card(page, "glim")).to_be_visible()
    assert list(accepted(review)) == ["zorp"]

    review.reject("glim")
    page.get_by_role("link", name="Muted and rejected").click()
    press(page, "Restore glim")
    expect(page.locator("#refused")).to_contain_text("None.")
    assert len(review.queue()) == 2


@pytest.mark.parametrize("later", [{"meaning": "resign", "tone": 2}, {"topic": "death"}])
def test_what_the_card_shows_is_stored_though_a_cycle_has_passed(page, url, review, expect, later):
    page.goto(url)
    propose(review, candidate("zorp", **later))
    expect(card(page, "zorp").get_by_label("Meaning")).to_be_visible()
    press(card(page, "zorp"), "Accept")
    expect(card(page, "zorp").locator("output")).to_have_text("Accepted")
    zorp = accepted(review)["zorp"]
    assert (zorp.topic, zorp.meaning, zorp.tone, zorp.forms) == ("firing", "dismiss", 4, ("z'orp",))
    assert "zorp" not in [each.phrase for each in review.queue()]


def test_a_topic_is_chosen_and_a_listed_spelling_is_warned_of(page, url, review, expect):
    page.goto(url)
    glim, zorp = card(page, "glim"), card(page, "zorp")
    glim.get_by_label("Topic").select_option("work")
    glim.get_by_label("Tone").fill("1.5")
    expect(glim.locator(".kind")).to_have_text("dysphemism")
    press(glim, "Accept")
    zorp.get_by_label("Spelling").fill("let go")
    press(zorp, "Accept")
    expect(zorp.get_by_role("alert")).to_contain_text("already in the lexicon under firing")
    expect(glim.locator("output")).to_have_text("Accepted")
    assert [(e.topic, e.meaning, e.tone) for e in accepted(review).values()] == [
        ("work", "dismiss", 1.5)
    ]
    assert review.database.revision() == 1
    press(zorp, "Store it anyway")
    expect(page.locator("#changes")).to_contain_text('proposed as "zorp"')


def test_mute_on_a_card_that_a_colleague_accepted_is_refused(page, url, review, expect):
    page.goto(url)
    review.accept("zorp")
    press(card(page, "zorp"), "Mute")
    expect(card(page, "zorp").get_by_role("alert")).to_contain_text("in the lexicon under firing")
    assert accepted(review)["zorp"].prior != 0


def test_a_deleted_example_leaves_open_cards_and_nothing_moves(page, url, review, expect):
    kept, gone = Passage("2", "They glim a clerk", 5, 9), Passage("3", "They glim a cook", 5, 9)
    propose(review, candidate("glim", examples=[gone, kept]))
    page.goto(url)
    press(card(page, "zorp"), "Reject")
    expect(card(page, "zorp")).to_contain_text("Rejected")
    card(page, "glim").get_by_label("Meaning").fill("half typed")
    places = [card(page, phrase).bounding_box() for phrase in ("zorp", "glim", "blarg")]
    with review.database.writing() as db:
        erase(db, [post_name("1"), post_name("3")])
    expect(page.locator("blockquote")).to_have_text([kept.text], timeout=20_000)
    expect(card(page, "glim").get_by_label("Meaning")).to_have_value("half typed")
    assert [card(page, phrase).bounding_box() for phrase in ("zorp", "glim", "blarg")] == places


def test_an_empty_list_fills_by_itself_and_plain_words_stand_apart(page, url, review, expect):
    page.goto(f"{url}?view=plain")
    expect(page.locator("#queue")).to_contain_text("Nothing is waiting")
    propose(review, candidate("unhire", plain=True, opinion=Opinion(False)))
    expect(page.locator("form.candidate")).to_contain_text("does not agree")
    assert "unhire" not in ask(url).text


def test_all_can_be_reached_on_a_phone(page, url, review, expect, monkeypatch):
    propose(review, *(candidate(f"word {n}") for n in range(87)))
    days = [Day("2024-01-01", 3, 0.1, 4.0), Day("2024-01-02", 9, 0.3, 4.0)]
    trends = [Trend(f"word {n}", "firing", "rising", 9, 0.3, 0.1, 4, 4, days) for n in range(36)]
    monkeypatch.setattr(review, "trends", lambda: Trends(trends, "The mix of posts has changed."))
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(url)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    seen = []
    for _ in range(3):
        if seen:
            press(page.locator("form.candidate").first, "Reject")
            expect(page.locator(".decided")).to_have_count(1)
            with page.expect_navigation():
                page.get_by_role("link", name="Next").click()
        seen += page.locator(".candidate h3").all_text_contents()
    assert len(seen) == len(set(seen)) == 90

    link = page.get_by_role("link", name="Trends", exact=False).first
    assert link.bounding_box()["y"] < 300
    link.click()
    expect(page.locator("#trends tr")).to_have_count(36)
    expect(page.locator("#trends")).to_contain_text("mix of posts")
