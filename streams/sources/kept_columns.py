"""Looks into the input before it is read, so that a mistyped `--keep-column` costs no time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.records import Post
from deadpan.settings.reading import Reading
from deadpan.streams.formats import kept
from deadpan.streams.sources.arrivals import read_arrivals
from deadpan.streams.sources.files import list_files
from deadpan.streams.sources.opening import STANDARD_INPUT


def check_kept_columns(paths: Iterable[Path], reading: Reading) -> None:
    """Raise `DeadpanError` for a column that no file has. Comments may lack what posts have."""
    missing = kept.required(reading.keep_column)
    with_posts: dict[Path, None] = {}
    for path in _files(paths) if missing else ():
        for names in _first_columns(path, reading):
            with_posts[path] = None
            missing.difference_update(names)
            if not missing:
                return
    if with_posts:
        first, *others = with_posts
        naming = replace(reading, keep_column=(kept.NAMES_ONLY,))
        found = (each for path in (first, *others[:9]) for each in _first_columns(path, naming))
        present = dict.fromkeys(name for names in found for name in names)
        where = f"any of the {len(with_posts)} files" if others else str(first)
        raise kept.no_such_column(min(missing), where, present)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        with suppress(DeadpanError):  # A daemon's folder may still be empty.
            yield from (f for f in list_files([path]) if f != STANDARD_INPUT and f.is_file())


def _first_columns(path: Path, reading: Reading) -> Iterator[Iterable[str]]:
    """What else is wrong with a file is left for the real reading to report."""
    with suppress(DeadpanError, OSError):
        for records, _ in islice(read_arrivals(path, reading), kept.POSTS_LOOKED_AT):
            yield from (each.columns or () for each in records if isinstance(each, Post))
