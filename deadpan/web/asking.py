"""What the page's questions of the database have in common."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from deadpan.store import Store
from deadpan.store.rows import as_json
from deadpan.web.periods import Window
from deadpan.web.selection import FACETS, Selection

DURING = "at >= :start AND at < :end"
#: A selection has one track at most. In a JSON list of names, only a comma is also between quotes.
_IN_TRACK = "AND instr(tracks, json_quote(nullif(:track, ',')))"


def fetch(store: Store, columns: int, sql: str, parameters: dict[str, Any]) -> list[list[Any]]:
    """A query's rows, sorted, brought over as one value.

    sqlite3 lets go of the GIL at each row, and in a busy daemon waits 5 ms to regain it.
    """
    names = ", ".join(f"c{n}" for n in range(columns))
    ((packed,),) = store.query(
        f"WITH found ({names}) AS ({sql}) SELECT json_group_array(json_array({names})) FROM found",
        parameters,
    )
    return sorted(msgspec.json.decode(packed))


class Asking:
    """Questions about one selection in one window."""

    def __init__(self, store: Store, selection: Selection, window: Window) -> None:
        self._store = store
        self._selection = selection
        self._window = window
        self._parameters = {**asdict(selection), **window._asdict(), "origin": window.origin}
        self._parameters |= {f"any_{name}": as_json(selection.values(name)) for name in FACETS}

    def _matching(self, facets: Sequence[str]) -> str:
        """Conditions on `verdicts` or `tags`."""
        conditions = []
        for name in facets:
            if not (values := self._selection.values(name)):
                continue
            among = f"IN (SELECT value FROM json_each(:any_{name}))"
            among = f"= :{name}" if len(values) == 1 else among
            # The + keeps SQLite to the order of time, in which it can stop at the first page.
            conditions.append(_IN_TRACK if name == "track" else f"AND +{name} {among}")
        return " ".join(conditions)

    def _fetch(self, columns: int, sql: str, **more: Any) -> list[list[Any]]:
        return fetch(self._store, columns, sql, {**self._parameters, **more})
