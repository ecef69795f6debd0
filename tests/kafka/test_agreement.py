"""The Python API, `replay`, the embedded daemon and Kafka agree on one awkward stream."""

import json
import random

import pytest

import deadpan
from tests.daemon.harness import Daemon, Threads, append, reddit, tweet
from tests.formats.samples import T0, plain
from tests.pipeline.interfaces import KEY, on_disk, stored
from tests.pipeline.lives import Lives

WEEK = 7 * 86_400


@pytest.fixture(autouse=True)
def one_key(monkeypatch):
    monkeypatch.setenv("DEADPAN_AUTHOR_KEY", KEY)


@pytest.fixture
def everywhere(either_site, replay, tmp_path):
    """Each interface's verdicts. Each gets its payloads from a call of its own."""

    def run(payloads, is_complete):
        for name in ("api", "replay", "embedded"):
            append(tmp_path / f"{name}.jsonl", payloads())
        embedded = Daemon(
            tmp_path / "embedded",
            *("run", tmp_path / "embedded.jsonl", "--model=fast", "--no-follow"),
            *("--role=worker", "--role=recorder"),
        )
        api = deadpan.replay(tmp_path / "api.jsonl", model="fast")
        output, database = tmp_path / "out" / "v.jsonl", tmp_path / "out" / "v.db"
        replay(tmp_path / "replay.jsonl", "--output", output, "--db", database)
        found = {
            "api": list(map(deadpan.as_dict, api)),
            "replay": list(map(json.loads, output.read_text().splitlines())),
            "replay --db": stored(database),
        }
        assert embedded.wait() == 0
        found["embedded"] = stored(embedded.database)

        either_site.send(payloads())
        kafka = either_site.start("kafka", "--parent-wait-seconds=5")
        kafka.until(lambda: kafka.stored() and is_complete(stored(kafka.database)))
        assert kafka.terminate() == 0
        return found | {"kafka": stored(kafka.database)}

    return run


@pytest.mark.filterwarnings("ignore:.* read = ")
def test_an_awkward_stream(everywhere):
    threads = Threads()
    ordinary = threads.more(80)
    odd = [
        tweet(1, "Nobody saw my parent", parent=999_999),
        tweet(2, "I answer myself", parent=2),
        tweet(3, "RT @ana: Not my words"),
        tweet(4, "Der Zug ist heute schon wieder nicht gekommen und niemand sagt uns warum."),
        tweet(5, "https://example.org/x"),
        tweet(6, "A reply from a slow clock", parent=7, created=T0 - 60),
        tweet(7, "R&amp;D was let go \ud83d\0"),
        tweet(8, "A reply after a long time", parent=7, created=T0 + WEEK + 1),
        reddit("t3_q", "A title"),
        reddit("t1_q1", "[removed]", "t3_q"),
        reddit("t1_q2", "What did it say", "t1_q1", "t3_q"),
        plain("7", "Another source has a seventh post", source="forum"),
        plain("u", "An undated reply", parent="7", source="forum"),
        {"id": "s", "response": "Oh, marvellous", "context": ["It rains", "It pours"]},
        {"limit": {"track": 5}},
        b"{not json",
    ]
    payloads = ordinary + odd + ordinary[::4]
    random.Random(0).shuffle(payloads)

    found = everywhere(lambda: payloads, lambda verdicts: len(verdicts) == 94)

    keyed = {name: {(v["source"], v["id"]): v for v in found[name]} for name in found}
    for name, verdicts in keyed.items():
        assert verdicts == keyed["api"], name
        assert len(found[name]) == 94
    contexts = {key: tuple(v["context"].values()) for key, v in keyed["api"].items()}
    assert threads.contexts().items() <= {key[1]: contexts[key] for key in contexts}.items()
    assert [contexts["twitter", n] for n in "1268"] == [
        *(([], False), ([], True), (["7"], True), ([], False))
    ]
    assert contexts["reddit", "t1_q2"] == (["t3_q"], False)
    assert contexts["forum", "u"] == (["7"], True)
    statuses = [keyed["api"]["twitter", n]["status"] for n in "345"]
    assert statuses == ["repost", "unsupported_language", "empty"]
    alone = deadpan.Analyzer("fast").score("Oh, marvellous", ["It rains", "It pours"])
    assert deadpan.as_dict(alone)["sarcasm"] == keyed["api"]["unknown", "s"]["sarcasm"]


def test_whole_lives_in_a_different_order_for_each(everywhere, tmp_path):
    lives = Lives(random.Random(0), 120)

    def is_complete(verdicts):
        found = {(v["source"], v["id"]): (v["text"], v["edited_at"]) for v in verdicts}
        return found == lives.outcomes

    found = everywhere(lives.shuffled, is_complete)

    for name, verdicts in found.items():
        assert lives.settled(verdicts) == lives.settled(found["api"]), name
        assert not lives.leaked(json.dumps(verdicts).encode()), name
    assert not lives.leaked(on_disk(tmp_path / "out") + on_disk(tmp_path / "embedded"))
