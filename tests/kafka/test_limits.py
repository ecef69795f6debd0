"""Input that is too large, or too bad, for a worker to take as it comes."""

import random
import re
from pathlib import Path

import pytest

from tests.daemon.harness import Threads, tweet

pytestmark = pytest.mark.kafka


def peak_memory(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


def test_long_posts_are_taken_a_few_at_a_time(site):
    daemon = site.start()
    site.send([tweet(1, "To warm up.")])
    daemon.until_stored(1)
    before = peak_memory(daemon)

    # They compress so well that Kafka sends them all in one fetch. Retweets need no scoring.
    long = "Long. " * 33_000
    reposts = [
        {"id": f"r{n}", "text": long, "source": "twitter", "status": "repost", "type": "post"}
        for n in range(1000)
    ]
    site.send(reposts, partition=0, compression="zstd")
    daemon.until_stored(1001)

    assert peak_memory(daemon) - before < 150 << 20
    assert daemon.healthy()


def test_a_long_run_of_rejects_stops_the_worker_and_loses_nothing(site):
    site.send([b"date,price"] * 60, partition=0)
    daemon = site.start("daemon", "--max-rejects", 50)
    assert daemon.wait() == 1
    assert "Stopped after 60 rejects in a row" in daemon.log

    site.send(Threads().more(20), partition=0)
    daemon.start()
    daemon.until_stored(20)
    assert len(site.read(site.topics.rejects)) == 60


def test_a_post_too_large_for_a_ready_made_topic_is_a_gap_and_holds_nothing_up(site):
    site.create(site.topics.conversations)
    rng = random.Random(0)

    def noise():
        return "".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(190_000))

    posts = [tweet(1, noise()), tweet(2, noise(), parent=1), tweet(3, noise(), parent=2)]
    site.send([*posts, tweet(4, "A short one.")], partition=0)
    daemon = site.start()

    daemon.until(lambda: daemon.stored() == 3 and daemon.query("SELECT 1 FROM gaps"))
    ((kind, reason),) = daemon.query("SELECT kind, reason FROM gaps")
    assert kind == "oversized"
    assert f"max.message.bytes on {site.topics.conversations}" in reason
