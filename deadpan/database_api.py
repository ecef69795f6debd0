"""What is done with a database once it holds verdicts: exporting, serving and rescoring it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from deadpan.errors import DeadpanError
from deadpan.paths import PathLike, as_paths
from deadpan.settings.scoring import Scoring
from deadpan.settings.web import Web
from deadpan.store.existing import database_at, open_existing

if TYPE_CHECKING:
    import pyarrow as pa

    from deadpan.models.xphemisms.lexicon import Lexicon
    from deadpan.streams.replay.rescoring import Rescored


class Exported(NamedTuple):
    """Each table's file and number of rows, and what became of the input columns."""

    files: dict[str, Path]
    rows: dict[str, int]
    notes: list[str]

    def summary(self) -> list[str]:
        """Lines for people."""
        lines = [
            f"Wrote {name} to {path}: {self.rows[name]:,} rows" for name, path in self.files.items()
        ]
        return lines + self.notes


def export(
    database: PathLike,
    output: PathLike | None = None,
    *,
    tables: str | Iterable[str] = (),
    format: str | None = None,
    every: str | None = None,
    by: str | None = None,
    text: bool = True,
    overwrite: bool = False,
    **scope: Any,
) -> Exported:
    """Write `posts`, `tags` and `series` into a folder, or one of them to a .parquet or .csv file.

    `scope` takes `since`, `until`, `community`, `source` and `track`.
    """
    from deadpan.analysis.scope import Scope, as_names
    from deadpan.exports.files import plan, table_writer
    from deadpan.exports.tables import Tables

    path = database_at(Path(database))
    names = as_names(tables)
    place = Path(f"{path.stem}-tables" if output is None else output)
    files, form = plan(path, place, names, format, overwrite)
    if (every or by) and "series" not in files:
        raise DeadpanError("--every and --by are for the series. Add --table series.")
    rows = dict.fromkeys(files, 0)
    with open_existing(path, read_only=True) as store, ExitStack() as stack:
        made = Tables(
            store,
            Scope.of(**scope),
            files,
            every=every or "day",
            by=by,
            text=text,
            in_cells=form == "csv",
        )
        write = {name: stack.enter_context(table_writer(files[name], form)) for name in files}
        for name, part in made:
            write[name](part)
            rows[name] += len(part)
    return Exported(files, rows, made.notes)


def table(
    database: PathLike,
    name: str = "posts",
    *,
    every: str = "day",
    by: str | None = None,
    text: bool = True,
    **scope: Any,
) -> "pa.Table":
    """One of `export`'s tables in memory. `.to_pandas()` makes a data frame of it."""
    import pyarrow as pa

    from deadpan.analysis.scope import Scope
    from deadpan.exports.files import check_tables
    from deadpan.exports.tables import Tables

    check_tables([name])
    with open_existing(database_at(Path(database)), read_only=True) as store:
        made = Tables(store, Scope.of(**scope), [name], every=every, by=by, text=text)
        return pa.concat_tables(part for _, part in made)


@contextmanager
def serve(
    database: PathLike, *, host: str = "127.0.0.1", port: int = 0, token: str | None = None
) -> Iterator[str]:
    """Serve the page on a database until the block ends, and yield its address.

    Port 0 takes a free one. Any host but loopback needs a `token`.
    """
    from prometheus_client import CollectorRegistry

    from deadpan.web import server

    path = database_at(Path(database))
    open_existing(path, read_only=True).close()

    def problems() -> list[str]:
        return [] if path.is_file() else [f"{path} is gone"]

    settings = Web(host, port, token)
    with server.serve(
        settings, registry=CollectorRegistry(), health=problems, database=path
    ) as url:
        yield url


def rescore(
    database: PathLike,
    *,
    model: PathLike = "default",
    lexicon: PathLike | Iterable[PathLike] = (),
    data_dir: PathLike | None = None,
    workers: int | None = 1,
    progress: bool | None = False,
) -> "Rescored":
    """Bring stored verdicts up to a model and a lexicon, and return the counts.

    A daemon's database is tagged with the daemon's reviewed lexicon, which is looked for in
    `data_dir` and beside the database. `progress=None` shows a bar on a terminal.
    """
    from tqdm import tqdm

    from deadpan.engine import Engine
    from deadpan.streams.replay.rescoring import Rescoring

    path = database_at(Path(database))
    scoring = Scoring(os.fspath(model), as_paths(lexicon))
    with open_existing(path, read_only=False) as store:
        engine = Engine.of(scoring.model, _lexicon_for(path, scoring.lexicon, data_dir))
        job = Rescoring(store, engine, scoring)
        hide = None if progress is None else not progress
        with tqdm(
            desc="Rescoring", total=job.outdated, unit=" posts", unit_scale=True, disable=hide
        ) as bar:
            return job.run(workers, bar.update)


def _lexicon_for(database: Path, files: tuple[Path, ...], data_dir: PathLike | None) -> "Lexicon":
    """Without its daemon's accepted phrases, a database would lose their tags."""
    from deadpan.lexicon_updater.review.database import FILE_NAME, LexiconDatabase
    from deadpan.lexicon_updater.review.schema import LEXICON
    from deadpan.models.xphemisms.lexicon import Lexicon
    from deadpan.settings.daemon import Data
    from deadpan.store.existing import refuse_early_upgrade

    if data_dir is not None:
        if not (named := Path(data_dir) / FILE_NAME).is_file():
            raise DeadpanError(f"{data_dir} is no daemon's folder: it has no {FILE_NAME}.")
        refuse_early_upgrade(named, LEXICON)
        return LexiconDatabase(named, files or None).lexicon()
    for folder in (database.parent, Data().data_dir):
        if (found := folder / FILE_NAME).is_file():
            owners = (database_at(folder), _verdicts_of(found))
            if any(each and each.resolve() == database.resolve() for each in owners):
                return LexiconDatabase(found, files or None).lexicon()
    return Lexicon.load(files)


def _verdicts_of(lexicons: Path) -> Path | None:
    """The database that a lexicon's daemon fills. The file may be another's, so it is only read."""
    from deadpan.lexicon_updater.review.database import get_state

    uri = f"{lexicons.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
        if path := get_state(db, "verdicts", None):
            return Path(os.fsdecode(path))
    return None
