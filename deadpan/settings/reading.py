"""Settings for files that do not explain themselves."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Literal

from deadpan.settings.declare import setting


def _column(holds: str) -> str | None:
    return setting(None, f"The column, JSON key or dotted path that holds {holds}.", metavar="NAME")


@dataclass(frozen=True)
class Reading:
    """Formats, separators and the usual column names are recognised without any of these."""

    encoding: str = setting(
        "utf-8", "The text encoding of the files, such as cp1252 or utf-16.", metavar="NAME"
    )
    date_order: Literal["day-first", "month-first"] | None = setting(
        None, "How to read a date such as 01/02/2024."
    )
    time_zone: str | None = setting(
        None,
        "The zone of times that state no offset, such as Europe/Paris or +0530. Without it, UTC.",
        metavar="ZONE",
    )
    text_column: str | None = _column("the text")
    id_column: str | None = _column("the post's id")
    parent_column: str | None = _column("the id of the post replied to")
    thread_column: str | None = _column("the thread's id")
    time_column: str | None = _column("the time of posting")
    author_column: str | None = _column("the author")
    community_column: str | None = _column("the community")
    label_column: str | None = _column("the sarcasm label")
    keep_column: tuple[str, ...] = setting(
        (),
        "A column, JSON key or dotted path to keep with each verdict, such as upvotes. Repeatable. "
        "End it in ? if the first posts may all lack it.",
        metavar="NAME",
        separator=",",
    )

    def __post_init__(self) -> None:
        given = self.keep_column
        names = [given] if isinstance(given, str) else given
        object.__setattr__(self, "keep_column", tuple(dict.fromkeys(map(str.strip, names))))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Caches are asked by it several times for every record."""
        return hash(astuple(self))
