"""Where `publish` keeps what it has read from a live input until Kafka has it."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote, unquote

from deadpan.streams.sources.spool import CURSOR, SPOOL_BOOKMARK, Spool

_SUFFIX = ".bookmark"


class Outbox:
    """A spool, and the bookmarks that a daemon would keep in its database.

    Services' cursors are shared with the outboxes beside it, since the next start may get another.
    """

    def __init__(self, folder: Path) -> None:
        self.spool = Spool(folder / "spool")
        self._folder = folder

    def bookmarks(self) -> dict[str, bytes]:
        files = [*self._folder.parent.glob(f"*{_SUFFIX}"), *self._folder.glob(f"*{_SUFFIX}")]
        # A power cut may leave a file empty.
        found = {unquote(file.stem): file.read_bytes() for file in files}
        return {key: mark for key, mark in found.items() if mark}

    def save(self, bookmarks: Mapping[str, bytes]) -> None:
        """The spool's own comes last, so that a kill in between only repeats a batch."""
        for key in sorted(bookmarks, key=SPOOL_BOOKMARK.__eq__):
            folder = self._folder.parent if key.startswith(CURSOR) else self._folder
            draft = self._folder / "draft"
            draft.write_bytes(bookmarks[key])
            draft.replace(folder / f"{quote(key, safe='')}{_SUFFIX}")


@contextmanager
def own_outbox(parent: Path) -> Iterator[Outbox]:
    """The first that is free: several processes may publish to one place."""
    for number in count():
        with _locked(parent / str(number)) as outbox:
            if outbox:
                yield outbox
                return


def abandoned_outboxes(parent: Path) -> Iterator[Outbox]:
    """Those of processes that have ended, each locked until the next is asked for."""
    for folder in sorted(filter(Path.is_dir, parent.glob("[0-9]*"))):
        with _locked(folder) as outbox:
            if outbox:
                yield outbox


@contextmanager
def _locked(folder: Path) -> Iterator[Outbox | None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            free = False
        else:
            free = True
        yield Outbox(folder) if free else None
