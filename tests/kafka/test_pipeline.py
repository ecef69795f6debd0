"""The real Faust worker, on the mock cluster and on Apache Kafka alike."""

import json
import subprocess
import sys
from contextlib import suppress

import msgspec
import pytest

from deadpan.store import Store
from tests.daemon.faulty import RAISES
from tests.daemon.harness import Threads, append, tweet, tweet_deletion


def bytes_under(folder):
    found = b""
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            found += path.read_bytes()
    return found


def test_a_disorderly_stream_gives_one_right_verdict_a_post(either_site):
    site, threads = either_site, Threads()
    payloads = threads.more(600, shuffled=True)
    site.send([*payloads[:300], b"\xff{not json", None, *payloads[300:], *payloads[::3]])
    site.send([tweet(1, f"This one {RAISES}."), tweet(2, "And its reply is fine.", parent=1)])
    secret = tweet(3, "The combination of the safe is marzipan.")
    site.send([secret, tweet_deletion(5), tweet(5, "Marzipan again.")], key="in order")
    daemon = site.start(env={"FAULT_FREQUENT_SCRUBS": "1"})

    daemon.until_stored(604)
    site.send([tweet_deletion(3)])
    daemon.until(lambda: daemon.query("SELECT count(*) FROM verdicts WHERE erased") == [(2,)])
    site.send([tweet(4, "You should delete that.", parent=3)])
    daemon.until_stored(605)

    odd = {"1": ([], True), "2": (["1"], True), "3": ([], True), "4": ([], False), "5": ([], True)}
    assert daemon.contexts() == threads.contexts() | odd
    assert daemon.query("SELECT id, score FROM verdicts WHERE status = 'failed'") == [("1", None)]
    daemon.until(lambda: daemon.metric("repeats_total") >= 200)
    daemon.until(lambda: daemon.metric("posts_total") >= 605 and daemon.metric("rejects_total"))
    daemon.until(lambda: daemon.healthy() and daemon.metric("lag_messages") == 0)
    daemon.until(lambda: b"marzipan" not in bytes_under(daemon.folder / "threads"))
    assert daemon.query("SELECT count(*) FROM calibrations") == [(1,)]
    assert daemon.terminate() == 0

    reject = site.read(site.topics.rejects)[0]
    assert reject.value() == b"\xff{not json"
    assert dict(reject.headers())["origin"].startswith(site.topics.inputs[0].encode())
    assert dict(reject.headers())["reason"]
    published = {message.key(): message.value() for message in site.read(site.topics.verdicts)}
    assert json.loads(published[b"2"])["context"] == {"ids": ["1"], "complete": True}
    assert published[b"3"] is None
    stored = daemon.database.read_bytes().lower()
    assert b"marzipan" not in stored
    assert b"someone" not in stored
    assert all(json.loads(line)["event"] for line in daemon.log.splitlines())
    assert RAISES not in daemon.log


def test_published_archives_give_replays_verdicts_across_a_kill(either_site, tmp_path, monkeypatch):
    site, threads = either_site, Threads()
    first, second = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    append(first, threads.more(400, shuffled=True))
    append(second, threads.more(400))
    monkeypatch.setenv("DEADPAN_AUTHOR_KEY", "the same for both")
    daemon = site.start(env={"FAULT_SECONDS_A_POST": "0.002", "FAULT_SLOW_COORDINATOR": "1"})

    assert site.publish(first).returncode == 0
    daemon.until_stored(1)
    daemon.kill()
    daemon.start()
    piped = site.publish("-", input=second.read_text())
    assert "400 messages" in piped.stderr
    daemon.until_stored(800)

    command = [sys.executable, "-m", "deadpan", "replay", "--model", "fast", first, second]
    replayed = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    with Store.open(daemon.database, read_only=True) as store:
        found = store.get(daemon.query("SELECT source, id FROM verdicts"))
    stored = {verdict.id: verdict for verdict in found.values()}
    assert len(replayed) == len(stored) == 800
    for expected in map(json.loads, replayed):
        found = msgspec.to_builtins(stored[expected["id"]])
        assert found.pop("sarcasm")["score"] == pytest.approx(
            expected.pop("sarcasm")["score"], abs=0.001
        )
        assert found == expected
