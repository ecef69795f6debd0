"""Servers on loopback that speak the live services' documented protocols, and can be made to fail.

All three have the same controls, so one test serves for each:

    with Jetstream() as service:
        root = service.post("The lift is broken.", streamed=False)  # Only a lookup finds it.
        service.post("Oh good.", parent=root)
        service.drop()
"""

import asyncio
import json
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from threading import Thread

from aiohttp import web

TOKEN = "sesame-0pens.the_door"
POSTS = "app.bsky.feed.post"


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


class StandIn:
    """A context manager. `requests` holds each one's path and query."""

    def __init__(self):
        self.requests = []
        self.tokens_seen = set()
        self.heartbeat_seconds = 15
        #: What each stream has been sent, and the posts that a lookup finds, by id.
        self.log, self.posts = [], {}
        #: While set, streams are turned away with this status.
        self.down = None
        #: How many seconds ago each new post says that it was written.
        self.age = 0
        self._faults = {}
        self._streams = {}
        self._numbers = count(1_000_000)
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        self.drop()
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def listen(self):
        """The value for `--listen`."""
        return f"{self.name}={self.url}"

    @property
    def listeners(self):
        return len(self._streams)

    def asked(self, path):
        """The queries of the requests to a path."""
        return [query for each, query in self.requests if each == path]

    def fail(self, path, status, times=1, **headers):
        """Answer the next requests to a path with an error, or with None as usual.

        `Retry_After` is Retry-After.
        """
        named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        self._faults.setdefault(path, deque()).extend([(status, named)] * times)

    def drop(self):
        """Break each stream's connection, losing whatever it has not sent yet."""
        self._call(self._cut, True)

    def hang(self):
        """Let each stream fall silent, without even a heartbeat, and stay open."""
        self._call(self._cut, False)

    def send(self, message):
        """Stream any message, as a dict or as the text itself."""
        self._call(self._broadcast, message)

    def _now(self):
        return iso(time.time() - self.age)

    def _call(self, function, *arguments):
        async def call():
            function(*arguments)

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    def _broadcast(self, message):
        self.log.append(message)
        for queue in self._streams:
            queue.put_nowait(message)

    def _cut(self, close):
        streams, self._streams = self._streams, {}
        for request in streams.values():
            if close and request.transport:
                request.transport.abort()

    async def _start(self):
        app = web.Application(middlewares=[self._front])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    @web.middleware
    async def _front(self, request, handler):
        self.requests.append((request.path, request.query))
        given = request.headers.get("Authorization")
        self.tokens_seen.add(given)
        if faults := self._faults.get(request.path):
            status, headers = faults.popleft()
            if status:
                return web.json_response({"error": "Fault"}, status=status, headers=headers)
        if self.down and request.path == self.stream_path:
            return web.json_response({"error": "Down"}, status=self.down)
        if self.env and given != f"Bearer {TOKEN}" and request.path != "/api/v2/instance":
            return web.json_response({"error": f"{given} is not valid"}, status=401)
        return await handler(request)

    async def _pump(self, request, opening, write, beat, backlog=()):
        queue = asyncio.Queue()
        for message in backlog:
            queue.put_nowait(message)
        self._streams[queue] = request
        try:
            await opening()
            with suppress(ConnectionError):
                while True:
                    try:
                        async with asyncio.timeout(self.heartbeat_seconds):
                            message = await queue.get()
                    except TimeoutError:
                        message = None
                    if queue not in self._streams:
                        await asyncio.Future()
                    await (beat() if message is None else write(message))
        finally:
            self._streams.pop(queue, None)

    async def _socket(self, request, backlog=(), spell=lambda message: message):
        socket = web.WebSocketResponse(protocols=["xrpc.v1.json"])

        def write(message):
            return socket.send_str(message if isinstance(message, str) else _json(spell(message)))

        pump = self._pump(request, lambda: socket.prepare(request), write, socket.ping, backlog)
        pumping = asyncio.create_task(pump)
        try:
            while not (socket.prepared or pumping.done()):
                await asyncio.sleep(0.001)
            async for _ in socket:
                pass
        finally:
            pumping.cancel()
        return socket

    async def _lines(self, request, spell, heartbeat):
        response = web.StreamResponse()
        await self._pump(
            request,
            lambda: response.prepare(request),
            lambda message: response.write(spell(message).encode()),
            lambda: response.write(heartbeat),
        )
        return response


def _json(message):
    return message if isinstance(message, str) else json.dumps(message)


class Jetstream(StandIn):
    """Both versions, and the API's `getPosts`. `send` takes events of version 1."""

    name, source, env = "bluesky", "bluesky", None
    stream_path = "/xrpc/network.bsky.jetstream.subscribeEvents"
    lookup_path = "/xrpc/app.bsky.feed.getPosts"
    #: The `seq` of the oldest event that is still kept. An event's `seq` is its place in `log`.
    floor = 0
    #: Seconds that are added to the time of each new event.
    clock = 0

    def routes(self):
        return [
            web.get(self.stream_path, self._subscribe),
            web.get("/subscribe", self._subscribe),
            web.get(self.lookup_path, self._get_posts),
        ]

    def post(self, text, parent=None, streamed=True, author="ana"):
        uri = f"at://did:plc:{author}/{POSTS}/{next(self._numbers)}"
        record = {"$type": POSTS, "text": text, "createdAt": self._now(), "langs": ["en"]}
        if parent:
            above = self.posts.get(parent, {}).get("reply", {}).get("root", {"uri": parent})
            record["reply"] = {"parent": {"uri": parent}, "root": above}
        self.posts[uri] = record
        if streamed:
            self._commit("create", uri, record=record)
        return uri

    def edit(self, uri, text):
        self.posts[uri] = {**self.posts[uri], "text": text}
        self._commit("update", uri, record=self.posts[uri])

    def delete(self, uri):
        del self.posts[uri]
        self._commit("delete", uri)

    def delete_account(self, author):
        did = f"did:plc:{author}"
        self._event(did, "account", {"did": did, "active": False, "status": "deleted"})

    def _commit(self, operation, uri, **more):
        did, _, rkey = uri.removeprefix("at://").split("/")
        commit = {"operation": operation, "collection": POSTS, "rkey": rkey, **more}
        self._event(did, "commit", commit)

    def _event(self, did, kind, details):
        micros = round((time.time() + self.clock) * 1e6)
        self.send({"did": did, "time_us": micros, "kind": kind, kind: details})

    def _broadcast(self, message):
        is_event = isinstance(message, dict) and "kind" in message
        super()._broadcast({**message, "cursor": len(self.log)} if is_event else message)

    async def _subscribe(self, request):
        legacy = request.path == "/subscribe"
        if not legacy and "wantedCollections" in request.query:
            return web.json_response({"error": "InvalidRequest"}, status=400)
        cursor, first = int(request.query.get("cursor", len(self.log))), []
        events = [each for each in self.log if isinstance(each, dict) and "kind" in each]
        if cursor >= 10**15:
            kept = [each for each in events if each["time_us"] >= cursor]
            if kept and kept[0]["cursor"] < self.floor and not legacy:
                first = [_frame("info", name="OutdatedCursor")]
        elif cursor < self.floor:
            return web.json_response({"error": "CursorTooOld", "message": "Gone."}, status=400)
        else:
            kept = [each for each in events if each["cursor"] >= cursor]
            if cursor > len(self.log):
                first = [_frame("info", name="FutureCursor")]
        backlog = first + [each for each in kept if each["cursor"] >= self.floor]
        return await self._socket(request, backlog, _as_version_1 if legacy else _as_version_2)

    async def _get_posts(self, request):
        uris = request.query.getall("uris")
        if len(uris) > 25 or not all(uri.startswith("at://did:") for uri in uris):
            return web.json_response({"error": "InvalidRequest"}, status=400)
        views = [
            {"uri": uri, "cid": "c", "author": {"did": uri.split("/")[2]}, "record": record}
            for uri in uris
            if (record := self.posts.get(uri))
        ]
        return web.json_response({"posts": views})


def _frame(kind, **fields):
    payload = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", **fields}
    return {"$type": "message", "payload": payload}


def _as_version_1(event):
    return {key: value for key, value in event.items() if key != "cursor"}


def _as_version_2(event):
    if (kind := event.get("kind")) is None:
        return event
    details = event[kind] if kind == "commit" else {kind: event[kind]}
    seen = iso(event["time_us"] / 1e6)
    return _frame(kind, seq=event["cursor"], did=event["did"], time=seen, **details)


class Mastodon(StandIn):
    """The streaming API, the public timelines, and statuses by id."""

    name = source = "mastodon"
    env = {"DEADPAN_MASTODON_TOKEN": TOKEN}  # noqa: RUF012
    stream_path = "/api/v1/streaming"
    lookup_path = "/api/v1/statuses"
    fill_path = "/api/v1/timelines/public"
    streaming_url = None

    def __init__(self):
        super().__init__()
        self._timeline = []

    def routes(self):
        return [
            web.get("/api/v2/instance", self._instance),
            web.get(self.stream_path, self._stream),
            web.get(self.stream_path + "/{name:.+}", self._events),
            web.get(self.lookup_path, self._statuses),
            web.get(self.lookup_path + "/{id}", self._status),
            web.get("/api/v1/timelines/{name:.+}", self._page),
        ]

    def post(self, text, parent=None, streamed=True, author="ana", visibility="public"):
        status_id = str(next(self._numbers))
        self.posts[status_id] = {
            "id": status_id,
            "uri": f"https://toots.example/users/{author}/statuses/{status_id}",
            "created_at": self._now(),
            "in_reply_to_id": parent,
            "content": f"<p>{text}</p>",
            "visibility": visibility,
            "language": "en",
            "account": {"id": author, "acct": author},
        }
        if streamed:
            self._timeline.append(status_id)
            self._event("update", json.dumps(self.posts[status_id]))
        return status_id

    def edit(self, status_id, text):
        self.posts[status_id] |= {"content": f"<p>{text}</p>", "edited_at": iso(time.time())}
        self._event("status.update", json.dumps(self.posts[status_id]))

    def delete(self, status_id):
        del self.posts[status_id]
        self._event("delete", status_id)

    def _event(self, event, payload):
        self.send({"stream": ["public"], "event": event, "payload": payload})

    async def _instance(self, _):
        urls = {"streaming": self.streaming_url or self.url.replace("http", "ws")}
        return web.json_response({"configuration": {"urls": urls}})

    async def _stream(self, request):
        return await self._socket(request)

    async def _events(self, request):
        spell = "event: {event}\ndata: {payload}\n\n".format_map
        return await self._lines(request, spell, b":thump\n")

    async def _statuses(self, request):
        ids = request.query.getall("id[]")
        if len(ids) > 20:
            return web.json_response({"error": "Too many"}, status=422)
        return web.json_response([self.posts[each] for each in ids if each in self.posts])

    async def _status(self, request):
        status = self.posts.get(request.match_info["id"])
        return web.json_response(status or {"error": "Not found"}, status=200 if status else 404)

    async def _page(self, request):
        limit = min(40, int(request.query.get("limit", 20)))
        after = int(request.query.get("min_id", 0))
        ids = [each for each in self._timeline if int(each) > after and each in self.posts]
        ids = ids[:limit] if "min_id" in request.query else ids[-limit:]
        return web.json_response([self.posts[each] for each in reversed(ids)])


class X(StandIn):
    """The filtered stream, its rules, recent search and posts by id. Every post matches."""

    name, source = "x", "twitter"
    env = {"DEADPAN_X_TOKEN": TOKEN}  # noqa: RUF012
    stream_path = "/2/tweets/search/stream"
    lookup_path = "/2/tweets"
    fill_path = "/2/tweets/search/recent"
    rules_path = stream_path + "/rules"
    #: Whether its REST API takes only `post.fields`.
    renamed = False

    def __init__(self):
        super().__init__()
        self.rules = [{"id": "1", "value": "lift OR train", "tag": "the user's own"}]
        self._searchable = []

    def routes(self):
        return [
            web.get(self.stream_path, self._stream),
            web.get(self.rules_path, self._rules),
            web.post(self.rules_path, self._change_rules),
            web.get(self.lookup_path, self._look_up),
            web.get(self.fill_path, self._search),
        ]

    def post(self, text, parent=None, streamed=True, author="7", history=()):
        post_id = str(next(self._numbers))
        post = {"id": post_id, "text": text, "author_id": author, "lang": "en"}
        post |= {"created_at": self._now(), "edit_history_tweet_ids": [*history, post_id]}
        thread = self.posts.get(parent, {}).get("conversation_id", parent)
        post["conversation_id"] = thread or post_id
        if parent:
            post["referenced_tweets"] = [{"type": "replied_to", "id": parent}]
        self.posts[post_id] = post
        if streamed:
            self._searchable.append(post)
            self.send({"data": post, "matching_rules": [{"id": "1"}]})
        return post_id

    def edit(self, post_id, text):
        self.post(text, history=[post_id])

    async def _stream(self, request):
        if not self.rules:
            return web.json_response({"title": "RuleConfigurationIssue"}, status=409)

        def spell(message):
            if "expansions" in request.query and isinstance(message, dict) and "data" in message:
                ids = [each["id"] for each in message["data"].get("referenced_tweets", [])]
                message = message | {"includes": {"tweets": self._found(ids)}}
            return _json(message) + "\r\n"

        return await self._lines(request, spell, b"\r\n")

    async def _rules(self, _):
        found = {"data": self.rules} if self.rules else {}
        return web.json_response(found | {"meta": {"result_count": len(self.rules)}})

    async def _change_rules(self, request):
        body = await request.json()
        gone = body.get("delete", {}).get("ids", [])
        valid = [rule for rule in body.get("add", []) if rule["value"].strip(" -")]
        made = [{"id": str(next(self._numbers)), **rule} for rule in valid]
        self.rules = [rule for rule in self.rules if rule["id"] not in gone] + made
        return web.json_response({"data": made, "meta": {}}, status=201 if made else 200)

    def _found(self, ids):
        return [self.posts[each] for each in ids if each in self.posts]

    async def _look_up(self, request):
        if self.renamed and "tweet.fields" in request.query:
            return web.json_response({"detail": "[tweet.fields] is not a parameter"}, status=400)
        found = self._found(request.query["ids"].split(","))
        return web.json_response({"data": found} if found else {"errors": [{"title": "Not Found"}]})

    async def _search(self, request):
        start, end = (request.query[key][:-1] for key in ("start_time", "end_time"))
        posts = [post for post in self._searchable[::-1] if start <= post["created_at"] < end]
        first = int(request.query.get("next_token", 0))
        last = first + int(request.query["max_results"])
        page = posts[first:last]
        meta = {"result_count": len(page)} | ({"next_token": str(last)} if posts[last:] else {})
        return web.json_response({"meta": meta} | ({"data": page} if page else {}))
