"""The values that `--keep-column` carries from a record to its verdict."""

import difflib
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.records import KeptColumns, Post
from deadpan.streams.formats.cells import flattened, literal
from deadpan.streams.formats.columns import simplified
from deadpan.streams.formats.fields import Record, safe_text
from deadpan.streams.formats.limits import UnreadableError

#: A column that none of so many first posts has is taken to be mistyped.
POSTS_LOOKED_AT = 1000
#: Stands for the names of all of a record's columns, without their values. Nobody can type it.
NAMES_ONLY = "\0"
#: A longer number is an id, and JavaScript, R and spreadsheets would round it.
_LONGEST_NUMBER = 10**15
_MOST_CHARACTERS = 50_000
_ABSENT = object()
_simplified = lru_cache(4096)(simplified)

R = TypeVar("R", bound=Sequence[object])


def name_of_kept(flag: str) -> str:
    """Without the mark that lets a column be absent."""
    return flag.removesuffix("?")


def with_columns(post: Post, record: Record, flags: Sequence[str]) -> Post:
    """The post, with those of the named values that its record has."""
    if NAMES_ONLY in flags:
        return replace(post, columns=dict.fromkeys(flattened(record, [])))
    found = dict(post.columns or ())
    for name in map(name_of_kept, flags):
        if (value := _find(record, name)) is not _ABSENT:
            found[name] = value
    try:
        return replace(post, columns=checked_columns(found))
    except UnreadableError as error:
        error.about = (post.source, post.id, post.author)
        raise


def checked_columns(values: Mapping[str, Any]) -> KeptColumns:
    """Plain values that every store can hold. A list or an object becomes its JSON."""
    plain = {name: _plain(value) for name, value in values.items()}
    if sum(len(name) + len(str(value)) for name, value in plain.items()) > _MOST_CHARACTERS:
        raise UnreadableError(f"the kept columns hold over {_MOST_CHARACTERS:,} characters")
    return {
        safe_text(name): safe_text(value) if isinstance(value, str) else value
        for name, value in plain.items()
    }


def column_titles(names: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """For each name, a title that needs no quoting in R or SQL, and that no other column has."""
    used, titles = {name.casefold() for name in taken}, {}
    for name in dict.fromkeys(names):
        title = re.sub(r"\W+", "_", name).strip("_")
        while not title[:1].isalpha() or title.casefold() in used:
            title = f"input_{title}"
        used.add(title.casefold())
        titles[name] = title
    return titles


def required(flags: Iterable[str]) -> set[str]:
    """The names that the first posts must show."""
    return {flag for flag in flags if flag == name_of_kept(flag)}


def having_columns(batches: Iterable[R], flags: Sequence[str], stream: str) -> Iterator[R]:
    """Pass a stream's records on, and raise `DeadpanError` if its first posts lack a column."""
    missing, posts = required(flags), 0
    for records in batches:
        yield records
        for post in records if missing else ():
            if isinstance(post, Post):
                missing.difference_update(post.columns or ())
                posts += 1
        if missing and posts >= POSTS_LOOKED_AT:
            break
    if missing and posts:
        raise no_such_column(min(missing), stream, ())


def no_such_column(name: str, where: str, present: Collection[str]) -> DeadpanError:
    """The error for a name that is probably mistyped."""
    near = [each for each in present if _simplified(each.rpartition(".")[2]) == _simplified(name)]
    near = near or difflib.get_close_matches(name, present, n=3)
    hint = f" Did you mean {' or '.join(near[:3])}?" if near else ""
    if present and not near:
        hint = f" The columns are: {', '.join(present)[:1000]}."
    return DeadpanError(
        f"The first posts of {where} have no column {name}, which --keep-column names.{hint} "
        f"If only later posts have it, pass --keep-column '{name}?'."
    )


def _find(holder: Any, path: str) -> Any:
    """Keys may hold dots themselves, and a table's cell may hold a printed object."""
    if isinstance(holder, str) and holder.startswith(("{", "[")):
        holder = literal(holder)
    if isinstance(holder, list):
        holder = {str(place): item for place, item in enumerate(holder)}
    if not isinstance(holder, dict):
        return None if holder in (None, "") else _ABSENT
    if path in holder:
        return holder[path]
    step, *rest = re.split(r"\]?[.\[]|\]$", path, maxsplit=1)
    for name, below in ((path, ""), (step, "".join(rest))):
        wanted = _simplified(name)
        alike = (key for key in holder if wanted and _simplified(key) == wanted)
        if (key := name if name in holder else next(alike, None)) is not None:
            return _find(holder[key], below) if below else holder[key]
    return _ABSENT


def _plain(value: Any) -> str | int | float | bool | None:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return value if abs(value) < _LONGEST_NUMBER else str(value)
    if value is None or isinstance(value, str):
        return value or None
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeError:
        return ascii(value)
