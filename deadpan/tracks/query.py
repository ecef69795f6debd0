"""A parsed query. Negation is pushed down to its terms, so it is only ever ANDs and ORs of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from deadpan.tracks.words import MARKS, fold, tokens_of, words_of

Field = Literal["text", "community", "source"]


class Subject(NamedTuple):
    """What a query reads of a post."""

    #: Folded.
    text: str
    community: str | None
    source: str


def community_key(name: str) -> str:
    """A community in any case, with or without r/."""
    return name.strip().casefold().removeprefix("/").removeprefix("r/")


@dataclass(frozen=True)
class Term:
    """A word or a phrase as it was typed, or a field's value."""

    typed: str
    field: Field = "text"
    wanted: bool = True

    def matches(self, subject: Subject) -> bool:
        if self.field == "text":
            return bool(self._pattern.search(subject.text)) == self.wanted
        found = subject.source if self.field == "source" else subject.community
        return (community_key(found or "") == community_key(self.typed)) == self.wanted

    def negated(self) -> "Term":
        return replace(self, wanted=not self.wanted)

    @cached_property
    def tokens(self) -> list[str]:
        """Those that every matching text holds."""
        return tokens_of(fold(self.typed)) if self.wanted and self.field == "text" else []

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        folded = fold(self.typed).strip()
        # One gap never borders on a sign, or a long run of that sign would take quadratic time.
        gaps = re.split(r"((?<=\w)[\s-]+(?=\w)|\s+)", folded)
        body = re.escape(gaps[0])
        for before, after in zip(gaps[::2], gaps[2::2], strict=False):
            between_words = _is_letter(before[-1:]) and _is_letter(after[:1])
            body += (rf"[^\w{MARKS}]+" if between_words else r"\s*") + re.escape(after)
        start = rf"(?<![\w{MARKS}])" if _is_letter(folded[:1]) else ""
        # Folding parts a mark from its letter, in the scripts that have no spaces.
        end = rf"(?!\w| {{0,2}}[{MARKS}])" if _is_letter(folded[-1:]) else ""
        return re.compile(start + body + end)


@dataclass(frozen=True)
class Group:
    """Parts of which all must match, or any."""

    parts: tuple["Query", ...]
    needs_all: bool

    def matches(self, subject: Subject) -> bool:
        return (all if self.needs_all else any)(part.matches(subject) for part in self.parts)

    def negated(self) -> "Group":
        return Group(tuple(part.negated() for part in self.parts), not self.needs_all)


Query = Term | Group


def spell(query: Query, term: Callable[[Term], str | bool], both: str = " ") -> str | bool:
    """A query in another language. `term` spells a term, or says that it always or never holds."""
    if isinstance(query, Term):
        return term(query)
    parts = [spell(part, term, both) for part in query.parts]
    if (not query.needs_all) in parts:
        return not query.needs_all
    spelt = [part for part in parts if isinstance(part, str)]
    if len(spelt) < 2:
        return spelt[0] if spelt else query.needs_all
    return f"({(both if query.needs_all else ' OR ').join(spelt)})"


def anchors(query: Query) -> set[str] | None:
    """Tokens of which every matching text holds at least one, if there are such."""
    if isinstance(query, Term):
        return {max(query.tokens, key=len)} if query.tokens else None
    found = [each for part in query.parts if (each := anchors(part)) is not None]
    if query.needs_all:
        return min(found, key=len, default=None)
    return set().union(*found) if len(found) == len(query.parts) else None


def x_rule(query: Query) -> str | None:
    """The rule that has X send what a query may match. None if that is no tweet, or every one."""

    def term(each: Term) -> str | bool:
        if each.field != "text":
            return each.matches(Subject("", None, "twitter"))
        bare = re.fullmatch(r"[@#$]?\w+", each.typed) and each.typed not in ("OR", "AND")
        quoted = '"{}"'.format(each.typed.replace("\\", " "))
        return ("" if each.wanted else "-") + (each.typed if bare else quoted)

    rule = spell(query, term)
    return rule if isinstance(rule, str) else None


def _is_letter(character: str) -> bool:
    return bool(character) and (character in MARKS or bool(words_of(character)))
