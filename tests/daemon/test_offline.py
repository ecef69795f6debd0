"""Under default settings nothing leaves the machine, and nothing is written to identify it."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from deadpan.paths import cache_folder
from tests.daemon.harness import ROOT, Threads, append
from tests.daemon.watched import SENT

WATCHED = [sys.executable, "-m", "tests.daemon.watched"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A new user, who has only Deadpan's own downloads."""
    downloads, home = cache_folder(), tmp_path / "home"
    for name in list(os.environ):
        if name.startswith(("XDG_", "ORT_")) or name in ("CI", "GITHUB_ACTIONS", "DO_NOT_TRACK"):
            monkeypatch.delenv(name)  # With some of these, a library keeps quiet of itself.
    (home / "tmp").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    cache = cache_folder()
    cache.rmdir()
    cache.symlink_to(downloads)
    return home


def written(home):
    return [name for _, _, names in os.walk(home) for name in names]


def peers(pid):
    """Where the process's sockets lead, native libraries' too. Only Linux tells."""
    own = set()
    for link in Path(f"/proc/{pid}/fd").glob("*"):
        with suppress(FileNotFoundError):
            own.add(str(link.readlink()))
    tables = (path for path in Path(f"/proc/{pid}/net").glob("[tu][cd]p*") if path.is_file())
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {row[2] for row in rows if f"socket:[{row[9]}]" in own and row[2].strip("0:")}


def test_the_daemon_keeps_to_itself(start, feed, home):
    append(feed, Threads().more(20))
    daemon = start("run", feed, module="tests.daemon.watched")
    seen = set()
    daemon.until(lambda: seen.update(peers(daemon.process.pid)) or daemon.stored() == 20)
    assert daemon.get("/")[0] == 200
    assert daemon.terminate() == 0
    assert not seen
    assert SENT not in daemon.log
    assert written(home) == ["author.key"]


def test_a_replay_keeps_to_itself(feed, home):
    append(feed, Threads().more(20))
    result = subprocess.run([*WATCHED, "replay", feed], capture_output=True, text=True, cwd=ROOT)
    assert len(result.stdout.splitlines()) == 20, result.stderr
    assert SENT not in result.stderr
    assert written(home) == ["author.key"]
