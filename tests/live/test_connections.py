"""Each service's ways of failing, and of giving back what was missed."""

import asyncio
import time

import msgspec
import pytest
from multidict import CIMultiDict
from yarl import URL

from deadpan.errors import DeadpanError
from deadpan.metrics import Metrics
from deadpan.records import Reject
from deadpan.settings.listening import Listening
from deadpan.streams.sources.live import listener, rates, x
from deadpan.streams.sources.live.addresses import open_listeners
from deadpan.streams.sources.live.client import Client, Dropped
from deadpan.streams.sources.live.service import Cursor
from deadpan.streams.sources.spool import CURSOR
from tests.live.standins import TOKEN, Jetstream, Mastodon, X, iso


def only(*kinds):
    return pytest.mark.parametrize("service", kinds, indirect=True)


def posted(service, count):
    return {service.post(f"Delay number {n}.") for n in range(count)}


def test_silence_is_noticed_and_a_heartbeat_is_not_silence(service, hear):
    service.heartbeat_seconds = 0.05
    heard = hear(silence_seconds=1).connected()
    heard.context(service.post("First."))
    service.hang()
    missed = posted(service, 3)
    heard.until(lambda: "silent" in str(heard.listener.outage))
    heard.until(lambda: missed <= heard.posts.keys())
    assert len(service.asked(service.stream_path)) == 2
    assert not heard.gaps


def test_posts_are_had_though_the_stream_broke_before_its_first(service, hear):
    heard = hear().connected()
    heard.stop()
    missed = posted(service, 130)
    heard.start()
    heard.until(lambda: missed <= heard.posts.keys())
    assert not heard.gaps


def test_a_source_that_stays_down_is_a_problem_with_a_lag(service, hear, monkeypatch):
    monkeypatch.setattr(listener, "_ROUTINE_SECONDS", 0.1)
    heard = hear().connected()
    service.fail(service.stream_path, 503, Retry_After=1)
    service.drop()
    heard.until(lambda: "503" in str(heard.source.problems()))
    sample, name = heard.metrics.registry.get_sample_value, heard.listener.name
    assert sample("deadpan_source_up", {"input": name}) == 0
    assert sample("deadpan_lag_seconds", {"stage": name}) > 0
    heard.until(lambda: not heard.source.problems())
    assert sample("deadpan_source_disconnections_total", {"input": name}) == 1


def test_a_bad_message_costs_only_itself(service, hear):
    heard = hear().connected()
    for message in ("{oops", "[1, 2]", '{"payload": {"$type": 7, "seq": "x", "time": 3}}'):
        service.send(message)
    heard.context(service.post("Fine."))
    assert sum(isinstance(each, Reject) for each in heard.records) == 3
    assert len(service.asked(service.stream_path)) == 1


@only(Mastodon, X)
def test_a_hole_that_cannot_be_filled_is_a_gap(service, hear):
    heard = hear().connected()
    heard.context(service.post("First."))
    service.fail(service.fill_path, 403)
    service.drop()
    heard.until(lambda: heard.gaps)
    assert [(gap.kind, gap.input) for gap in heard.gaps] == [("disconnected", heard.listener.name)]


@only(Mastodon, X)
def test_a_hole_outlasts_a_rate_limit_and_a_restart(service, hear):
    heard = hear().connected()
    heard.context(service.post("First."))
    heard.stop()
    missed, asked = posted(service, 50), len(service.asked(service.fill_path))
    service.fail(service.fill_path, 429, Retry_After=900)
    heard.start()
    heard.until(lambda: len(service.asked(service.fill_path)) > asked)
    for post_id in posted(service, 30):
        heard.context(post_id)
    heard.stop()
    assert not missed & heard.posts.keys()
    heard.start()
    heard.until(lambda: missed <= heard.posts.keys())


@only(Mastodon)
def test_the_lag_falls_as_a_hole_is_filled(service, hear):
    heard = hear().connected()
    heard.stop()
    hour_ago = Cursor(time.time() - 3600, "0")
    heard.bookmarks[CURSOR + heard.listener.name] = msgspec.msgpack.encode(hour_ago)
    service.age = 1000
    posted(service, 5)
    service.fail(service.fill_path, None)
    service.fail(service.fill_path, 429, Retry_After=900)
    heard.start()
    heard.until(lambda: any(hole.after != "0" for hole in heard.listener.cursor.holes))
    stage = {"stage": heard.listener.name}
    assert 1000 <= heard.metrics.registry.get_sample_value("deadpan_lag_seconds", stage) < 1200


@only(Mastodon)
def test_an_outage_of_many_short_connections_is_fetched_once(service, hear):
    heard = hear().connected()
    first, missed = service.post("First."), set()
    heard.context(first)
    for _ in range(3):
        heard.stop()
        missed |= posted(service, 5)
        asked = len(service.asked(service.fill_path))
        service.fail(service.fill_path, 429, Retry_After=900)
        heard.start()
        heard.until(lambda asked=asked: len(service.asked(service.fill_path)) > asked)
    heard.stop()
    heard.start()
    heard.until(lambda: missed <= heard.posts.keys() and not heard.listener.cursor.holes)
    heard.stop()
    assert [each.id for each in heard.records] == [first, *sorted(missed)]


@only(Mastodon, X)
def test_a_token_that_is_revoked_later_stops_only_its_source(service, hear):
    heard = hear().connected()
    service.down = 401
    service.drop()
    heard.until(lambda: "refused the token" in str(heard.listener.outage))
    assert not heard.source.ended


@pytest.mark.parametrize("path", ["", "/subscribe"])
@only(Jetstream)
def test_an_expired_cursor_is_one_gap_and_the_rest_is_replayed(service, hear, path):
    heard = hear(listen=(service.listen + path,)).connected()
    first = service.post("First.")
    heard.context(first)
    heard.stop()
    posted(service, 5)
    service.floor, service.clock = len(service.log), 3600
    kept = posted(service, 5)
    heard.start()
    heard.until(lambda: kept <= heard.posts.keys())
    service.drop()
    last = service.post("Last.")
    heard.context(last)
    assert heard.posts.keys() == {first, *kept, last}
    (gap,) = heard.gaps
    assert (gap.kind, round((gap.end - gap.start) / 3600)) == ("expired", 1)


@only(Jetstream)
def test_a_cursor_from_another_archive_gives_way_to_its_time(service, hear):
    heard = hear().connected()
    for post_id in posted(service, 20):
        heard.context(post_id)
    heard.stop()
    del service.log[:]
    service.send(
        {"did": "did:plc:a", "time_us": int(time.time() - 3) * 10**6, "kind": "sync", "sync": {}}
    )
    missed = posted(service, 3)
    heard.start()
    heard.until(lambda: missed <= heard.posts.keys())


@only(Jetstream)
def test_a_slow_reader_is_cut_off_and_goes_on(service, hear):
    heard = hear().connected()
    service.send({"$type": "error", "error": "ConsumerTooSlow"})
    heard.context(service.post("Still here."))
    assert len(service.asked(service.stream_path)) == 2
    assert service.asked(service.stream_path)[0] == {"collections": "app.bsky.feed.post"}
    assert service.tokens_seen == {None}


@only(Mastodon)
def test_a_hashtag_over_server_sent_events(service, hear):
    service.down = 400
    heard = hear(listen=(f"{service.listen}/tags/trains",)).connected()
    first = service.post("First.")
    service.delete(first)
    heard.until(lambda: len(heard.records) == 2)
    assert (heard.records[0].id, heard.records[1].erases) == (first, first)
    assert service.asked("/api/v1/streaming/hashtag") == [{"tag": "trains"}]
    service.drop()
    heard.context(service.post("Second."))
    assert service.asked("/api/v1/timelines/tag/trains")


@only(Mastodon)
def test_the_token_goes_to_no_host_but_the_servers_own(service, hear):
    with Mastodon() as other:
        service.streaming_url = other.url.replace("http://127.0.0.1", "ws://localhost")
        with pytest.raises(DeadpanError, match="not its own"):
            hear().connected()
        assert other.requests == []
        heard = hear(listen=(f"{service.listen}?streaming={other.url}",))
        heard.until(lambda: other.listeners)


def test_a_proxy_is_not_shown_the_token(monkeypatch):
    asked = []

    async def refuse(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def ask():
        url = URL("https://mastodon.example")
        proxy = await asyncio.start_server(refuse, "127.0.0.1", 0)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        async with proxy, Client(TOKEN, 5) as client:
            call = client.call(url, {}, rates.Budget(2, 1, burst=1))
            for request in (
                call,
                client.lines(url).__aenter__(),
                client.messages(url).__aenter__(),
            ):
                with pytest.raises(Dropped):
                    await request

    asyncio.run(ask())
    assert [each.split()[:2] for each in asked] == [["CONNECT", "mastodon.example:443"]] * 3
    assert TOKEN not in "".join(asked)


@only(X)
def test_x_is_searched_no_further_back_than_allowed(service, hear):
    heard = hear(x_fill_minutes=0).connected()
    service.drop()
    heard.until(lambda: heard.gaps)
    assert "--x-fill-minutes" in heard.gaps[0].reason
    assert not service.asked(service.fill_path)


@only(X)
@pytest.mark.parametrize("heartbeats", [0, 3])
def test_x_is_searched_from_when_it_sent_the_last_post_however_late_that_is_read(
    service, hear, heartbeats, monkeypatch
):
    monkeypatch.setattr(x, "_IDLE_SECONDS", 60)
    monkeypatch.setattr(listener, "_CAUGHT_UP_SECONDS", 60)
    heard = hear().connected()
    service.age = 300
    heard.context(service.post("Held up behind a full spool."))
    lag = heard.metrics.registry.get_sample_value("deadpan_lag_seconds", {"stage": "x"})
    for message in [""] * heartbeats + ["{the last line"]:
        service.send(message)
    heard.until(lambda: isinstance(heard.records[-1], Reject))
    service.hang()
    service.age = 200
    missed = posted(service, 3)
    heard.stop()
    heard.start()
    heard.until(lambda: not heard.listener.outage and not heard.listener.cursor.holes)
    heard.stop()
    assert missed <= heard.posts.keys()
    assert lag == pytest.approx(300, abs=30)


@only(X)
def test_heartbeats_move_the_cursor_of_a_quiet_x(service, hear, monkeypatch):
    monkeypatch.setattr(x, "_IDLE_SECONDS", 0.02)
    service.heartbeat_seconds = 0.1
    heard = hear().connected()
    began = time.time()
    heard.until(lambda: heard.listener.cursor.time > began)
    assert len(service.asked(service.stream_path)) == 1


@only(X)
def test_xs_rules_follow_the_interest_and_spare_the_users_own(service, hear):
    class Rules:
        def __init__(self, **rules):
            self.rules = rules

        def wants(self, post):
            return True

        def x_rules(self):
            return self.rules

    def rules():
        return {rule["tag"]: rule["value"] for rule in service.rules}

    own, interest = rules(), Rules(acme="acme")
    heard = hear(interest=interest).connected()
    assert rules() == own | {"deadpan:acme": "acme"}
    interest.rules = {"acme": "anvil", "same": "lift OR train", "bad": "-"}
    heard.until(heard.source.problems)
    assert rules() == own | {"deadpan:acme": "anvil"}
    assert heard.source.problems() == ["X does not accept the rule for bad"]


@only(X)
def test_an_app_without_rules_is_told_so(service, hear):
    service.rules = []
    heard = hear()
    heard.until(lambda: "no rules" in heard.listener.outage.reason)


def test_x_backs_off_as_it_asks():
    network, http, limited = ([each.seconds(n) for n in (1, 2, 3, 99)] for each in x.X.backoffs)
    assert (network, http, limited) == (
        [0.25, 0.5, 0.75, 16],
        [5, 10, 20, 320],
        [60, 120, 240, 960],
    )


def test_a_budget_keeps_every_window_within_its_limit(monkeypatch):
    now, calls, budget = [1000.0], [], rates.Budget(300, 300, burst=40)
    monkeypatch.setattr(rates.time, "monotonic", lambda: now[0])
    for _ in range(1000):
        now[0] += budget.delay + 1e-6
        with pytest.raises(StopIteration):
            budget.spend().send(None)
        calls.append(now[0])
    assert calls[39] - calls[0] < 0.01
    assert all(300 < later - first < 350 for first, later in zip(calls, calls[300:], strict=False))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "Tue, 14 Nov 2023 22:14:20 GMT"}, 60),
        ({"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": iso(1_700_000_090)}, 90),
        ({"x-rate-limit-remaining": "0", "x-rate-limit-reset": "1700000500"}, 500),
        ({"x-rate-limit-remaining": "9", "x-rate-limit-reset": "1700000500"}, None),
        ({"RateLimit-Remaining": "0", "RateLimit-Reset": "9999999999"}, 3600),
        ({"Retry-After": "soon"}, None),
    ],
)
def test_each_way_to_ask_for_a_wait(headers, seconds, monkeypatch):
    monkeypatch.setattr(rates.time, "time", lambda: 1_700_000_000)
    assert rates.asked_wait(CIMultiDict(headers)) == seconds


@pytest.mark.parametrize(
    ("listen", "token", "message"),
    [
        ("blue", None, "takes bluesky, mastodon=URL or x"),
        ("reddit", None, "PRAW"),
        ("mastodon", None, "Name the server"),
        ("bluesky=", None, "takes an address"),
        ("bluesky=ftp://a.example", None, "takes an address"),
        ("bluesky=a.example:port", None, "takes an address"),
        ("bluesky bluesky=a.example", None, "twice"),
        ("x", None, "DEADPAN_X_TOKEN"),
        ("x", f"{TOKEN}\nmore", "holds a space"),
        ("x=http://a.example", TOKEN, "unencrypted"),
        ("mastodon=a.example?streaming=ws://b.example", TOKEN, "unencrypted"),
        (f"mastodon=a.example?access_token={TOKEN}", None, "holds a secret"),
        (f"mastodon=https://me:{TOKEN}@a.example", None, "holds a secret"),
        ("mastodon=a.example/@ana", TOKEN, "/tags/NAME"),
        ("mastodon=a.example mastodon=b.example", TOKEN, "HOST=TOKEN"),
    ],
)
def test_mistakes_are_explained_before_any_connection(listen, token, message):
    with pytest.raises(DeadpanError, match=message) as raised:
        open_listeners(Listening(tuple(listen.split()), token, token), Metrics())
    assert TOKEN not in str(raised.value)


@only(Mastodon)
def test_each_server_gets_its_own_token(service, hear):
    tokens = f"other.example=wrong\n{service.url.removeprefix('http://')}={TOKEN}\n"
    hear(mastodon_token=tokens).connected()
    assert service.tokens_seen == {f"Bearer {TOKEN}"}
