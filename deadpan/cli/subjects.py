"""`deadpan subjects`: what the sarcasm is about."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deadpan.cli.answers import database_argument, with_output, with_scope

if TYPE_CHECKING:
    from deadpan.analysis.tables import Answer


@click.command()
@database_argument
@click.option(
    "--of",
    type=click.Choice(["sarcasm", "dysphemism", "euphemism"]),
    default="sarcasm",
    show_default=True,
    help="What to find the subjects of.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 200),
    default=10,
    show_default=True,
    help="The most names, terms and threads to list, of each.",
)
@click.option(
    "--spike",
    "spikes",
    multiple=True,
    metavar="PERIOD",
    help="Explain this day, month or FROM..TO. Without it, the largest spikes. Repeatable.",
)
@with_scope
@with_output
def subjects(
    database: Path, of: str, limit: int, spikes: tuple[str, ...], scope: dict[str, Any]
) -> "Answer":
    """List the names, hashtags, terms and threads that draw more sarcasm than their share.

    \b
        deadpan subjects verdicts.db
        deadpan subjects verdicts.db --of dysphemism --spike 2021-03-14
    """
    from deadpan.analysis import questions

    return questions.subjects(database, of, limit=limit, spikes=spikes, **scope)
