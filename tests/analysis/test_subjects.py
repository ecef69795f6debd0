import json
import random

import pytest

import deadpan
from tests.analysis.streams import DAY, post, run, stored
from tests.store.samples import NOON, tag

OPENINGS = [
    *["We hear from Harbour Rail again", "News of #HarbourRail today"],
    *["A note on Norwick and its market"] * 4,
    *["Rain is due at the weekend"] * 4,
]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Harbour Rail draws sarcasm in all its threads. One thread about a statue makes a spike."""
    chance, posts = random.Random(0), []
    for thread in range(201):
        text = OPENINGS[thread % 10] if thread < 200 else "The statue of Quillon \x1b[2Jhas fallen"
        rate = 0.8 if thread == 200 else 0.25 if thread % 10 < 2 else 0.03
        at = NOON + (thread // 10 if thread < 200 else 5) * DAY
        posts.append(post(f"t{thread}", thread, text, context=[], at=at))
        for n in range(15 if thread < 200 else 90):
            flagged = chance.random() < rate
            posts.append(post(f"{thread}.{n}", thread, "@ana Well, well.", flagged=flagged, at=at))
    return stored(tmp_path_factory.mktemp("subjects") / "v.db", posts)


def test_a_name_is_found_through_its_threads_and_one_thread_is_only_a_thread(db):
    found = deadpan.subjects(db)
    clear = [each for each in found.subjects if each.clear]
    (name,) = (each for each in clear if each.kind != "thread")
    assert (name.name, name.posts, name.threads) == ("Harbour Rail", 640, 40)
    assert len(name.examples) == 2
    assert next(each for each in clear if each.kind == "thread").name.startswith("The statue")
    assert [(each.name, each.clear) for each in found.commonest[:2]] == [
        ("Harbour Rail", True),
        ("Norwick", False),
    ]


def test_a_spike_is_traced_to_its_thread(db, tmp_path):
    (spike,) = json.loads(run("subjects", db, "--json").stdout)["spikes"]
    assert spike["period"] == "2023-11-19"
    thread = next(each for each in spike["causes"] if each["kind"] == "thread")
    assert thread["excess"] > 0.8 * spike["excess"]
    printed = run("subjects", db, "--spike", "2023-11-19", "--plot", tmp_path / "s.png").stdout
    assert "Behind 2023-11-19" in printed
    assert "\x1b" not in printed
    assert "Harbour Rail" in run("subjects", db, "--csv").stdout


def test_too_few_posts_are_explained(db, tmp_path):
    assert (
        "at least 10 posts with dysphemism"
        in run("subjects", db, "--of", "dysphemism", status=1).stderr
    )
    wordless = stored(tmp_path / "v.db", [post(n, n, "Oh.", flagged=True) for n in range(12)])
    assert deadpan.subjects(wordless).subjects == []


def test_a_harsh_word_is_not_its_own_subject(tmp_path):
    harsh = "The landlord is a numbskull."
    tags = [tag(harsh, "numbskull", kind="dysphemism")]
    posts = [post(n, n, harsh, tags=tags) for n in range(40)]
    posts += [post(n, n, "The weather is fine again.") for n in range(40, 400)]
    found = deadpan.subjects(stored(tmp_path / "verdicts.db", posts).parent, "dysphemism")
    assert [each.name for each in found.subjects] == ["landlord"]


def test_a_spike_that_ends_at_midnight_is_named_so(tmp_path):
    posts = [
        post(n, n, at=NOON + 3600 * (n // 20), flagged=n // 20 == 11 or n % 40 == 0)
        for n in range(400)
    ]
    db = stored(tmp_path / "v.db", posts)
    (spike,) = deadpan.subjects(db).spikes
    assert spike.period == "2023-11-14T23:00:00Z..2023-11-15T00:00:00Z"
    assert deadpan.subjects(db, spikes=spike.period).spikes == [spike]


def test_a_table_with_no_findings_keeps_its_header(tmp_path):
    db = stored(tmp_path / "v.db", [post(n, n, flagged=True, at=NOON + n * DAY) for n in range(12)])
    assert run("subjects", db, "--csv").stdout.startswith("list,name,kind,")
    assert run("phrases", db, "--csv").stdout.startswith("topic,phrase,first_seen,")
