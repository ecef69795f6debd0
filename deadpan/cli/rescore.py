"""`deadpan rescore`."""

from pathlib import Path

import click

from deadpan.cli.options import with_settings
from deadpan.settings.scoring import LexiconFiles, ModelChoice
from deadpan.terminal import printable


@click.command()
@click.argument("database", type=click.Path(path_type=Path))
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="DEADPAN_DATA_DIR",
    metavar="FOLDER",
    help="The daemon whose reviewed lexicon to use, if its folder is not the database's.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    help="Scoring processes. Without it, two for a large database where there are two cores.",
)
@click.option(
    "--progress/--no-progress", default=None, help="Show progress. Without it, on a terminal."
)
@click.option("--resume", is_flag=True, hidden=True, expose_value=False)  # It always does.
@with_settings(ModelChoice, LexiconFiles)
def rescore(
    database: Path,
    data_dir: Path | None,
    workers: int | None,
    progress: bool | None,
    model_choice: ModelChoice,
    lexicon_files: LexiconFiles,
) -> None:
    """Bring stored verdicts up to a new model or lexicon, in place.

    Each post is read again with its stored context. Labels, a reader's grades and erasures stay.
    Stopped or killed, it goes on from where it was. A daemon may keep running meanwhile.

    \b
    Example:
        deadpan rescore college.db --lexicon campus.csv
    """
    from deadpan import database_api

    try:
        outcome = database_api.rescore(
            database,
            model=model_choice.model,
            lexicon=lexicon_files.lexicon,
            data_dir=data_dir,
            workers=workers,
            progress=progress,
        )
    except KeyboardInterrupt:
        click.echo("Interrupted. Run it again to go on.", err=True)
        raise SystemExit(130) from None
    for line in outcome.summary().split("\n"):
        click.echo(printable(line), err=True)
