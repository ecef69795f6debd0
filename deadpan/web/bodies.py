"""The bodies that several routes share: JSON coming in, and HTML going out."""

from typing import TypeVar

import msgspec
from aiohttp import web

from deadpan.errors import DeadpanError

T = TypeVar("T")


async def json_body(request: web.Request, shape: type[T]) -> T:
    """Raises `DeadpanError`, or an HTTP error for the wrong type or too many bytes."""
    # No form can send this type, and another site's script may not without asking first.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send Content-Type: application/json.")
    try:
        return msgspec.json.decode((await request.read()).removeprefix(b"\xef\xbb\xbf"), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DeadpanError(f"Cannot read the request: {error}.") from error
    except web.RequestPayloadError as error:
        raise DeadpanError("Cannot unpack the request's body.") from error


def html_page(page: str, status: int = 200) -> web.Response:
    return web.Response(
        body=page.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8"
    )
