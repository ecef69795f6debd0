"""Apprise's addresses. Nothing that leaves this module holds one, or any part of one."""

import logging
import re
from collections.abc import Sequence
from functools import cached_property
from hashlib import scrypt

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from deadpan.errors import DeadpanError
from deadpan.notifications.messages import Message, Quote, spell_body
from deadpan.settings.notifying import Addressing

#: Apprise's own four seconds would have a slow server sent the same message again and again.
_READ_SECONDS = 30.0
#: Left free in a body for the title, which some services put there, and for escapes.
_SPARE_SHARE = 0.1
_STATUS = re.compile(r"\b(?:error|status|code)[= :]+([1-5]\d\d)\b", re.IGNORECASE)


class Undelivered(Exception):
    """Says why, in words of our own, since Apprise's may quote the address."""


class Address:
    """One thread at a time may send to it."""

    def __init__(self, url: str, number: int) -> None:
        # Both quote addresses in their warnings.
        for library in ("apprise", "urllib3"):
            logging.getLogger(library).propagate = False
        asset = AppriseAsset(
            app_id="Deadpan",
            app_desc="Deadpan",
            app_url="",
            image_url_mask="",
            image_url_logo="",
            async_mode=False,
            service_timeout=0,
            # A redirected POST becomes a GET, which succeeds and delivers nothing.
            http_redirects=False,
        )
        if (service := Apprise.instantiate(url, asset=asset)) is None or not service.enabled:
            raise DeadpanError(f"Address {number} of --notify {_fault_in(url)}")
        if not re.search(r"[?&]rto=", url):
            service.socket_read_timeout = _READ_SECONDS
        self.name = f"{number} ({service.service_name})"
        self._url = url
        self._service = service
        self._apprise = Apprise(service, asset=asset)

    @cached_property
    def key(self) -> str:
        """Names it in the outbox. The hash is slow, since the address may hold a weak password."""
        return scrypt(self._url.encode(), salt=b"deadpan", n=2**14, r=8, p=1, dklen=12).hex()

    def send(self, message: Message, quotes: Sequence[Quote], page: str) -> None:
        """Blocks until the service has answered. Raises `Undelivered`."""
        service = self._service
        # Where text would be turned into Markdown, as for Teams, its links would be escaped too.
        markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
        limit = int(service.body_maxlen * (1 - _SPARE_SHARE))
        result = self._apprise.notify(
            spell_body(message, quotes, page, markdown=markdown, limit=limit),
            message.title,
            NotifyType.INFO if message.topic == "digest" else NotifyType.WARNING,
            NotifyFormat.MARKDOWN if markdown else NotifyFormat.TEXT,
        )
        if not result:
            said = " ".join(entry.message for entry in result.logs())
            if status := _STATUS.search(said):
                raise Undelivered(f"it answered with status {status[1]}")
            if "connection" in said.lower():
                raise Undelivered("the connection failed, or timed out")
            raise Undelivered("the service did not accept it")


def read_addresses(settings: Addressing) -> list[Address]:
    """Those of the flags or the variable, and then the file's. Nothing is contacted."""
    urls = [url.strip() for url in settings.notify]
    if path := settings.notify_file:
        # Its name is not repeated, since an address may have been given in its place.
        try:
            lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        except OSError as error:
            raise DeadpanError(f"Cannot read --notify-file: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise DeadpanError("--notify-file is not UTF-8. Save it as UTF-8.") from None
        if not (listed := [line for line in lines if line and not line.startswith("#")]):
            raise DeadpanError("--notify-file is empty: it should hold an address on each line.")
        urls += listed
    return [Address(url, number) for number, url in enumerate(dict.fromkeys(urls), 1)]


def _fault_in(url: str) -> str:
    if not url:
        return "is empty."
    if not re.match(r"\w+://", url):
        return "should begin with a service's name, such as slack:// or json://."
    if url.lower().startswith(("http://", "https://")):
        return "is no known service's. For a webhook, write json:// for http://, or jsons://."
    return (
        "is not one that Apprise can use: its service is unknown or needs a further package, or a "
        "part is missing. Apprise's documentation gives each service's form."
    )
