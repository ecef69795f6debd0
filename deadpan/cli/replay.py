"""`deadpan replay`."""

from pathlib import Path
from typing import Any

import click

from deadpan.cli.dates import moment_of
from deadpan.cli.options import with_settings
from deadpan.settings.reader import SecondReader
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import Scoring
from deadpan.settings.tracking import Tracked

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_DATABASES = (".db", ".sqlite", ".sqlite3")
_NOT_WRITTEN = (".gz", ".bz2", ".xz", ".zst", ".zip", ".xlsx", ".parquet", ".tsv")


@click.command()
@click.argument(
    "paths", nargs=-1, required=True, metavar="FILE|FOLDER|-...", type=click.Path(path_type=Path)
)
@click.option("-o", "--output", type=_FILE, help="Write verdicts here, not to standard output.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv"]),
    help="The output's format. Without it, CSV for a .csv file and otherwise JSON Lines.",
)
@click.option("--db", type=_FILE, help="Add verdicts to this SQLite database.")
@click.option("--rejects", type=_FILE, help="Keep rejects here, not beside the output.")
@click.option("--openmetrics", type=_FILE, help="Write history here, for Prometheus's backfill.")
@click.option(
    "--step",
    type=click.IntRange(1, 86400),
    metavar="SECONDS",
    help="The time between samples in --openmetrics.",
)
@click.option(
    "--watch",
    multiple=True,
    metavar="COMMUNITY",
    help="A community that gets a label of its own in --openmetrics.",
)
@click.option("--community", multiple=True, metavar="NAME", help="Score only these communities.")
@click.option(
    "--since", callback=moment_of, metavar="DATE", help="Score from this UTC day or time."
)
@click.option(
    "--until",
    callback=moment_of,
    metavar="DATE",
    help="Score through this UTC day, or to this time.",
)
@click.option(
    "--keep-deleted",
    is_flag=True,
    help="Ignore removals, and keep the text of deleted posts. Only if you are entitled to it.",
)
@click.option("--resume", is_flag=True, help="Skip the posts that --output or --db already has.")
@click.option(
    "--overwrite", is_flag=True, help="Replace output files. A database is never replaced."
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    help="Scoring processes. Without it, two for a large input where there are two cores.",
)
@click.option(
    "--progress/--no-progress", default=None, help="Show progress. Without it, on a terminal."
)
@with_settings(Tracked, Scoring, SecondReader, Reading)
def replay(
    paths: tuple[Path, ...],
    form: str | None,
    community: tuple[str, ...],
    since: float | None,
    until: float | None,
    keep_deleted: bool,
    workers: int | None,
    progress: bool | None,
    tracked: Tracked,
    scoring: Scoring,
    second_reader: SecondReader,
    reading: Reading,
    **written: Any,
) -> None:
    """Score archives, in any supported format and any order.

    Verdicts go to standard output as JSON Lines, and the account of every record to standard
    error.

    \b
    Example:
        deadpan replay RC_2021-09.zst RS_2021-09.zst --community college --db college.db
    """
    _settle_outputs(written, form)
    if since is not None and until is not None and since >= until:
        raise click.UsageError("--since is after --until.")

    from deadpan.streams.replay.filters import Filters
    from deadpan.streams.replay.job import Outputs, ReplayJob

    filters = Filters.of(community, since, until, keep_deleted, tracked.track)
    job = ReplayJob(list(paths), Outputs(**written), progress, second_reader)
    try:
        job.run(scoring, reading, filters, workers)
    except KeyboardInterrupt:
        resumable = written["db"] or written["output"] not in (None, Path("-"))
        advice = " Run it again with --resume to go on." if resumable else ""
        click.echo(f"Interrupted.{advice}", err=True)
        raise SystemExit(130) from None


def _settle_outputs(written: dict[str, Any], form: str | None) -> None:
    """Let the output's name choose its format, and refuse options that cannot work together."""
    suffix = written["output"].suffix.lower() if written["output"] and not form else ""
    if suffix in _NOT_WRITTEN:
        raise click.UsageError(f"--output writes .jsonl, .csv or .db, not {suffix}.")
    if suffix in _DATABASES:
        if written["db"]:
            raise click.UsageError("--output and --db both name a database.")
        written["db"], written["output"] = written["output"], None
    written["csv"] = form == "csv" or suffix == ".csv"
    for flag in ("db", "rejects", "openmetrics"):
        if written[flag] == Path("-"):
            raise click.UsageError(f"--{flag} needs a file.")
    if written["resume"]:
        if written["output"] == Path("-") or not (written["output"] or written["db"]):
            raise click.UsageError("--resume needs the --output file or --db that was begun.")
        for flag in ("overwrite", "openmetrics"):
            if written[flag]:
                raise click.UsageError(
                    f"--{flag} needs a whole run, so it cannot go with --resume."
                )
    if (written["watch"] or written["step"]) and not written["openmetrics"]:
        raise click.UsageError("--watch and --step are for --openmetrics. --community filters.")
    if not written["output"] and (form or not (written["db"] or written["openmetrics"])):
        written["output"] = Path("-")
