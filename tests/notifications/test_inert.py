"""What each of Apprise's services would really be sent."""

import email
import email.policy
import json
import re
import smtplib
from unittest.mock import MagicMock

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from deadpan.notifications.addresses import Address
from deadpan.notifications.inert import inert
from deadpan.notifications.messages import Message, Quote

LOUD = (
    "@everyone <!channel> <@1234> @room <at>Ana</at> *a* _b_ `c` ~~d~~ ||e|| <b>f</b> &lt; "
    "[g](https://cake.example/x) www.cake.example ana@cake.example #h :tada: /start {{DATE(0)}}"
)
ACTIVE = r"@\w|<[!@]|<at>|\*a|_b|`|~|\|\||<b>f|&lt;|\[g|cake\.example|://cake|#h|:tada|/start|{{"
MESSAGE = Message("volume", "Our spike", ["Up."], view={"track": "road_runner", "show": "all"})
PAGE = "https://deadpan.example"


def texts(value):
    if isinstance(value, dict | list):
        return [
            t
            for each in (value.values() if isinstance(value, dict) else value)
            for t in texts(each)
        ]
    return [value] if isinstance(value, str) else []


@pytest.fixture
def sent(monkeypatch):
    """The texts of the last request. Most of these services' hosts are fixed, so none is made."""
    last = []

    def send(_session, request, **_):
        last[:] = texts(json.loads(request.body or "{}"))
        response = requests.Response()
        response.status_code = 200
        answer = b'{"ok": true, "room_id": "!a:b", "user_id": "@a:b"}'
        response._content = b"ok" if "slack" in request.url else answer
        return response

    def sendmail(_from, _to, raw):
        mail = email.message_from_string(raw, policy=email.policy.default)
        last[:] = [part.get_content() for part in mail.walk() if not part.is_multipart()]
        return {}

    monkeypatch.setattr(requests.Session, "send", send)
    monkeypatch.setattr(smtplib, "SMTP", lambda *_, **__: MagicMock(sendmail=sendmail))
    return last


@pytest.mark.parametrize("form", ["", "&format=markdown", "&format=html", "&emojis=yes"])
@pytest.mark.parametrize(
    "url",
    [
        "slack://T1AAAAAAA/B1BBBBBBB/CCCCCCCCCCCCCCCCCCCCCCCC?blocks=no",
        "slack://T1AAAAAAA/B1BBBBBBB/CCCCCCCCCCCCCCCCCCCCCCCC?blocks=yes",
        f"discord://{'1' * 18}/{'t' * 64}?tts=no",
        "workflows://127.0.0.1/flow/signature?wrap=yes",
        "tgram://123456789:token/100?silent=no",
        "matrix://token@127.0.0.1/!a:b?discovery=no&e2ee=no",
        "mailto://127.0.0.1?from=a@example.org&to=b@example.org",
        "json://127.0.0.1/hook?method=post",
    ],
    ids=lambda url: url.partition(":")[0],
)
def test_a_quote_pings_formats_and_links_nothing(sent, url, form):
    Address(url + form, 1).send(MESSAGE, [Quote(LOUD, 0)], PAGE)
    [body] = [each for each in sent if "everyone" in each][:1]
    assert not re.search(ACTIVE, body)
    assert "🎉" not in body
    assert "DATE" in body
    if not form:
        assert f"{PAGE}/?track=road%5Frunner&show=all#posts" in body.replace("&amp;", "&")


@pytest.mark.parametrize(
    ("url", "limit"),
    [(f"discord://{'1' * 18}/{'t' * 64}", 2000), ("workflows://127.0.0.1/flow/signature", 1000)],
)
def test_a_long_message_keeps_its_quotes_and_link_within_the_limit(sent, url, limit):
    message = Message("digest", "A day", ["A track. " * 15] * 32, view={"show": "all"})
    Address(url, 1).send(message, [Quote("long " * 2000, 0)] * 3, PAGE)
    body = max(sent, key=len)
    assert len(body) <= limit
    assert body.count("“long") == 3
    assert f"{PAGE}/?show=all#posts" in body


def test_plain_words_are_left_alone():
    text = "Well... it's 3.5 hours late (again), at 12:30: R & D, and/or $5. Très bien! 👍"
    assert inert(text) == text


@settings(derandomize=True, deadline=None)
@given(st.text("a1.:/@<*_[&#\n\u202e\u200b\x1b。 ") | st.text())
def test_nothing_active_is_left(text):
    assert not re.search(r"[@<>*_`\[\]#\\\n\x1b\u202e]|\w[.:][a-z]|:/|&\w", inert(text))
