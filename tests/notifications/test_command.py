"""From one command to a message, as real processes."""

import subprocess
import sys
import time

from tests.daemon.harness import PATIENCE, ROOT, Daemon, reddit
from tests.kafka.conftest import broker, either_site, mock_site, site  # noqa: F401
from tests.live.conftest import service  # noqa: F401
from tests.live.standins import Jetstream
from tests.notifications.webhook import SECRET, Webhook

FLAGS = ("--model", "fast", "--role", "worker", "--role", "recorder", "--log-level", "debug")
TRACKS = ("--track", 'acme=acme OR "road runner"', "--track", "anvils=anvil")


def test_one_command_stores_each_match_once_and_tells_of_its_spike(service, hook, tmp_path):  # noqa: F811
    expected, authors = [], iter(range(1, 10_000))

    def talk(count, *subjects):
        for _ in range(count):
            for subject in subjects or ("Acme", "The road runner"):
                text = f"{subject} is late for time {len(expected)}, @everyone."
                expected.append(service.post(text, author=str(next(authors))))
            service.post("Nothing of interest.", author=str(next(authors)))

    def listening(times=1):
        daemon.until(lambda: len(daemon.events("Listening")) == times)

    def restart():
        daemon.start()
        listening()

    hook.status = 503
    command = ("run", "--listen", service.listen, *TRACKS, "--notify", hook.address, *FLAGS)
    daemon = Daemon(tmp_path / "data", *command, env=service.env)
    try:
        listening()
        for service.age in range(7200, 0, -120):
            talk(1, "Acme", "The anvil")
        service.age = 0
        talk(10)
        service.drop()
        talk(10)
        listening(2)
        service.fail(service.stream_path, 429, 2, Retry_After=1)
        service.drop()
        talk(10)
        listening(3)
        daemon.until(lambda: daemon.events("A notification was not delivered"))
        talk(10)
        if isinstance(service, Jetstream):
            daemon.until_stored(len(expected))
        daemon.kill()
        if isinstance(service, Jetstream):  # The others have no cursor that expires.
            service.post("Acme, but lost.")
            service.floor = len(service.log)
        talk(10)
        hook.status = 200
        restart()
        daemon.until(lambda: hook.taken and not daemon.query("SELECT 1 FROM outbox"))
        daemon.kill()

        # The second track's message shows that the first has been looked at again.
        restart()
        talk(40, "Acme", "The anvil")
        daemon.until_stored(len(expected))
        daemon.until(lambda: daemon.events("Notified"))
        assert sorted(daemon.contexts()) == sorted(expected)
        shown = "".join(daemon.get(path)[1] for path in ("/", "/metrics", "/healthz"))
        assert daemon.metric("notifications_total") == 1
        link = hook.taken[1]["message"].split("On the page: ")[1].split()[0]
        quote = hook.taken[1]["message"].split("“")[1].split(",")[0]
        assert quote in daemon.get(link.removeprefix(daemon.url))[1]
        assert daemon.terminate() == 0
    finally:
        daemon.kill()
    assert hook.titles == ["acme: a spike in volume", "anvils: a spike in volume"]
    assert hook.taken[0]["message"].count("＠everyone") == 3
    gaps = [("expired",)] if isinstance(service, Jetstream) else []
    assert daemon.query("SELECT kind FROM gaps") == gaps
    stored = b"".join(path.read_bytes() for path in daemon.folder.iterdir() if path.is_file())
    assert SECRET not in shown + daemon.log + stored.decode("latin-1")


def test_an_outage_is_told_while_another_address_hangs(hook, tmp_path):
    with Jetstream() as jetstream, Webhook() as hanging:
        hanging.answering.clear()
        env = {"DEADPAN_NOTIFY": f"{hanging.address}?rto=3600 {hook.address}"}
        command = ("run", "--listen", jetstream.listen, "--notify-down-minutes", 0.1, *FLAGS)
        daemon = Daemon(tmp_path / "data", *command, env=env)
        try:
            daemon.until(lambda: daemon.events("Listening") and daemon.healthy())
            jetstream.down = 503
            jetstream.drop()
            daemon.until(lambda: hanging.attempts and "bluesky is down" in hook.titles)
            jetstream.down = None
            jetstream.post("Back again.")
            daemon.until_stored(1)
            assert daemon.terminate() == 0
        finally:
            daemon.kill()
    assert hook.titles.count("bluesky is down") == 1


def test_a_recorder_tells_of_a_spike_and_a_publisher_of_an_outage(either_site, hook, tmp_path):  # noqa: F811
    def send(times):
        posts = [
            reddit(f"t3_s{at}", "The train is late.", created=at, author=f"ana{at}") for at in times
        ]
        stored = daemon.stored()
        either_site.send(posts)
        daemon.until_stored(stored + len(posts))

    now = int(time.time())
    daemon = either_site.start("daemon", "--notify", hook.address)
    # Partitions keep no order among them, so each part is stored before the next is sent.
    send(range(now - 10_800, now - 7200, 120))
    send(range(now - 7200, now - 600, 120))
    send(range(now - 60, now))
    daemon.until(lambda: hook.taken)
    with Jetstream() as jetstream:
        jetstream.down = 503
        command = [sys.executable, "-m", "deadpan", "publish", *either_site.flags]
        command += ["--listen", jetstream.listen, "--spool-dir", tmp_path / "spool"]
        command += ["--notify", hook.address, "--notify-down-minutes", "0"]
        publisher = subprocess.Popen(command, cwd=ROOT)
        try:
            daemon.until(lambda: len(hook.taken) == 2)
            publisher.terminate()
            assert publisher.wait(PATIENCE) == 0
        finally:
            publisher.kill()
    assert hook.titles == ["All posts: a spike in volume", "bluesky is down"]
