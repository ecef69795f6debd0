"""Inputs that keep coming: growing files, and pipes."""

from collections.abc import Sequence
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.streams.sources.arrivals import read_arrivals
from deadpan.streams.sources.following import FollowedFiles
from deadpan.streams.sources.pipes import Pipes
from deadpan.streams.sources.source import Source


def is_pipe(path: Path) -> bool:
    """Whether an input can be read only once."""
    return str(path) == "-" or path.is_fifo() or path.is_char_device()


def open_source(paths: Sequence[Path], reading: Reading, *, follow: bool) -> Source:
    """Raises `DeadpanError` for an input that is missing."""
    pipes = [path for path in paths if is_pipe(path)]
    if not pipes:
        return FollowedFiles(paths, reading, follow=follow)
    if len(pipes) < len(paths):
        raise DeadpanError(
            "Files and pipes cannot be followed together. Name only files, or pipe everything in."
        )
    return Pipes([(records for records, _ in read_arrivals(path, reading)) for path in pipes])
