import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec.structs import replace as with_fields

from deadpan.lexicon_updater import cycle
from deadpan.lexicon_updater.discovery.opinions import with_opinions, worth_review
from deadpan.lexicon_updater.records import Opinion, Passage
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.lexicon_updater.worker import work
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.reader.calls import Allowance, Caller
from deadpan.settings.reader import SecondReader
from deadpan.store import Store
from deadpan.store.grades import DailyBudget
from tests.discovery.stream import SMALL, candidate, say, verdicts
from tests.reader.server import Server, completion

ANSWERS = {
    "zorp": {"fits": True, "meaning": " die\nin sleep "},
    "glim": {"fits": False, "meaning": "to shine"},
    "snarf": {"fits": True, "meaning": "\x1b[2J"},
}


@pytest.fixture
def server():
    server = Server()
    server.answer = lambda data: completion(json.dumps(ANSWERS[data["phrase"]]))
    yield server
    server.close()


def test_the_reader_sees_the_likely_ones_drafts_meanings_and_can_tip_one_in(server):
    scores = {"zorp": 0.4, "glim": 0.5, "snarf": 0.9, "unlikely": 0.1}
    caller = Caller(SecondReader(reader=server.url), Allowance(9))
    found = [candidate(phrase, score=score) for phrase, score in scores.items()]

    found = with_opinions(found, Lexicon.builtin(), 0.6, caller, {})

    assert server.seen[0]["examples"] == ["He snarf today"]
    assert [(each.opinion, each.meaning) for each in found] == [
        (Opinion(True, "die in sleep"), "die in sleep"),
        (Opinion(False, "to shine"), "die"),
        (Opinion(True), "die"),
        (None, "die"),
    ]
    assert [each.phrase for each in worth_review(found, 0.6)] == ["zorp", "snarf"]


def test_the_updater_asks_once_pays_from_the_days_budget_and_sends_no_removed_post(
    server, tmp_path, monkeypatch
):
    examples = [Passage(post, f"He zorp in {post}", 3, 7) for post in ("kept0", "removed")]
    found = [with_fields(candidate("zorp", score=0.9), examples=examples)]
    monkeypatch.setattr(cycle, "discover", lambda *_, **__: found)
    paths = tmp_path / "verdicts.db", tmp_path / "lexicon.db"
    always, once = replace(SMALL, discovery_minutes=0), SimpleNamespace(wait=lambda _: True)
    with Store.open(paths[0]) as store:
        for prefix in ("kept", "later"):
            store.add(verdicts(say("death", ["zorped"], 1, prefix)))
            work(*paths, (), always, once, SecondReader(reader=server.url))
        assert DailyBudget(store, 10).left() == 9

    database = LexiconDatabase(paths[1])
    assert database.stats().cycles == 2
    assert [data["examples"] for data in server.seen] == [["He zorp in kept0"]]
    assert Review(database).queue()[0].meaning == "die in sleep"
