"""`deadpan serve`: the page with no daemon."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import pytest

import deadpan
from tests.formats.samples import plain
from tests.pipeline.interfaces import run_daemon
from tests.web.client import ask

TOKEN = "a-token-of-enough-length"


@pytest.fixture
def old(tmp_path):
    packed = Path(__file__).parents[1] / "store/format_1/verdicts.db.gz"
    (tmp_path / "verdicts.db").write_bytes(gzip.decompress(packed.read_bytes()))
    return tmp_path / "verdicts.db"


def test_the_command_shows_a_database_of_the_first_release(old):
    command = [sys.executable, "-m", "deadpan", "serve", old, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stderr.readline())[0]
            assert "t1_b" in ask(f"{url}/?range=all&show=all").ids
            assert ask(f"{url}/feedback", {"id": "t1_b", "sarcastic": True}).status == 204
            assert ask(f"{url}/healthz").status == 200
        finally:
            process.terminate()
    assert process.returncode == 0


def test_it_has_the_daemons_guards(old):
    with deadpan.serve(old, token=TOKEN) as url:
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert (ask(url).status, ask(url, **bearer).status) == (401, 200)
    with deadpan.serve(old) as url:
        assert ask(url, Host="elsewhere.example").status in (400, 403, 421)
    with pytest.raises(deadpan.DeadpanError, match="token"), deadpan.serve(old, host="0.0.0.0"):
        pass


def test_it_shows_what_a_daemon_adds(tmp_path):
    run_daemon(tmp_path / "verdicts.db", [plain("1")])
    with deadpan.serve(tmp_path) as url:
        run_daemon(tmp_path / "verdicts.db", [plain("2"), {"id": "1", "deleted": True}])
        page = ask(f"{url}/?show=all")
    assert "2" in page.ids
    assert page.text.count("The bus came early") == 1


def test_a_missing_database_is_named_at_once(tmp_path):
    with pytest.raises(deadpan.DeadpanError, match="no database"), deadpan.serve(tmp_path / "x.db"):
        pass
