"""One call to the reader's endpoint.

A server's words may echo the key or a post, so none of them reaches a message or a log.
"""

import asyncio
import math
import os
import time
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from threading import Thread
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from deadpan.errors import DeadpanError
from deadpan.reader.failures import Failure
from deadpan.reader.questions import Question
from deadpan.settings.reader import SecondReader

T = TypeVar("T")

_PATH = "/chat/completions"
_ANSWER_BYTES = 1 << 20
_LONGEST_RETRY_AFTER = 3600.0
#: Parameters that some models refuse by name, each with what to send in its place.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": None, "response_format": None}
_ADVICE = {
    401: "Check the key in DEADPAN_READER_KEY or --reader-key-file.",
    402: "Check the account's credit.",
    403: "Check the key, and that it may use this model.",
    404: "Check --reader-model, and that --reader ends as the API's base does, often in /v1.",
    405: "Check that --reader ends as the API's base does, often in /v1.",
}


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    total_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class Client:
    """Calls run on a thread of their own, so that any of them can be timed out or abandoned.

    Raises `DeadpanError` for a wrong address or key. One thread may use it at a time.
    """

    def __init__(self, settings: SecondReader) -> None:
        self._url = _endpoint(settings.reader or "")
        #: The address as it may be shown: a path or a query can hold a secret.
        self.origin = str(self._url.origin())
        #: As the server has counted them.
        self.tokens = 0
        self._headers = _headers(settings.reader_key)
        self._timeout = settings.reader_timeout_seconds
        self._parameters: dict[str, Any] = {
            **({"model": settings.reader_model} if settings.reader_model else {}),
            "temperature": 0,
            "max_tokens": settings.reader_max_tokens,
        }
        self._refused: set[str] = set()
        self._accepted = False
        # Only through a tunnel: a proxy could read anything else.
        tunnelled = self._url.scheme == "https" and not proxy_bypass(self._url.host or "")
        self._proxy = getproxies().get("https") if tunnelled else None
        self._running: tuple[asyncio.AbstractEventLoop, Thread] | None = None
        self._session: aiohttp.ClientSession | None = None

    def ask(self, question: Question[T]) -> Future[T | Failure]:
        """Send exactly one request. The future is done within the time limit."""
        if self._running is None:
            loop = asyncio.new_event_loop()
            self._running = loop, Thread(target=loop.run_forever, name="reader-calls", daemon=True)
            self._running[1].start()
        return asyncio.run_coroutine_threadsafe(self._ask(question), self._running[0])

    def close(self) -> None:
        """Abandon the calls in hand. A later `ask` connects again."""
        if self._running is None:
            return
        (loop, thread), self._running = self._running, None
        asyncio.run_coroutine_threadsafe(self._disconnect(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()

    async def _disconnect(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        if self._session is not None:
            await self._session.close()
            self._session = None

    async def _ask(self, question: Question[T]) -> T | Failure:
        self._session = self._session or aiohttp.ClientSession(timeout=aiohttp.ClientTimeout())
        request = {**self._parameters, "response_format": question.response_format()}
        for name in self._refused:
            value = request.pop(name)
            if instead := _OPTIONAL[name]:
                request[instead] = value
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._session.post(
                    self._url,
                    json={**request, "messages": question.messages()},
                    headers=self._headers,
                    proxy=self._proxy,
                    allow_redirects=False,
                ) as response,
            ):
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _ANSWER_BYTES:
                        return Failure("error", "Its answer is longer than 1 MiB.")
        except aiohttp.ClientConnectorError as error:
            return Failure("unreachable", f"It cannot be reached: {_cause(error)}.")
        except TimeoutError:
            limit = f"{self._timeout:g} s (--reader-timeout-seconds)"
            return Failure("timeout", f"It gave no answer in {limit}.")
        except Exception as error:  # Whatever a server or a proxy does, it must stop no daemon.
            return Failure("error", f"The call broke off ({type(error).__name__}).")
        if response.status != 200:
            return self._failure(response, bytes(body), request)
        self._accepted = True
        return self._answer(question, bytes(body))

    def _failure(
        self, response: aiohttp.ClientResponse, body: bytes, request: dict[str, Any]
    ) -> Failure:
        status, wait = response.status, _seconds(response.headers.get("Retry-After", ""))
        said = f"It answered HTTP {status}"
        if status == 429:
            return Failure("rate_limited", f"{said}: its rate limit or quota is reached.", wait)
        if 300 <= status < 400:
            advice = "Redirects are not followed, so give --reader the final address."
            return Failure("refused", f"{said}. {advice}")
        if status in _ADVICE:
            return Failure("refused", f"{said}. {_ADVICE[status]}")
        if status not in (400, 413, 422):
            return Failure("error", f"{said}.", wait)
        # Once the parameters have passed, such a word can only be an echo of the request.
        for name in () if self._accepted else _OPTIONAL:
            if name in request and name.encode() in body:
                self._refused.add(name)
                return Failure("adapted", f"It does not take {name}, which is now left out.")
        return Failure("unusable", f"{said}. If it does for every post, check --reader-model.")

    def _answer(self, question: Question[T], body: bytes) -> T | Failure:
        try:
            completion = msgspec.json.decode(body, type=_Completion)
            choice = completion.choices[0]
        except (ValueError, msgspec.DecodeError, RecursionError, IndexError):
            return Failure("error", "Its answer is no chat completion. Check --reader.")
        self.tokens += max(0, (completion.usage and completion.usage.total_tokens) or 0)
        content = choice.message.content or ""
        if not isinstance(content, str):
            content = "".join(part.text for part in content if part.type == "text")
        if (answer := question.read(content)) is not None:
            return answer
        if choice.finish_reason == "length":
            return Failure("unusable", "Its answer was cut short. Raise --reader-max-tokens.")
        return Failure("unusable", "Its answer was not in the form that was asked for.")


def _endpoint(address: str) -> URL:
    try:
        url = URL(address.strip())
        (url.raw_host or "").encode("idna")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise DeadpanError(
            "--reader takes an address that begins with http:// or https://, such as "
            "http://localhost:8080/v1."
        )
    if url.user or url.password:
        raise DeadpanError(
            "--reader takes no name or password. Give the key in DEADPAN_READER_KEY or "
            "--reader-key-file."
        )
    base = url.path.rstrip("/") or "/v1"
    return url.with_path(base.removesuffix(_PATH) + _PATH).with_query(url.query)


def _headers(key: str | None) -> dict[str, str]:
    key = (key or "").strip().removeprefix("Bearer ")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise DeadpanError("The reader's key should be one word of ASCII, with nothing beside it.")
    return {"Authorization": f"Bearer {key}"} if key else {}


def _cause(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted (SSL_CERT_FILE can name your own authority)"
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS failed, so perhaps its address begins with http://"
    number = error.errno or 0
    return os.strerror(number).lower() if number > 0 else "its host was not found"


def _seconds(retry_after: str) -> float:
    """`Retry-After` is a number of seconds or a date."""
    seconds = 0.0
    try:
        seconds = float(retry_after)
    except ValueError:
        with suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)
