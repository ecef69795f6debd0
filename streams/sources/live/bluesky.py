"""Bluesky's Jetstream, which replays the last 36 hours from a cursor."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from yarl import URL

from deadpan.records import Gap
from deadpan.streams.formats import decode_message
from deadpan.streams.formats.fields import part
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.parsing import parse_json
from deadpan.streams.sources.live.client import Client, Dropped, Refused
from deadpan.streams.sources.live.rates import Budget
from deadpan.streams.sources.live.service import LOOKUP_SECONDS, Cursor, Outlet, Service
from deadpan.streams.sources.source import Record

JETSTREAM = URL("https://jetstream.us-east.bsky.network")
_PUBLIC_API = URL("https://public.api.bsky.app")
_METHOD = "network.bsky.jetstream.subscribeEvents"
_POSTS = "app.bsky.feed.post"
#: Servers see an event at slightly different times, so a time is resumed from a little before.
_OVERLAP_SECONDS = 5.0


class Bluesky(Service):
    """An address that ends in `/subscribe` speaks version 1, whose only cursor is a time."""

    name = "bluesky"
    valid_id = re.compile(
        rf"at://did:[a-z]{{1,10}}:[\w.:%-]{{0,80}}[\w.-]/{re.escape(_POSTS)}/\w[\w.~:-]{{0,30}}",
        re.ASCII,
    )

    def __init__(self, address: URL, api: URL | None, fetch: bool) -> None:
        base = address.path.rstrip("/")
        self._legacy = base.endswith("/subscribe")
        if not (self._legacy or base.endswith(_METHOD)):
            base = f"{base.removesuffix('/xrpc')}/xrpc/{_METHOD}"
        # With `kinds=commit`, the deletion of an account would go unheard.
        query = address.without_query_params("kinds", "cursor").query
        wanted = {"wantedCollections" if self._legacy else "collections": _POSTS}
        self._url = address.with_path(base).with_query(query).update_query(wanted)
        official = (address.host or "").endswith(".bsky.network")
        self._api = api or (_PUBLIC_API if official else address.origin())
        self.connections = Budget(60, 60, burst=20)
        self.lookups = Budget(3000, 300, burst=50)
        self.lookup_size = 25 if fetch else 0
        self._server = str(self._url.origin())
        #: Cursors that the server has turned down.
        self._refused: set[str] = set()

    async def stream(self, client: Client, outlet: Outlet) -> None:
        start = outlet.cursor
        marks = [start.id] if start.id and start.server == self._server and not self._legacy else []
        if start.time:
            marks.append(str(round((start.time - _OVERLAP_SECONDS) * 1e6)))
        mark = next((each for each in marks if each not in self._refused), None)
        try:
            await self._follow(client, outlet, mark, expired=bool(marks) and mark is None)
        except Refused as refusal:
            if mark is None or refusal.status != 400 or b"CursorTooOld" not in refusal.body:
                raise
            # A time that is too old is moved up to the oldest event, so the rest is still had.
            self._refused.add(mark)
            raise Dropped("the cursor has expired") from None

    async def look_up(self, client: Client, ids: Sequence[str]) -> list[Record]:
        url = self._api / "xrpc/app.bsky.feed.getPosts"
        answer = await client.call(url, {"uris": ids}, self.lookups, seconds=LOOKUP_SECONDS)
        return self.decoded(answer)

    async def _follow(
        self, client: Client, outlet: Outlet, mark: str | None, expired: bool
    ) -> None:
        url = self._url.update_query(cursor=mark) if mark else self._url
        async with client.messages(url, *(() if self._legacy else ("xrpc.v1.json",))) as messages:
            outlet.connected()
            resumed: Cursor | None = outlet.cursor
            if outlet.cursor.time is None:
                outlet.cursor = Cursor(time.time())
            async for raw in messages:
                if not raw:
                    continue
                try:
                    frame = parse_json(raw)
                except UnreadableError:
                    frame = None
                if not isinstance(frame, dict):
                    await outlet.deliver(decode_message(raw, self.name))
                    continue
                event = part(frame, "payload") or frame
                if frame.get("$type") == "error":
                    slow = frame.get("error") == "ConsumerTooSlow"
                    raise Dropped("it found Deadpan too slow" if slow else "it sent an error")
                if str(event.get("$type")).endswith("#info"):
                    if event.get("name") == "FutureCursor" and mark:
                        self._refused.add(mark)
                        raise Dropped("the cursor belongs to another server")
                    expired |= event.get("name") == "OutdatedCursor"
                    continue
                seq, sent = event.get("seq", event.get("cursor")), _time_of(event)
                if sent is not None:
                    here = Cursor(sent, str(seq) if type(seq) is int else None, self._server)
                    if resumed and (gap := self._gap(resumed, here, expired)):
                        outlet.report(gap)
                    if resumed:
                        self._refused.clear()
                    # A cursor is inclusive, so it may name an event that is not yet delivered.
                    outlet.cursor, resumed = here, None
                await outlet.deliver(self.decoded(frame, raw), sent)

    def _gap(self, resumed: Cursor, first: Cursor, expired: bool) -> Gap | None:
        """A whole replay begins with an event that has been seen. Some servers skip in silence."""
        if resumed.time is None or first.time is None:
            return None
        slack = 0 if self._refused else _OVERLAP_SECONDS
        follows = first.server == resumed.server and first.id == str(int(resumed.id or -2) + 1)
        skipped = resumed.server is not None and not follows and first.time > resumed.time + slack
        if not (expired or skipped):
            return None
        reason = "Jetstream no longer had these posts and deletions. It keeps 36 hours."
        return Gap("expired", self.name, reason, first.time, min(resumed.time, first.time))


def _time_of(event: Mapping[str, Any]) -> float | None:
    """When the server saw an event, which is what a cursor of time is compared with."""
    if type(micros := event.get("time_us")) is int and 0 < micros < 10**17:
        return micros / 1e6
    with suppress(TypeError, ValueError, KeyError):
        return datetime.fromisoformat(event.get("witnessed_at") or event["time"]).timestamp()
    return None
