"""Speaks HTTP and WebSocket to a service, and never follows it to another address.

No message here quotes a service's answer or a request's headers: either might hold a token.
"""

import asyncio
import ipaddress
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.sources.live.rates import Budget, asked_wait

MOST_BYTES = 16 * 2**20
_CONNECT_SECONDS = 15.0
_ERROR_BYTES = 4096
#: After a 429 that names no time.
_LIMITED_SECONDS = 60.0

Query = Mapping[str, str | Sequence[str]]


class Dropped(Exception):
    """A connection failed or ended. The message says how."""


class Refused(Dropped):
    """A service answered with an error, or with a redirect."""

    def __init__(self, status: int, body: bytes = b"", wait: float | None = None) -> None:
        phrase = next((each.phrase for each in HTTPStatus if each == status), "unknown")
        note = "; redirects are not followed" if 300 <= status < 400 else ""
        super().__init__(f"it answered {status} ({phrase}{note})")
        self.status = status
        self.body = body
        #: How long it asked to be left alone.
        self.wait = wait

    @property
    def lasting(self) -> bool:
        """Whether the same request would get the same answer later."""
        return self.status < 500 and self.status not in (408, 409, 420, 425, 429)


def is_loopback(url: URL) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(url.host or "").is_loopback
    return url.host == "localhost"


class Client:
    """An asynchronous context manager. Each request raises `Dropped` or `Refused`."""

    def __init__(self, token: str | None, silence: float) -> None:
        self._silence = silence
        # Not among the session's headers, which aiohttp also sends to a proxy, unencrypted.
        self._credentials = {"Authorization": f"Bearer {token}"} if token else {}
        self._session = aiohttp.ClientSession(
            headers={"User-Agent": "deadpan"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            middlewares=[_refuse_errors],
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(
        self, url: URL, query: Query, budget: Budget, *, body: Any = None, seconds: float = 15.0
    ) -> Any:
        """The JSON that a GET returns, or a POST of `body`. It waits its turn in `budget`."""
        await budget.spend()
        method, data = "GET" if body is None else "POST", bytearray()
        try:
            async with (
                _explained(seconds),
                self._session.request(
                    method,
                    url.update_query(query),
                    json=body,
                    headers=self._credentials,
                    proxy=_proxy(url),
                ) as response,
            ):
                budget.pause(asked_wait(response.headers) or 0)
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > MOST_BYTES:
                        raise Dropped("its answer is too large")
            return parse_json(bytes(data))
        except Refused as refusal:
            budget.pause(refusal.wait or (_LIMITED_SECONDS if refusal.status == 429 else 0))
            raise
        except UnreadableError:
            raise Dropped("its answer is not JSON") from None

    @asynccontextmanager
    async def lines(self, url: URL) -> AsyncIterator[AsyncIterator[bytes]]:
        """The whole lines of an endless response, blank ones too."""
        async with _explained(self._silence):
            response = await self._session.get(url, headers=self._credentials, proxy=_proxy(url))
        try:
            yield self._lines(response)
        finally:
            response.close()

    @asynccontextmanager
    async def messages(self, url: URL, *protocols: str) -> AsyncIterator[AsyncIterator[bytes]]:
        """A WebSocket's messages. A ping is answered, and given as an empty message."""
        async with _explained(self._silence):
            socket = await self._session.ws_connect(
                url,
                protocols=protocols,
                headers=self._credentials,
                autoping=False,
                max_msg_size=MOST_BYTES,
                timeout=aiohttp.ClientWSTimeout(ws_close=0.5),
                proxy=_proxy(url),
            )
        try:
            yield self._messages(socket)
        finally:
            await socket.close()

    async def _lines(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        rest = bytearray()
        while len(rest) < MOST_BYTES:
            async with _explained(self._silence):
                chunk = await response.content.readany()
            if not chunk:
                raise Dropped("it closed the connection")
            rest += chunk
            if b"\n" in chunk:
                *whole, rest = rest.split(b"\n")
                for line in whole:
                    yield bytes(line.rstrip(b"\r"))
        raise Dropped("it sent an endless line")

    async def _messages(self, socket: aiohttp.ClientWebSocketResponse) -> AsyncIterator[bytes]:
        kinds = aiohttp.WSMsgType
        while True:
            try:
                message = await socket.receive(self._silence)
                if message.type is kinds.PING:
                    await socket.pong(message.data)
            except (aiohttp.ClientError, OSError) as error:
                raise _dropped(error, self._silence) from None
            if message.type is kinds.TEXT:
                yield message.data.encode()
            elif message.type is kinds.BINARY:
                yield bytes(message.data)
            elif message.type in (kinds.PING, kinds.PONG):
                yield b""
            else:
                raise Dropped("it closed the connection")


async def _refuse_errors(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """It sees each response before aiohttp could follow a redirect, a WebSocket's too."""
    response = await send(request)
    if response.status < 300:
        return response
    body = b""
    try:
        while len(body) < _ERROR_BYTES and (chunk := await response.content.readany()):
            body += chunk
    finally:
        response.close()
    raise Refused(response.status, body, asked_wait(response.headers))


@asynccontextmanager
async def _explained(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except (aiohttp.ClientError, OSError) as error:
        raise _dropped(error, seconds) from None


def _dropped(error: Exception, seconds: float) -> Dropped:
    if isinstance(error, TimeoutError):
        return Dropped(f"it was silent for {seconds:g} s")
    if isinstance(error, aiohttp.WSServerHandshakeError):
        return Refused(error.status)
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return Dropped("its certificate is not trusted")
    if isinstance(error, aiohttp.ClientConnectorError):
        return Dropped(f"it cannot be reached ({error.strerror})")
    return Dropped(f"the connection broke ({type(error).__name__})")


def _proxy(url: URL) -> str | None:
    """aiohttp's own way to heed HTTPS_PROXY would also send the passwords in ~/.netrc."""
    if is_loopback(url) or proxy_bypass(url.host or ""):
        return None
    return getproxies().get(url.scheme)
