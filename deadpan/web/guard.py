"""Keeps the page from other sites, and beyond loopback from anyone without the token."""

import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

from deadpan.errors import DeadpanError
from deadpan.settings.web import Web

MIN_TOKEN_LENGTH = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_SESSION_SECONDS = 30 * 24 * 3600


class Guard:
    """Raises `DeadpanError` on settings that would leave the page open to the network."""

    def __init__(self, settings: Web) -> None:
        self._token = None if settings.token is None else settings.token.strip()
        how = "Set DEADPAN_TOKEN or --token-file; `openssl rand -hex 24` makes a good one."
        if self._token is None and not _is_loopback(settings.host):
            raise DeadpanError(
                f"Serving on {settings.host or 'every address'} would show posts to other "
                f"machines, so it needs a token. {how}"
            )
        if self._token is not None and len(self._token) < MIN_TOKEN_LENGTH:
            raise DeadpanError(f"The token needs {MIN_TOKEN_LENGTH} characters or more. {how}")
        # The browser holds this rather than the token, since it sends cookies to every port.
        self._session = hmac.new(_bytes(self._token or ""), b"page", hashlib.sha256).hexdigest()
        # Two daemons on one host must not overwrite each other's cookie.
        self._cookie = f"deadpan-{hashlib.sha256(self._session.encode()).hexdigest()[:6]}"

    def refuse_other_sites(self, request: web.Request) -> None:
        """Raise 403 for a request that another site's page made a browser send."""
        # A site can point its own name at 127.0.0.1. With a token it would get no cookie.
        if self._token is None and not _is_loopback(_host_name(request.host)):
            raise web.HTTPForbidden(
                text="Open this page as localhost. To serve it under another name, set a token."
            )
        site = request.headers.get("Sec-Fetch-Site")
        origin = request.headers.get("Origin")
        if site is not None:
            foreign = site not in ("same-origin", "none")
        else:
            foreign = origin is not None and origin.partition("://")[2] != request.host
        # A link from Grafana is welcome: the site that holds it cannot read the answer.
        followed = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        if foreign and not followed:
            raise web.HTTPForbidden(text="Other sites may not use this page.")

    def admits(self, request: web.Request) -> bool:
        """Whether the request bears the token, or the cookie of someone who gave it."""
        scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
        return (
            self._token is None
            or (scheme.lower() == "bearer" and self.is_token(offered))
            or _same(request.cookies.get(self._cookie, ""), self._session)
        )

    @property
    def asks_for_token(self) -> bool:
        return self._token is not None

    def is_token(self, offered: str) -> bool:
        """Takes as long for a near miss as for a wild one."""
        return self._token is not None and _same(offered.strip(), self._token)

    def sign_in(self, request: web.Request, response: web.StreamResponse) -> None:
        """Set the cookie. It is Lax, so that links from Grafana arrive signed in."""
        response.set_cookie(
            self._cookie,
            self._session,
            max_age=_SESSION_SECONDS,
            httponly=True,
            samesite="Lax",
            secure=request.headers.get("Origin", "").startswith("https:"),
        )

    def sign_out(self, response: web.StreamResponse) -> None:
        """Have the browser forget the cookie."""
        response.del_cookie(self._cookie)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(_bytes(offered), _bytes(expected))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
