"""Makes one source of all that a daemon is to read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from deadpan.settings.reading import Reading
from deadpan.streams.sources.following import FollowedFiles
from deadpan.streams.sources.kept_columns import check_kept_columns
from deadpan.streams.sources.pipes import Pipe, is_pipe
from deadpan.streams.sources.source import Arrivals, Source
from deadpan.streams.sources.spool import Spool
from deadpan.streams.sources.spooled import Feeder, Spooled

_TURN_SECONDS = 0.05


def spool_beside(database: Path) -> Spool:
    """Its files are hidden, so that they are not read should their folder be followed."""
    return Spool(database.with_name(f".{database.name}.spool"))


def open_source(
    paths: Sequence[Path],
    reading: Reading,
    spool: Spool,
    *,
    follow: bool,
    feeders: Sequence[Feeder] = (),
) -> Source:
    """What an earlier run left in the spool comes too. Raises `DeadpanError` for a missing file."""
    check_kept_columns(paths, reading)
    spooled = Spooled([*(Pipe(path, reading) for path in paths if is_pipe(path)), *feeders], spool)
    if files := [path for path in paths if not is_pipe(path)]:
        return _Together(spooled, FollowedFiles(files, reading, follow=follow))
    return spooled


class _Together:
    """A `Source` that takes a batch from each of two."""

    def __init__(self, spooled: Spooled, files: FollowedFiles) -> None:
        self._spooled = spooled
        self._files = files

    @property
    def ended(self) -> bool:
        return self._spooled.ended and (self._files.ended or self._spooled.failed)

    def resume(self, bookmarks: Mapping[str, bytes]) -> None:
        self._files.resume(bookmarks)
        self._spooled.resume(bookmarks)

    def take(self, most: int, seconds: float) -> Arrivals:
        if self._spooled.ended:
            return self._files.take(most, seconds)
        filed = self._files.take(most, 0)
        spooled = self._spooled.take(most, 0 if filed.records else min(seconds, _TURN_SECONDS))
        return Arrivals(
            spooled.records + filed.records,
            spooled.bookmarks | filed.bookmarks,
            spooled.gaps + filed.gaps,
            min(spooled.at, filed.at),
            spooled.more or filed.more,
            filed.unread_bytes,
        )

    def acknowledge(self) -> None:
        self._spooled.acknowledge()

    def problems(self) -> list[str]:
        return self._spooled.problems() + self._files.problems()

    def stop(self) -> None:
        self._spooled.stop()
        self._files.stop()

    def raise_failure(self) -> None:
        self._spooled.raise_failure()
        self._files.raise_failure()
