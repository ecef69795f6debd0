"""The server's addresses."""

import asyncio
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from deadpan.errors import DeadpanError, Unconfirmed
from deadpan.store import StoreUnavailable
from deadpan.web import api, questions
from deadpan.web.bodies import html_page, json_body
from deadpan.web.guard import HEADERS, Guard
from deadpan.web.pages import Pages
from deadpan.web.render import asset, render
from deadpan.web.review import Decision
from deadpan.web.selection import Selection

T = TypeVar("T")
#: Returns what is wrong just now, if anything. It must not block.
Health = Callable[[], Sequence[str]]

_ASSETS = {
    "page.css": "text/css",
    "page.js": "text/javascript",
    "review.css": "text/css",
    "review.js": "text/javascript",
    "tracks.js": "text/javascript",
    "answers.css": "text/css",
    "label.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_WITHOUT_TOKEN = {"/healthz", "/sign-in", "/sign-out", *(f"/static/{name}" for name in _ASSETS)}
_PAGES = {"/", "/review", "/tracks", "/arrived", *questions.PAGES}
_LARGEST_BODY = 64 * 1024


class _Label(msgspec.Struct):
    id: str
    sarcastic: bool | None
    source: str | None = None


class _TrackChange(msgspec.Struct):
    name: str
    query: str | None
    was: str | None = None


class Routes:
    """Pages are built on `threads`, so that a slow one delays neither metrics nor health."""

    def __init__(
        self,
        guard: Guard,
        pages: Pages,
        registry: CollectorRegistry,
        health: Health,
        threads: Executor,
    ) -> None:
        self._guard = guard
        self._pages = pages
        self._registry = registry
        self._health = health
        self._threads = threads

    def application(self, *more: web.RouteDef) -> web.Application:
        """Every address, behind the guard."""

        @web.middleware
        async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await self._guarded(request, handler)

        app = web.Application(
            middlewares=[api.errors_as_json, guarded], client_max_size=_LARGEST_BODY
        )
        app.on_response_prepare.append(_add_headers)
        app.add_routes(
            [
                web.get("/", self._home),
                web.get("/arrived", self._arrived),
                web.get("/review", self._queue),
                web.get("/review/examples", self._examples),
                web.post("/review", self._decide),
                web.post("/feedback", self._mark),
                web.get("/feedback.jsonl", self._labels),
                web.get("/standing", self._standing),
                web.get("/tracks", self._tracks),
                web.post("/tracks", self._change_track),
                web.get("/sign-in", self._ask_for_token),
                web.post("/sign-in", self._sign_in),
                web.post("/sign-out", self._sign_out),
                web.get("/metrics", self._metrics),
                web.get("/healthz", self._healthz),
                web.get("/static/{name}", _static),
                *more,
            ]
        )
        return app

    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._guard.refuse_other_sites(request)
        is_page = request.method == "GET" and request.path in _PAGES
        if request.path not in _WITHOUT_TOKEN and not self._guard.admits(request):
            challenge = {"WWW-Authenticate": "Bearer"}
            if not is_page:
                advice = "Send the token as Authorization: Bearer."
                raise web.HTTPUnauthorized(text=advice, headers=challenge)
            response = html_page(render("sign-in.html", to=request.path_qs, wrong=False), 401)
            response.headers.update(challenge)
            return response
        try:
            return await handler(request)
        except DeadpanError as error:
            if request.path.startswith(api.PREFIX):
                raise
            passing = isinstance(error, StoreUnavailable)
            status = 503 if passing else 400
            if not is_page:
                return web.Response(status=status, text=str(error))
            title = "One moment" if passing else "Cannot show that"
            return html_page(self._pages.message(title, str(error), retry=passing), status)

    async def _home(self, request: web.Request) -> web.Response:
        selection = Selection.parse(request.query)
        return html_page(await self._in_thread(lambda: self._pages.home(selection, self._health())))

    async def _standing(self, request: web.Request) -> web.Response:
        selection = Selection.parse(request.query)
        positions = list(map(int, re.findall(r"[0-9]{1,18}", request.query.get("posts", ""))))
        return html_page(await self._in_thread(lambda: self._pages.standing(selection, positions)))

    async def _tracks(self, _request: web.Request) -> web.Response:
        return html_page(self._pages.tracks())

    async def _change_track(self, request: web.Request) -> web.Response:
        change = await json_body(request, _TrackChange)
        await self._in_thread(lambda: self._pages.change_track(*msgspec.structs.astuple(change)))
        return web.Response(status=204)

    async def _arrived(self, request: web.Request) -> web.Response:
        selection = Selection.from_grafana(request.query)
        dated = await self._in_thread(lambda: self._pages.as_dated(selection))
        return _redirect("/" + dated.link())

    async def _queue(self, request: web.Request) -> web.Response:
        return html_page(await self._in_thread(lambda: self._pages.queue(request.query)))

    async def _examples(self, request: web.Request) -> web.Response:
        cards = request.query.get("cards", "").split(",")
        return html_page(await self._in_thread(lambda: self._pages.examples(cards)))

    async def _decide(self, request: web.Request) -> web.Response:
        decision = await json_body(request, Decision)
        try:
            revision = await self._in_thread(lambda: decision.apply(self._pages.review))
        except Unconfirmed as error:
            return web.Response(status=409, text=str(error))
        return web.json_response({"revision": revision})

    async def _mark(self, request: web.Request) -> web.Response:
        label = await json_body(request, _Label)
        await self._in_thread(lambda: self._pages.mark(label.id, label.source, label.sarcastic))
        return web.Response(status=204)

    async def _labels(self, _request: web.Request) -> web.Response:
        return web.Response(
            body=await self._in_thread(self._pages.labels),
            content_type="application/jsonl",
            headers={"Content-Disposition": 'attachment; filename="feedback.jsonl"'},
        )

    async def _ask_for_token(self, request: web.Request) -> web.Response:
        if self._guard.admits(request):
            return _redirect("/")
        return html_page(render("sign-in.html", to="/", wrong=False))

    async def _sign_out(self, _request: web.Request) -> web.Response:
        response = _redirect("/sign-in")
        self._guard.sign_out(response)
        return response

    async def _sign_in(self, request: web.Request) -> web.Response:
        try:
            form = await request.post()
        except (ValueError, LookupError) as error:
            raise DeadpanError("Cannot read the form.") from error
        path, _, query = str(form.get("to", "")).partition("?")
        to = f"{path}?{query}".rstrip("?") if path in _PAGES and query.isprintable() else "/"
        if not self._guard.is_token(str(form.get("token", ""))):
            return html_page(render("sign-in.html", to=to, wrong=True), 401)
        response = _redirect(to)
        self._guard.sign_in(request, response)
        return response

    async def _metrics(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = await asyncio.to_thread(encode, self._registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _healthz(self, request: web.Request) -> web.Response:
        if not (problems := list(self._health())):
            return web.json_response({"status": "ok"})
        # Problems name brokers and files, which are not for strangers.
        details = {"problems": problems} if self._guard.admits(request) else {}
        return web.json_response({"status": "failing", **details}, status=503)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)


async def _static(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in _ASSETS:
        raise web.HTTPNotFound
    return web.Response(text=asset(name), content_type=_ASSETS[name])


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _redirect(to: str) -> web.Response:
    return web.Response(status=303, headers={"Location": to})
