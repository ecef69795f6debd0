"""`replay`, `score`, `evaluate` and Python, with a reader."""

import json
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

import deadpan
from deadpan.cli import cli
from deadpan.reader.grading import grade_of, with_grade
from deadpan.records import Polarity
from deadpan.store import Store
from deadpan.streams.replay import grading, scoring
from tests.reader.server import HOLD, Reply, graded
from tests.store.samples import verdict

THINGS = ["queue", "meeting", "update", "delay", "form", "invoice"]
FORMS = [
    "Oh great, because another lovely {} is totally what I needed!",
    "Yeah, right, because the {} obviously went so well last time.",
    "Does anyone know if the {} was moved to the lovely new office?",
    "The {} is on Tuesday, in the room next to the kitchen.",
]
POSTS = [
    {"id": f"p{number}", "text": text, "created_at": 1_700_000_000 + number}
    for number, text in enumerate(form.format(thing) for thing in THINGS for form in FORMS)
]
EVERY_POST = ("--reader-above", 0)


def run(*arguments):
    result = CliRunner().invoke(cli, [*map(str, arguments), "--model=fast"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def has_grade(found):
    return "reader" in found["sarcasm"]["members"]


def stored_grades(path):
    with Store.open(path) as store:
        return [grade_of(each) for _, each in store.since(0, 1000)]


@pytest.mark.parametrize(
    ("score", "polarity", "grade", "intended"),
    [
        (0.9, Polarity(0.5, 5, 2, -0.5), 1, 0.5),
        (0.9, Polarity(0.5, 0, 0, -0.9), 0, 0.5),
        (0.9, Polarity(0, 0, 0, -0.7), 0, -0.7),
        (0.6, Polarity(0.5, 0, 0, -0.3), 0, -0.3),
        (0.6, Polarity(0.5, 0, 0, 0.5), 2, -0.5),
        (0.6, Polarity(0, 0, 0, 0), 3, -0.25),
        (0.6, Polarity(-0.5, 0, 0, -0.4), 3, -0.4),
    ],
)
def test_the_flag_and_the_intended_polarity_follow_the_grade(score, polarity, grade, intended):
    after = with_grade(replace(verdict("1", score=score), polarity=polarity), grade)
    assert (after.sarcasm.flagged, after.sarcasm.score) == (grade >= 2, score)
    assert (after.polarity.intended, grade_of(after)) == (intended, grade)


def test_replay_spends_its_budget_on_the_highest_scores(server, save, replay):
    path = save(*POSTS)
    before = replay(path).verdicts
    assert not server.requests
    result = replay(path, "--reader", server.url, "--reader-budget", 9, *EVERY_POST)
    highest = sorted(before, key=lambda name: -before[name]["sarcasm"]["score"])[:9]
    assert list(result.verdicts) == list(before)
    assert len(server.requests) == 9
    for name, after in result.verdicts.items():
        if name in highest:
            assert after["sarcasm"]["flagged"] == ("lovely" in after["text"])
            assert after["sarcasm"]["score"] == before[name]["sarcasm"]["score"]
        else:
            assert after == before[name]
    assert "graded 9 of the 24 posts" in result.stderr


def test_low_scores_markers_and_copies_cost_no_call(server, save, replay):
    server.answer = lambda _: graded(0)
    texts = [FORMS[0], FORMS[0], FORMS[1] + " /s", FORMS[3]]
    path = save(*({"id": n, "text": text.format("form")} for n, text in enumerate(texts)))
    found = replay(path, "--reader", server.url).verdicts.values()
    assert server.posts == [FORMS[0].format("form")]
    assert [has_grade(each) for each in found] == [True, True, False, False]
    assert [each["sarcasm"]["flagged"] for each in found] == [False, False, True, False]


def test_each_stretch_gets_its_share(server, save, replay, monkeypatch):
    monkeypatch.setattr(grading, "STRETCH", 8)
    monkeypatch.setattr(scoring, "_BATCH", 4)
    result = replay(save(*POSTS), "--reader", server.url, "--reader-budget", 6, *EVERY_POST)
    grades = [has_grade(each) for each in result.verdicts.values()]
    assert [sum(grades[at : at + 8]) for at in (0, 8, 16)] == [2, 2, 2]


def removals():
    """Everything about marzipan is removed or private, mostly after it has been replied to."""

    def tweet(number, text, author="ana", **more):
        return {"id_str": str(number), "text": text, "user": {"id_str": author}, **more}

    quoted = tweet(7, "My marzipan is quoted here.", "cy")
    return [
        tweet(1, "The marzipan is in the safe."),
        tweet(2, "What a lovely place for it.", in_reply_to_status_id_str="1"),
        tweet(3, "All my marzipan has gone.", "bo"),
        tweet(4, "That is such a shame.", in_reply_to_status_id_str="3"),
        tweet(5, "Look at what they said.", quoted_status=quoted, quoted_status_id_str="7"),
        tweet(6, "Thank you for telling me.", in_reply_to_status_id_str="2"),
        {"delete": {"status": {"id_str": "1"}}},
        {"user_delete": {"id": "bo"}},
        {"user_delete": {"id": "cy"}},
    ]


@pytest.mark.parametrize("command", [["replay"], ["evaluate", "--marker-labels"]])
def test_nothing_that_is_removed_is_sent(server, save, command):
    run(*command, save(*removals()), "--reader", server.url, *EVERY_POST)
    assert "marzipan" not in json.dumps(server.seen)
    assert len(server.seen) == 4
    assert "What a lovely place for it." in [data.get("parent") for data in server.seen]


def test_nothing_that_the_database_knows_to_be_removed_is_sent(server, save, replay, tmp_path):
    replay(save(*removals()[6:]), "--db", tmp_path / "v.db")
    replay(save(*removals()[:6]), "--db", tmp_path / "v.db", "--reader", server.url, *EVERY_POST)
    assert "marzipan" not in json.dumps(server.seen)
    assert len(server.seen) == 4


def test_a_failing_reader_loses_no_verdict_and_a_resume_adds_the_grades(
    server, save, replay, tmp_path
):
    flags = (save(*POSTS), "--db", tmp_path / "v.db", "--reader", server.url, *EVERY_POST)
    server.script = [graded(3), Reply(401)]
    result = replay(*flags, "--reader-parallel", 1)
    assert "left 23 of 24 posts ungraded" in result.stderr
    assert stored_grades(tmp_path / "v.db").count(None) == 23
    replay(*flags, "--resume", "--reader-budget", 12)
    replay(*flags, "--resume", "--reader-budget", 12)
    assert (len(server.requests), stored_grades(tmp_path / "v.db").count(None)) == (12, 13)
    replay(*flags, "--resume")
    assert None not in stored_grades(tmp_path / "v.db")
    with Store.open(tmp_path / "v.db") as store:
        counted = store.query("SELECT sum(flagged) FROM counts WHERE width = 5 AND community = ''")
        assert counted == store.query("SELECT sum(flagged) FROM verdicts")


def test_a_killed_replay_neither_overspends_nor_pays_twice(server, save, replay, tmp_path):
    flags = [save(*POSTS), "-o", tmp_path / "out.jsonl", "--reader", server.url, *EVERY_POST]
    flags += ["--reader-budget", 10, "--reader-parallel", 1]
    server.script = [*[graded(3)] * 4, HOLD]
    command = [sys.executable, "-m", "deadpan", "replay", "--model=fast", *map(str, flags)]
    with subprocess.Popen(command) as process:
        assert server.holding.wait(300)
        process.kill()
    replay(*flags, "--resume")
    found = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert (len(found), sum(map(has_grade, found))) == (24, 9)
    assert (len(server.posts), len(set(server.posts))) == (10, 9)


def test_python_shares_one_budget_and_warns_of_a_failure(server, save, monkeypatch):
    monkeypatch.setenv("DEADPAN_READER_KEY", "hush")
    monkeypatch.setenv("DEADPAN_READER", server.url)
    texts = [post["text"] for post in POSTS]
    plain = deadpan.Analyzer("fast").score_many(texts)
    assert not server.requests

    analyzer = deadpan.Analyzer("fast", reader=server.url, reader_budget=4)
    server.script = [Reply(403)]
    with pytest.warns(UserWarning, match="HTTP 403"):
        assert analyzer.score(texts[0]) == plain[0]
    time.sleep(analyzer.grader.caller.pause)
    verdicts = analyzer.score_many(texts)
    assert sum(grade_of(each) is not None for each in verdicts) == 3
    assert analyzer.sarcasm_rate(verdicts) == analyzer.sarcasm_rate(plain)
    assert server.requests[0]["headers"]["Authorization"] == "Bearer hush"

    replayed = deadpan.replay(save(*POSTS), model="fast", reader=server.url, reader_budget=2)
    assert sum(grade_of(each) is not None for each in replayed) == 2


def test_score_explains_the_grade_or_its_absence(server):
    flags = ("--reader", server.url, "--context", "How was work?")
    cleared = run("score", FORMS[1].format("form"), *flags).stdout
    assert "not flagged, by the reader's grade" in cleared
    assert "grade 0" in cleared
    assert server.seen[0]["parent"] == "How was work?"
    assert "not asked" in run("score", FORMS[3].format("form"), *flags).stdout
    server.script = [Reply(401)]
    failed = run("score", FORMS[1].format("form"), *flags, "--json")
    assert not has_grade(json.loads(failed.stdout))
    assert "HTTP 401" in failed.stderr


def test_evaluate_tells_a_good_reader_from_a_bad_one(server, save):
    path = save(*({**post, "label": "lovely" in post["text"]} for post in POSTS))
    flags = ("evaluate", path, "--reader", server.url, *EVERY_POST)
    report = json.loads(run(*flags, "--json").stdout)
    reader = report["reader"]
    alone, helped = (row["measures"] for row in reader["rows"])
    [gain] = (row["measures"] for row in reader["differences"])
    for name in ("flagged_precision", "flagged_recall"):
        assert alone[name]["value"] == report["rows"][0]["measures"][name]["value"]
        assert helped[name]["value"] == 1
        assert gain[name]["value"] == pytest.approx(1 - alone[name]["value"], abs=1e-3)
    assert (reader["calls"], reader["tokens"], reader["spoilt"]) == (24, 24 * 7, 0)
    assert "it helps on these" in run(*flags).stdout
    server.answer = lambda data: graded(0 if "lovely" in data["post"] else 3)
    assert "does harm" in run(*flags).stdout
    server.answer = lambda _: Reply(401)
    failed = run(*flags)
    assert "failed on 24" in failed.stdout
    assert "HTTP 401" in failed.stderr
