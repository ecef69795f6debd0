import json
import re
import threading
import time
from html import unescape
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from prometheus_client import CollectorRegistry, Counter

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.records import Day, Trend, Trends
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.records import Notice
from deadpan.settings.web import Web
from deadpan.web import pages
from deadpan.web.server import serve
from tests.store.samples import NOON, tag, verdict
from tests.web.client import ask

TOKEN = "a-token-for-the-tests"
FORM = "application/x-www-form-urlencoded"
LABEL = {"id": "1", "sarcastic": False}


@pytest.fixture(autouse=True)
def one_post(store):
    store.add([verdict("1", "A private remark.", score=0.9)])


def test_metrics_and_health(start):
    registry, problems = CollectorRegistry(), []
    Counter("deadpan_things", "Things.", registry=registry).inc(3)
    url = start(registry=registry, health=lambda: problems)
    assert "deadpan_things_total 3.0" in ask(f"{url}/metrics").text
    assert ask(f"{url}/healthz")[::2] == (200, '{"status": "ok"}')
    problems.append("The broker is down.")
    answer = ask(f"{url}/healthz")
    assert (answer.status, json.loads(answer.text)["problems"]) == (503, problems)


def test_a_slow_page_delays_neither_metrics_nor_health(start, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    def slow(*_):
        entered.set()
        release.wait(120)
        return ""

    monkeypatch.setattr(pages.Pages, "home", slow)
    url = start()
    reader = threading.Thread(target=ask, args=[url])
    reader.start()
    assert entered.wait(120)
    assert ask(f"{url}/metrics").status == ask(f"{url}/healthz").status == 200
    assert reader.is_alive()
    release.set()
    reader.join()


def test_a_process_without_posts_or_lexicon_says_so(start, tmp_path):
    url = start(database=None)
    assert "recorder" in ask(url).text
    assert "recorder" in ask(f"{url}/review").text
    assert ask(f"{url}/feedback", LABEL).status == 400
    later = tmp_path / "later.db"
    assert ask(start(database=later)).status == 503
    assert not later.exists()


def test_a_port_in_use_is_named(start):
    port = urlsplit(start()).port
    with (
        pytest.raises(DeadpanError, match=f"Port {port} is in use"),
        serve(Web(port=port), registry=CollectorRegistry(), health=list),
    ):
        pass


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Web(host="0.0.0.0", port=0), "needs a token"),
        (Web(host="", port=0), "needs a token"),
        (Web(host="::", port=0), "needs a token"),
        (Web(port=0, token="short"), "16 characters"),
    ],
)
def test_unsafe_settings_are_refused_before_binding(settings, message):
    with (
        pytest.raises(DeadpanError, match=message),
        serve(settings, registry=CollectorRegistry(), health=list),
    ):
        pass


@pytest.mark.parametrize("path", ["/", "/metrics", "/feedback.jsonl", "/review"])
def test_a_name_rebound_to_loopback_gets_nothing(start, path):
    url = start() + path
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", "["):
        assert ask(url, Host=host).status == 403
    for host in ("localhost:9000", "LOCALHOST", "[::1]:8400"):
        assert ask(url, Host=host).status == 200


def test_other_sites_can_link_but_neither_read_nor_post(start, store):
    url = start()
    assert ask(url, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert ask(url, Sec_Fetch_Site="same-site", Sec_Fetch_Dest="iframe").status == 403
    for foreign in (
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"},
    ):
        assert ask(f"{url}/feedback", LABEL, **foreign).status == 403
    assert ask(f"{url}/feedback", json.dumps(LABEL), Content_Type="text/plain").status == 415
    assert store.query("SELECT * FROM feedback") == []
    assert ask(f"{url}/feedback", LABEL, Origin=url).status == 204
    assert "default-src 'none'" in ask(url).headers["Content-Security-Policy"]


def test_a_token_guards_all_but_health(start):
    url = start(token=TOKEN, health=lambda: ["broker.internal is down"])
    for path in ("/", "/review", "/metrics", "/feedback.jsonl", "/arrived"):
        for offered in ("", f"Bearer {TOKEN}x", "Bearer é"):
            answer = ask(url + path, Authorization=offered)
            assert answer.status == 401
            assert "private" not in answer.text
    assert ask(f"{url}/feedback", LABEL).status == 401
    assert ask(f"{url}/healthz")[::2] == (503, '{"status": "failing"}')
    assert ask(url, Authorization=f"Bearer {TOKEN}", Host="deadpan.example").ids == ["1"]


@pytest.mark.parametrize(
    ("to", "lands"),
    [("/?topic=death", "/?topic=death"), ("//other.example", "/"), ("/?a\r\nb", "/")],
)
def test_signing_in_returns_only_to_the_page(start, to, lands):
    url = start(token=TOKEN)
    assert ask(f"{url}/sign-in", "token=wrong", Content_Type=FORM).status == 401
    answer = ask(f"{url}/sign-in", urlencode({"token": TOKEN, "to": to}), Content_Type=FORM)
    assert answer.headers["Location"] == lands
    cookie = answer.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    assert ask(url, Cookie=cookie.split(";")[0]).ids == ["1"]


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("from=yesterday", 400),
        ("from=2024-01-02&to=2024-01-01", 400),
        ("from=" + "9" * 5000, 400),
        ("range=2h", 400),
        ("kind=rude", 400),
        ("before=1", 400),
        ("from=0001-01-01&to=9999-12-31T23:59:59", 200),
        ("from=0001-01-01T00:00%2B23:00", 200),
        ("from=99999999999999999999", 200),
        ("to=1970-01-01", 200),
        ("before=999999999999999_999999999999999999", 200),
        ("phrase=%27%20OR%201=1--&topic=%00&community=%ff%22&source=%25", 200),
    ],
)
def test_odd_addresses_get_an_answer(start, query, status):
    url = start()
    assert ask(f"{url}/?{query}").status == status
    assert ask(f"{url}/arrived?{query}").status == (303 if status == 200 else status)


@pytest.mark.parametrize("body", ["", "[]", '{"id": 1}', '{"id": "absent", "sarcastic": true}'])
def test_bad_labels_are_refused(start, body):
    assert ask(f"{start()}/feedback", body, Content_Type="application/json").status == 400


def test_paging_shows_each_post_once(start, store):
    text = "They let go of him, and he passed away."
    tags = [tag(text, "let go"), tag(text, "passed away", "death")]
    store.add(
        verdict(f"p{n}", text, at=NOON + 1 + n // 7, score=0.9 * (n % 2), tags=tags * (n % 3 == 0))
        for n in range(90)
    )
    store.erase([Notice("delete", "reddit", "p1"), Notice("delete", "reddit", "p3")])
    url, link, seen = start(), "/", []
    while link:
        answer = ask(url + link)
        seen += answer.ids
        found = re.search(r'rel="next" href="([^"#]+)', answer.text)
        link = found and unescape(found[1])
    expected = [f"p{n}" for n in range(89, -1, -1) if (n % 2 or n % 3 == 0) and n not in (1, 3)]
    assert seen == [*expected, "1"]


def test_a_link_from_grafana_finds_the_posts_behind_a_spike(start, store):
    text = "He passed away."
    tags = [tag(text, "passed away", "death")]
    store.add([verdict(str(n), text, at=NOON + n * 3600, tags=tags) for n in (2, 3, 4)])
    url = start()
    # Backfilled history is at the posts' own dates.
    link = f"/arrived?from={(NOON + 10000) * 1000}&to={(NOON + 11000) * 1000}&topic=death"
    assert ask(url + ask(url + link).headers["Location"]).ids == ["3"]

    # A daemon that works through old posts shows them at the time of their arrival.
    store.query("UPDATE verdicts SET kept = 0, stored_at = 1800000000 WHERE id IN ('2', '3')")
    link = "/arrived?to=1800000010000&last=1m&topic=death&source=.*&community=a&community=other"
    assert ask(url + ask(url + link).headers["Location"]).ids == ["3", "2"]

    store.query("UPDATE verdicts SET stored_at = at + 1")
    link = f"/arrived?from={NOON * 1000}&to={(NOON + 43200) * 1000}"
    query = parse_qs(urlsplit(ask(url + link).headers["Location"]).query)
    assert query == {"from": ["2023-11-14T12:00:00Z"], "to": ["2023-11-15T00:00:00Z"]}


def test_a_live_stream_opens_on_its_last_day(start, store):
    store.add([verdict("now", at=time.time(), score=0.9)])
    url = start()
    assert ask(url).ids == ["now"]
    assert ask(f"{url}/?range=all").ids == ["now", "1"]


def test_the_review_page_shows_trends(start, tmp_path, monkeypatch):
    review = Review(LexiconDatabase(tmp_path / "lexicon.db"))
    days = [Day("2024-01-01", 3, 0.1, 4.0), Day("2024-01-02", 9, 0.3, 2.5)]
    trends = [
        Trend("let go", "firing", "rising", 9, 0.3, 0.1, 4.0, 4.0, days),
        Trend("unalive", "death", "harsher", 9, 0.1, 0.1, 2.5, 4.0, days),
    ]
    monkeypatch.setattr(review, "trends", lambda: Trends(trends, None))
    url = f"{start(review=review)}/review"
    assert re.findall(r'"figure">([^<]+)', ask(url).text) == ["10 → 30%", "4.0 → 2.5"]
    assert "let go" not in ask(f"{url}?topic=death").text


def test_a_query_that_runs_on_is_cut_short(start, monkeypatch):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    monkeypatch.setattr(pages, "QUERY_SECONDS", 0.05)
    monkeypatch.setattr(pages.extent, "resolve", lambda store, *_: store.query(endless))
    assert "took too long" in ask(start()).text


def test_a_label_goes_to_the_post_of_the_source_that_is_named(start, store):
    store.add([verdict("1", f"From the {source}", source=source) for source in ("forum", "shop")])
    url = start()
    assert ask(f"{url}/feedback", {"id": "1", "sarcastic": True}).status >= 400
    assert ask(f"{url}/feedback", {"id": "1", "source": "shop", "sarcastic": True}).status < 300
    assert json.loads(ask(f"{url}/feedback.jsonl").text)["response"] == "From the shop"
