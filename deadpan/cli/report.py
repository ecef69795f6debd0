"""`deadpan report`: a verdict database as one HTML page."""

import sys
from pathlib import Path
from typing import Any

import click

from deadpan.cli.answers import with_scope
from deadpan.cli.dates import moment
from deadpan.errors import DeadpanError
from deadpan.terminal import printable

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("database", type=click.Path(path_type=Path), required=False)
@click.option("--db", type=_FILE, envvar="DEADPAN_DB", help="The database, if not the argument.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The page to write, or - for standard output. Without it, DATABASE with .html.",
)
@click.option("--title", help="The page's heading. Without it, the database's name.")
@with_scope
@click.option(
    "--topic",
    multiple=True,
    metavar="NAME",
    help="Only posts with a tag of this topic. Repeatable.",
)
def report(
    database: Path | None,
    db: Path | None,
    output: Path | None,
    title: str | None,
    scope: dict[str, Any],
    topic: tuple[str, ...],
) -> None:
    """Turn a verdict database into one self-contained HTML page.

    \b
    deadpan replay dump.zst --db verdicts.db
    deadpan report verdicts.db
    """
    from deadpan.store.existing import database_at
    from deadpan.web.report import report as render
    from deadpan.web.selection import Selection

    if (database := database or db) is None:
        raise click.UsageError("Name the database, as in: deadpan report verdicts.db")
    database = database_at(database)
    if len(set(scope["track"])) > 1:
        raise click.UsageError("Name one --track. Without it, the report compares them all.")
    bounds = (moment(flag, scope.pop(flag)) for flag in ("since", "until"))
    start, end = (None if at is None else int(at) for at in bounds)
    selection = Selection(start=start, end=end).among(**scope, topic=topic)
    page = render(database, selection, title).encode(errors="replace")
    if str(output) == "-":
        sys.stdout.buffer.write(page)
        return
    output = output or database.with_suffix(".html")
    if output.is_file() and not _is_empty_or_html(output):
        raise DeadpanError(f"{output} exists and is not a web page. Choose another --output.")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(page)
    click.echo(f"Wrote {printable(str(output))}", err=True)


def _is_empty_or_html(path: Path) -> bool:
    """A slip of the hand must not cost a database or an archive."""
    with path.open("rb") as file:
        return file.read(64).lstrip()[:1] in (b"", b"<")
