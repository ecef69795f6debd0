"""`deadpan estimate`: a rate to quote."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from deadpan.cli.answers import database_argument, with_output

if TYPE_CHECKING:
    from deadpan.analysis.tables import Answer


@click.command()
@database_argument
@click.option(
    "--labels",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A sample's spreadsheet, filled in. Repeat it for each labeller. These are stored in "
    "place of any earlier files' labels.",
)
@click.option(
    "--by",
    metavar="GROUP",
    help="Also for each community, source, track, day, week, month or year.",
)
@click.option(
    "--sample",
    type=int,
    metavar="NUMBER",
    help="Which sample. Without it, that of the files, or else the newest that has labels.",
)
@with_output
def estimate(
    database: Path, labels: tuple[Path, ...], by: str | None, sample: int | None
) -> "Answer":
    """Estimate the rate of sarcasm from a labelled sample, with an interval and a method.

    \b
        deadpan estimate verdicts.db --labels ana.csv --labels ben.csv --by community
    """
    from deadpan.analysis import questions

    return questions.estimate(database, labels, by=by, sample=sample)
