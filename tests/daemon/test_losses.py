"""The real command loses nothing from a pipe or a file, or else says so everywhere."""

import subprocess
import time
from threading import Thread

import pytest

from tests.daemon.harness import append, as_bytes, tweet, tweet_deletion

FLAGS = ("--model", "fast", "--role", "worker", "--role", "recorder")


def recent(*numbers):
    return [tweet(n, f"Oh good, delay number {n}.", created=time.time()) for n in numbers]


def on_disk(daemon):
    return b"".join(path.read_bytes() for path in daemon.folder.iterdir())


def test_a_stop_stores_all_that_a_pipe_took(start):
    daemon = start("run", "-", *FLAGS, stdin=subprocess.PIPE, env={"FAULT_SECONDS_A_POST": "3e-4"})
    daemon.process.stdin.write(b"".join(as_bytes(each) + b"\n" for each in recent(*range(1, 6001))))
    daemon.process.stdin.flush()
    assert daemon.terminate() == 0
    assert daemon.stored() == 6000
    assert not daemon.events("Input was lost")


def test_after_a_kill_the_spool_is_stored_and_erasure_reaches_it(start, feed):
    daemon = start("run", "-", *FLAGS, stdin=subprocess.PIPE, env={"FAULT_SECONDS_A_POST": "10"})
    payloads = [*recent(*range(2, 4001)), tweet(1, "The code is marzipan."), tweet_deletion(1)]
    payloads += recent(4001)
    daemon.process.stdin.write(b"".join(as_bytes(each) + b"\n" for each in payloads))
    daemon.process.stdin.flush()
    daemon.until(lambda: b"delay number 4001" in on_disk(daemon))
    daemon.until(lambda: daemon.metric("lag_seconds") > 0)
    daemon.kill()
    assert daemon.stored() == 0

    daemon = start("run", feed, *FLAGS, "--no-follow")
    assert daemon.wait() == 0
    assert daemon.stored() == 4001
    assert b"marzipan" not in on_disk(daemon)
    assert b"someone" not in on_disk(daemon)

    for _ in range(2):
        daemon = start("run", "-", *FLAGS, stdin=subprocess.PIPE)
        daemon.process.communicate(as_bytes(recent(1)[0]))
        assert daemon.query("SELECT kind, input FROM gaps") == [("stopped", "standard input")]


def test_a_stop_under_a_writer_that_never_pauses_is_a_gap(start):
    daemon = start("run", "-", *FLAGS, stdin=subprocess.PIPE)

    def flood():
        with pytest.raises(BrokenPipeError):  # noqa: PT012
            while True:
                daemon.process.stdin.raw.write(as_bytes(tweet(1, "Again.")) + b"\n")
                time.sleep(0.001)

    writer = Thread(target=flood)
    writer.start()
    daemon.until_stored(1)
    assert daemon.terminate() == 0
    writer.join()
    assert daemon.query("SELECT kind, input FROM gaps") == [("stopped", "standard input")]


def test_lost_and_unread_input_show_everywhere(start, feed):
    append(feed, recent(1, 2))
    daemon = start("run", feed, *FLAGS)
    daemon.until_stored(2)
    assert 'class="gap"' not in daemon.get("/?range=24h")[1]
    feed.write_bytes(b"")
    append(feed, recent(3))
    daemon.until(lambda: daemon.metric("gaps_total", kind="truncated") == 1)
    assert [event["input"] for event in daemon.events("Input was lost")] == [str(feed)]
    daemon.until(lambda: daemon.get("/?range=24h")[1].count('class="gap"') == 3)  # One a chart.
    assert str(feed) in daemon.get("/?range=24h")[1]

    feed.unlink()
    feed.symlink_to(feed)
    daemon.until(lambda: str(feed) in daemon.get("/healthz")[1])
    daemon.until(lambda: daemon.metric("lag_seconds") > 1)
    feed.unlink()
    append(feed, recent(4))
    daemon.until_stored(4)
    daemon.until(lambda: daemon.healthy() and daemon.metric("lag_seconds") == 0)


def test_a_long_run_of_rejects_stops_the_daemon_and_loses_nothing(start, feed):
    append(feed, [*recent(1), *[{"id": "2", "text": ["no"]}] * 2500, *recent(3)])
    daemon = start("run", feed, *FLAGS)
    assert daemon.wait() == 1
    assert "rejects in a row" in daemon.log
    assert "Traceback" not in daemon.log
    daemon = start("run", feed, *FLAGS, "--no-follow", "--max-rejects", 0)
    assert daemon.wait() == 0
    assert (daemon.stored(), daemon.query("SELECT count(*) FROM rejects")) == (2, [(2500,)])


def test_a_writer_may_number_each_rotation_from_one(start, feed):
    append(feed, [{"id": "1", "text": "The first file's post."}])
    daemon = start("run", feed, *FLAGS)
    daemon.until_stored(1)
    feed.rename(feed.with_suffix(".jsonl.1"))
    append(feed, [{"id": "1", "text": "Quite another post."}])
    daemon.until_stored(2)
    assert daemon.metric("repeats_total") == 0
