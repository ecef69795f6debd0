"""`deadpan run`."""

from pathlib import Path

import click

from deadpan.cli.options import with_settings
from deadpan.settings.daemon import Daemon, Data
from deadpan.settings.discovery import Discovery
from deadpan.settings.kafka import Kafka
from deadpan.settings.listening import Listening
from deadpan.settings.notifying import Addressing, Notifying, Outages
from deadpan.settings.reader import SecondReader
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import Scoring
from deadpan.settings.tracking import Tracked
from deadpan.settings.web import Web


@click.command()
@click.argument("paths", nargs=-1, metavar="[FILE|FOLDER|-]...", type=click.Path(path_type=Path))
@with_settings(
    Listening,
    Tracked,
    Addressing,
    Outages,
    Notifying,
    Data,
    Daemon,
    Web,
    Scoring,
    SecondReader,
    Kafka,
    Discovery,
    Reading,
)
def run(
    paths: tuple[Path, ...],
    listening: Listening,
    tracked: Tracked,
    addressing: Addressing,
    outages: Outages,
    notifying: Notifying,
    data: Data,
    daemon: Daemon,
    web: Web,
    scoring: Scoring,
    second_reader: SecondReader,
    kafka: Kafka,
    discovery: Discovery,
    reading: Reading,
) -> None:
    """Run the daemon, on live services, growing files, standard input or Kafka.

    It stores verdicts, and serves the page, /metrics and /healthz. Stopped or killed, it goes on
    from where it was.

    \b
    Examples:
        deadpan run --listen bluesky --track 'acme=acme OR "road runner"' --notify slack://…
        deadpan run feed.jsonl
        deadpan run --broker localhost:9092
    """
    only_updates = set(daemon.role) == {"updater"}
    embedded = bool(paths or listening.listen)
    if embedded and kafka.broker:
        raise click.UsageError(
            "Give inputs or a broker, not both. `deadpan publish` sends files and live sources "
            "to a broker."
        )
    if not (embedded or kafka.broker or only_updates):
        raise click.UsageError(
            "Name files to follow, - for standard input, a source to --listen to, or a --broker."
        )
    if embedded and daemon.role and not {"worker", "recorder"} <= set(daemon.role):
        raise click.UsageError("Without a broker, one process is both worker and recorder.")
    if reading.keep_column and not paths:
        advice = " Give it to `publish`." if kafka.broker else ""
        click.echo(f"--keep-column applies only to files and pipes.{advice}", err=True)
    records = not daemon.role or "recorder" in daemon.role
    if notifying.notify_digest and records and not addressing:
        raise click.UsageError("--notify-digest needs an address. Give one with --notify.")

    from deadpan.daemon.process import Process
    from deadpan.daemon.roles import run_embedded, run_updater
    from deadpan.streams.sources.inputs import open_source, spool_beside
    from deadpan.streams.sources.live.addresses import open_listeners
    from deadpan.tracks.matching import Tracks

    tracks = Tracks.from_flags(tracked.track)
    process = Process(
        data, daemon, web, scoring, discovery, second_reader=second_reader, tracks=tracks
    )
    listeners = open_listeners(listening, process.metrics, process.tracking)
    notifications = None
    if addressing:
        from deadpan.daemon.notifying import Notifications  # Apprise is slow to import.

        notifications = Notifications(addressing, outages, notifying, listeners)
    if embedded:
        spool = spool_beside(process.database)
        source = open_source(paths, reading, spool, follow=daemon.follow, feeders=listeners)
        run_embedded(process, source, notifications=notifications)
    elif only_updates:
        run_updater(process)
    else:
        from deadpan.daemon.kafka_roles import KafkaRoles

        KafkaRoles(process, kafka).run(notifications)
