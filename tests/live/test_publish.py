"""`deadpan publish --listen`, through a broker to a worker and a recorder."""

import subprocess
import sys

import pytest

from tests.daemon.harness import PATIENCE, ROOT
from tests.kafka.conftest import broker, either_site, mock_site, site  # noqa: F401
from tests.live.standins import Jetstream


@pytest.mark.parametrize("service", [Jetstream], indirect=True)
def test_a_killed_publisher_resumes_and_threads_are_spread(service, either_site, tmp_path):  # noqa: F811
    expected, publishers = {}, []

    def publish():
        command = [sys.executable, "-m", "deadpan", "publish", *either_site.flags]
        command += ["--listen", service.listen, "--spool-dir", tmp_path / "spool"]
        publishers.append(subprocess.Popen(command, cwd=ROOT))
        daemon.until(lambda: service.listeners)

    def talk():
        for number in range(20):
            root = service.post(f"The lift is broken, day {number}.", streamed=False)
            parent = service.post("Again?", root)
            expected[parent] = ([root], True)
            expected[service.post("Oh, splendid.", parent)] = ([root, parent], True)

    daemon = either_site.start()
    try:
        publish()
        talk()
        daemon.until_stored(len(expected))
        publishers[-1].kill()
        daemon.until(lambda: not service.listeners)
        talk()
        publish()
        daemon.until_stored(len(expected))
        assert daemon.contexts() == expected

        service.delete_account("ana")
        daemon.until(lambda: not daemon.query("SELECT 1 FROM verdicts WHERE text != ''"))
        publishers[-1].terminate()
        assert publishers[-1].wait(PATIENCE) == 0

        service.post("Lost.", author="bo")
        service.floor = len(service.log)
        service.post("Kept.", author="bo")
        publish()
        daemon.until(lambda: daemon.query("SELECT kind FROM gaps") == [("expired",)])
    finally:
        for publisher in publishers:
            publisher.kill()
            publisher.wait()
    linked = either_site.read(either_site.topics.posts)
    assert len({each.partition() for each in linked if b"splendid" in each.value()}) > 1
