"""Where Deadpan keeps what belongs to the user rather than to one run, and paths as given."""

import os
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path, user_state_path

PathLike = str | os.PathLike[str]


def as_paths(paths: PathLike | Iterable[PathLike]) -> tuple[Path, ...]:
    """One path or many."""
    return (Path(paths),) if isinstance(paths, str | os.PathLike) else tuple(map(Path, paths))


def cache_folder() -> Path:
    """Downloads, which can be fetched again."""
    return user_cache_path("deadpan", ensure_exists=True)


def state_folder() -> Path:
    """The installation's author key, and what `publish` has read and not yet sent."""
    return user_state_path("deadpan", ensure_exists=True)
