"""Looks at a file's first rows for the dates and parents that its column names do not give away.

A column that plainly holds them is used. Where it only may, reading stops with its name, since a
wrong guess and no guess would both spoil the results in silence.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.streams.formats import reddit, twitter
from deadpan.streams.formats.cells import is_list, person_in, reference_in
from deadpan.streams.formats.columns import (
    NO_FINDINGS,
    Columns,
    Findings,
    find_columns,
    named_columns,
    shows,
    simplified,
)
from deadpan.streams.formats.fields import BLANKS, Record, id_of
from deadpan.streams.formats.limits import NEEDS_FLAG, UnreadableError
from deadpan.streams.formats.times import from_serial_day, time_of

SAMPLE_ROWS = 1000

#: The years 2000 to 2040. A number outside them is something else than a time of posting.
_PLAUSIBLE = (946_684_800, 2_208_988_800)
_DATE = re.compile(
    r"\d{4}[/.-]\d\d?[/.-]\d|\d[/-]\d\d?[/-]\d\d|\d\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d(?:st|nd|rd|th)?[ -][A-Za-z]{3,9}[ ,.-]+\d\d|[A-Za-z]{3}\.? \d\d?(?!\d).*\d{4}"
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?|\d{1,3}(?:[,.]\d{3}){3,}")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?")
#: Shorter ids often turn up in another column by chance, and ones of the second length never do.
_LONG_ID, _UNMISTAKABLE_ID = 6, 12

_Ids = list[str | None]


class UnclearColumnError(DeadpanError):
    """A column may hold something that matters, and the user must say whether it does."""


def examine(
    rows: Sequence[Record], reading: Reading, name: str, header: tuple[str, ...] = ()
) -> tuple[Findings, str | None]:
    """What the rows show, and a description of the columns that will then be used."""
    keys = header or tuple(dict.fromkeys(key for row in rows for key in row))
    columns = find_columns(keys, reading)
    if columns is None:
        return NO_FINDINGS, None
    sample = _Sample(rows, keys, columns, reading, name)
    findings = sample.findings(is_table=bool(header)) if rows else NO_FINDINGS
    return findings, (find_columns(keys, reading, findings) or columns).describe()


class _Sample:
    def __init__(
        self,
        rows: Sequence[Record],
        keys: Sequence[str],
        columns: Columns,
        reading: Reading,
        name: str,
    ) -> None:
        self._rows, self._columns, self._name = rows, columns, name
        self._flags = named_columns(reading)
        self._roles: dict[str, str | None] = {}
        used = columns.used()
        if columns.context and not any(" " in str(cell) for cell in self._values(columns.context)):
            used.discard(columns.context)  # `parent_comment` may hold a text or an id.
        self._spare = [key for key in keys if key not in used]
        for role in ("id", "time"):
            if self._flags.get(role) and getattr(columns, role) is None:
                raise no_such_column(name, role, self._flags[role], keys)

    def findings(self, is_table: bool) -> Findings:
        if "time" not in self._flags:
            self._find_time()
        self._check_parent()
        self._find_parent()
        # The plain shape's ids mean the same in a file as in a message, which has no neighbours.
        exported = is_table or not self._columns.plain
        if exported and "id" not in self._flags:
            self._check_repeats()
        if self._columns.is_reply is None:
            self._find_depth()
        ids, parents, threads = (self._ids(self._key(role)) for role in ("id", "parent", "thread"))
        unlinked = exported and not any(parents) and self._columns.context is None
        return Findings(
            tuple(self._roles.items()),
            zero_is_none=exported and all(parents) and "0" in parents and "0" not in ids,
            threads_are_posts=unlinked and not set(filter(None, ids)).isdisjoint(threads),
        )

    def _key(self, role: str) -> str | None:
        return self._roles.get(role, getattr(self._columns, role))

    def _values(self, key: str | None) -> list[Any]:
        cells = (row.get(key or "") for row in self._rows) if key is not None else ()
        return [cell for cell in cells if cell is not None and str(cell).strip() not in BLANKS]

    def _ids(self, key: str | None) -> _Ids:
        return [None if key is None else _as_id(row.get(key)) for row in self._rows]

    def _unclear(self, role: str, keys: list[str], holds: str) -> UnclearColumnError:
        return UnclearColumnError(
            f"In {self._name}, {' or '.join(keys)} may hold {holds}. To use it, pass "
            f'--{role}-column "{keys[0]}". To go without, pass --{role}-column "".'
        )

    def _find_time(self) -> None:
        known = self._values(self._columns.time)
        if any(map(_looks_like_time, known)):
            if self._columns.clock is None and all(map(_is_day, known)):
                self._find_time_of_day(known)
            return
        # `time` may be a time of day, a duration, or `2 years ago`.
        self._spare += filter(None, [self._columns.time])
        dated = [key for key in self._spare if self._holds_times(key)]
        # Date and time may each be given twice: as text and as a number, or local and in UTC.
        for sign in ("posting_time", "time"):
            dated = [key for key in dated if shows(sign, key)] or dated
        if not dated:
            return
        dated.sort(key=self._precision, reverse=True)
        spelt = _DATE.search(str(self._values(dated[0])[0]))
        named = shows("time", dated[0])
        if not (spelt or named) or not all(self._agree(dated[0], key) for key in dated[1:]):
            raise self._unclear("time", dated, "the time of posting")
        self._roles |= {"time": dated[0], "clock": None}
        if all(map(_is_day, days := self._values(dated[0]))):
            self._find_time_of_day(days)

    def _find_time_of_day(self, days: list[Any]) -> None:
        for key in self._spare:
            values = self._values(key)
            if len(values) < len(days) or not shows("time", key) or shows("other_time", key):
                continue
            if all(_CLOCK.fullmatch(str(value)) for value in values):
                self._roles["clock"] = key
                return
            finer = self._holds_times(key) and not all(map(_is_day, values))
            if finer and self._agree(key, self._key("time")):
                self._roles["time"] = key
                return

    def _holds_times(self, key: str) -> bool:
        if shows("other_time", key) or simplified(key).endswith(("id", "idstr")):
            return False
        values = self._values(key)
        if 2 * len(values) < len(self._rows) or not all(map(_looks_like_time, values[:3])):
            return False
        if not shows("time", key) and _NUMBER.fullmatch(str(values[0])):
            # Amounts and ids fall in the range of times too. A tweet's id does, as nanoseconds.
            short = all(len(str(value).partition(".")[0]) <= 13 for value in values)
            return short and not shows("no_reference", key) and all(map(_is_epoch, values))
        return sum(map(_looks_like_time, values[:50])) >= 0.9 * len(values[:50])

    def _precision(self, key: str) -> tuple[bool, bool]:
        first = self._values(key)[0]
        zoned = re.search(r"Z$|UTC|\d:\d\d ?[+-]\d\d", str(first)) or "utc" in simplified(key)
        return not _is_day(first), bool(zoned) or _is_epoch(first)

    def _agree(self, one: str, other: str | None) -> bool:
        """Whether two columns give the same times, but for a zone or a missing time of day."""
        for row in self._rows[:50]:
            with suppress(UnreadableError):
                first, second = (
                    time_of(from_serial_day(row.get(key or ""))) for key in (one, other)
                )
                if first and second and abs(first - second) > 38 * 3600:
                    return False
        return True

    def _check_parent(self) -> None:
        """`reply_to` may name people."""
        key = self._columns.parent
        if key is None or "parent" in self._flags or not (values := self._values(key)):
            return
        people = {simplified(str(author)) for author in self._values(self._columns.author)}
        named = {simplified(str(value)) for value in values}
        is_post = not set(self._ids(self._columns.id)).isdisjoint(filter(None, self._ids(key)))
        if all(map(is_list, values)):
            self._roles["parent"] = None
        elif not is_post and (
            all(str(value)[0] == "@" for value in values) or named & people - {"0"}
        ):
            self._roles |= {"parent": None, "addressee": key}

    def _find_parent(self) -> None:
        columns, parent = self._columns, self._key("parent")
        if self._flags.get("parent") == "" or columns.separator or columns.references:
            return
        own = self._ids(self._key("id"))
        parents = self._ids(parent)
        if _matches(own, parents):
            return
        if any(parents):
            if (
                "id" not in self._flags
                and columns.exporter is None
                and columns.platform != "reddit"
            ):
                self._find_id(parents)
            return
        if "parent" in self._flags:
            return
        pointing = {key: self._ids(key) for key in self._spare if not shows("no_reference", key)}
        for id_key in [columns.id] if columns.id or "id" in self._flags else self._unique_keys():
            if id_key and self._choose_parent(id_key, pointing):
                return

    def _choose_parent(self, id_key: str, pointing: dict[str, _Ids]) -> bool:
        own = self._ids(id_key)
        found = []
        for key, targets in pointing.items():
            named = shows("parent", key)
            if key == id_key or not _refers_to_rows(own, targets, named):
                continue
            if not (named or id_key == self._columns.id or all(map(_is_long_id, own))):
                continue  # Two guesses about words or small numbers are one too many.
            has_own_id = any(
                each and each == target for each, target in zip(own, targets, strict=True)
            )
            if shows("thread", key) or (has_own_id and not named):
                if self._key("thread") is None and "thread" not in self._flags:
                    self._roles["thread"] = key
            else:
                found.append(key)
        found = [key for key in found if shows("parent", key)] or found
        if not found:
            return False
        alike = all(pointing[key] == pointing[found[0]] for key in found)
        if not (alike and shows("parent", found[0])):
            holds = "the id of the post replied to"
            if id_key != self._columns.id:
                holds += f' (with --id-column "{id_key}")'
            raise self._unclear("parent", found, holds)
        self._roles["parent"] = found[0]
        if id_key != self._columns.id:
            self._roles["id"] = id_key
        return True

    def _find_id(self, parents: _Ids) -> None:
        """Parents that are not in the id column may be in another, as where `id` counts rows."""
        for key in self._unique_keys():
            if _refers_to_rows(self._ids(key), parents, named=False):
                self._roles["id"] = key
                return

    def _unique_keys(self) -> list[str]:
        address = [self._columns.address] if self._columns.address else []
        columns = ((key, self._ids(key)) for key in self._spare + address)
        unique = [key for key, ids in columns if all(ids) and len(set(ids)) == len(ids)]
        # pandas and R number the rows in a first column that has no name.
        return sorted(unique, key=lambda key: not simplified(key).endswith("id"))[:5]

    def _find_depth(self) -> None:
        for key in self._spare:
            if shows("depth", key) and "0" in self._ids(key) and not self._key("parent"):
                self._roles["is_reply"] = key

    def _check_repeats(self) -> None:
        """An id that different authors share is a thread's, or unique only within one."""
        columns = self._columns
        if self._key("id") is None or columns.author is None or columns.within:
            return
        if self._clashes(columns.source) < max(2, len(self._rows) // 5):
            return
        for key in filter(None, (self._key("thread"), columns.community)):
            if not self._clashes(key):
                self._roles["within"] = key
                return
        raise UnclearColumnError(
            f"In {self._name}, posts by different authors have the same {self._key('id')}, so most "
            "would be dropped as repeats. Name each post's own id with --id-column, or pass "
            '--id-column "" to have ids made.'
        )

    def _clashes(self, scope: str | None) -> int:
        first: dict[tuple[str, str], tuple[str, str]] = {}
        clashes = 0
        for row, post_id in zip(self._rows, self._ids(self._key("id")), strict=True):
            cell: Any = row.get
            with suppress(UnreadableError):
                if post_id and (author := person_in(cell(self._columns.author))):
                    text = str(cell(self._columns.text))
                    earlier = first.setdefault((str(cell(scope)), post_id), (author, text))
                    clashes += earlier[0] != author and earlier[1] != text
        return clashes


def no_such_column(name: str, role: str, wanted: str, keys: Sequence[str]) -> DeadpanError:
    """The error for a flag that names a column which a file lacks."""
    return DeadpanError(
        f"{name} has no column {wanted}, which --{role}-column names. "
        f"Its columns are: {', '.join(keys)[:1000]}."
    )


def _as_id(cell: Any) -> str | None:
    """An id without the dress in which a column may give it."""
    with suppress(UnreadableError):
        found = id_of(reference_in(cell), {})
        if found is not None and " " not in found:
            return (
                found[3:] if reddit.is_full_name(found) else twitter.id_in_address(found) or found
            )
    return None


def _matches(own: _Ids, targets: _Ids) -> list[str]:
    """The targets that are another row's id."""
    ids = set(own)
    pairs = zip(own, targets, strict=True)
    return [target for each, target in pairs if target and target != each and target in ids]


def _refers_to_rows(own: _Ids, targets: _Ids, named: bool) -> bool:
    """Whether a column holds other posts' ids. `named` says that its name suggests so."""
    # Under any other name, a column with many a 0 is one of amounts.
    blank = (None, "0") if named and "0" not in own else (None,)
    given = [target for target in targets if target is not None and target not in blank]
    matches = _matches(own, targets)
    if not matches:  # The parents may all lie further down, or outside the file.
        shapes = {_shape(each) for each in own if each and len(each) >= _LONG_ID}
        others = set(given).difference(own)
        return named and bool(others) and all(_shape(each) in shapes for each in others)
    longest = max(map(len, matches))
    if longest >= _UNMISTAKABLE_ID:
        return True
    if longest >= _LONG_ID or not all(map(str.isdigit, matches)):
        return named or 5 * len(matches) >= len(given)
    # Small numbers are also grades, categories and row numbers, which every row has.
    if len(given) == len(own) or 2 * len(matches) < len(given):
        return False
    varied = 2 * len(set(given)) > len(given)
    if named:
        return varied or _point_back(own, targets)
    return varied and 1 < len(matches) == len(given) and _point_back(own, targets)


def _point_back(own: _Ids, targets: _Ids) -> bool:
    """Whether each row refers to a lower number than its own, as a reply does."""
    pairs = [(each or "", target) for each, target in zip(own, targets, strict=True) if target]
    return all((len(target), target) < (len(each), each) for each, target in pairs)


def _is_long_id(post_id: str | None) -> bool:
    return post_id is not None and len(post_id) >= _LONG_ID and any(map(str.isdigit, post_id))


def _shape(post_id: str) -> tuple[int, bool, bool, str]:
    """What ids have in common with each other, and not with a word of their length."""
    has_digit = any(map(str.isdigit, post_id))
    return len(post_id), post_id.isdigit(), has_digit, "" if has_digit else post_id[:3]


def _is_time(cell: Any) -> bool:
    try:
        return time_of(cell) is not None
    except UnreadableError as error:
        return str(error) in NEEDS_FLAG


def _is_epoch(cell: Any) -> bool:
    with suppress(UnreadableError):
        if _NUMBER.fullmatch(str(cell)):
            return _PLAUSIBLE[0] <= (time_of(cell) or 0) <= _PLAUSIBLE[1]
    return False


def _is_day(cell: Any) -> bool:
    return isinstance(cell, str) and ":" not in cell and _DATE.search(cell) is not None


def _looks_like_time(cell: Any) -> bool:
    if isinstance(cell, dict):
        return _is_time(cell)
    text = str(from_serial_day(cell))[:200]
    return _is_epoch(cell) or (_DATE.search(text) is not None and _is_time(text))
