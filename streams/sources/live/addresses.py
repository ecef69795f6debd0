"""Turns each `--listen` into a listener. No message here repeats an address or a token."""

import re
from collections.abc import Sequence

from yarl import URL

from deadpan.errors import DeadpanError
from deadpan.metrics import Metrics
from deadpan.settings.listening import Listening
from deadpan.streams.sources.live.bluesky import JETSTREAM, Bluesky
from deadpan.streams.sources.live.client import is_loopback
from deadpan.streams.sources.live.listener import Listener
from deadpan.streams.sources.live.mastodon import Mastodon
from deadpan.streams.sources.live.service import Everything, Interest, Service
from deadpan.streams.sources.live.x import API, X

_DEFAULTS = {"bluesky": JETSTREAM, "mastodon": None, "x": API}
_SCHEMES = {"http": "http", "https": "https", "ws": "http", "wss": "https"}


def open_listeners(
    listening: Listening, metrics: Metrics, interest: Interest | None = None
) -> list[Listener]:
    """They connect only once they are read. Raises `DeadpanError` for a mistake in the settings."""
    interest = interest or Everything()
    named = list(dict.fromkeys(map(_parsed, listening.listen)))
    servers = [address for name, address in named if name == "mastodon"]
    services: list[Service] = []
    for name, address in named:
        if name == "bluesky":
            api = (
                _address(listening.bluesky_api, "--bluesky-api") if listening.bluesky_api else None
            )
            services.append(Bluesky(address, api, listening.fetch_parents))
        elif name == "mastodon":
            token = _mastodon_token(listening.mastodon_token or "", address, servers)
            if streaming := address.query.get("streaming"):
                named_host = _address(streaming, "?streaming=")
                _checked(token, named_host, "Mastodon")
                address = address.update_query(streaming=str(named_host))
            token = _checked(token, address, "Mastodon")
            services.append(Mastodon(address, token, listening.fetch_parents))
        elif token := _checked(listening.x_token, address, "X"):
            fill_seconds = listening.x_fill_minutes * 60
            services.append(X(address, token, listening.x_fetch_parents, fill_seconds, interest))
        else:
            raise DeadpanError(
                "X needs an app's bearer token, in DEADPAN_X_TOKEN or --x-token-file."
            )
    names = [service.name for service in services]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise DeadpanError(f"--listen names {twice} twice. Give it one address.")
    return [Listener(each, interest, listening.silence_seconds, metrics) for each in services]


def _parsed(source: str) -> tuple[str, URL]:
    name, equals, given = (each.strip() for each in source.partition("="))
    name = name.lower()
    if name == "reddit":
        raise DeadpanError("Deadpan does not listen to Reddit. Pipe PRAW into `deadpan run -`.")
    if name not in _DEFAULTS:
        raise DeadpanError("--listen takes bluesky, mastodon=URL or x.")
    if address := _address(given, f"--listen {name}=") if equals else _DEFAULTS[name]:
        return name, address
    raise DeadpanError("Name the server, as in --listen mastodon=https://mastodon.example.")


def _address(given: str, flag: str) -> URL:
    try:
        url = URL(given if re.match(r"\w+://", given) else f"https://{given}")
        url = url.with_scheme(_SCHEMES[url.scheme]).with_fragment(None)
        valid = bool(re.fullmatch(r"[\w.:-]+", url.raw_host or ""))
    except (ValueError, KeyError):
        valid = False
    if not valid:
        raise DeadpanError(f"{flag} takes an address, such as https://host or wss://host:port.")
    if url.user or url.password or any("token" in key.lower() for key in url.query):
        raise DeadpanError(
            f"The address of {flag} holds a secret, which others could read in the list of "
            "processes. Give a token in DEADPAN_MASTODON_TOKEN or DEADPAN_X_TOKEN."
        )
    return url


def _mastodon_token(given: str, address: URL, servers: Sequence[URL]) -> str | None:
    """One server's token must never be sent to another."""
    pairs = [re.fullmatch(r"(?:https?://)?([^=/]*[.:][^=/]*)/?=(.+)", e) for e in given.split()]
    if pairs and all(pairs):
        tokens = {pair[1].lower(): pair[2] for pair in pairs if pair}
        return tokens.get(address.host_port_subcomponent or "")
    if given and len({server.origin() for server in servers}) > 1:
        raise DeadpanError("With several Mastodon servers, give each token as HOST=TOKEN.")
    return given or None


def _checked(token: str | None, address: URL, service: str) -> str | None:
    token = (token or "").strip().removeprefix("Bearer ")
    if token and not re.fullmatch(r"[!-~]+", token):
        raise DeadpanError(f"The token for {service} holds a space or a character that none has.")
    if token and address.scheme != "https" and not is_loopback(address):
        raise DeadpanError(f"The token for {service} would be sent unencrypted. Use https.")
    return token or None
