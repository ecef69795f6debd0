"""Tracks in real processes: on live services, and across Kafka."""

import json
import subprocess
import sys

import pytest

from tests.daemon.harness import ROOT, Daemon, tweet, tweet_deletion
from tests.kafka.conftest import broker, site  # noqa: F401
from tests.live.conftest import service  # noqa: F401
from tests.live.standins import Jetstream, X
from tests.web.client import ask

FLAGS = ("--model", "fast", "--role", "worker", "--role", "recorder", "--x-fetch-parents")
ACME = 'acme=acme OR "road runner"'


def tracks_of(daemon):
    return {
        key: json.loads(names) for key, names in daemon.query("SELECT id, tracks FROM verdicts")
    }


def rules(x):
    return {rule["tag"]: rule["value"] for rule in x.rules if rule["tag"].startswith("deadpan:")}


def test_a_live_daemon_follows_its_tracks(service, tmp_path):  # noqa: F811
    arguments = ("run", "--listen", service.listen, "--track", ACME, *FLAGS)
    daemon = Daemon(tmp_path / "data", *arguments, env=service.env)
    try:
        daemon.until(lambda: daemon.events("Listening"))
        unheard = service.post("The nougat is off.", streamed=False)
        service.post("A reply about nougat.", unheard)
        heard = service.post("The marzipan is late.")
        reply = service.post("Oh good, Acme again.", heard)
        daemon.until_stored(1)
        assert daemon.contexts() == {reply: ([heard], True)}
        assert service.asked(service.lookup_path) == []
        assert "The marzipan is late." in daemon.get("/?track=acme")[1]

        assert ask(f"{daemon.url}/tracks", {"name": "lifts", "query": "lift"}).status == 204
        if isinstance(service, X):
            wanted = {"deadpan:acme": '(acme OR "road runner")', "deadpan:lifts": "lift"}
            daemon.until(lambda: rules(service) == wanted)
        else:
            service.delete(heard)
            daemon.until(lambda: "marzipan" not in daemon.get("/?track=acme")[1])
        daemon.kill()
        daemon.start()
        daemon.until(lambda: daemon.events("Listening"))
        later = service.post("The lift, by Acme.")
        daemon.until_stored(2)
        assert tracks_of(daemon) == {reply: ["acme"], later: ["acme", "lifts"]}
        daemon.until(lambda: daemon.metric("track_posts_total", track="lifts") == 1)

        asked = {"posts": [{"text": "Love this lift /s", "context": ["It broke."]}, {"text": ""}]}
        first, second = json.loads(ask(f"{daemon.url}/api/v1/score", asked).text)["verdicts"]
        assert (first["sarcasm"]["flagged"], first["tracks"]) == (True, ["lifts"])
        assert (len(first["context"]["ids"]), second["status"]) == (1, "empty")
        assert daemon.terminate() == 0
    finally:
        daemon.kill()
    kept = b"".join(path.read_bytes() for path in daemon.folder.iterdir() if path.is_file())
    assert b"nougat" not in kept
    assert (b"marzipan" in kept) == isinstance(service, X)


@pytest.mark.kafka
def test_changes_and_removals_reach_separate_workers(site):  # noqa: F811
    workers = [site.start("one", "--track", ACME, roles=["worker"])]
    workers.append(site.start("two", roles=["worker"]))
    recorder = site.start("recorder", roles=["recorder"])

    def adopted(*names):
        for daemon in (*workers, recorder):
            daemon.until(
                lambda d=daemon: [e["tracks"] for e in d.events("Tracking")][-1:] == [[*names]]
            )

    adopted("acme")
    site.send([tweet(2, "Acme, of course.", 1), tweet(1, "The marzipan lift.")])
    recorder.until_stored(1)
    assert recorder.contexts() == {"2": (["1"], True)}
    recorder.until(lambda: "marzipan" in recorder.get("/?track=acme")[1])

    assert ask(f"{recorder.url}/tracks", {"name": "lifts", "query": "lift"}).status == 204
    adopted("acme", "lifts")
    site.send([tweet(3, "Another lift."), tweet(4, "Stairs."), tweet_deletion(1)])
    recorder.until_stored(2)
    recorder.until(lambda: "marzipan" not in recorder.get("/?track=acme")[1])
    assert tracks_of(recorder) == {"2": ["acme"], "3": ["lifts"]}

    edited = {"id": "3", "source": "twitter", "text": "Stairs.", "edited_at": "2024-01-01T00:00Z"}
    site.send([edited])
    recorder.until(lambda: tracks_of(recorder) == {"2": ["acme"]})


@pytest.mark.kafka
@pytest.mark.parametrize("service", [X, Jetstream], indirect=True)
def test_a_publisher_follows_the_installations_tracks(service, site, tmp_path, monkeypatch):  # noqa: F811
    daemon = site.start("daemon", "--track", ACME)
    daemon.until(lambda: daemon.events("Tracking"))
    for name, value in (service.env or {}).items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-m", "deadpan", "publish", *site.flags, "--x-fetch-parents"]
    command += ["--listen", service.listen, "--spool-dir", tmp_path / "spool"]
    with subprocess.Popen(command, cwd=ROOT) as publisher:
        try:
            daemon.until(lambda: service.listeners)
            service.post("No match.", service.post("Unheard.", streamed=False))
            reply = service.post("Acme again.")
            daemon.until_stored(1)
            assert tracks_of(daemon) == {reply: ["acme"]}
            assert service.asked(service.lookup_path) == []
            if isinstance(service, X):
                assert ask(f"{daemon.url}/tracks", {"name": "b", "query": "beep"}).status == 204
                daemon.until(lambda: rules(service).get("deadpan:b") == "beep")
        finally:
            publisher.kill()
