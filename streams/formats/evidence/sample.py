"""A file's first rows, column by column."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.streams.formats import reddit, twitter
from deadpan.streams.formats.cells import reference_in
from deadpan.streams.formats.columns import Columns, named_columns
from deadpan.streams.formats.fields import BLANKS, Record, id_of
from deadpan.streams.formats.limits import UnreadableError

Ids = list[str | None]


class UnclearColumnError(DeadpanError):
    """A column may hold something that matters, and the user must say whether it does."""


class Sample:
    """The rows, the columns that their names gave, and the roles that have been found since."""

    def __init__(
        self,
        rows: Sequence[Record],
        keys: Sequence[str],
        columns: Columns,
        reading: Reading,
        name: str,
    ) -> None:
        self.rows, self.columns, self.name = rows, columns, name
        self.flags = named_columns(reading)
        self.roles: dict[str, str | None] = {}
        used = columns.used()
        if columns.context and not any(" " in str(cell) for cell in self.values(columns.context)):
            used.discard(columns.context)  # `parent_comment` may hold a text or an id.
        self.spare = [key for key in keys if key not in used]
        for role in ("id", "time"):
            if self.flags.get(role) and getattr(columns, role) is None:
                raise no_such_column(name, role, self.flags[role], keys)

    def key(self, role: str) -> str | None:
        """The key that now fills a role."""
        return self.roles.get(role, getattr(self.columns, role))

    def values(self, key: str | None) -> list[Any]:
        """A column's cells that are not empty."""
        cells = (row.get(key or "") for row in self.rows) if key is not None else ()
        return [cell for cell in cells if cell is not None and str(cell).strip() not in BLANKS]

    def ids(self, key: str | None) -> Ids:
        """Each row's cell as an id, if it could be one."""
        return [None if key is None else _as_id(row.get(key)) for row in self.rows]

    def unclear(self, role: str, keys: list[str], holds: str) -> UnclearColumnError:
        """The error that names columns which may fill a role."""
        return UnclearColumnError(
            f"In {self.name}, {' or '.join(keys)} may hold {holds}. To use it, pass "
            f'--{role}-column "{keys[0]}". To go without, pass --{role}-column "".'
        )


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
