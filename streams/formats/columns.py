"""Which column of a flat record holds what. The names themselves are in `columns.toml`."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from deadpan.errors import DeadpanError
from deadpan.records import UNKNOWN_SOURCE
from deadpan.settings.reading import Reading
from deadpan.streams.formats.times import zone_of

#: The roles that a flag can name, as `--time-column` does.
FLAGGED_ROLES = ("text", "id", "parent", "thread", "time", "author", "community", "label")
_MOST_COLUMNS = 20_000

_DECLARED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_NAMES: dict[str, str] = _DECLARED["names"]
_VAGUE_TEXT, _HTML_TEXT = (_DECLARED["text"][kind].split() for kind in ("vague", "html"))
_STEP = re.compile("[./]")

_Roles = dict[str, str | None]


class Findings(NamedTuple):
    """What a file's first rows have shown that its names do not: see `evidence.examine`."""

    #: Roles with the keys that fill them, or None where a column is not what its name suggests.
    roles: tuple[tuple[str, str | None], ...] = ()
    #: A parent of 0 is no parent.
    zero_is_none: bool = False
    #: A thread's id is that of its first post.
    threads_are_posts: bool = False
    #: A time such as 2021 or 202103 is a year or a month, rather than seconds.
    years_or_months: bool = False
    #: A date such as 02.13.2024 has shown that dots do not mean the day first, as they usually do.
    month_first: bool = False


NO_FINDINGS = Findings()


@dataclass(frozen=True, slots=True)
class Columns:
    """The key of each role that a record fills, and what its keys say of its origin."""

    text: str | None = None
    title: str | None = None
    #: A submission's body, where comments and submissions share a table.
    selftext: str | None = None
    id: str | None = None
    #: The thread or chat within which alone an id is unique.
    within: str | None = None
    parent: str | None = None
    #: Holds the parent in the rows where `parent` is empty.
    other_parent: str | None = None
    thread: str | None = None
    time: str | None = None
    #: The time of day, where `time` holds only the date.
    clock: str | None = None
    zone: str | None = None
    #: When it was last edited, or only whether it was.
    edited: str | None = None
    author: str | None = None
    community: str | None = None
    label: str | None = None
    language: str | None = None
    source: str | None = None
    #: The prior turns' own text.
    context: str | None = None
    #: A link to the post.
    address: str | None = None
    #: The post that is reposted, or only whether there is one.
    repost: str | None = None
    repost_author: str | None = None
    quoted: str | None = None
    quoted_text: str | None = None
    #: v2's `referenced_tweets`, written into one cell.
    references: str | None = None
    #: Whether it is a reply, a repost or a quote, and of which post.
    kind: str | None = None
    target: str | None = None
    #: A flag, or a depth that counts from 0.
    is_reply: str | None = None
    is_first: str | None = None
    #: The person replied to.
    addressee: str | None = None
    #: The ids of a tweet's versions.
    history: str | None = None
    #: Who may see it.
    audience: str | None = None
    deleted: str | None = None
    removed_by: str | None = None
    #: An archive's note that the post went after it was collected.
    deleted_later: str | None = None

    exporter: str | None = None
    platform: str = UNKNOWN_SOURCE
    #: One of the two plain shapes, whose ids stay as given.
    plain: bool = False
    #: The text is a `selftext`, which no comment has.
    only_submissions: bool = False
    #: The text's name is one that no submission's has.
    only_comments: bool = False
    html: bool = False
    #: twarc-csv writes a line break as a backslash and an n.
    escaped_breaks: bool = False
    #: A reply's id is its parent's, then this, then more.
    separator: str | None = None
    #: Whether a five-figure time is a spreadsheet's day number rather than seconds.
    serial_days: bool = False
    #: The zone that `--time-zone` names, unless the time's own name says UTC.
    given_zone: tzinfo | None = None
    #: Whether the text's key is one that things other than posts have too.
    vague: bool = False
    zero_is_none: bool = False
    threads_are_posts: bool = False
    years_or_months: bool = False
    month_first: bool = False

    def used(self) -> set[str]:
        """The keys that have a role."""
        roles = (*_NAMES, "within", "other_parent")
        return {key for role in roles if (key := getattr(self, role)) is not None}

    def describe(self) -> str:
        """Which column serves for what, for a person to check."""
        keys = {
            "text": (self.title, self.text, self.selftext),
            "id": (self.id and self.within, self.id),
            "parent": (
                self.parent or self.references or self.target or (self.separator and self.id),
            ),
            "context": (self.context,),
            "thread": (self.thread,),
            "time": (self.time, self.clock, self.zone),
            **{role: (getattr(self, role),) for role in ("author", "community", "source", "label")},
        }
        if self.platform != UNKNOWN_SOURCE and not self.plain:
            del keys["source"]
        named = {role: " + ".join(filter(None, found)) for role, found in keys.items()}
        shown = (role for role in named if named[role] or role in ("id", "parent", "time"))
        described = ", ".join(f"{role} = {named[role] or '(none)'}" for role in shown)
        return f"{described} (as {self.exporter} saves them)" if self.exporter else described


def simplified(name: str) -> str:
    """A column's name without what people vary in it."""
    return re.sub(r"[\W_]+", "", name.casefold())


def shows(sign: str, name: str) -> bool:
    """Whether a name has one of the parts that `columns.toml` lists under a sign."""
    return re.search(_DECLARED["signs"][sign], simplified(name)) is not None


@lru_cache(maxsize=16)
def named_columns(reading: Reading) -> Mapping[str, str]:
    """The roles that flags fill or, with an empty name, clear."""
    names = {role: getattr(reading, f"{role}_column") for role in FLAGGED_ROLES}
    return {role: name for role, name in names.items() if name or (name == "" and role != "text")}


def find_columns(
    keys: tuple[str, ...], reading: Reading, findings: Findings = NO_FINDINGS
) -> Columns | None:
    """Give keys their roles. None if no key holds text.

    A flag comes first, then what the values have shown, a known exporter, and the usual names.
    """
    return _find_columns(keys, reading, findings) if len(keys) <= _MOST_COLUMNS else None


@lru_cache(maxsize=256)
def _find_columns(keys: tuple[str, ...], reading: Reading, findings: Findings) -> Columns | None:
    present = _by_simple_name(keys, reading)
    exporter, declared = _exporter(present)
    platform = declared.get("platform") or _platform(present)
    found = {role: _first(declared.get(role, names), present) for role, names in _NAMES.items()}
    plain = simplified(found["text"] or "") in ("text", "response") and "linkid" not in present
    plain = plain and not (platform == "reddit" and found["title"])
    plain = declared.get("plain", plain and "platform" not in declared)
    if plain or reading.text_column:
        found["title"] = None
    _settle_ambiguous_names(found, present, platform, plain)
    if "author" in declared:
        found["author"] = _first(declared["author"], present)
    others = {name: key for name, key in present.items() if key != found["parent"]}
    found["other_parent"] = found["parent"] and _first(declared.get("parent", ""), others)
    found["within"] = _first(declared.get("within", ""), present)

    for role, key in findings.roles:
        _assign(found, role, key if key in keys else None)
    _apply_flags(found, keys, present, reading)
    if found["text"] is None and (
        reading.text_column or not (found["title"] and (platform == "reddit" or found["label"]))
    ):
        return None

    text, time = (simplified(_STEP.split(found[role] or "")[-1]) for role in ("text", "time"))
    universal = "utc" in simplified(found["time"] or "")
    if universal or found["time"] is None:
        found["zone"] = None
    separator = declared.get("separator", "." if platform == "youtube" else None)
    return Columns(
        **found,
        exporter=exporter,
        platform=platform,
        plain=plain,
        only_submissions=text == "selftext",
        only_comments=text.startswith("comment") or (text == "body" and not found["title"]),
        html=text in _HTML_TEXT or declared.get("html", platform in ("youtube", "mastodon")),
        escaped_breaks=any(key.startswith(("__twarc.", "referenced_tweets.")) for key in keys),
        separator=None if reading.parent_column == "" else separator,
        serial_days=not re.search("utc|timestamp", time),
        given_zone=None if universal else _given_zone(reading),
        vague=not reading.text_column and text in _VAGUE_TEXT,
        zero_is_none=findings.zero_is_none,
        threads_are_posts=findings.threads_are_posts or _are_comments_on_posts(found),
        years_or_months=findings.years_or_months,
        month_first=findings.month_first,
    )


def _by_simple_name(keys: tuple[str, ...], reading: Reading) -> dict[str, str]:
    """Where the text lies inside an object, as `legacy.full_text`, its neighbours count too."""
    present = {simplified(key): key for key in reversed(keys)}
    if reading.text_column:
        text = present.get(simplified(reading.text_column))
    else:
        text = _first(_NAMES["text"], present) or _nested_text(keys)
    for step in _STEP.finditer(text or ""):
        prefix = step.string[: step.end()]
        inside = (key for key in reversed(keys) if key.startswith(prefix))
        present |= {simplified(key.removeprefix(prefix)): key for key in inside}
    return present


def _nested_text(keys: tuple[str, ...]) -> str | None:
    last_steps = {}
    for key in sorted(filter(_STEP.search, keys), key=len, reverse=True):
        *above, last = _STEP.split(key)
        if simplified(last) not in _VAGUE_TEXT and not shows("aside", "".join(above)):
            last_steps[simplified(last)] = key
    return _first(_NAMES["text"], last_steps)


def _first(names: str, present: dict[str, str]) -> str | None:
    return next((present[name] for name in names.split() if name in present), None)


def _exporter(present: dict[str, str]) -> tuple[str | None, dict[str, Any]]:
    for name, declared in _DECLARED["exporters"].items():
        if present.keys() >= set(declared["has"].split()):
            return name, declared
    return None, {}


def _platform(present: dict[str, str]) -> str:
    platforms: dict[str, str] = _DECLARED["platforms"]
    return next((name for name in platforms if _first(platforms[name], present)), UNKNOWN_SOURCE)


def _assign(found: _Roles, role: str, key: str | None) -> None:
    """A column serves one role, but for scoping an id, and for a link that is also the id."""
    for other, held in found.items():
        if held == key and not {role, other} & {"within", "address"}:
            found[other] = None
    found[role] = key


def _apply_flags(
    found: _Roles, keys: tuple[str, ...], present: dict[str, str], reading: Reading
) -> None:
    """A column that a flag names is taken as it is, with nothing derived from another."""
    for role, name in named_columns(reading).items():
        key = name if name in keys else present.get(simplified(name))
        _assign(found, role, key if name else None)
        if role == "parent":
            found["other_parent"] = None
        elif role == "id":
            found["within"] = None
            found["address"] = None if found["address"] == key else found["address"]


def _are_comments_on_posts(found: _Roles) -> bool:
    own = (simplified(found[role] or "") for role in ("text", "id"))
    on_posts = simplified(found["thread"] or "") in ("postid", "submissionid")
    return on_posts and any(name.startswith("comment") for name in own)


def _given_zone(reading: Reading) -> tzinfo | None:
    zone = zone_of(reading.time_zone) if reading.time_zone else None
    if reading.time_zone and zone is None:
        raise DeadpanError(
            f"There is no time zone named {reading.time_zone}. "
            "Give one such as America/Chicago, Asia/Kolkata or +0800."
        )
    return zone


def _settle_ambiguous_names(
    found: _Roles, present: dict[str, str], platform: str, plain: bool
) -> None:
    """Some names mean one thing or another, by what stands beside them."""
    text = simplified(found["text"] or "")
    is_comment = text.startswith("comment") or "commentid" in present
    if is_comment:  # The title is then its submission's.
        found["title"] = None
    if found["title"] is None or text == "selftext":
        found["selftext"] = None
    if post_id := present.get("postid") or present.get("submissionid"):
        names_thread = found["id"] or is_comment or (text == "body" and not found["title"])
        role = "thread" if names_thread else "id"
        if post_id != found["id"]:
            found[role] = found[role] or post_id
    if not found["parent"] and (parent := _first("parent replyto inreplyto", present)):
        role = "parent" if found["id"] else "context"
        found[role] = found[role] or parent
    if not simplified(found["time"] or "").endswith("date"):
        found["clock"] = None
    if platform == "reddit" and not plain:
        found["author"] = present.get("author", found["author"])
        if simplified(found["context"] or "") == "context":  # In Reddit's API it is a link.
            found["context"] = None
    if platform == "youtube" and found["community"] == present.get("channel"):
        found["community"] = None
