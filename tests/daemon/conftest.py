import pytest

from tests.daemon.harness import Daemon


@pytest.fixture
def start(tmp_path):
    daemons = []

    def start(*arguments, **options):
        daemons.append(Daemon(tmp_path / "data", *arguments, **options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.kill()


@pytest.fixture
def feed(tmp_path):
    path = tmp_path / "feed.jsonl"
    path.touch()
    return path
