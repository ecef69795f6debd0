import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import msgspec
import pytest
from msgspec.structs import replace

from deadpan import Analyzer
from deadpan.daemon.api_scoring import score
from deadpan.records import READER, UNTRACKED, Notice
from deadpan.store import grades
from deadpan.streams.formats.texts import conversation_of
from deadpan.streams.pipeline import scoring
from deadpan.tracks.matching import Tracks
from deadpan.web import api, api_shapes
from tests.store.samples import NOON, tag, verdict
from tests.web.client import ask

TOKEN = "a-token-for-the-tests"
SKY = "at://did:plc:ana/app.bsky.feed.post/1"


def call(url, body=None, **headers):
    answer = ask(url, body, **headers)
    assert answer.headers["Content-Type"] == "application/json"
    return answer.status, json.loads(answer.text)


def edited(original, minute, **changes):
    return replace(original, edited_at=f"2024-01-01T00:{minute:02}:00Z", **changes)


class Follower:
    """Keeps a copy of what it is given, as a user's program would."""

    def __init__(self, url, query=""):
        self.address, self.cursor, self.copy = f"{url}/api/v1/verdicts?limit=2&{query}", "", {}

    def take_page(self):
        status, page = call(f"{self.address}&after={self.cursor}")
        assert (status, len(page["verdicts"]) <= 2) == (200, True)
        self.copy |= zip(page["keys"], page["verdicts"], strict=True)
        self.cursor = page["cursor"]
        return page

    def catch_up(self):
        given, more = [], True
        while more:
            page = self.take_page()
            more = page["more"]
            given += [each["text"] for each in page["verdicts"]]
        return given


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer("fast")


@pytest.fixture
def judge(analyzer, tmp_path):
    with closing(scoring.Judge(analyzer.engine, tmp_path)) as judge:
        yield judge


def test_scores_are_those_of_the_python_api(start, judge, analyzer, store):
    url = start(scorer=lambda posts: score(posts, judge, Tracks()))
    posts = [{"text": f"Oh good, delay {n}.", "context": ["A.", "It is late."]} for n in range(70)]
    posts += [{"text": "He passed away.", "context": "Why?"}, {"text": "\0", "context": None}]
    expected = analyzer.score_many([p["text"] for p in posts], [p["context"] or () for p in posts])
    answer = {"verdicts": msgspec.to_builtins(expected)}
    assert call(f"{url}/api/v1/score", {"posts": posts}) == (200, answer)
    assert call(f"{url}/api/v1/score", {"posts": []}) == (200, {"verdicts": []})
    assert len(store) == 0


def test_scoring_gives_way_only_while_the_stream_has_work(judge, monkeypatch):
    rests = []
    monkeypatch.setattr(scoring.time, "sleep", rests.append)
    monkeypatch.setattr(scoring, "_BUSY_SECONDS", 3600)
    posts = [api_shapes.PostToScore("Fine.")] * 64 + [api_shapes.PostToScore("Long. " * 5000)] * 2
    assert list(map(len, score(posts, judge, Tracks()))) == [66]
    assert rests == []
    judge.judge([conversation_of("From the stream.", (), None)])
    assert list(map(len, score(posts, judge, Tracks()))) == [32, 32, 1, 1]
    assert len(rests) == 4


def test_a_queue_of_scoring_is_bounded_and_holds_up_nothing_else(start, monkeypatch):
    monkeypatch.setattr(api, "MOST_SCORING", 1)
    began, release = Event(), Event()

    def slow(_posts):
        began.set()
        release.wait()
        yield from ()

    url = start(scorer=slow)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(call, f"{url}/api/v1/score", {"posts": []})
        began.wait()
        second = ask(f"{url}/api/v1/score", {"posts": []})
        others = [ask(url + path).status for path in ("/", "/api/v1/verdicts", "/healthz")]
        release.set()
    assert (first.result()[0], second.status, second.headers["Retry-After"]) == (200, 429, "1")
    assert others == [200] * 3


JSON = {"Content_Type": "application/json"}


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "words"),
    [
        ("score", "{", JSON, 400, "Cannot read"),
        ("score", {"posts": [{"txt": "a"}]}, {}, 400, "txt"),
        ("score", {"posts": [{"text": 1}]}, {}, 400, "posts[0].text"),
        ("score", {"posts": [{"text": "a"}] * 1001}, {}, 400, "1000"),
        ("score", {"posts": [{"text": "a" * 40_001}]}, {}, 400, "40000"),
        ("score", " " * (2**21 + 1), JSON, 413, "2,097,152"),
        ("score", "{}", {}, 415, "application/json"),
        ("score", {"posts": []}, {"Origin": "https://other.example"}, 403, "Other sites"),
        ("score", None, {}, 405, "POST"),
        ("rates", None, {"Authorization": "Bearer wrong"}, 401, "Bearer"),
        ("openapi.json", None, {"Authorization": ""}, 401, "Bearer"),
        ("rates?from=soon", None, {}, 400, "Cannot read the time"),
        ("rates?q=a", None, {}, 400, "no parameter 'q'"),
        ("verdicts?track=a&track=b", None, {}, 400, "only once"),
        ("verdicts?limit=1001", None, {}, 400, "from 1 to 1000"),
        ("verdicts?after=x", None, {}, 400, "not a cursor"),
        ("verdicts?after=7-0", None, {}, 400, "another database"),
        ("nothing", None, {}, 404, "openapi.json"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_are_json(start, path, body, headers, status, words):
    url = start(TOKEN, scorer=lambda posts: iter(()))
    found, answer = call(
        f"{url}/api/v1/{path}", body, **{"Authorization": f"Bearer {TOKEN}"} | headers
    )
    assert (found, words in answer["error"]) == (status, True), answer


def test_a_process_says_which_role_it_lacks(start):
    url = start(database=None)
    assert call(f"{url}/api/v1/score", {"posts": []})[0] == call(f"{url}/api/v1/rates")[0] == 501


def test_edits_erasures_and_grades_come_again(start, store):
    sky = replace(verdict(SKY, "Sky.", source="bluesky"), url="https://bsky.app/x", tracks=["t"])
    a, b, c = (replace(verdict(n, n.upper(), score=0.9), tracks=["t"]) for n in "abc")
    store.add([sky, a, b, c, verdict("bot", "Bot.", status="bot")])
    url = start()
    follower, narrow = Follower(url), Follower(url, "track=t&show=sarcasm")
    assert follower.catch_up() == ["Sky.", "A", "B", "C", "Bot."]
    assert narrow.catch_up() == ["A", "B", "C"]
    assert follower.catch_up() == []

    store.erase([Notice("delete", "bluesky", SKY)])
    store.add([edited(a, 1, text="A2")])
    store.add([edited(a, 2, text="A3", tracks=["other"])])
    cleared = replace(b.sarcasm, flagged=False, members={"svm": 0.9, READER: 0.0})
    assert grades.write(store, replace(b, sarcasm=cleared))
    store.add([edited(c, 1, text="", status=UNTRACKED, tracks=[]), verdict("d", "D")])
    assert follower.catch_up() == ["", "B", "", "A3", "D"]
    assert narrow.catch_up() == ["", "", "", "B", ""]  # Once for each of the two edits.
    assert narrow.copy["reddit:a"]["status"] == UNTRACKED
    assert narrow.copy["reddit:b"]["sarcasm"]["flagged"] is False
    assert follower.copy.pop("reddit:c")["status"] == UNTRACKED

    fresh = Follower(url)
    assert fresh.catch_up() == ["", "B", "Bot.", "A3", "D"]
    assert fresh.copy == follower.copy
    assert not re.search("did:plc:ana|bsky.app", json.dumps(follower.copy))


def test_verdicts_and_rates_take_the_pages_filters(start, store):
    text = "Acme let go of him."
    tagged = replace(verdict("a", text, tags=[tag(text, "let go")], score=0.9), tracks=["acme"])
    store.add([verdict(str(n), at=NOON + 7200, source="twitter") for n in range(250)] + [tagged])
    url = start()
    filters = "track=acme source=Reddit topic=firing q=acme show=sarcasm to=2023-11-14T13:00"
    for query in filters.split():
        assert Follower(url, query).catch_up() == [text], query
    assert Follower(url, "range=1h").catch_up() == Follower(url, "q=%22go+let%22").catch_up() == []

    _, rates = call(f"{url}/api/v1/rates")
    assert [rates[name] for name in ("scored", "flagged", "negative", "euphemisms")] == [
        251,
        1,
        251,
        1,
    ]
    assert sum(period["scored"] for period in rates["periods"]) == 251
    assert [(track["name"], track["scored"]) for track in rates["tracks"]] == [("acme", 1)]
    assert call(f"{url}/api/v1/rates?track=acme")[1]["sarcasm"]["rate"] == 1


def test_the_schema_is_whole(start):
    _, schema = call(f"{start()}/api/v1/openapi.json")
    assert set(schema["paths"]) == {f"/api/v1/{name}" for name in ("score", "verdicts", "rates")}
    named = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(schema)))
    assert named == set(schema["components"]["schemas"])
    assert {"tracks", "url"} <= set(schema["components"]["schemas"]["Verdict"]["properties"])


def test_an_erasure_comes_even_if_the_range_has_moved_past_its_post(start, store, monkeypatch):
    store.add([verdict("a", "A")])
    follower = Follower(start(), "range=1h")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: NOON + 60)
        assert follower.catch_up() == ["A"]
    store.erase([Notice("delete", "reddit", "a")])
    assert follower.catch_up() == [""]


@pytest.mark.parametrize("query", ["q=refund", "track=t", ""])
@pytest.mark.parametrize("fate", ["erased", "withdrawn"])
def test_a_follower_that_is_behind_hears_what_became_of_an_edited_post(start, store, query, fate):
    posts = [replace(verdict(str(n), f"Refund {n}."), tracks=["t"]) for n in range(8)]
    store.add(posts)
    follower = Follower(start(), query)
    follower.take_page()
    store.add([edited(posts[0], 1, text="Refund now.")])
    follower.take_page()
    if fate == "erased":
        store.erase([Notice("delete", "reddit", "0")])
    else:
        store.add([edited(posts[0], 2, text="", status=UNTRACKED, tracks=[])])
    follower.catch_up()
    assert follower.copy["reddit:0"]["text"] == ""
