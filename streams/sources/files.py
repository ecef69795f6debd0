"""Finds the archives among the paths that a user gives."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from deadpan.errors import DeadpanError
from deadpan.streams.formats import parquet
from deadpan.streams.sources.opening import STANDARD_INPUT

Paths = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]

_COMPRESSED = r"(?:\.(?:gz|bz2|xz|zst|zstd))"
_SURELY_DATA = re.compile(rf"(?:\.(?:jsonl?|ndjson|csv|tsv|zip|tar|parquet)|{_COMPRESSED})$", re.I)
#: As `_SUCCESS` and `LICENSE` are. But an archive may be named after `@_ana` or r/LicensePlates.
_SELDOM_DATA = re.compile(r"_|readme|licen[cs]e", re.I)
_NEVER_DATA = re.compile(
    r"^(?:\.|~\$)|\.rejects(?:-\d+)?\.jsonl$|\.(?:md|html?|css|svg|png|jpe?g|docx?|pptx?|odt|ini|"
    r"gif|webp|ico|mp[34]|mov|pdf|ttf|woff2?|eot|py|ipynb|sh|crc|md5|sha\d+|torrent|om|"
    r"(?:db|sqlite3?)(?:-wal|-shm|-journal)?)$",
    re.I,
)
#: An X archive's other scripts hold likes, direct messages and the viewer itself.
_SCRIPT = re.compile(rf"\.js{_COMPRESSED}?$")
_X_POSTS = re.compile(rf"(?:community-|note-)?tweets?(?:-part\d+)?\.js{_COMPRESSED}?")
#: What an earlier replay or export has left in the folder: verdicts, rejects or metrics.
_OWN_OUTPUT = re.compile(
    rb'\{"id":"[^"]*","source":"[^"]*","thread_id":[^\n]*?,"created_at":[^,]*,"status":"\w+","text":'
    rb'|\xef\xbb\xbfsource,id,thread_id,|\{"file":"[^"]*","line":\d+,"reason":|# HELP deadpan_'
    rb"|\xef\xbb\xbf(?:key,source,id,|period,(?:\w+,)?posts,scored,)"
)
_CONVOKIT_EXTRAS = re.compile(r"(?:conversations|speakers|users|corpus|index)\.json|info\..*")


def list_files(paths: Paths) -> list[Path]:
    """Each file once, in the order given, with folders searched in order of name."""
    return list(find_files(paths))


def find_files(paths: Paths) -> dict[Path, bool]:
    """The files, each with whether it must hold posts: a folder's `notes.txt` need not."""
    found: dict[Path, bool] = {}
    for path in map(Path, [paths] if isinstance(paths, (str, os.PathLike)) else paths):
        if path != STANDARD_INPUT and path.is_dir():
            if not (inside := list(_search(path))):
                raise DeadpanError(f"The folder {path} holds no archive of posts.")
            for file in inside:
                sure = _SURELY_DATA.search(file.name) and not _SELDOM_DATA.match(file.name)
                found.setdefault(file, bool(sure))
        elif path == STANDARD_INPUT or path.exists():
            found[path] = True
        else:
            raise DeadpanError(f"There is no file or folder named {path}.")
    return found


def _search(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link back up the tree.
        return
    entries = sorted(folder.iterdir())
    convokit = any(entry.name.startswith("utterances.") for entry in entries)
    for entry in entries:
        name = entry.name
        if entry.is_dir():
            if not name.startswith((".", "__")):
                yield from _search(entry, (*above, real))
        elif not (convokit and _CONVOKIT_EXTRAS.fullmatch(name)) and _may_hold_posts(entry):
            yield entry


def _may_hold_posts(file: Path) -> bool:
    if _NEVER_DATA.search(file.name) or not file.is_file():
        return False
    if _SELDOM_DATA.match(file.name) and not _SURELY_DATA.search(file.name):
        return False
    if _SCRIPT.search(file.name):
        return _X_POSTS.fullmatch(file.name) is not None
    with file.open("rb") as opened:
        head = opened.read(4096)
        if head.startswith(parquet.MAGIC):
            return not parquet.is_exported(opened)
    return bool(head) and not _OWN_OUTPUT.match(head)
