from contextlib import closing

import pytest

from deadpan.reader import calls
from tests.reader.server import Server


@pytest.fixture
def server():
    with closing(Server()) as serving:
        yield serving


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(calls, "_FIRST_PAUSE", 0.001)
