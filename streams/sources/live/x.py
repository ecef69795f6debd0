"""X's filtered stream, which has no cursor. Its search gives back what was missed."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from yarl import URL

from deadpan.records import Gap, Post, format_time
from deadpan.streams.formats import decode_message
from deadpan.streams.formats.fields import part, parts
from deadpan.streams.sources.live.client import Client, Dropped, Query, Refused
from deadpan.streams.sources.live.rates import Backoff, Budget
from deadpan.streams.sources.live.service import LOOKUP_SECONDS, Hole, Interest, Outlet, Service
from deadpan.streams.sources.source import Record

API = URL("https://api.x.com")
_STREAM = "2/tweets/search/stream"
_FIELDS = "author_id,conversation_id,created_at,lang,note_tweet,referenced_tweets"
#: Marks the rules that are Deadpan's to change.
_TAG = "deadpan:"
#: Posts reach the stream up to this long after they are made.
_DELAY_SECONDS = 30.0
#: A line that had to be waited for this long was in no backlog.
_IDLE_SECONDS = 2.0
#: A search must end at least ten seconds ago.
_INDEXING_SECONDS = 12.0
_SEARCHABLE_SECONDS = 7 * 86400 - 3600


class X(Service):
    """It delivers what the app's rules match."""

    name = "x"
    silence = 30.0
    backoffs = (Backoff(0.25, 16, doubles=False), Backoff(5, 320), Backoff(60, 960))
    gather_seconds = 0.5
    valid_id = re.compile(r"[0-9]{1,19}")

    def __init__(
        self, address: URL, token: str, fetch: bool, fill_seconds: float, interest: Interest
    ) -> None:
        self._api = address.with_path(address.path.partition("/2/")[0].removesuffix("/2"))
        self.token = token
        self.token_advice = (
            "Give the bearer token of an app that may use the filtered stream in DEADPAN_X_TOKEN "
            "or --x-token-file."
        )
        self.connections = Budget(50, 900, burst=25)
        self.lookups = Budget(900, 900, burst=100)
        self.lookup_size = 100 if fetch else 0
        self._searches = Budget(450, 900, burst=100)
        self._rule_calls = Budget(100, 900, burst=30)
        self._fill_seconds = fill_seconds
        self._interest = interest
        self._rules_set: dict[str, str] | None = None
        self._renamed_fields = False
        #: The searches that are left of the hole in hand, each with its next page.
        self._searching: tuple[Hole, list[dict[str, str]]] | None = None

    async def stream(self, client: Client, outlet: Outlet) -> None:
        await self.attend(client)
        query = {"tweet.fields": _FIELDS}
        if self.lookup_size:
            query["expansions"] = "referenced_tweets.id"
        try:
            async with client.lines(self._api / _STREAM % query) as lines:
                self._note_hole(outlet)
                outlet.connected()
                await self._follow(lines, outlet)
        except Refused as refusal:
            if refusal.status == 409 and not await self._rules(client):
                raise Dropped("the app has no rules, so its stream would be empty") from None
            raise

    async def attend(self, client: Client) -> None:
        """Make the rules that carry Deadpan's tag those that are wanted."""
        wanted = self._interest.x_rules()
        if wanted is None or wanted == self._rules_set:
            return
        self._rules_set = None  # Should this fail halfway.
        rules = {(_TAG + name, value) for name, value in wanted.items()}
        found = {(rule.get("tag"), rule.get("value")): rule for rule in await self._rules(client)}
        stale = [key for key in found.keys() - rules if str(key[0]).startswith(_TAG)]
        # X holds each query once, whatever its tag.
        kept = {value for _, value in found.keys() - stale}
        new = {value: tag for tag, value in sorted(rules) if value not in kept}
        url = self._api / _STREAM / "rules"
        if stale:
            body: Any = {"delete": {"ids": [found[key].get("id") for key in stale]}}
            await client.call(url, {}, self._rule_calls, body=body)
        if new:
            body = {"add": [{"value": value, "tag": tag} for value, tag in new.items()]}
            answer = _as_object(await client.call(url, {}, self._rule_calls, body=body))
            for rule in parts(answer, "data"):
                new.pop(str(rule.get("value")), None)
        refused = ", ".join(tag.removeprefix(_TAG) for tag in new.values())
        self.problem = f"X does not accept the rule for {refused}" if refused else None
        self._rules_set = dict(wanted)

    async def look_up(self, client: Client, ids: Sequence[str]) -> list[Record]:
        query = {"ids": ",".join(ids)}
        return self.decoded(await self._posts(client, "", query, self.lookups, LOOKUP_SECONDS))

    async def fill(self, client: Client, outlet: Outlet, hole: Hole) -> Hole | None:
        await asyncio.sleep(min(hole.end - time.time(), 0) + _INDEXING_SECONDS)
        if hole.start < time.time() - _SEARCHABLE_SECONDS:
            raise Refused(400)
        if self._searching is None or self._searching[0] != hole:
            rules = await self._rules(client)
            self._searching = hole, [{"query": str(rule.get("value"))} for rule in rules]
        searches = self._searching[1]
        if searches:
            during = {
                "start_time": format_time(hole.start - _DELAY_SECONDS),
                "end_time": format_time(hole.end + 1),
                "max_results": "100",
            }
            page = await self._posts(client, "/search/recent", searches[0] | during, self._searches)
            if parts(page, "errors") and "meta" not in page:
                raise Dropped("its search failed")
            if tweets := parts(page, "data"):
                await outlet.deliver(self.decoded({**page, "data": tweets[::-1]}))
            if token := part(page, "meta").get("next_token"):
                searches[0]["next_token"] = str(token)
            else:
                del searches[0]
        return hole if searches else None

    async def _follow(self, lines: AsyncIterator[bytes], outlet: Outlet) -> None:
        """The cursor is when X sent a line, which may be long before it is read."""
        asked = time.monotonic()
        async for line in lines:
            now, idle = time.time(), time.monotonic() - asked >= _IDLE_SECONDS
            records = decode_message(line, self.name) if line else []
            dates = [each.created for each in records if isinstance(each, Post) and each.created]
            sent = min(now, *dates) if dates else now if idle else None
            await outlet.deliver(records, sent)
            if sent:
                outlet.cursor = replace(outlet.cursor, time=sent)
            asked = time.monotonic()

    def _note_hole(self, outlet: Outlet) -> None:
        cursor, now = outlet.cursor, time.time()
        holes = cursor.holes
        if cursor.time is not None:
            start = max(min(cursor.time, now), now - self._fill_seconds)
            if start > cursor.time:
                reason = "X was not listened to, and --x-fill-minutes allows no search for so long."
                outlet.report(Gap("disconnected", self.name, reason, start, cursor.time))
            if self._fill_seconds:
                holes += (Hole(start, now),)
        outlet.cursor = replace(cursor, time=now, holes=holes)

    async def _rules(self, client: Client) -> list[Mapping[str, Any]]:
        answer = await client.call(self._api / _STREAM / "rules", {}, self._rule_calls)
        return parts(_as_object(answer), "data")

    async def _posts(
        self, client: Client, path: str, query: Query, budget: Budget, seconds: float = 15.0
    ) -> dict[str, Any]:
        """X's guides and its specification spell the fields differently. Either may be refused."""
        url = self._api / f"2/tweets{path}"
        try:
            answer = await client.call(url, {**query, **self._fields()}, budget, seconds=seconds)
        except Refused as refusal:
            if refusal.status != 400 or self._renamed_fields or b"tweet.fields" not in refusal.body:
                raise
            self._renamed_fields = True
            return await self._posts(client, path, query, budget, seconds)
        return _as_object(answer)

    def _fields(self) -> dict[str, str]:
        if not self._renamed_fields:
            return {"tweet.fields": _FIELDS}
        # Here a parent's id comes only with the parent itself, which is charged for.
        parents = ",referenced_posts" if self.lookup_size else ""
        return {
            "post.fields": "conversation_id,created_at,lang,note_post",
            "expansions": f"author_id,edit_history_post_ids{parents}",
        }


def _as_object(answer: Any) -> dict[str, Any]:
    if not isinstance(answer, dict):
        raise Dropped("its answer is no object")
    return answer
