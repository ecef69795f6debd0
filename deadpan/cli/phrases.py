"""`deadpan phrases`: x-phemisms over time."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deadpan.cli.answers import database_argument, with_output, with_scope

if TYPE_CHECKING:
    from deadpan.analysis.tables import Answer


@click.command()
@database_argument
@click.option("--phrase", multiple=True, help="Give this phrase's series. Repeatable.")
@click.option("--topic", multiple=True, metavar="NAME", help="Only this topic. Repeatable.")
@click.option(
    "--earlier", metavar="PERIOD", help="A day, month or FROM..TO. Without it, all before --later."
)
@click.option(
    "--later", metavar="PERIOD", help="Without it, all after --earlier, or the later half."
)
@click.option(
    "--every",
    type=click.Choice(["hour", "day", "week", "month", "year"]),
    help="The step of a series. Without it, one that suits the posts' dates.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=15,
    show_default=True,
    help="The most rows in each table. JSON and CSV have every phrase.",
)
@with_scope
@with_output
def phrases(database: Path, scope: dict[str, Any], **asked: Any) -> "Answer":
    """List the phrases that rose or faded between two periods, or follow some over time.

    \b
        deadpan phrases verdicts.db --earlier 2021-01..2021-03 --later 2021-09
        deadpan phrases verdicts.db --phrase "pass away" --every month --plot series.pdf
    """
    from deadpan.analysis import questions

    return questions.phrases(database, **asked, **scope)
