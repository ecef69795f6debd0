"""Real daemons, with a reader."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.daemon.harness import Daemon, append, tweet
from tests.kafka.conftest import mock_site  # noqa: F401
from tests.reader.server import HOLD, Reply, graded
from tests.reader.test_commands import POSTS

KEY = "the-readers-secret"
GRADED = "SELECT text, flagged FROM verdicts WHERE json_extract(members, '$.reader') IS NOT NULL"


@pytest.fixture
def start(tmp_path, server):
    daemons = []

    def run(*flags):
        arguments = ["run", tmp_path / "feed.jsonl", "--model=fast", "--reader", server.url]
        arguments += ["--reader-above=0", "--role=worker", "--role=recorder", "--log-level=debug"]
        daemons.append(
            Daemon(tmp_path / "data", *arguments, *flags, env={"DEADPAN_READER_KEY": KEY})
        )
        return daemons[-1]

    yield run
    for daemon in daemons:
        daemon.kill()


def until_graded(daemon, count):
    daemon.until(lambda: len(daemon.query(GRADED)) >= count)


def test_a_bad_reader_stalls_nothing_and_loses_nothing_across_a_kill(server, start, tmp_path):
    usual, server.answer = server.answer, lambda _: HOLD
    server.script = [Reply(500, KEY.encode()), Reply(429)]
    append(tmp_path / "feed.jsonl", POSTS[:10])
    daemon = start()
    daemon.until(server.holding.is_set)
    append(tmp_path / "feed.jsonl", POSTS[10:])
    daemon.until_stored(24)
    daemon.until(lambda: daemon.healthy() and daemon.metric("reader_waiting_posts") == 24)
    assert daemon.metric("reader_failing") == 1
    assert daemon.metric("reader_calls_total", outcome="rate_limited") == 1
    daemon.kill()

    server.answer = usual
    daemon.start()
    until_graded(daemon, 24)
    assert all(flagged == ("lovely" in text) for text, flagged in daemon.query(GRADED))
    daemon.until(lambda: daemon.metric("reader_flags_total") == 24)
    daemon.until(lambda: daemon.metric("reader_budget_calls") == 1000 - 27)
    assert daemon.metric("reader_tokens_total") == 24 * 7
    assert "grade 3 of 3" in daemon.get("/")[1]
    assert daemon.terminate() == 0
    assert KEY not in daemon.log
    assert "lovely" not in daemon.log


def test_the_budget_goes_to_the_highest_and_outlasts_a_restart(server, start, tmp_path):
    append(tmp_path / "feed.jsonl", POSTS)
    daemon = start("--no-follow", "--reader-budget=5")
    assert daemon.wait() == 0
    highest = daemon.query("SELECT text FROM verdicts ORDER BY score DESC, seq DESC LIMIT 5")
    assert {text for text, _ in daemon.query(GRADED)} == {text for (text,) in highest}
    assert start("--no-follow", "--reader-budget=7").wait() == 0
    assert (len(server.posts), len(set(server.posts))) == (7, 7)


def test_edits_and_removals_that_come_while_posts_wait(server, start, tmp_path):
    first = {"id": "1", "text": "What a lovely morning for it."}
    server.script = [HOLD]
    append(tmp_path / "feed.jsonl", [first])
    daemon = start()
    daemon.until(server.holding.is_set)
    secret = {"id": "2", "text": "The marzipan is in the safe."}
    append(
        tmp_path / "feed.jsonl", [secret, {"id": "3", "text": "Take it down.", "parent_id": "2"}]
    )
    daemon.until_stored(3)
    edit = {**first, "text": "It is a wet morning.", "edited_at": "2024-01-01T00:00:00Z"}
    append(tmp_path / "feed.jsonl", [edit, {"id": "2", "deleted": True}])
    daemon.until(lambda: daemon.query("SELECT 1 FROM verdicts WHERE erased"))

    # The first answer comes while the database is locked, and is about a version that is gone.
    with closing(sqlite3.connect(daemon.database, timeout=300)) as other:
        other.execute("BEGIN IMMEDIATE")
        server.release()
        daemon.until(lambda: daemon.metric("store_errors_total"))
    until_graded(daemon, 2)
    assert set(daemon.query(GRADED)) == {(edit["text"], 0), ("Take it down.", 0)}
    assert len(server.seen) == 3
    assert "marzipan" not in json.dumps(server.seen)


def test_a_post_that_always_fails_holds_up_no_other(server, start, tmp_path):
    server.answer = lambda data: Reply(400) if "great" in data["post"] else graded(1)
    append(tmp_path / "feed.jsonl", POSTS)
    daemon = start("--no-follow")
    assert daemon.wait() == 0
    assert len(daemon.query(GRADED)) == 18


def test_a_daemon_whose_input_ends_outwaits_a_passing_fault(server, start, tmp_path):
    server.script = [Reply(503)]
    append(tmp_path / "feed.jsonl", POSTS[:2])
    daemon = start("--no-follow")
    assert daemon.wait() == 0
    assert len(daemon.query(GRADED)) == 2


def test_a_recorder_grades_what_comes_through_kafka(server, mock_site):  # noqa: F811
    mock_site.send([tweet(1, "The lift is broken."), tweet(2, "What lovely news.", parent=1)])
    daemon = mock_site.start("daemon", "--reader", server.url, "--reader-above=0")
    until_graded(daemon, 2)
    assert set(daemon.query(GRADED)) == {("The lift is broken.", 0), ("What lovely news.", 1)}
