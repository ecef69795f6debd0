"""After each fault, SQLite holds exactly one verdict for each post, with the right context."""

import resource
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.daemon.faulty import HANGS, KILLS
from tests.daemon.harness import Threads, reddit, tweet
from tests.kafka.site import share_partitions

pytestmark = pytest.mark.kafka

#: Slow enough that a fault finds work in hand.
SLOW = {"FAULT_SECONDS_A_POST": "0.002"}


@pytest.fixture
def threads():
    return Threads()


def feed(site, threads, database, count=1500):
    """Send more, in any order, and return when it has begun to be stored."""
    before = database.stored()
    site.send(threads.more(count, shuffled=True))
    database.until_stored(before + 1)


def settle(site, threads, database):
    """Replies to what came before the fault show that the state has survived too."""
    site.send(threads.more(400, shuffled=True))
    database.until_stored(len(threads))
    assert database.contexts() == threads.contexts()


def test_kill_9_three_times(site, threads):
    daemon = site.start(env=SLOW | {"FAULT_SLOW_COORDINATOR": "1"})
    for _ in range(3):
        feed(site, threads, daemon)
        daemon.kill()
        daemon.start()
    settle(site, threads, daemon)


def test_sigterm_twice_drains_and_counts_nothing_twice(site, threads):
    daemon = site.start(env=SLOW)
    for _ in range(2):
        feed(site, threads, daemon, 2500)
        assert daemon.terminate() == 0
        assert daemon.stored() == len(site.read(site.topics.verdicts))
        daemon.start()
    settle(site, threads, daemon)
    assert len(site.read(site.topics.verdicts)) == len(threads)
    assert "unfinished" not in daemon.log


def test_a_worker_joins_and_the_first_is_killed(site, threads):
    recorder = site.start("recorder", roles=["recorder"])
    first = site.start("first", roles=["worker"], env=SLOW)
    feed(site, threads, recorder, 3000)
    second = site.start("second", roles=["worker"], env=SLOW)
    share_partitions(first, second)
    feed(site, threads, recorder)
    first.kill()
    settle(site, threads, recorder)


def test_a_frozen_worker_wakes_after_losing_its_partitions(site, threads):
    recorder = site.start("recorder", roles=["recorder"])
    first, second = (site.start(name, roles=["worker"], env=SLOW) for name in ("first", "second"))
    share_partitions(first, second)
    feed(site, threads, recorder)
    first.process.send_signal(signal.SIGSTOP)
    settle(site, threads, recorder)
    first.process.send_signal(signal.SIGCONT)
    assert second.terminate() == 0
    settle(site, threads, recorder)


def test_a_worker_loses_its_local_state_while_replies_wait(site, threads):
    recorder = site.start("recorder", roles=["recorder"])
    worker = site.start("worker", roles=["worker"], env=SLOW | {"FAULT_SHORT_RECOVERY": "1"})
    feed(site, threads, recorder)
    late, *early = threads.more(300)
    site.send([*early, tweet(2, "Waiting here.", parent=1)])
    worker.until(lambda: worker.metric("posts_total") >= 1500 and worker.metric("waiting_posts"))
    worker.kill()
    shutil.rmtree(worker.folder)
    worker.start()
    site.send([late, tweet(1, "Sorry to be late."), *threads.more(400)])
    recorder.until_stored(len(threads) + 2)
    assert recorder.contexts() == threads.contexts() | {"1": ([], True), "2": (["1"], True)}
    assert worker.events("Recovery ended early; repeating it")


def test_a_worker_returns_after_its_tombstones_may_have_expired(site, threads):
    recorder = site.start("recorder", roles=["recorder"])
    first = site.start("first", roles=["worker"], env={"FAULT_LONG_ABSENCE": "1"})
    settle(site, threads, recorder)
    assert first.terminate() == 0
    second = site.start("second", roles=["worker"])
    settle(site, threads, recorder)
    assert second.terminate() == 0
    first.start()
    settle(site, threads, recorder)
    assert first.events("Reading old thread state afresh")


def test_the_broker_is_down_at_start_and_later_restarts(site, broker, threads):
    site.send(threads.more(1500, shuffled=True))
    broker.kill()
    daemon = site.start("daemon", "--stall-seconds", 3, env=SLOW)
    daemon.until(lambda: "Cannot reach Kafka" in daemon.get("/healthz")[1])
    broker.start()
    daemon.until_stored(1)

    feed(site, threads, daemon)
    broker.kill()
    daemon.until(lambda: "worker: no progress" in daemon.get("/healthz")[1])
    broker.start()
    settle(site, threads, daemon)
    daemon.until(daemon.healthy)
    assert daemon.terminate() == 0


def test_failed_sends_and_a_passing_exception(site, threads, tmp_path):
    trigger = tmp_path / "raise once"
    trigger.touch()
    daemon = site.start(env={"FAULT_FAILING_SENDS": "1", "FAULT_ONCE": str(trigger)})
    feed(site, threads, daemon)
    daemon.until_stored(len(threads))
    assert "Cannot send" in daemon.log
    assert not trigger.exists()
    assert daemon.terminate() == 0
    shutil.rmtree(daemon.folder / "threads")  # So that the changelog must be whole.
    daemon.start()
    settle(site, threads, daemon)
    assert daemon.query("SELECT DISTINCT status FROM verdicts") == [("scored",)]


def test_a_broken_model_ends_the_worker_and_loses_nothing(site, threads, tmp_path):
    trigger = tmp_path / "raise always"
    trigger.touch()
    site.send(threads.more(500))
    daemon = site.start(env={"FAULT_WHILE": str(trigger)})
    assert daemon.wait() == 1
    assert "fails on every post" in daemon.log
    trigger.unlink()
    daemon.start()
    settle(site, threads, daemon)
    assert daemon.query("SELECT DISTINCT status FROM verdicts") == [("scored",)]


def test_a_post_that_kills_the_process(site, threads):
    site.send([*threads.more(200), tweet(1, f"This one {KILLS} it."), *threads.more(200)])
    daemon = site.start()
    for _ in range(6):
        daemon.until(lambda: daemon.process.poll() is not None or daemon.stored() == 401)
        if daemon.stored() == 401:
            break
        daemon.start()
    assert daemon.contexts() == threads.contexts() | {"1": ([], True)}
    assert daemon.query("SELECT id FROM verdicts WHERE status = 'failed'") == [("1",)]


def test_a_hung_worker_is_unhealthy_and_then_ends(site):
    worker = site.start("worker", "--stall-seconds", 3, roles=["worker"])
    worker.until(worker.healthy)
    site.send([tweet(1, f"This one {HANGS} it.")])
    worker.until(lambda: "no progress" in worker.get("/healthz")[1])
    assert worker.wait() == 1
    assert worker.events("The model has hung")


def test_the_recorder_is_killed_locked_out_and_short_of_disk(site, threads):
    recorder = site.start("recorder", "--stall-seconds", 2, roles=["recorder"])
    worker = site.start("worker", roles=["worker"], env=SLOW)
    feed(site, threads, recorder)
    recorder.kill()
    recorder.start()
    settle(site, threads, recorder)

    with closing(sqlite3.connect(recorder.database, timeout=60, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        site.send(threads.more(300))
        recorder.until(lambda: "locked" in recorder.get("/healthz")[1])
        recorder.until(lambda: recorder.metric("lag_seconds", stage="record") > 0)
    settle(site, threads, recorder)

    # No file may reach past this size, so SQLite's writes fail as they do on a full disk.
    limits = resource.prlimit(recorder.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(recorder.process.pid, resource.RLIMIT_FSIZE, (16384, limits[1]))
    site.send(threads.more(300))
    recorder.until(lambda: "disk is full" in recorder.get("/healthz")[1])
    resource.prlimit(recorder.process.pid, resource.RLIMIT_FSIZE, limits)
    settle(site, threads, recorder)
    recorder.until(recorder.healthy)

    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (16384, limits[1]))
    site.send(threads.more(500))
    assert worker.wait() == 1
    worker.start()
    settle(site, threads, recorder)


def test_overload_becomes_lag(site, threads):
    site.send(threads.more(30_000), key="one")
    worker = site.start("worker", roles=["worker"], env={"FAULT_SECONDS_A_POST": "0.005"})
    worker.until(
        lambda: worker.metric("posts_total") and not worker.metric("lag_messages", stage="intake")
    )
    worker.until(lambda: not worker.metric("lag_messages", stage="link"))
    assert worker.metric("lag_messages", stage="score") > 0
    assert worker.metric("lag_seconds", stage="score") > 0
    assert worker.samples("process_resident_memory_bytes")[0].value < 1 << 30
    assert worker.terminate() == 0
    assert "unfinished" not in worker.log


def test_a_wait_outlives_a_restart_and_then_ends(site):
    site.send([reddit("t1_b", "I agree with that.", "t3_late"), tweet(9, "Me too.", parent=8)])
    daemon = site.start()
    daemon.until(lambda: daemon.metric("waiting_posts") == 2)
    assert daemon.stored() == 0
    assert daemon.terminate() == 0

    site.send([reddit("t3_late", "Trains should run on time.")])
    daemon = site.start("daemon", "--parent-wait-seconds", 5)
    daemon.until_stored(3)

    assert daemon.contexts() == {
        "t3_late": ([], True),
        "t1_b": (["t3_late"], True),
        "9": ([], False),
    }
