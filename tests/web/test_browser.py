import json
import time

import pytest

from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.records import References, Turn
from deadpan.streams.replay.linking import read_conversations
from deadpan.web.report import report
from deadpan.web.selection import Selection
from tests.store.samples import NOON, tag, verdict
from tests.web.conftest import PATIENCE

pytestmark = pytest.mark.browser

MARKUP = "\"'></title></style><img src=x onerror=alert(1)><script>alert(1)</script>{{ 7*7 }}"
REPLY = "🙃👩‍👩‍👧 Love being let go by email."


@pytest.fixture(autouse=True)
def thread(store):
    store.add(
        [
            verdict("p", "They told us by email.", context=["g"]),
            verdict("r", REPLY, score=0.93, tags=[tag(REPLY, "let go")], context=["g", "p"]),
            verdict("pets", "Oh good, fur.", score=0.9, community="pets", at=NOON + 3600),
        ],
        [References("reddit", "reply", (Turn("g", "Big news today."),))],
    )


@pytest.fixture
def review(tmp_path):
    return Review(LexiconDatabase(tmp_path / "lexicon.db"))


def test_a_post_is_shown_under_its_turns_with_its_tag_explained(page, start, expect):
    page.goto(start())
    post = page.locator("[data-id=r]")
    expect(post.locator(".turn")).to_have_text(["Big news today.", "They told us by email."])
    assert post.locator("mark").text_content() == "let go"
    expect(post.locator(".reasons")).to_contain_text("dismiss from a job")


def test_filters_and_charts_lead_to_posts(page, start, expect):
    page.goto(start())
    expect(page.locator("article")).to_have_count(2)
    page.get_by_placeholder("Community").fill("r/Pets")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("article .reply")).to_have_text(["Oh good, fur."])
    page.get_by_role("link", name="Clear").click()
    page.wait_for_url(lambda url: "community" not in url)
    page.get_by_label("Topic", exact=True).select_option("firing")
    expect(page.locator("article .reply")).to_have_text([REPLY])

    page.goto(start())
    page.locator(".timeline").first.locator(".period").last.click()
    expect(page.locator("article .reply")).to_have_text(["Oh good, fur."])
    page.wait_for_load_state()
    page.get_by_text("Dates").click()
    page.get_by_label("From (UTC)").fill("2023-11-14")
    page.get_by_label("Time, if not all day").first.fill("11:00")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("article")).to_have_count(2)


def test_new_posts_arrive_by_themselves(page, start, store, expect):
    store.add([verdict("first", at=time.time() - 30)])
    page.goto(start())
    expect(page.locator("#scored")).to_have_text("1")
    store.add([verdict("second", "Fresh.", at=time.time(), score=0.9)])
    expect(page.locator("#scored")).to_have_text("2")
    expect(page.locator("article .reply")).to_have_text(["Fresh."])


def test_a_wrong_verdict_is_exported_in_a_form_that_deadpan_reads(page, start, expect):
    page.goto(start())
    wrong = page.locator("[data-id=r]").get_by_role("button", name="Wrong")
    wrong.click()
    expect(wrong).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(wrong).to_have_attribute("aria-pressed", "true")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download it").click()
    path = download.value.path()
    assert json.loads(path.read_bytes()) == {
        "id": "r",
        "response": REPLY,
        "context": ["Big news today.", "They told us by email."],
        "label": "NOT_SARCASM",
        "source": "reddit",
    }
    ((read,),) = read_conversations([path])
    assert (read.post.label, read.parent.text) == (False, "They told us by email.")

    wrong.click()
    expect(wrong).to_have_attribute("aria-pressed", "false")
    assert page.request.get(f"{page.url}feedback.jsonl").text() == ""


def test_a_tag_can_be_muted_from_a_post(page, start, review, store, expect):
    text = "He passed away."
    tags = [tag(text, "passed away", "death", phrase="pass away")]
    store.add([verdict("d", text, tags=tags)])
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(start(review=review))
    page.locator("[data-id=d]").get_by_role("button", name="Mute").click()
    expect(page.locator("#notice")).to_contain_text("Muted")
    assert review.history()[-1].description == 'Muted "pass away" (death)'


def test_signing_in_keeps_the_link(page, start, expect):
    page.goto(f"{start(token='a-token-for-the-tests')}/?community=pets")
    page.get_by_label("token").fill("a-token-for-the-tests")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("article .reply")).to_have_text(["Oh good, fur."])


def test_another_origin_can_neither_read_nor_post(browser, start, store):
    url, other = start(), start(database=None)
    with browser.new_context(bypass_csp=True) as context:
        page = context.new_page()
        page.goto(other, timeout=PATIENCE)
        outcomes = page.evaluate(
            """(url) => {
                const body = JSON.stringify({id: "r", sarcastic: false});
                const headers = {"Content-Type": "application/json"};
                return Promise.allSettled([
                    fetch(url),
                    fetch(url + "/feedback", {method: "POST", body, headers}),
                    fetch(url + "/feedback", {method: "POST", body, mode: "no-cors"}),
                ]);
            }""",
            url,
        )
    assert [outcome["status"] for outcome in outcomes[:2]] == ["rejected", "rejected"]
    assert store.query("SELECT * FROM feedback") == []


@pytest.mark.parametrize("view", ["page", "report"])
def test_markup_stays_text_and_nothing_overflows_a_phone(page, start, store, tmp_path, view):
    text = f"{MARKUP} {'W' * 300}"
    tags = [tag(text, "<img src=x", topic=MARKUP, phrase=MARKUP, meaning=MARKUP)]
    named = {"source": MARKUP, "community": MARKUP, "model": MARKUP}
    store.add(
        [
            verdict(f"{MARKUP}{n}", text, score=1, tags=tags, context=["t"], **named)
            for n in range(30)
        ],
        [References("reddit", "reply", (Turn("t", text),))],
    )
    page.set_viewport_size({"width": 360, "height": 740})
    if view == "page":
        page.goto(start() + "/" + Selection(community=MARKUP, topic=MARKUP).link())
    else:
        path = tmp_path / "report.html"
        path.write_text(report(store.path, Selection(), MARKUP), encoding="utf-8")
        page.goto(path.as_uri())
    assert page.locator("img, body script").count() == 0
    assert page.locator(".reply .text").first.text_content() == text
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".timeline").first.bounding_box()["height"] > 100
