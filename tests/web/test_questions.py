import json
import re
import shutil

import pytest

import deadpan
from deadpan.analysis import samples
from deadpan.records import Notice
from deadpan.store import Store
from deadpan.store.labels import copy_path
from deadpan.streams.sources.labelled import read_labelled
from deadpan.web.overview import overview
from deadpan.web.periods import Window
from deadpan.web.queries import Queries
from deadpan.web.report import report
from deadpan.web.selection import Selection
from tests.analysis.streams import DAY, post, run, saved, stream, truthfully
from tests.store.samples import NOON, tag
from tests.web.client import ask


def figures(store):
    selection, window = Selection(), Window.covering(NOON, NOON + 2 * DAY)
    return overview(Queries(store, selection, window), selection, window, 8)


@pytest.mark.parametrize(("clumped", "width"), [(False, 0.026), (True, 0.118)])
def test_the_charts_intervals_allow_for_threads(store, clumped, width):
    store.add(post(n, n // 20, flagged=(n // 20 if clumped else n) % 10 == 0) for n in range(2000))
    found = figures(store)
    for estimate in (found.sarcasm, found.points[0].sarcasm, found.communities[0].sarcasm):
        assert estimate.high - estimate.low == pytest.approx(width, rel=0.1)
    assert found.changes == []


def test_erased_posts_are_not_among_the_thousand(store, start):
    text = "They let go of him."
    tags = [tag(text, "let go")]
    store.add(post(n, n, text, tags=tags if n < 10 else ()) for n in range(40))
    store.add([post(40, 40, at=NOON + DAY, community="buses")])
    store.erase([Notice("delete", "reddit", str(n)) for n in range(20, 41)])
    found, url = figures(store), start()
    assert [(p.scored, p.euphemisms) for p in found.points if p.scored] == [(40, 500), (1, None)]
    for query in ("", "&community=office", "&topic=firing"):
        assert "500.0 per 1,000 posts" in ask(f"{url}/?range=all{query}").text
    assert "0 of 1 flagged" in ask(f"{url}/?range=all&community=buses").text


def test_the_page_says_when_the_mix_has_changed(store, start):
    store.add(post(n, n, "Word. " * (2 if n < 300 else 20), at=NOON + 60 * n) for n in range(600))
    assert "the median length is 120 characters against 12" in ask(f"{start()}/?range=all").text


def test_the_page_and_the_report_use_labels_for_the_posts_that_were_sampled(store, start, tmp_path):
    store.add(stream(600))
    deadpan.sample(store.path, 300, output=(sheet := tmp_path / "s.csv"))
    found = deadpan.estimate(store.path, saved(sheet, truthfully(sheet)), by="community")
    url = start()
    for query, rate in (("", found.rate), ("&community=buses", found.groups[1].rate)):
        page = ask(f"{url}/?range=all&show=all{query}").text
        assert re.search(rf'from labels</h3>\s*<b id="rate">{rate:.1%}', page)
        assert "labelled not sarcastic" in page
    whole = report(store.path, Selection())
    assert all(f"<h2>{title}</h2>" in whole for title in ("Labelled sample", "Comparison"))
    store.add([post("late", 0, at=NOON + 100)])
    page = ask(f"{url}/?range=all").text
    assert "from labels</h3>" not in page
    assert "Others came later" in page


def test_a_community_is_named_with_or_without_r(store):
    store.add(post(n, n, community=("r/Trains", "buses")[n % 2]) for n in range(80))
    found = deadpan.compare(store.path, groups=["trains", "/r/Buses"])
    assert [group.name for group in found.groups] == ["r/Trains", "buses"]


def test_each_question_has_a_page_and_downloads(store, start):
    store.add(stream(1500))
    url = start()
    assert "Differences from trains" in ask(f"{url}/compare").text
    assert json.loads(ask(f"{url}/compare.json?groups=buses").text)["groups"][0]["name"] == "buses"
    assert "Lovely" in ask(f"{url}/subjects.csv").text
    assert "&lt;b&gt;" in ask(f"{url}/subjects?community=%3Cb%3E").text
    assert ask(f"{url}/sample", {"size": "5", "seed": "0"}).status == 400
    assert ask(f"{url}/sample", {"size": "40", "seed": "0"}).status == 204
    assert "at least 30 labels" in ask(f"{url}/estimate").text
    assert (
        ask(f"{url}/label", {"sample": 1, "item": "x", "name": "a", "sarcastic": True}).status
        == 400
    )
    assert ask(f"{start(token='t' * 16)}/sample.csv").status == 401


@pytest.mark.parametrize(
    "asked",
    ["until=0001-01-01T00:00", "since=9999-12-31T23:00-05:00", "until=0001-01-01T00:00%2B05"],
)
def test_a_period_at_the_end_of_time_has_no_posts(store, start, asked):
    store.add(stream(60))
    url = start()
    for question in ("subjects", "compare", "phrases"):
        assert ask(f"{url}/{question}?{asked}").status == 200
        assert ask(f"{url}/{question}.json?{asked}").status == 400


def test_a_label_given_on_the_sample_screen_outlives_the_database(store, start, tmp_path):
    store.add(stream(60))
    deadpan.sample(store.path, 40, output=tmp_path / "s.csv")
    item = samples.load(store, 1).items[0]
    label = {"sample": 1, "item": item.item, "name": "Ana", "sarcastic": True}
    assert ask(f"{start()}/label", label).status == 204
    shutil.copy(copy_path(store.path), copy_path(tmp_path / "new.db"))
    with Store.open(tmp_path / "new.db") as new:
        assert [(each.id, each.sarcastic) for each in new.labels.all()] == [(item.id, True)]


def test_calibrate_refuses_a_samples_marks_without_their_weights(store, start, tmp_path):
    store.add([*stream(60), post("other", 0, community="ferries")])
    url, marks = start(), tmp_path / "feedback.jsonl"
    item = deadpan.sample(store.path, 40, source="twitter").items[0].item
    ask(f"{url}/feedback", {"id": "other", "sarcastic": False})
    ask(f"{url}/label", {"sample": 1, "item": item, "name": "Ana", "sarcastic": True})
    shutil.copy(copy_path(store.path), copy_path(tmp_path / "new.db"))
    Store.open(tmp_path / "new.db").close()
    marks.write_text(ask(f"{start(database=tmp_path / 'new.db')}/feedback.jsonl").text)
    assert ["stratified" in line for line in marks.read_text().splitlines()] == [False, True]
    assert "calibrate DATABASE" in run("calibrate", marks, "--model", "fast", status=1).stderr
    assert sorted(label for _, label in read_labelled([marks])) == [False, True]


def test_a_sampled_posts_mark_follows_its_labellers(store, start):
    store.add(stream(60))
    item, url = deadpan.sample(store.path, 40).items[0].item, start()
    for name, sarcastic, marks in (
        ("Ana", True, [True]),
        ("Ana", None, []),
        ("Ben", False, [False]),
        ("Cy", True, []),
        ("Ana", True, [True]),
    ):
        ask(f"{url}/label", {"sample": 1, "item": item, "name": name, "sarcastic": sarcastic})
        assert [each.sarcastic for each in store.labels.all()] == marks


@pytest.mark.browser
def test_a_sample_is_labelled_from_the_keyboard(store, start, browser):
    posts = list(stream(30))
    store.add(posts)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{start()}/estimate")
        page.get_by_text("Draw a sample").click()
        page.get_by_text("Label it here").click()
        page.get_by_role("textbox").fill("Ana")
        page.keyboard.press("Enter")

        def label(place, honestly=True):
            text = page.locator(f'[data-place="{place}"] .reply').inner_text()
            page.keyboard.press("y" if ("Lovely" in text) == honestly else "0")

        page.wait_for_url("**name=Ana")
        label(1, honestly=False)
        page.locator('[data-place="2"]').wait_for()
        assert "flagged" not in page.content()
        page.keyboard.press("ArrowLeft")
        for place in range(1, 31):
            label(place)
        page.get_by_text("See the rate").click()
        page.get_by_text("Sarcasm, from labels").wait_for()
    truth = sum("Lovely" in each.text for each in posts) / 30
    assert deadpan.estimate(store.path).rate == pytest.approx(truth)
