"""`deadpan sample`: posts to label blind."""

import shlex
from pathlib import Path
from typing import Any

import click

from deadpan.cli.answers import database_argument, with_scope
from deadpan.cli.options import with_settings
from deadpan.settings.reader import SecondReader
from deadpan.terminal import printable


@click.command()
@database_argument
@click.option("--size", default=400, show_default=True, help="How many posts to draw.")
@click.option("--seed", default=0, show_default=True, help="The same seed draws the same posts.")
@click.option(
    "--by",
    metavar="GROUP",
    help="Share the sample equally between each community, source, day, week, month or year.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The spreadsheet to write, as CSV. Without it, label on the page or with --reader.",
)
@with_scope
@with_settings(SecondReader)
def sample(
    database: Path,
    size: int,
    seed: int,
    by: str | None,
    output: Path | None,
    scope: dict[str, Any],
    second_reader: SecondReader,
) -> None:
    """Draw posts to label blind, for a rate that does not depend on the model.

    With --reader, every post of the sample is sent to it to be labelled, whatever its score.

    \b
        deadpan sample verdicts.db --size 400 --seed 1 --output sample.csv
        deadpan estimate verdicts.db --labels sample.csv
    """
    from deadpan.analysis import questions
    from deadpan.analysis.reading import label_by_reader

    drawn = questions.sample(database, size, seed=seed, by=by, output=output, **scope)
    db = shlex.quote(str(database))
    lines = [
        f"Sample {drawn.number}: {len(drawn.items):,} of {sum(drawn.design.populations):,} posts"
        f"{drawn.design.scope.described()}."
    ]
    if second_reader.reader:
        with questions.for_writing(database) as store:
            lines.append(label_by_reader(store, drawn, second_reader))
        lines.append(f"For the rate: deadpan estimate {db} --sample {drawn.number}")
    if output:
        lines += [
            f"In the `label` column of {output}, from the top, write 1 for sarcastic, 0 for not, "
            "or ? if you cannot tell. Save it as CSV.",
            f"Then: deadpan estimate {db} --labels {shlex.quote(str(output))}",
        ]
    elif not second_reader.reader:
        lines.append(f"Label it under Sample on the page: deadpan serve {db}")
    click.echo("\n".join(map(printable, lines)), err=True)
