"""`deadpan demo`."""

import time
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

import click

from deadpan.cli.options import with_settings
from deadpan.errors import DeadpanError
from deadpan.paths import state_folder
from deadpan.settings.daemon import Daemon, Data
from deadpan.settings.discovery import Discovery
from deadpan.settings.scoring import Scoring
from deadpan.settings.tracking import Tracked
from deadpan.settings.web import Web

#: The demo begins with a past, so that the charts and the review queue have something to show.
_PAST_POSTS = 3000
_PAST_SECONDS = 6 * 3600
_DISCOVERY_MINUTES = 0.5


@click.command()
@click.option(
    "--rate",
    type=click.FloatRange(0.01, 10_000),
    default=4.0,
    show_default=True,
    help="Posts a second.",
)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Keep the demo's data here. Without it, only your labels are kept.",
)
@click.option("--quiet", is_flag=True, help="Do not print verdicts as they arrive.")
@with_settings(Tracked, Web, Scoring)
def demo(
    rate: float, data_dir: Path | None, quiet: bool, tracked: Tracked, web: Web, scoring: Scoring
) -> None:
    """Run the daemon on a stream of made-up conversations, until Ctrl-C."""
    from tempfile import TemporaryDirectory

    from deadpan.cli.ticker import print_verdicts
    from deadpan.daemon.process import Process
    from deadpan.daemon.roles import run_embedded
    from deadpan.streams.sources.inputs import spool_beside
    from deadpan.streams.sources.sample import COMMUNITIES, Sample, live_dates
    from deadpan.streams.sources.spooled import Generated, Spooled
    from deadpan.tracks.matching import Tracks

    def announce(url: str) -> None:
        click.echo(f"The page:  {url}/\nMetrics:   {url}/metrics\nCtrl-C stops the demo.\n")

    began = time.time()
    past = (began - _PAST_SECONDS * (1 - number / _PAST_POSTS) for number in range(_PAST_POSTS))
    records = Sample().records(chain(past, live_dates(rate)))
    with ExitStack() as stack:
        folder = data_dir or Path(stack.enter_context(TemporaryDirectory(prefix="deadpan-demo-")))
        daemon = Daemon(watch=COMMUNITIES, log_level="error")
        discovery = Discovery(discovery_minutes=_DISCOVERY_MINUTES)
        tracks = Tracks.from_flags(tracked.track)
        process = Process(Data(folder), daemon, web, scoring, discovery, announce, tracks=tracks)
        if data_dir is None:
            stack.callback(_keep_labels, process.database)
        source = Spooled([Generated(records)], spool_beside(process.database))
        run_embedded(process, source, None if quiet else print_verdicts)


def _keep_labels(database: Path) -> None:
    """They are a person's work, and their folder is about to go."""
    from deadpan.web.pages import Pages

    with suppress(DeadpanError):  # It was stopped before it had stored anything.
        if labels := Pages(database, None).labels():
            path = state_folder() / time.strftime("demo-%Y%m%d-%H%M%S.feedback.jsonl")
            path.write_bytes(labels)
            click.echo(f"Your labels are in {path}")
