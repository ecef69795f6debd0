"""A Mastodon server's stream, which has no cursor. Its timelines give back what was missed."""

import logging
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from statistics import median_low
from typing import Any

from msgspec.structs import replace
from yarl import URL

from deadpan.errors import DeadpanError
from deadpan.records import Post
from deadpan.streams.formats import decode_message
from deadpan.streams.formats.fields import part
from deadpan.streams.sources.live.client import Client, Dropped, Refused
from deadpan.streams.sources.live.rates import Budget
from deadpan.streams.sources.live.service import LOOKUP_SECONDS, Hole, Outlet, Service
from deadpan.streams.sources.source import Record

_STREAMS = re.compile(r"public(:local|:remote)?|hashtag(:local)?")
_ERROR = re.compile(rb'\{\s*"error"\s*:.*?(?:"status"\s*:\s*(\d{3})|$)', re.DOTALL)
#: What a proxy answers that does not pass WebSockets on.
_NO_WEBSOCKETS = (200, 400, 404, 426)
#: Statuses are streamed a little out of order, so a hole is filled from among the latest.
_LATEST, _LATEST_SECONDS = 21, 60.0

logger = logging.getLogger(__name__)


class Mastodon(Service):
    """`address` is the server's, with `/tags/NAME` or `/public/local` for a narrower stream."""

    gather_seconds = 0.5
    valid_id = re.compile(r"\w{1,40}", re.ASCII)

    def __init__(self, address: URL, token: str | None, fetch: bool) -> None:
        self._server = address.origin()
        self._stream, self._tag = _chosen_stream(address)
        self._streaming = URL(named) if (named := address.query.get("streaming")) else None
        narrower = "" if self._stream == "public" else f" {self._stream} {self._tag or ''}".rstrip()
        self.name = f"mastodon {self._server.raw_authority}{narrower}"
        self.token = token
        self.token_advice = (
            "Make a token with the scope read:statuses under Preferences, Development on that "
            "server, and give it in DEADPAN_MASTODON_TOKEN or --mastodon-token-file."
        )
        self.connections = Budget(30, 60, burst=20)
        self.lookups = Budget(300, 300, burst=40)
        self.lookup_size = 20 if fetch else 0
        self._latest: deque[tuple[float, str]] = deque(maxlen=_LATEST)
        #: The first status of this connection, at which any hole ends.
        self._first: str | None = None

    async def stream(self, client: Client, outlet: Outlet) -> None:
        self._streaming = self._streaming or await self._find_streaming(client)
        if outlet.cursor.time is None:
            outlet.cursor = replace(outlet.cursor, id=await self._newest(client))
        url = _as_http(self._streaming).origin() / "api/v1/streaming"
        tag = {"tag": self._tag} if self._tag else {}
        try:
            async with client.messages(url.with_query(stream=self._stream, **tag)) as messages:
                await self._follow(messages, outlet)
        except Refused as refusal:
            if refusal.status not in _NO_WEBSOCKETS:
                raise
            async with client.lines((url / self._stream.replace(":", "/")) % tag) as lines:
                await self._follow(_events(lines), outlet)

    async def look_up(self, client: Client, ids: Sequence[str]) -> list[Record]:
        url, single = self._server / "api/v1/statuses", self.lookup_size == 1
        url, query = (url / ids[0], {}) if single else (url, {"id[]": ids})
        try:
            return self.decoded(await client.call(url, query, self.lookups, seconds=LOOKUP_SECONDS))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            if single:
                return []
            self.lookup_size = 1
            raise Dropped("before version 4.3, it gives one status at a time") from None

    async def fill(self, client: Client, outlet: Outlet, hole: Hole) -> Hole | None:
        if hole.after is None:
            raise Refused(404)
        page = await self._timeline(client, min_id=hole.after, limit="40")
        page.sort(key=lambda status: _order(str(status["id"])))
        dates: list[float] = []
        for status in page:
            records = self.decoded(status)
            dates += [each.created for each in records if isinstance(each, Post) and each.created]
            await outlet.deliver(records)
        last = str(page[-1]["id"]) if page else hole.after
        met = self._first is not None and _order(last) >= _order(self._first)
        if not met and _order(last) > _order(hole.after):
            # The median, since other servers' statuses may have any date.
            reached = max(hole.start, median_low(dates or [hole.start]))
            return Hole(min(reached, hole.end), hole.end, last)
        logger.info("Filled in, but for deletions and edits", extra={"input": self.name})
        # This has gone past the start of any later hole, as when connections kept breaking.
        holes = tuple(
            replace(each, after=max(each.after or last, last, key=_order))
            for each in outlet.cursor.holes
        )
        outlet.cursor = replace(outlet.cursor, holes=holes)
        if self._first is None:  # Or a quiet stream's next hole would bring all this again.
            outlet.cursor = replace(outlet.cursor, id=last)
        return None

    async def _follow(self, messages: AsyncIterator[bytes], outlet: Outlet) -> None:
        start, self._first, now = outlet.cursor, None, time.time()
        holes = (*start.holes, Hole(start.time, now, start.id)) if start.time else ()
        outlet.cursor = replace(start, time=now, holes=holes)
        outlet.connected()
        async for raw in messages:
            if error := _ERROR.match(raw):
                raise Refused(int(error[1] or 500))
            records = decode_message(raw, self.name) if raw else []
            await outlet.deliver(records)
            now, mark = time.time(), outlet.cursor.id
            # An edit may be of a status from any time.
            if records and isinstance(post := records[0], Post) and post.edited is None:
                self._first = self._first or post.id
                self._latest.append((now, post.id))
                ids = [each for heard, each in self._latest if now - heard < _LATEST_SECONDS]
                mark = sorted(ids, key=_order)[(len(ids) - 1) // 2]
            outlet.cursor = replace(outlet.cursor, time=now, id=mark)

    async def _find_streaming(self, client: Client) -> URL:
        """The token goes to the address that the server names only if that is its own."""
        try:
            instance = await client.call(self._server / "api/v2/instance", {}, self.lookups)
        except Refused as refusal:
            if not refusal.lasting:
                raise
            return self._server
        urls = part(instance, "configuration", "urls") if isinstance(instance, dict) else {}
        try:
            named = _as_http(URL(urls.get("streaming") or self._server))
        except (TypeError, ValueError):
            return self._server
        own = f".{named.host}".endswith(f".{self._server.host}")
        if not own or named.scheme not in ("https", self._server.scheme):
            raise DeadpanError(
                f"{self.name} streams from {named.raw_host!r:.100}, which is not its own or not "
                "encrypted. To send your token there, add ?streaming=wss://HOST to the address."
            )
        return named

    async def _newest(self, client: Client) -> str | None:
        """From where to fill a hole, should the stream end before its first status."""
        try:
            page = await self._timeline(client, limit="1")
        except Dropped:
            return None
        return str(page[0]["id"]) if page else "0"

    async def _timeline(self, client: Client, **query: str) -> list[dict[str, Any]]:
        _, _, scope = self._stream.partition(":")
        url = self._server / "api/v1/timelines" / (f"tag/{self._tag}" if self._tag else "public")
        page = await client.call(url, query | ({scope: "true"} if scope else {}), self.lookups)
        if not isinstance(page, list):
            raise Dropped("its timeline is no list")
        return [status for status in page if isinstance(status, dict) and "id" in status]


def _chosen_stream(address: URL) -> tuple[str, str | None]:
    """From the address of a timeline's page, or of the streaming API."""
    path = address.path.removeprefix("/api/v1/streaming").strip("/")
    stream, tag = address.query.get("stream") or path.replace("/", ":"), address.query.get("tag")
    if path.startswith("tags/"):
        stream, tag = "hashtag", path.removeprefix("tags/")
    stream = stream or ("hashtag" if tag else "public")
    tag = tag and tag.removeprefix("#")
    if not _STREAMS.fullmatch(stream) or stream.startswith("hashtag") != bool(tag):
        raise DeadpanError(
            "A Mastodon address is the server's, alone or with /public/local, /public/remote or "
            "/tags/NAME."
        )
    return stream, tag


def _as_http(url: URL) -> URL:
    return url.with_scheme(url.scheme.replace("ws", "http"))


def _order(status_id: str) -> tuple[int, str]:
    """Ids need not be numbers, but sort by length and then by letter."""
    return len(status_id), status_id


async def _events(lines: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Server-sent events, whose data is one line. Anything else is a heartbeat."""
    kind = b""
    async for line in lines:
        if line.startswith(b"event:"):
            kind = line
        elif line:
            yield kind + b"\n" + line + b"\n\n" if line.startswith(b"data:") else b""
