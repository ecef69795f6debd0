"""Reads the query language: words, "phrases", OR, -, brackets, community: and source:."""

import re
from collections import deque
from typing import cast

from deadpan.errors import DeadpanError
from deadpan.tracks.query import Field, Group, Query, Term, spell
from deadpan.tracks.words import fold

MOST_CHARACTERS = 2000
_DEEPEST = 16
_QUOTES = str.maketrans(dict.fromkeys("“”„«»＂", '"'))
_TOKEN = re.compile(r'[()]|-|(?:[A-Za-z]+:)?"[^"]*"?|[^\s()"]+')
_FIELD = re.compile(r"([A-Za-z_]+):(?!//)(.*)", re.DOTALL)
#: What people bring from other search boxes. Read as plain words, it would silently match nothing.
_MISTAKES = {
    r"or|Or": 'Write OR in capitals, or "{0}" in quotes for the word itself.',
    r".*[,;|]|[|,;].*|.*\w[,|][^\W\d].*|.*[，、].*": (
        "Put OR between alternatives, not a comma or a bar: {0}"
    ),
    r".*\w\*+|\*+\w.*|\*": "There are no wildcards: {0}. List the words, with OR between them.",
    r"['‘].*": 'Put a phrase in double quotes, as in "road runner": {0}',
    r"&&?|\+|\+\w.*": "Words side by side are all needed, so leave out the sign: {0}",
    r"[!–—−]\w.*": "To leave a word out, put a plain - before it: {0}",
}


def parse(typed: str) -> Query:
    """Raises `DeadpanError`, which says what to write instead."""
    if len(typed) > MOST_CHARACTERS:
        raise DeadpanError(f"A query may have {MOST_CHARACTERS:,} characters at most.")
    if re.search("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]", typed):
        raise DeadpanError("The query holds a character that cannot be printed.")
    typed = typed.translate(_QUOTES)
    if re.search(r"(?<![^\s(])-(?![^\s)])", re.sub(r'"[^"]*"', "x", typed)):
        raise DeadpanError("Put - directly before what to leave out, as in -jobs.")
    tokens = deque(_TOKEN.findall(typed))
    if not tokens:
        raise DeadpanError("The query is empty.")
    query = _alternatives(tokens, 0)
    if tokens:
        raise DeadpanError("A bracket is closed that was never opened.")
    if spell(query, lambda term: term.typed if term.wanted else True) is True:
        raise DeadpanError(
            "The query only leaves posts out. Give each alternative something to look for, "
            "as in acme -jobs."
        )
    return query


def _alternatives(tokens: deque[str], depth: int) -> Query:
    """Words side by side bind more tightly than OR, as they do on X."""
    if depth > _DEEPEST:
        raise DeadpanError(f"Brackets may be {_DEEPEST} deep at most.")
    parts = [_together(tokens, depth)]
    while _took(tokens, "OR"):
        parts.append(_together(tokens, depth))
    return parts[0] if len(parts) == 1 else Group(tuple(parts), needs_all=False)


def _together(tokens: deque[str], depth: int) -> Query:
    parts = [_part(tokens, depth)]
    while tokens and tokens[0] not in (")", "OR"):
        _took(tokens, "AND")
        parts.append(_part(tokens, depth))
    return parts[0] if len(parts) == 1 else Group(tuple(parts), needs_all=True)


def _part(tokens: deque[str], depth: int) -> Query:
    negated = _took(tokens, "-") or _took(tokens, "NOT")
    if not tokens or tokens[0] in (")", "OR", "AND", "NOT", "-"):
        place = f"before {tokens[0]}" if tokens else "at the end"
        raise DeadpanError(f"A word or a phrase is missing {place}.")
    if _took(tokens, "("):
        part = _alternatives(tokens, depth + 1)
        if not _took(tokens, ")"):
            raise DeadpanError("A bracket is opened and never closed.")
    else:
        part = _term(tokens.popleft())
    return part.negated() if negated else part


def _term(token: str) -> Term:
    if named := _FIELD.fullmatch(token):
        field, value = named[1].lower(), named[2]
        if field not in ("community", "source"):
            raise DeadpanError(
                f"There is no {named[1]}: filter, only community: and source:. "
                "To look for the text itself, put it in quotes."
            )
        if not (value := _unquoted(value)):
            raise DeadpanError(f"Put a name directly after {field}:, with no space.")
        is_x = (field, value.lower()) == ("source", "x")
        return Term("twitter" if is_x else value, cast(Field, field))
    for mistake, advice in () if token.startswith('"') else _MISTAKES.items():
        if re.fullmatch(mistake, token):
            raise DeadpanError(advice.format(token))
    if not fold(text := _unquoted(token)).strip():
        raise DeadpanError("A phrase is empty.")
    return Term(text)


def _unquoted(token: str) -> str:
    if token.count('"') == 1:
        raise DeadpanError("A quotation mark is opened and never closed.")
    return " ".join(token.strip('"').split())


def _took(tokens: deque[str], token: str) -> bool:
    return bool(tokens) and tokens[0] == token and bool(tokens.popleft())
