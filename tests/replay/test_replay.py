"""The command's outputs, filters, resuming and workers."""

import csv
import json
import re
import signal
import subprocess
import sys

import pytest

from deadpan.engine import Engine
from deadpan.settings.scoring import Scoring
from deadpan.store import Store
from deadpan.streams.replay import survey, workers
from deadpan.streams.replay.linking import read_conversations
from tests.formats.samples import (
    T0,
    comment,
    deletion,
    lines,
    plain,
    sky_event,
    submission,
    tweet,
    tweet2,
)

COMMAND = [sys.executable, "-m", "deadpan", "replay", "--model", "fast"]
CHAIN = [plain(f"-{n}", f'Delay "{n}",\nhow nice', f"-{n - 1}", T0 + n) for n in range(300)]


def test_every_record_is_accounted_for(replay, save, tmp_path):
    records = [comment("a"), comment("a"), comment("b", "[removed]"), comment("c", ""), deletion(1)]
    path = save(lines(*records) + b"junk \xff\n")
    result = replay(path, "-o", tmp_path / "out.jsonl")
    counted = {name for name, count in result.account.items() if count == 1}
    assert counted == {"scored", "deleted", "empty", "repeats", "notices", "rejected"}
    assert json.loads((tmp_path / "out.rejects.jsonl").read_text()) == {
        "file": str(path),
        "line": 6,
        "reason": "expected a JSON object",
        "record": "junk \\xff",
    }


def test_rejects_are_kept_when_verdicts_go_to_standard_output(replay, save):
    path = save(lines(comment("a")) + b"junk\n")
    kept = {replay(path).stderr.split("The rejects are in ")[1].strip() for _ in range(2)}
    assert len(kept) == 2


def test_a_faulty_file_costs_no_other(replay, save):
    result = replay(save(b"Dear diary"), save(comment("a")), status=1)
    assert list(result.verdicts) == ["t1_a"]
    assert "Nothing in" in result.stderr


def test_a_failed_run_leaves_no_output(replay, save, tmp_path):
    replay(save(b"Dear diary"), "-o", tmp_path / "out.csv", status=1)
    assert "no file or folder" in replay(tmp_path / "absent", status=1).stderr
    assert not (tmp_path / "out.csv").exists()


def test_authors_are_hidden_and_controls_escaped(replay, save):
    result = replay(save(comment("a", "Fine \x9b31m\u2028\u202e day", author="marmaduke")))
    assert result.stdout.isascii()
    assert "marmaduke" not in result.stdout
    assert result.verdicts["t1_a"]["text"] == "Fine \x9b31m\u2028\u202e day"


def test_csv_keeps_formulas_as_text(replay, save, tmp_path):
    texts = ["=1+1 is two", " +1 from me", "-1 from me", "@ana hello", "\t=A1 again"]
    path = save(*(plain(f"={n}", text, community="=x") for n, text in enumerate(texts)))
    replay(path, "-o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts]
    assert (rows[0]["id"], rows[0]["community"]) == ("'=0", "'=x")
    assert float(rows[0]["score"]) == replay(path).verdicts["=0"]["sarcasm"]["score"]


def test_the_database_keeps_embedded_context(replay, save, tmp_path):
    path = save({"data": tweet2(2, parent=1), "includes": {"tweets": [tweet2(1, "Above")]}})
    assert replay(path, "-o", tmp_path / "out.db").stdout == ""
    with Store.open(tmp_path / "out.db") as store:
        assert (len(store), store.texts([("twitter", "1")])) == (1, {("twitter", "1"): "Above"})
    assert "already had verdicts" in replay(path, "--db", tmp_path / "out.db").stderr


@pytest.mark.parametrize("flag", ["--output", "--rejects", "--openmetrics", "--db"])
def test_no_file_is_damaged(replay, save, tmp_path, flag):
    path, precious = save(comment("a")), save(b"My thesis")
    (tmp_path / "alias").symlink_to(path)
    assert "also an input" in replay(path, flag, tmp_path / "alias", "--overwrite", status=1).stderr
    replay(path, flag, precious, status=1)
    assert "no writable folder" in replay(path, flag, precious / "inside", status=1).stderr
    assert (path.read_bytes(), precious.read_bytes()) == (lines(comment("a")), b"My thesis")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("content", [b"My thesis", b"My thesis\n", b'{"id":"a","text":"Hello"}'])
def test_resume_leaves_foreign_files_alone(replay, save, name, content):
    precious = save(content, name=name)
    assert "Cannot resume" in replay(save(plain("a")), "-o", precious, "--resume", status=1).stderr
    assert precious.read_bytes() == content


def test_overwrite(replay, save):
    old = save(b"Old " * 1000, name="out.jsonl")
    replay(save(plain("a")), "-o", old, "--overwrite")
    assert json.loads(old.read_text())["id"] == "a"


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_resume_from_any_byte(replay, save, tmp_path, name):
    save(*CHAIN[:20])
    output = tmp_path / name  # Inside the folder that is being read.
    replay(tmp_path, "-o", output)
    whole = output.read_bytes()
    for cut in [0, *range(400, len(whole), 397), len(whole) - 1, len(whole)]:
        output.write_bytes(whole[:cut])
        result = replay(tmp_path, "-o", output, "--resume")
        assert output.read_bytes() == whole
    assert result.account["resumed"] == 20


def test_resume_brings_both_outputs_level(replay, save, tmp_path):
    db, output, path = tmp_path / "out.db", tmp_path / "out.jsonl", save(*CHAIN)
    replay(save(*CHAIN[:100]), "--db", db)
    replay(save(*CHAIN[:200]), "-o", output)
    assert replay(path, "--db", db, "-o", output, "--resume").account["resumed"] == 100
    assert output.read_text() == replay(path).stdout
    with Store.open(db) as store:
        assert store.get([("unknown", "-100")])["unknown", "-100"].context.ids == ["-98", "-99"]
        assert len(store) == 300


def test_resume_refuses_another_model(replay, save, tmp_path):
    output, path = tmp_path / "out.jsonl", save(plain("a"))
    replay(path, "-o", output)
    output.write_text(output.read_text().replace('"model":"', '"model":"old'))
    assert "same --model" in replay(path, "-o", output, "--resume", status=1).stderr


def test_filters_change_no_verdict(replay, save):
    day = 86400
    path = save(
        submission(),
        *(comment(f"c{n}", at=T0 + n * day) for n in (1, 2, 3, 30)),
        comment("x", at=T0 + day, subreddit="cars"),
    )
    everything = replay(path).verdicts
    result = replay(path, "--community=r/Trains", "--since=2023-11-15", "--until=2023-11-16")
    assert result.verdicts == {name: everything[name] for name in ("t1_c1", "t1_c2")}
    assert result.account["filtered"] == 4


@pytest.mark.parametrize(
    "flags",
    [
        ["--since", "yesterday"],
        ["--since", "2024-01-02", "--until", "2024-01-01"],
        ["--resume"],
        ["--output", "out.xlsx"],
        ["--watch", "trains"],
    ],
)
def test_mistaken_flags(replay, save, flags):
    assert flags[0] in replay(save(plain("a")), *flags, status=2).stderr


def test_progress_shows_rate_and_time_left(replay, save):
    shown = replay(save(*CHAIN), "--progress").stderr
    assert "300/300 [" in shown
    assert "<00:00" in shown
    assert "posts/s" in shown


def test_helpers_give_the_same_verdicts_in_the_same_order(save, monkeypatch):
    scoring = Scoring(model="fast")
    engine = Engine.load(scoring)
    conversations = next(read_conversations([save(*CHAIN)]))
    shared = []
    submit = workers._Helpers.submit
    monkeypatch.setattr(
        workers._Helpers, "submit", lambda *given: shared.append(1) or submit(*given)
    )

    def until_shared():
        while len(shared) < 5:
            yield from (conversations[start : start + 8] for start in range(0, 64, 8))

    for batch, verdicts in workers.judge_batches(until_shared(), engine, scoring, 2):
        assert verdicts == engine.judge(batch)


def test_a_script_with_no_main_guard_may_use_workers(save):
    script = (
        "from deadpan.settings.scoring import Scoring\n"
        "from deadpan.streams.replay.scoring import replay_verdicts\n"
        "print(len(list(replay_verdicts('-', Scoring(model='fast'), workers=2))))\n"
    )
    command = [sys.executable, save(script.encode())]
    done = subprocess.run(command, input=lines(*CHAIN), capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"300\n", b"")


@pytest.mark.parametrize("stop", ["interrupt", "closed pipe"])
def test_stopping_is_quiet(save, stop):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    path = save(*(plain(number) for number in range(5000)))
    with subprocess.Popen(
        [*COMMAND, path, "--workers", "2"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as process:
        assert json.loads(process.stdout.readline())["id"] == "0"
        if stop == "interrupt":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        errors = process.stderr.read().decode()
    if stop == "interrupt":
        assert (process.returncode, "not reached" in errors) == (130, True)
    else:
        assert errors == ""


def test_keep_deleted_ignores_every_removal(replay, save, tmp_path):
    path = save(
        comment("a", "[deleted]"),
        comment("a", "Said and regretted"),
        comment("b", "Gone within a day", _meta={"was_deleted_later": True}),
        *(tweet2(1, "Deleted"), deletion(1), tweet2(2, parent=1)),
    )
    assert [each["text"] for each in replay(path).verdicts.values()].count("") == 3
    found = replay(path, "--keep-deleted", "--db", tmp_path / "out.db", "-o", "-").verdicts
    texts = {"t1_a": "Said and regretted", "t1_b": "Gone within a day", "1": "Deleted"}
    assert {name: found[name]["text"] for name in texts} == texts
    assert found["2"]["context"]["ids"] == ["1"]
    with Store.open(tmp_path / "out.db") as store:
        assert store.query("SELECT count(*) FROM verdicts WHERE text != ''") == [(4,)]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.db"])
def test_resume_takes_in_later_edits_and_removals(replay, save, tmp_path, name):
    first = save(*(plain(f"-{n}", f"The secret is {n}", at=T0) for n in range(4)), sky_event())
    later = save(
        plain("-1", "Nothing to see", at=T0, edited_at=T0 + 1),
        {"id": "-2", "deleted": True},
        sky_event(operation="delete"),
    )
    output = tmp_path / name
    replay(first, "-o", output)
    replay(first, later, "-o", output, "--resume")
    written = output.read_bytes()
    assert re.findall(rb"secret is (\d)|did:plc", written) in ([b"0", b"3"], [b"3", b"0"])
    assert written.count(b"Nothing to see") == 1
    assert replay(first, later, "-o", output, "--resume").account["resumed"] == 5


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("given", ["all the files", "only the new one"])
def test_a_resumed_file_is_erased_as_a_whole_run_would_be(replay, save, tmp_path, name, given):
    root = {"uri": "at://did:plc:ana/app.bsky.feed.post/k1"}
    first = save(
        plain("-1", "=He passed away,\nsadly", at=T0, votes=3),
        plain("2", "Said before", at=T0 + 1, author="bo", votes=4),
        plain("'3", "-Still here, he passed away", at=T0 + 2, author="cy", votes=5),
        plain("4", "", at=T0 + 3, author="cy"),
        sky_event(),
        sky_event("k2", reply={"parent": root, "root": root}) | {"did": "did:plc:ben"},
    )
    later = save(
        {"id": "-1", "deleted": True},
        {"author": "bo", "deleted": True},
        plain("4", "A caption at last", at=T0 + 3, author="cy", edited_at=T0 + 9),
        sky_event(operation="delete"),
    )
    output, whole, flags = tmp_path / name, tmp_path / f"whole-{name}", ["--keep-column=votes?"]
    replay(first, later, "-o", whole, *flags)
    replay(first, "-o", output, *flags)
    replay(*[first] * (given == "all the files"), later, "-o", output, "--resume", *flags)
    assert output.read_bytes() == whole.read_bytes()
    assert not re.search(b"sadly|Said before|did:plc:ana", output.read_bytes())


def test_resume_erases_a_retweet_of_a_removed_author(replay, save, tmp_path):
    retweet = tweet(2, "RT @ana: A secret", retweeted_status=tweet(1, "A secret"))
    first, output = save(retweet | {"user": {"id_str": "8"}}), tmp_path / "out.jsonl"
    replay(first, "-o", output)
    replay(first, save({"user_delete": {"id": 7}}), "-o", output, "--resume")
    assert json.loads(output.read_text())["text"] == ""


def test_an_edit_replaces_a_post_in_a_file_that_is_streamed_again(replay, save, monkeypatch):
    monkeypatch.setattr(survey, "SPOOLED_HEAD", 2)
    edits = [plain(n, "Edited", at=T0 + n, edited_at=T0 + 99) for n in (0, 5, 9)]
    result = replay(save(*(plain(n, at=T0 + n) for n in range(10))), save(*edits))
    assert list(result.verdicts) == list("0123456789")
    assert [n for n, each in result.verdicts.items() if each["text"] == "Edited"] == list("059")
    assert result.account["repeats"] == 3


def test_a_file_does_not_get_back_what_the_database_has_erased(replay, save, tmp_path):
    replay(save({"id": "a", "deleted": True}), "--db", tmp_path / "out.db")
    found = replay(save(plain("a"), plain("b")), "--db", tmp_path / "out.db", "-o", "-").verdicts
    assert [bool(each["text"]) for each in found.values()] == [False, True]
