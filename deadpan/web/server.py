"""Serves the page, the API, `/metrics` and `/healthz` from a thread of their own."""

import asyncio
import errno
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web
from prometheus_client import CollectorRegistry

from deadpan.errors import DeadpanError
from deadpan.settings.web import Web
from deadpan.tracks.tracking import Tracking
from deadpan.web.api import Api, Scorer
from deadpan.web.guard import Guard
from deadpan.web.pages import Pages
from deadpan.web.questions import Questions
from deadpan.web.review import Review
from deadpan.web.routes import Health, Routes


@contextmanager
def serve(
    settings: Web,
    *,
    registry: CollectorRegistry,
    health: Health,
    database: Path | None = None,
    review: Review | None = None,
    tracking: Tracking | None = None,
    scorer: Scorer | None = None,
) -> Iterator[str]:
    """Serve until the block ends, and yield the page's address.

    `database` need not exist yet. Raises `DeadpanError` if the address cannot be had, or needs
    a token and has none.
    """
    guard = Guard(settings)
    with (
        _listen(settings) as listener,
        ThreadPoolExecutor(2, "page") as threads,
        ThreadPoolExecutor(1, "api") as reading,
        ThreadPoolExecutor(1, "api-scoring") as scoring,
        ThreadPoolExecutor(1, "questions") as asking,
    ):
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        pages = Pages(database, review, tracking, signed_in=guard.asks_for_token)
        api = Api(pages, scorer, reading, scoring)
        routes = Routes(guard, pages, registry, health, threads)
        stop: Future[None] = Future()
        serving = _serve_until(
            stop,
            routes.application(*api.routes(), *Questions(pages, asking, threads).routes()),
            listener,
        )
        thread = threading.Thread(target=asyncio.run, args=[serving], name="web", daemon=True)
        thread.start()
        try:
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            stop.set_result(None)
            thread.join()


async def _serve_until(stop: Future[None], app: web.Application, listener: socket.socket) -> None:
    # No access log: addresses hold phrases from posts.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.wrap_future(stop)
    finally:
        await runner.cleanup()


def _listen(settings: Web) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise DeadpanError(
                f"Port {settings.port} is in use. Choose another with --port, or 0 for any."
            ) from error
        raise DeadpanError(
            f"Cannot serve on {settings.host}, port {settings.port}: {error.strerror}. "
            "Check --host and --port."
        ) from error
