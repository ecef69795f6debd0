import functools
import itertools
import json
import os
import re

import pytest
from click.testing import CliRunner
from hypothesis import settings

from deadpan.cli import cli
from deadpan.engine import Engine
from deadpan.models.text.spacy_model import fetch_english, has_english
from tests.formats.samples import lines

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

_load_once = functools.cache(Engine.load)


@pytest.fixture(scope="session", autouse=True)
def isolated_user(tmp_path_factory):
    """Keep the developer's own settings and author key out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DEADPAN_")]:
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def english():
    """spaCy's pipeline, which Deadpan downloads only when told to."""
    assert has_english() or fetch_english()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure, so that a missing tool cannot pass for a green run."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture
def save(tmp_path):
    """Write records, or bytes, to a new file."""
    numbers = itertools.count()

    def write(*content, name=None):
        path = tmp_path / (name or f"input{next(numbers)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content[0] if isinstance(content[0], bytes) else lines(*content))
        return path

    return write


@pytest.fixture
def replay(monkeypatch):
    """Run the command in this process. Every run is checked for an account that adds up."""
    monkeypatch.setattr(Engine, "load", _load_once)

    def run(*arguments, status=0):
        command = ["replay", "--model", "fast", *map(str, arguments)]
        result = CliRunner().invoke(cli, command, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        result.account = {}
        if found := re.search(r"^(\d+) read = (.*)$", result.stderr, re.MULTILINE):
            terms = (term.split(" ", 1) for term in found[2].split(" + "))
            result.account = {name: int(count) for count, name in terms}
            assert sum(result.account.values()) == int(found[1])
        if result.stdout.startswith("{") or not result.stdout:
            verdicts = [json.loads(line) for line in result.stdout.splitlines()]
            result.verdicts = {verdict["id"]: verdict for verdict in verdicts}
            assert len(result.verdicts) == len(verdicts)
        return result

    return run
