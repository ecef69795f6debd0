"""Makes any of the tables in one pass over one snapshot, so that they agree with each other."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from deadpan.analysis.scope import Scope
from deadpan.exports.posts import PostRows, TagRows
from deadpan.exports.reading import read_batches
from deadpan.exports.series import Series
from deadpan.store import Store


class Tables:
    """Iterating gives each table's name with each of its parts, of which there is at least one."""

    def __init__(
        self,
        store: Store,
        scope: Scope,
        names: Collection[str],
        *,
        every: str,
        by: str | None,
        text: bool,
        in_cells: bool = False,
    ) -> None:
        store.query("BEGIN")
        self._store = store
        self._scope = scope.as_stored(store)
        self._series = Series(store, every, by) if "series" in names else None
        self._makers: dict[str, PostRows | TagRows] = {}
        self.notes: list[str] = []
        if "posts" in names:
            posts = self._makers["posts"] = PostRows(store, text=text)
            self.notes = posts.kept.notes
        if "tags" in names:
            self._makers["tags"] = TagRows(in_cells=in_cells)

    def __iter__(self) -> Iterator[tuple[str, pa.Table]]:
        series = self._series
        users = [*self._makers.values(), *([series] if series else [])]
        needs = list(dict.fromkeys(name for each in users for name in each.needs))
        for batch in read_batches(self._store, self._scope, needs):
            for name, maker in self._makers.items():
                yield name, maker.rows(batch)
            if series:
                series.add(batch)
        if series:
            yield "series", series.table()
