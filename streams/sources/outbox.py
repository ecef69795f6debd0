"""Where `publish` keeps what it has read from a live input until Kafka has it."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec

from deadpan.streams.sources.spool import Spool


class Outbox:
    """A folder with a spool, and the bookmarks that a daemon would keep in its database."""

    def __init__(self, folder: Path) -> None:
        self.spool = Spool(folder / "spool")
        self._path = folder / "bookmarks"
        self.bookmarks: dict[str, bytes] = {}
        if self._path.exists() and (stored := self._path.read_bytes()):
            self.bookmarks = msgspec.msgpack.decode(stored, type=dict[str, bytes])

    def save(self, bookmarks: Mapping[str, bytes]) -> None:
        if bookmarks:
            self.bookmarks |= bookmarks
            draft = self._path.with_suffix(".new")
            draft.write_bytes(msgspec.msgpack.encode(self.bookmarks))
            draft.replace(self._path)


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
