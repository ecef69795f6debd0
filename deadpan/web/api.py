"""The HTTP API, under `/api/v1`."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from deadpan.errors import DeadpanError
from deadpan.identity import post_name
from deadpan.records import Verdict
from deadpan.store import StoreUnavailable
from deadpan.web import api_shapes as shapes
from deadpan.web import extent, openapi
from deadpan.web.bodies import json_body
from deadpan.web.feed import Cursor, Feed
from deadpan.web.names import as_stored
from deadpan.web.overview import overview
from deadpan.web.pages import Pages
from deadpan.web.queries import Queries
from deadpan.web.selection import Selection

PREFIX = "/api/"
#: Scores posts a few at a time. Each step blocks, and leaves the stream its share of the model.
Scorer = Callable[[Sequence[shapes.PostToScore]], Iterator[list[Verdict]]]

#: Requests to score that may be in hand at once. They take turns, a step each.
MOST_SCORING = 16
_ROWS = 50

logger = logging.getLogger(__name__)


class Api:
    """`scoring` is one thread, apart from those that read, so that neither waits for the other."""

    def __init__(
        self, pages: Pages, scorer: Scorer | None, reading: Executor, scoring: Executor
    ) -> None:
        self._pages = pages
        self._scorer = scorer
        self._reading = reading
        self._scoring = scoring
        self._in_hand = 0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(f"{PREFIX}v1/score", self._score),
            web.get(f"{PREFIX}v1/verdicts", self._verdicts),
            web.get(f"{PREFIX}v1/rates", self._rates),
            web.get(f"{PREFIX}v1/openapi.json", _schema),
        ]

    async def _score(self, request: web.Request) -> web.Response:
        if self._scorer is None:
            raise web.HTTPNotImplemented(text="This process has no model. Use a worker's port.")
        if self._in_hand >= MOST_SCORING:
            busy = f"{MOST_SCORING} requests are being scored already. Try again shortly."
            raise web.HTTPTooManyRequests(text=busy, headers={"Retry-After": "1"})
        self._in_hand += 1
        try:
            large = request.clone(client_max_size=shapes.MOST_BYTES)
            steps = self._scorer((await json_body(large, shapes.ScoreRequest)).posts)
            verdicts: list[Verdict] = []
            # If the caller hangs up, this is cancelled between two steps.
            while step := await asyncio.wrap_future(self._scoring.submit(next, steps, [])):
                verdicts += step
        finally:
            self._in_hand -= 1
        return _json(shapes.Scores(verdicts))

    async def _verdicts(self, request: web.Request) -> web.Response:
        asked = _selection(request, openapi.VERDICTS_PARAMETERS)
        cursor = Cursor.parse(request.query.get("after") or "0")
        limit = request.query.get("limit") or str(shapes.DEFAULT_VERDICTS)
        if not (limit.isdecimal() and len(limit) < 9 and 1 <= int(limit) <= shapes.MOST_VERDICTS):
            raise DeadpanError(f"The limit must be a number from 1 to {shapes.MOST_VERDICTS}.")

        def read() -> shapes.Verdicts:
            with self._pages.reading() as store:
                selection = replace(as_stored(store, asked), show=asked.show or "all")
                feed = Feed(store, selection, cursor, int(limit)).read()
            keys = [f"{each.source}:{post_name(each.id)}" for each in feed.verdicts]
            return shapes.Verdicts(feed.verdicts, keys, str(feed.cursor), feed.more)

        return await self._answer(read)

    async def _rates(self, request: web.Request) -> web.Response:
        asked = _selection(request, openapi.RATES_PARAMETERS)

        def read() -> shapes.Rates:
            with self._pages.reading() as store:
                selection, window = extent.resolve(store, asked, time.time())
                queries = Queries(store, selection, window)
                return shapes.Rates.of(overview(queries, selection, window, _ROWS))

        return await self._answer(read)

    async def _answer(self, read: Callable[[], msgspec.Struct]) -> web.Response:
        if self._pages.database is None:
            raise web.HTTPNotImplemented(text="No posts are kept here. Use the recorder's port.")
        return await asyncio.wrap_future(self._reading.submit(lambda: _json(read())))


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Under the API's prefix, whatever refused or failed."""
    if not request.path.startswith(PREFIX):
        return await handler(request)
    try:
        return await handler(request)
    except web.HTTPError as error:
        message = {
            404: f"There is no such address. See {PREFIX}v1/openapi.json.",
            405: f"This address takes {error.headers.get('Allow')}.",
            413: f"A request may have {shapes.MOST_BYTES:,} bytes at most. Send fewer posts.",
        }.get(error.status, error.text or error.reason)
        response = _json(shapes.Problem(message), error.status)
        for name in {"Allow", "Retry-After", "WWW-Authenticate"} & set(map(str, error.headers)):
            response.headers[name] = error.headers[name]
        return response
    except DeadpanError as error:
        status = 503 if isinstance(error, StoreUnavailable) else 400
        return _json(shapes.Problem(str(error)), status)
    except Exception:
        logger.exception("The API failed", extra={"path": request.path})
        return _json(shapes.Problem("Deadpan failed. Its log says why."), 500)


def _selection(request: web.Request, known: Collection[str]) -> Selection:
    """A mistyped filter is refused, or it would silently select everything."""
    for name in request.query:
        if name not in known:
            raise DeadpanError(f"There is no parameter {name[:40]!r}, only {', '.join(known)}.")
        if len(request.query.getall(name)) > 1:
            raise DeadpanError(f"Give {name} only once.")
    return Selection.parse(request.query)


async def _schema(_request: web.Request) -> web.Response:
    return _json(openapi.document())


def _json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")
