"""A daemon's tracks, which flags and the page both change, and which outlast a restart."""

import logging
import os
from pathlib import Path
from threading import RLock
from typing import Protocol

import msgspec

from deadpan.errors import DeadpanError
from deadpan.records import Post
from deadpan.tracks.matching import Tracks

logger = logging.getLogger(__name__)


class Keeper(Protocol):
    """Where the tracks are kept: a file, or a topic that several processes share."""

    def read(self) -> bytes | None:
        """It is called often, and must not block."""

    def write(self, value: bytes) -> None:
        """Once it returns, `read` gives the value."""


class TrackFile:
    """A `Keeper` for a daemon that has its folder to itself."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def read(self) -> bytes | None:
        return self._path.read_bytes() if self._path.exists() else None

    def write(self, value: bytes) -> None:
        draft = self._path.with_suffix(".draft")
        try:
            with draft.open("wb") as file:
                file.write(value)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        except OSError as error:
            raise DeadpanError(f"Cannot write {self._path}: {error.strerror}.") from error


class _Kept(msgspec.Struct):
    tracks: dict[str, str] = {}
    #: What `--track` said last, by which a changed flag is told from a change on the page.
    flags: dict[str, str] = {}


class Tracking:
    """Any thread may read `tracks`, which is replaced at each change. It is a live `Interest`."""

    def __init__(self, flags: Tracks | None = None) -> None:
        self.tracks = self._flags = flags or Tracks()
        #: Until then, `tracks` lacks those that were kept.
        self.started = False
        self._keeper: Keeper | None = None
        self._kept = _Kept()
        self._read: bytes | None = None
        self._lock = RLock()

    def start(self, keeper: Keeper, *, shared: bool = False) -> None:
        """Take up the kept tracks, and then whatever has changed in the flags since they were kept.

        A process with no flags leaves `shared` tracks alone, since they may be another's.
        """
        with self._lock:
            self._keeper = keeper
            self.refresh()
            before, flags = self._kept.flags, self._flags.queries
            if flags != before and (flags or not shared):
                dropped = before.keys() - flags.keys()
                kept = {name: q for name, q in self._kept.tracks.items() if name not in dropped}
                self._keep(kept | dict(flags.items() - before.items()), flags)
            if stale := sorted(name for name, _ in flags.items() - self.tracks.queries.items()):
                logger.warning("A change on the page overrides --track", extra={"tracks": stale})
            self.started = True

    def refresh(self) -> None:
        """Follow what another process has kept."""
        with self._lock:
            if self._keeper is None or (value := self._keeper.read()) in (None, self._read):
                return
            try:
                kept = msgspec.json.decode(value or b"", type=_Kept)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise DeadpanError(f"Cannot read the tracks in {self._keeper}: {error}.") from None
            self.tracks, self._kept, self._read = Tracks(kept.tracks), kept, value
            logger.info("Tracking", extra={"tracks": list(self.tracks.queries)})

    def change(self, name: str, query: str | None, was: str | None) -> None:
        """Add or change a track, or with no query remove it, unless it is no longer as it `was`."""
        with self._lock:
            self.refresh()
            queries = dict(self._kept.tracks)
            if (now := queries.pop(name, None)) not in (was, query):
                raise DeadpanError(
                    f"There is a track named {name} already."
                    if was is None and now is not None
                    else f"Someone else has changed the track {name}. Reload the page."
                )
            self._keep(queries if query is None else queries | {name: query}, self._kept.flags)

    def wants(self, post: Post) -> bool:
        return self.tracks.wants(post)

    def x_rules(self) -> dict[str, str] | None:
        """Once there have been tracks, the removal of the last removes its rule too."""
        return self.tracks.x_rules if self.tracks or self._read else None

    def _keep(self, queries: dict[str, str], flags: dict[str, str]) -> None:
        if self._keeper is None:
            raise DeadpanError("The daemon is still starting. Try again in a moment.")
        self._keeper.write(msgspec.json.encode(_Kept(Tracks(queries).queries, flags)))
        self.refresh()
