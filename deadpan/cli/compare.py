"""`deadpan compare`: groups or periods side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deadpan.cli.answers import database_argument, with_output, with_scope

if TYPE_CHECKING:
    from deadpan.analysis.tables import Answer


@click.command()
@database_argument
@click.argument("groups", nargs=-1)
@click.option(
    "--by",
    metavar="GROUP",
    help="community, source, track, day, week, month or year. Without it, the first of track, "
    "community, source and the calendar that gives two groups.",
)
@click.option(
    "--period",
    "periods",
    multiple=True,
    metavar="FROM..TO",
    help="A period to compare, such as 2021-03 or 2021-03-01..2021-06-30. Give two or more.",
)
@with_scope
@with_output
def compare(
    database: Path,
    groups: tuple[str, ...],
    by: str | None,
    periods: tuple[str, ...],
    scope: dict[str, Any],
) -> "Answer":
    """Compare communities, tracks, sources or periods, and say which differences are real.

    Each of GROUPS is compared with the first. Without them, the six largest are compared.

    \b
        deadpan compare verdicts.db --by community college GradSchool
        deadpan compare verdicts.db --period 2021-01..2021-06 --period 2021-07..
    """
    from deadpan.analysis import questions

    return questions.compare(database, by, groups, periods=periods, **scope)
