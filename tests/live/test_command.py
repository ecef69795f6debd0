"""`deadpan run --listen`, as a real process."""

import json
import random
import subprocess
import sys

import pytest

from tests.daemon.harness import ROOT, Daemon
from tests.live.standins import TOKEN, Jetstream, Mastodon, X

FLAGS = ("--model", "fast", "--role", "worker", "--role", "recorder", "--x-fetch-parents")
#: No test lasts so long, so each shows that no reply waits for it.
FLAGS += ("--parent-wait-seconds", 3600, "--log-level", "debug")


@pytest.fixture
def daemon(service, tmp_path):
    daemon = Daemon(tmp_path / "data", "run", "--listen", service.listen, *FLAGS, env=service.env)
    try:
        daemon.until(lambda: daemon.events("Listening"))
        yield daemon
    finally:
        daemon.kill()


def test_each_post_is_stored_once_with_its_context_through_every_fault(service, daemon):
    rng, parents, expected = random.Random(0), {}, {}

    def talk(count):
        for _ in range(count):
            parent = rng.choice([None, *list(parents)[-30:]])
            streamed = rng.random() < 0.7
            post_id = service.post(f"Oh good, delay number {len(parents)}.", parent, streamed)
            parents[post_id] = parent
            if streamed:
                expected[post_id] = ([each for each in (parents.get(parent), parent) if each], True)

    talk(100)
    service.drop()
    talk(100)
    daemon.until(lambda: len(daemon.events("Listening")) == 2)
    service.fail(service.stream_path, 429, 2, Retry_After=1)
    service.fail(service.lookup_path, 429, Retry_After=1)
    service.drop()
    talk(100)
    daemon.until(lambda: len(daemon.events("Listening")) == 3)
    talk(100)
    daemon.kill()
    talk(100)
    daemon.start()
    daemon.until(lambda: daemon.events("Listening"))
    talk(100)
    daemon.until_stored(len(expected))

    assert daemon.contexts() == expected
    assert daemon.query("SELECT count(*) FROM gaps") == [(0,)]
    assert daemon.query("SELECT count(*) FROM rejects") == [(0,)]
    daemon.until(daemon.healthy)
    assert daemon.metric("source_up") == 1
    shown = "".join(daemon.get(path)[1] for path in ("/", "/metrics", "/healthz"))
    assert daemon.terminate() == 0
    stored = b"".join(path.read_bytes() for path in daemon.folder.iterdir())
    assert TOKEN not in shown + daemon.log + stored.decode("latin-1")


@pytest.mark.parametrize("service", [Jetstream, Mastodon], indirect=True)
def test_edits_and_removals_reach_every_copy(service, daemon):
    edited, deleted = service.post("The first wording."), service.post("The code is marzipan.")
    fetched = service.post("The other code is nougat.", streamed=False, author="bo")
    orphan = service.post("An orphan.", service.post("Gone.", streamed=False)[:-1] + "x")
    for parent in (deleted, fetched):
        service.post("Oh, very secure.", parent)
    daemon.until_stored(5)
    assert daemon.contexts()[orphan] == ([], False)
    service.delete(deleted)
    if isinstance(service, Jetstream):
        service.delete_account("bo")
    else:
        service.delete(fetched)
    service.edit(edited, "The second wording.")
    daemon.until(lambda: daemon.query("SELECT 1 FROM verdicts WHERE text LIKE '%second%'"))
    assert daemon.terminate() == 0
    stored = b"".join(path.read_bytes() for path in daemon.folder.iterdir())
    assert daemon.stored() == 5
    assert b"marzipan" not in stored
    assert b"nougat" not in stored


@pytest.mark.parametrize("service", [Jetstream], indirect=True)
def test_an_expired_cursor_is_reported_and_the_rest_is_stored(service, daemon):
    service.post("First.")
    daemon.until_stored(1)
    daemon.kill()
    service.post("Lost.")
    service.floor = len(service.log)
    service.post("Kept.")
    daemon.start()
    daemon.until_stored(2)
    assert daemon.query("SELECT text FROM verdicts ORDER BY seq") == [("First.",), ("Kept.",)]
    assert daemon.query("SELECT kind, input FROM gaps") == [("expired", "bluesky")]
    assert daemon.metric("gaps_total", kind="expired") == 1


@pytest.mark.parametrize("service", [Mastodon, X], indirect=True)
def test_a_refused_token_gets_one_message(service, tmp_path):
    (tmp_path / "token").write_text("a-wrong-secret\n")
    command = [sys.executable, "-m", "deadpan", "run", "--listen", service.listen, *map(str, FLAGS)]
    command += [f"--{service.name}-token-file", tmp_path / "token"]
    command += ["--port", "0", "--data-dir", tmp_path / "data"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    *log, message = result.stderr.splitlines()
    assert result.returncode == 1
    assert "refused the token (401)" in message
    assert {json.loads(line)["level"] for line in log} == {"info"}
    assert "a-wrong-secret" not in result.stderr
