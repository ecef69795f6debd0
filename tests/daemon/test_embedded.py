"""The embedded daemon, as a real process."""

import json
import os
import re
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from deadpan.cli import cli
from tests.daemon.faulty import RAISES
from tests.daemon.harness import ROOT, Threads, append, as_bytes, tweet, tweet_deletion
from tests.web.client import ask

FLAGS = ("--model", "fast", "--role", "worker", "--role", "recorder", "--parent-wait-seconds", 600)


def test_it_survives_kills_a_lock_and_a_full_disk(start, feed):
    threads = Threads()
    daemon = start("run", feed, *FLAGS, "--stall-seconds", 1, env={"FAULT_SECONDS_A_POST": "1e-4"})
    for stop in (daemon.kill, daemon.terminate):
        before = daemon.stored()
        append(feed, threads.more(2500, shuffled=True))
        daemon.until_stored(before + 1)
        assert not stop()
        daemon.start()
    daemon.until_stored(len(threads))

    with closing(sqlite3.connect(daemon.database, timeout=60, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        append(feed, threads.more(100))
        daemon.until(lambda: "locked" in daemon.get("/healthz")[1])
    daemon.until_stored(len(threads))

    if hasattr(resource, "prlimit"):  # Linux
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (16384, limits[1]))
        append(feed, threads.more(100))
        daemon.until(lambda: "disk is full" in daemon.get("/healthz")[1])
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        daemon.until_stored(len(threads))

    assert daemon.contexts() == threads.contexts()
    daemon.until(daemon.healthy)
    assert daemon.metric("repeats_total") == 0
    assert daemon.metric("store_errors_total") > 0

    second = start("run", feed, *FLAGS)
    assert second.wait() == 1
    assert "its own --data-dir" in second.log


def test_a_pipe_is_read_as_it_comes_and_to_its_end(start):
    daemon = start("run", "-", *FLAGS, "--watch", "r/Trains", stdin=subprocess.PIPE)

    def send(*payloads):
        daemon.process.stdin.write(b"".join(as_bytes(each) + b"\n" for each in payloads))
        daemon.process.stdin.flush()

    threads = Threads()
    payloads = threads.more(300)
    send(tweet(1, "The combination of the safe is marzipan."), *payloads, *payloads[:5], b"{oops}")
    daemon.until(lambda: daemon.metric("posts_total") == 301 and daemon.metric("rejects_total"))
    assert daemon.metric("repeats_total") == 5
    on_reddit = sum(post_id.startswith("t") for post_id in threads.contexts())
    assert daemon.metric("posts_total", source="reddit", community="trains") == on_reddit

    send(tweet_deletion(1), tweet(2, f"This one {RAISES}."), tweet(4, "An orphan.", parent=3))
    daemon.until(lambda: daemon.metric("notices_total", kind="delete"))
    stored = b"".join(path.read_bytes() for path in daemon.folder.iterdir())
    assert b"marzipan" not in stored
    assert b"someone" not in stored
    daemon.process.stdin.close()

    assert daemon.wait() == 0
    assert daemon.contexts() == threads.contexts() | {
        "1": ([], True),
        "2": ([], True),
        "4": ([], False),
    }
    assert daemon.query("SELECT id FROM verdicts WHERE status = 'failed'") == [("2",)]
    assert daemon.query("SELECT trim(raw, char(10)) FROM rejects") == [("{oops}",)]
    assert all(json.loads(line)["level"] for line in daemon.log.splitlines())
    assert RAISES not in daemon.log
    assert "oops" not in daemon.log


def test_verdicts_age_by_when_they_were_stored(start, feed):
    append(feed, [tweet(1, "From long ago.", created=1_200_000_000), tweet(2, "Stored long ago.")])
    append(feed, [b"{oops", tweet(3, "Stored just now.")])
    daemon = start("run", feed, *FLAGS, "--no-follow")
    assert daemon.wait() == 0
    with closing(sqlite3.connect(daemon.database)) as db, db:
        db.execute("UPDATE verdicts SET stored_at = stored_at - 31 * 86400 WHERE id = '2'")
        db.execute("UPDATE rejects SET stored_at = stored_at - 31 * 86400")

    daemon = start("run", feed, *FLAGS)
    daemon.until(lambda: not daemon.query("SELECT * FROM rejects"))
    assert daemon.contexts().keys() == {"1", "3"}


def test_the_demo_shows_verdicts_and_rates(start):
    daemon = start("demo", "--model", "fast", module="deadpan")
    daemon.url = daemon.until(lambda: re.search(r"(http://\S+)/metrics", daemon.log))[1]
    daemon.until(lambda: daemon.metric("posts_total") > 3000)

    assert daemon.metric("sarcasm_flagged_total", community="commuting") > 0
    for topic in ("firing", "lying", "stealing", "death"):
        assert daemon.metric("xphemisms_total", topic=topic, kind="euphemism") > 0
    assert daemon.get("/")[0] == 200
    assert daemon.terminate() == 0
    assert re.search(r"^0\.\d\d ", daemon.log, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "Name files to follow"),
        ("run a.jsonl --broker localhost:1", "not both"),
        ("run a.jsonl --role worker", "both worker and recorder"),
        ("run absent.jsonl", "no file or folder named absent.jsonl"),
        ("run --broker localhost", "HOST:PORT"),
        ("run --broker localhost:1 --namespace a/b", "cannot name a topic"),
        ("run --broker localhost:1 --input-topic deadpan.verdicts", "cannot be an --input-topic"),
        ("run --broker localhost:1 --sasl-user me", "DEADPAN_SASL_PASSWORD"),
        ("run --broker localhost:1 --kafka-ca absent.pem", "Cannot use absent.pem"),
        ("run a.jsonl --state-days 3", "--state-days"),
        ("publish a.jsonl", "Name the broker"),
        ("publish --broker localhost:1", "Name files"),
        ("publish absent.jsonl --broker localhost:1", "no file or folder"),
    ],
)
def test_mistakes_are_explained_before_anything_starts(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(cli, arguments.split())
    assert result.exit_code != 0
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_labels_given_in_the_demo_outlast_it(tmp_path):
    command = [sys.executable, "-m", "deadpan", "demo", "--quiet", "--model=fast", "--port=0"]
    env = {**os.environ, "XDG_STATE_HOME": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env, cwd=ROOT) as demo:
        try:
            url = demo.stdout.readline().split()[-1]
            while not (shown := ask(url).ids):
                time.sleep(0.1)
            assert ask(f"{url}feedback", {"id": shown[0], "sarcastic": True}).status == 204
        finally:
            demo.terminate()
        kept = Path(demo.stdout.read().split()[-1])
    assert json.loads(kept.read_text())["id"] == shown[0]
