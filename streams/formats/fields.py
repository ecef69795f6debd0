"""The values that every format has: text, ids, names and labels."""

import hashlib
import html
import re
from collections.abc import Mapping
from contextlib import suppress
from html.entities import html5
from typing import Any

from deadpan.streams.formats.limits import (
    MAX_NAME_CHARACTERS,
    MAX_TEXT_CHARACTERS,
    UnreadableError,
)

Record = Mapping[str, Any]

#: How spreadsheets, R, pandas and databases spell an empty cell.
BLANKS = frozenset({"", "NA", "N/A", "#N/A", "NaN", "nan", "None", "null", "NULL", "<NA>", "\\N"})

#: The audiences, on Mastodon and its relatives, of posts that were not meant for the public.
PRIVATE_AUDIENCES = frozenset(
    {"private", "direct", "followers", "specified", "limited", "mutuals_only", "local", "list"}
)

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_AMPERSAND = re.compile("&(?:amp;)+")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|([A-Za-z][A-Za-z0-9]{1,31};))")
#: `12e345` is left alone: it is a good Reddit id.
_ROUNDED = r"(?:\d(?:[.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+|\d{16,}\.0+)"
_ROUNDED_ID = re.compile(_ROUNDED)
_STAND_IN = re.compile(_ROUNDED + "~h_")
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+")
_SPELT_NUMBER = re.compile(r"(-?\d[\d,. ]{0,40}?)(?:[.,]00?)?")
_LABELS = {
    **dict.fromkeys(("true", "yes", "y", "t"), True),
    **dict.fromkeys(("false", "no", "n", "f", "literal", "regular"), False),
    **{
        prefix + word: not prefix
        for word in ("sarcasm", "sarcastic", "sarc", "irony", "ironic")
        for prefix in ("", "not", "non", "no")
    },
}


def part(record: Record, *keys: str) -> Record:
    """The object under a path of keys, or an empty one."""
    for key in keys:
        value = record.get(key)
        if not isinstance(value, dict):
            return {}
        record = value
    return record


def parts(record: Record, key: str) -> list[Record]:
    """The objects in the list under a key."""
    value = record.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def safe_text(text: str) -> str:
    """Check a text's length, and replace what tokenizers, SQLite or JSON cannot hold."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UnreadableError(f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters")
    if not text.isascii():
        text = _SURROGATE.sub("\ufffd", text)
    return text.replace("\0", " ")


def text_of(value: Any) -> str:
    """A post's text as its author saw it, whether or not the source escaped it.

    Only entities that end in a semicolon count, so `?a=1&copy=2` is left alone.
    """
    if not isinstance(value, str):
        if value is None or value != value:  # pandas writes a missing text as NaN.
            return ""
        if type(value) not in (int, float):
            raise UnreadableError("the text is not a string")
        value = str(value)
    text = safe_text(value)
    if "&" in text:
        text = _ENTITY.sub(_unescape, _ESCAPED_AMPERSAND.sub("&", text))
    return text


def _unescape(entity: re.Match[str]) -> str:
    return html5.get(entity[1], entity[0]) if entity[1] else html.unescape(entity[0])


def name_of(value: Any) -> str | None:
    """A short string such as an author or a community, or None if there is none."""
    if not isinstance(value, str):
        return name_of(str(value)) if type(value) is int else None
    if len(value) > MAX_NAME_CHARACTERS:
        raise UnreadableError(f"an id or a name is longer than {MAX_NAME_CHARACTERS} characters")
    return (value if value.isprintable() else safe_text(value)).strip() or None


def id_of(value: Any, record: Record) -> str | None:
    """An id as a string.

    One that has passed through a float no longer names one post. It gets a suffix from its
    record, so that it is neither linked nor taken for a repeat.
    """
    if value is None:
        return None
    if not isinstance(value, str):
        if isinstance(value, (dict, list, bool)):
            raise UnreadableError("an id is neither a string nor a number")
        value = repr(value) if isinstance(value, float) else value
    name = name_of(value)
    if name is None or name in BLANKS:
        return None
    if name[0].isalpha() or name.isalnum():
        return name
    whole = _WHOLE_NUMBER.fullmatch(name)
    if _ROUNDED_ID.fullmatch(name) and not (whole and _outlives_a_float(whole[1])):
        return f"{name}~{content_id(record)}"
    return whole[1] if whole else name


def _outlives_a_float(digits: str) -> bool:
    """Whether digits are ones that neither a float nor a spreadsheet's 15 figures could give."""
    return float(digits) != int(digits) and digits[15:].strip("0") != "" and int(digits) > 2**53


def required_id(value: Any, record: Record) -> str:
    """The id of a record whose format always has one."""
    found = id_of(value, record)
    if found is None:
        raise UnreadableError("the post has no id")
    return found


def aliases_of(ids: Any) -> tuple[str, ...]:
    """The distinct ids in a list of one post's ids. X allows a tweet six."""
    listed = ids[:100] if isinstance(ids, list | tuple) else ()
    return tuple(dict.fromkeys(filter(None, map(name_of, listed))))


def is_rounded(post_id: str | None) -> bool:
    """Whether `id_of` found this id damaged."""
    return post_id is not None and "~" in post_id and _STAND_IN.search(post_id) is not None


def content_id(record: Record) -> str:
    """An id made from a record's values, whatever their order and their columns' names."""
    values = sorted(filter(None, map(_plainly, record.values())))
    digest = hashlib.blake2b("\0".join(values).encode(errors="surrogatepass"), digest_size=10)
    return f"h_{digest.hexdigest()}"


def _plainly(value: Any) -> str:
    """A value without what a spreadsheet changes on saving it: `TRUE`, `1,200.0`."""
    text = "" if value is None else str(value).strip()
    if number := _SPELT_NUMBER.fullmatch(text):
        return re.sub(r"[,. ]", "", number[1])
    return text.lower() if text in ("TRUE", "FALSE", "True", "False") else text


def is_content_id(post_id: str) -> bool:
    """Whether `content_id` made this id."""
    return len(post_id) == 22 and post_id.startswith("h_")


def label_of(value: Any) -> bool | None:
    """Whether a label says sarcastic. None for labels of other things, such as `negative`."""
    if value is None:
        return None
    if isinstance(value, str) and value in _LABELS:
        return _LABELS[value]
    with suppress(ValueError, TypeError, OverflowError):
        return {0.0: False, 1.0: True}.get(float(value))
    return _LABELS.get(re.sub(r"[\s_-]", "", str(value).lower()))


def is_true(value: Any) -> bool:
    """Whether a flag is set, however it is spelt: `true`, `TRUE`, `yes`, `1`."""
    return isinstance(value, str | int | float) and label_of(value) is True
