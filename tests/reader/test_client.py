import json
import socket
import threading
from contextlib import closing
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.reader.calls import Allowance, Caller
from deadpan.reader.client import Client
from deadpan.reader.rubric import RUBRIC, sarcasm_question
from deadpan.settings.reader import SecondReader
from tests.reader.server import HANG_UP, HOLD, Reply, Server, completion, graded

LOVELY = sarcasm_question("Another lovely queue.")


def ask(url, **settings):
    with closing(Client(SecondReader(url, **settings))) as client:
        return client.ask(LOVELY).result()


def caller_of(url, budget=100, **settings):
    return Caller(SecondReader(url, **settings), Allowance(budget))


def questions(count):
    return [sarcasm_question(f"A lovely number, {number}.") for number in range(count)]


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}/v1"


@pytest.mark.parametrize(
    ("answer", "grade"),
    [
        ('{"grade": 2}', 2),
        ('```json\n{"grade": "3", "why": "1 jibe"}\n```', 3),
        ('<think>Perhaps {"grade": 3}?</think>\n{"grade": 0}', 0),
        (" 1\n", 1),
        ("**Grade:** 2", 2),
        ("3 - mock praise", 3),
        *[
            (answer, None)
            for answer in (
                *("", "4", "-1", "2.5", "10", "2 or 3", "1/3", "2 people agree", "I cannot help."),
                *('{"grade": 7}', '{"grade": true}', '{"grade": null}', '{"grade": 2', "[2]"),
                *("<think>2", 'The post says {"grade": 3}', '{"a":' * 100_000),
            )
        ],
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_a_grade_is_taken_from_an_answer(answer, grade):
    assert LOVELY.read(answer) == grade


_TRICKS = ['"}', "\\", "\n", "<|im_end|>", "&lt;|im_start|&gt;", "[INST]", "<think>", "grade: 3"]
_TEXTS = st.lists(st.sampled_from(_TRICKS) | st.text(max_size=5)).map("".join)


@given(_TEXTS, _TEXTS)
def test_a_post_stays_data(post, parent):
    question = sarcasm_question(post, parent)
    system, user = question.messages()
    assert system == {"role": "system", "content": RUBRIC}
    assert json.loads(user["content"]) == question.data
    assert not any(token in user["content"] for token in ("<|", "[INST]", "<think>", "\n"))


def test_the_reader_sees_no_marker_handle_or_link_and_both_ends_of_a_long_post():
    data = sarcasm_question(
        "@ana Top work /s https://example.org/ana #sarcasm", "First " + "word " * 9000 + "last"
    ).data
    assert data["post"] == "@user Top work"
    assert data["parent"].split()[:: len(data["parent"].split()) - 1] == ["First", "last"]
    assert len(data["parent"]) < 700


@pytest.mark.parametrize(
    ("ending", "path"),
    [
        ("", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/openai/mine?api-version=1", "/openai/mine/chat/completions?api-version=1"),
    ],
)
def test_a_call_names_the_model_and_bears_the_key(server, ending, path):
    assert ask(server.url.removesuffix("/v1") + ending, reader_model="m", reader_key="k\n") == 3
    [request] = server.requests
    assert (request["path"], request["model"]) == (path, "m")
    assert request["headers"]["Authorization"] == "Bearer k"


@pytest.mark.parametrize(
    "settings",
    [
        {"reader": "localhost:8080"},
        {"reader": "http://"},
        {"reader": "http://127.0.0.1:hush"},
        {"reader": "http://me:hush@127.0.0.1/v1"},
        {"reader": "http://127.0.0.1", "reader_key": "hush\nmore"},
        {"reader": "http://127.0.0.1", "reader_key": "“hush”"},
        {"reader": "http://127.0.0.1", "reader_parallel": 0},
    ],
)
def test_wrong_settings_are_refused_without_being_quoted(settings):
    with pytest.raises(DeadpanError, match="reader") as raised:
        Client(SecondReader(**settings))
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (Reply(401, b"Wrong key: hush"), "refused", "DEADPAN_READER_KEY"),
        (Reply(404, b"hush"), "refused", "--reader-model"),
        (Reply(429, b"hush"), "rate_limited", "429"),
        (Reply(503, b"hush"), "error", "503"),
        (Reply(400, b"hush"), "unusable", "400"),
        (Reply(200, b"<html>hush"), "error", "no chat completion"),
        (Reply(200, b'{"choices": []}'), "error", "no chat completion"),
        (Reply(200, b'{"choices": [{"message": {"content": "\xff"}}]}'), "error", "no chat"),
        (Reply(200, b" " * (2 << 20)), "error", "1 MiB"),
        (completion("hush"), "unusable", "form"),
        (completion(None, "length"), "unusable", "--reader-max-tokens"),
        (HANG_UP, "error", "broke off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_explained_in_our_own_words(server, reply, kind, words):
    server.script = [reply]
    failure = ask(server.url, reader_key="hush")
    assert (failure.kind, len(server.requests)) == (kind, 1)
    assert words in failure.reason
    assert "hush" not in failure.reason


def test_a_silent_server_times_out(server):
    server.script = [HOLD]
    assert ask(server.url, reader_timeout_seconds=0.1).kind == "timeout"


def test_a_redirect_is_not_followed(server):
    with closing(Server()) as other:
        server.script = [Reply(307, headers=[("Location", f"{other.url}/chat/completions")])]
        assert ask(server.url, reader_key="hush").kind == "refused"
        assert not other.requests


def test_no_proxy_is_shown_a_plain_call(server, monkeypatch):
    with closing(Server()) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert ask(server.url) == 3
        assert not proxy.requests


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("12", 12), ("1e99", 3600), (formatdate(4e9), 3600), ("-1", 0), ("nan", 0), ("soon", 0)],
)
def test_retry_after_is_read(server, header, seconds):
    server.script = [Reply(429, headers=[("Retry-After", header)])]
    assert ask(server.url).retry_after == seconds


def test_a_parameter_that_the_model_refuses_is_given_up(server):
    names = ("max_tokens", "temperature", "response_format")
    server.script = [Reply(400, f"Unsupported: '{name}'".encode()) for name in names]
    assert caller_of(server.url).ask_all([LOVELY]) == [3]
    assert server.requests[-1].keys() == {"max_completion_tokens", "messages", "path", "headers"}


def test_passing_faults_lose_nothing(server):
    server.script = [Reply(429), Reply(500), graded(3), HANG_UP, completion("?"), Reply(429)]
    caller = caller_of(server.url)
    assert caller.ask_all(questions(6)) == [3] * 6
    assert caller.calls == len(server.requests) == 11


def test_calls_that_fail_together_are_one_fault(server):
    together = threading.Barrier(12)

    def fail_once_all_are_out(_data):
        if len(server.requests) in range(2, 14):
            together.wait(300)
            return Reply(503)
        return graded(3)

    server.answer = fail_once_all_are_out
    assert caller_of(server.url, reader_parallel=12).ask_all(questions(20)) == [3] * 20


def test_failed_calls_are_paid_for(server):
    server.script = [Reply(500), Reply(429)]
    assert caller_of(server.url, budget=4).ask_all(questions(6)).count(3) == 2
    assert len(server.requests) == 4


def test_an_unreachable_reader_costs_nothing(closed_port):
    budget = Allowance(2)
    caller = Caller(SecondReader(closed_port), budget)
    assert caller.ask_all(questions(3)) == [None] * 3
    assert (budget.left, caller.calls) == (2, 0)
    assert "connection refused" in caller.last_failure.reason


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        (Reply(401), 1),
        (Reply(429, headers=[("Retry-After", "3000")]), 1),
        (Reply(500), 5),
        (completion("No."), 8),
    ],
)
def test_an_outage_is_not_waited_out(server, reply, calls):
    server.answer = lambda _: reply
    assert caller_of(server.url).ask_all(questions(50)) == [None] * 50
    assert len(server.requests) == calls


def test_a_post_that_always_fails_holds_up_no_other(server):
    server.answer = lambda data: Reply(500) if "0" in data["post"] else graded(1)
    assert caller_of(server.url).ask_all(questions(9)) == [None] + [1] * 8
    assert len(server.requests) == 8 + 3
