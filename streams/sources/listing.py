"""Lists what may be followed: named files, the files in named folders, and their earlier parts."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from deadpan.errors import DeadpanError
from deadpan.streams.sources.files import find_files
from deadpan.streams.sources.rotation import is_rotation, looks_rotated, series_of
from deadpan.streams.sources.tail import Bookmark, FileId, file_id


class Standing(IntEnum):
    """Why a file is listed, the best reason first."""

    ASKED_FOR = 0
    #: Its name says that it is an earlier part of a named file.
    ROTATION = 1
    #: Only its content can say so.
    NEIGHBOUR = 2


class Listed(NamedTuple):
    path: Path
    #: The `name_of` the file or folder that the user gave.
    origin: str
    standing: Standing
    rotated: bool
    #: Whether it must hold posts.
    required: bool


def name_of(path: Path) -> str:
    """How bookmarks and gaps spell a path."""
    return os.fsencode(path.absolute()).decode(errors="backslashreplace")


def list_inputs(
    paths: Sequence[Path], marks: Collection[Bookmark]
) -> tuple[dict[FileId, Listed], list[str]]:
    """Each file once, and what could not be looked at. `marks` tell where files have gone."""
    listed: list[Listed] = []
    problems = []
    folders: dict[Path, list[os.DirEntry[str]]] = {}
    by_origin: dict[str, list[Bookmark]] = {}
    for mark in marks:
        by_origin.setdefault(mark.origin, []).append(mark)
    for path in paths:
        origin = name_of(path)
        try:
            if path.is_dir():
                listed += _inside(path, origin)
            else:
                listed.append(Listed(path, origin, Standing.ASKED_FOR, False, True))
                for name in {path.absolute(), Path(os.path.realpath(path))}:
                    if name.parent not in folders:
                        folders[name.parent] = _entries(name.parent)
                    listed += _beside(name, origin, folders[name.parent], by_origin.get(origin, []))
        except FileNotFoundError:  # In the middle of a rotation.
            continue
        except OSError as error:
            problems.append(f"cannot look through {origin}: {error}")

    found: dict[FileId, Listed] = {}
    for each in sorted(listed, key=lambda each: each.standing):
        try:
            found.setdefault(file_id(each.path.stat()), each)
        except FileNotFoundError:
            continue
        except OSError as error:
            problems.append(f"cannot read {name_of(each.path)}: {error.strerror}")
    return found, problems


def _inside(folder: Path, origin: str) -> Iterator[Listed]:
    with suppress(DeadpanError):  # It is empty for now.
        for path, required in find_files([folder]).items():
            yield Listed(path, origin, Standing.ASKED_FOR, looks_rotated(path.name), required)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """Nothing, where a file may be read but its folder may not."""
    with suppress(PermissionError), os.scandir(folder) as entries:
        return [entry for entry in entries if entry.is_file()]
    return []


def _beside(
    path: Path, origin: str, entries: Sequence[os.DirEntry[str]], marks: Sequence[Bookmark]
) -> Iterator[Listed]:
    inodes, stem = {mark.inode for mark in marks}, path.stem
    # Once the file has turned up as `feed-1.jsonl`, `feed-2.jsonl` is known for a rotation too.
    series = {series_of(Path(mark.path).name) for mark in marks if mark.rotated}
    for entry in entries:
        name = entry.name
        if name != path.name and (name.startswith(stem) or entry.inode() in inodes):
            sure = is_rotation(name, path) or series_of(name) in series
            standing = Standing.ROTATION if sure else Standing.NEIGHBOUR
            yield Listed(Path(entry.path), origin, standing, True, True)
