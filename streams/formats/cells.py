"""Values as exporters write them into one cell: printed by Python, nested, or as a link."""

import ast
import re
from contextlib import suppress
from typing import Any

from deadpan.streams.formats.fields import BLANKS, Record, name_of, part
from deadpan.streams.formats.limits import MAX_TEXT_CHARACTERS, UnreadableError
from deadpan.streams.formats.parsing import parse_json

#: Only the escapes that Python prints: it warns about any other.
_PRINTED = re.compile(r"""(?:b['"]|\[['"{\d]|\{['"])(?:[^\\]++|\\[\\'"nrtxuU])*+""")
#: How exporters say that a post refers to no other.
_NO_REFERENCE = BLANKS | {"-1", "-1.0", "-", "False", "false", "FALSE", "none", "list()", "{}"}
#: Where an object that refers to a post keeps its id.
_ID_KEYS = ("id_str", "id", "uri", "message_id", "messageId", "reply_to_msg_id", "channel_id")
_PERSON_KEYS = ("id", "username", "name", "uid", "did", "value", "userName", "acct", "user_id")
#: The `BLANKS` that programs write for a missing value, and that people hardly ever post.
_MISSING = BLANKS - {"N/A", "None", "null"}
_MOST_LEVELS = 6
_MOST_LEAVES = 5000


def literal(cell: Any) -> Any:
    """What a cell spells as JSON or as Python prints it, or None. Other values are themselves."""
    if not isinstance(cell, str):
        return cell
    if not 0 < len(cell) <= MAX_TEXT_CHARACTERS:
        return None
    with suppress(UnreadableError):
        return parse_json(cell.encode(errors="replace"))
    if _PRINTED.fullmatch(cell):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return None


def unless_missing(cell: Any) -> Any:
    """None for a missing value as R, pandas and databases write it: `NA`, or a float's NaN."""
    return None if cell != cell or (isinstance(cell, str) and cell in _MISSING) else cell


def is_list(cell: Any) -> bool:
    """Whether a cell holds a list, printed or not."""
    return isinstance(cell, list) or (isinstance(cell, str) and cell[:1] + cell[-1:] == "[]")


def reference_in(cell: Any) -> Any:
    """The id, still to be checked, of the post that a cell refers to. A list is one of people."""
    if isinstance(cell, dict):
        return _first_of(part(cell, "parent") or cell, _ID_KEYS)
    if isinstance(cell, str):
        cell = cell.strip()
        if cell.startswith("{"):
            return _first_of(cell, _ID_KEYS)
        return None if cell in _NO_REFERENCE or is_list(cell) else cell
    return None if cell is False or cell == -1 or isinstance(cell, list) else unless_missing(cell)


def person_in(cell: Any) -> str | None:
    """An author, who may be given as a whole profile."""
    if isinstance(cell, dict) or (isinstance(cell, str) and cell.startswith(("{'", '{"'))):
        cell = _first_of(cell, _PERSON_KEYS)
    name = name_of(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return None if name == "[deleted]" or name in BLANKS else name


def _first_of(holder: Record | str, keys: tuple[str, ...]) -> Any:
    """A printed object is searched, since one that holds a `datetime(…)` cannot be parsed."""
    if not isinstance(holder, str):
        return next(filter(None, map(holder.get, keys)), None)
    searches = (re.search(rf"""['"]{key}['"]: ?(?:['"]([^'"]+)|(\d+))""", holder) for key in keys)
    return next((found[1] or found[2] for found in searches if found), None)


def flattened(record: Record, paths: list[str]) -> Record:
    """Nested objects' values under dotted keys, and those at `paths`, which may enter lists."""
    flat: dict[str, Any] = {}
    pending = [("", record, 1)]
    while pending and len(flat) < _MOST_LEAVES:
        prefix, holder, level = pending.pop()
        for key, value in holder.items():
            if isinstance(value, dict) and level < _MOST_LEVELS:
                pending.append((f"{prefix}{key}.", value, level + 1))
            else:
                flat[prefix + key] = value
    for path in paths:
        if (value := value_at(record, path)) is not None:
            flat[path] = value
    return flat


def value_at(value: Any, path: str) -> Any:
    """The value under a path such as `data.legacy.full_text` or `parts.0.text`, or None."""
    for step in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
