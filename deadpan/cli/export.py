"""`deadpan export`."""

from pathlib import Path
from typing import Any

import click

from deadpan.cli.answers import with_scope
from deadpan.terminal import printable


@click.command()
@click.argument("database", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True, path_type=Path),
    help="A folder for all the tables; or for one, a .parquet or .csv file, or - for standard "
    "output. Without it, a folder here named after the database.",
)
@click.option(
    "--table",
    "tables",
    multiple=True,
    type=click.Choice(["posts", "tags", "series"]),
    help="Only this table. Repeatable. Without it, a single file gets the table that it is "
    "named after, or else the posts.",
)
@click.option(
    "--format",
    type=click.Choice(["parquet", "csv"]),
    help="The tables' format. Without it, as the file's name says, or else Parquet.",
)
@click.option(
    "--every",
    type=click.Choice(["hour", "day", "week", "month", "year"]),
    help="The period of the series, in UTC. Without it, a day.",
)
@click.option(
    "--by",
    type=click.Choice(["community", "source", "track"]),
    help="Give each of these a series of its own.",
)
@click.option(
    "--text/--no-text", default=True, help="--no-text leaves out posts' texts, authors and links."
)
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@with_scope
def export(database: Path, output: Path | None, scope: dict[str, Any], **choices: Any) -> None:
    """Write a verdict database as tidy tables: posts, tags and a series over time.

    pandas, R and DuckDB read them as they are. The posts have the input columns that
    `replay --keep-column` or `run --keep-column` kept.

    \b
    Examples:
        deadpan export college.db -o tables
        deadpan export college.db --table series --every month --by community -o months.csv
    """
    from deadpan import database_api

    written = database_api.export(database, output, **choices, **scope)
    for line in written.summary():
        click.echo(printable(line), err=True)
