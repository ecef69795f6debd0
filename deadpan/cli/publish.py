"""`deadpan publish`."""

import signal
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread

import click

from deadpan.cli.options import with_settings
from deadpan.paths import state_folder
from deadpan.records import Gap
from deadpan.settings.kafka import Kafka
from deadpan.settings.listening import Listening
from deadpan.settings.notifying import Addressing, Outages
from deadpan.settings.reading import Reading
from deadpan.settings.tracking import Tracked

_SAMPLE_RATE = 20.0


@click.command()
@click.argument("paths", nargs=-1, metavar="[FILE|FOLDER|-]...", type=click.Path(path_type=Path))
@click.option(
    "--rate",
    type=click.FloatRange(0.001, 1e9),
    help="Posts a second. Without it, as fast as the broker takes them.",
)
@click.option("--sample", is_flag=True, help="Send the demo's made-up conversations, endlessly.")
@click.option(
    "--spool-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Where a live feed is kept until Kafka has it. Without it, the user's state folder.",
)
@with_settings(Listening, Tracked, Addressing, Outages, Kafka, Reading)
def publish(
    paths: tuple[Path, ...],
    rate: float | None,
    sample: bool,
    spool_dir: Path | None,
    listening: Listening,
    tracked: Tracked,
    addressing: Addressing,
    outages: Outages,
    kafka: Kafka,
    reading: Reading,
) -> None:
    """Send archives to Kafka in time order, or a live source or a pipe as it comes.

    \b
    Examples:
        deadpan publish --listen bluesky --broker localhost:9092
        deadpan publish RC_2021-09.zst RS_2021-09.zst --broker localhost:9092
    """
    if not kafka.broker:
        raise click.UsageError("Name the broker with --broker HOST:PORT.")
    if bool(paths or listening.listen) == sample:
        raise click.UsageError("Name files, - for standard input, --listen or --sample.")

    import logging
    from contextlib import AbstractContextManager, nullcontext, suppress

    from deadpan.logs import log_as_json
    from deadpan.metrics import Metrics
    from deadpan.streams.forwarding import Forwarder, accounted
    from deadpan.streams.kafka.cluster import Cluster
    from deadpan.streams.kafka.publisher import Publisher
    from deadpan.streams.kafka.track_keeper import following
    from deadpan.streams.replay.ordering import read_ordered
    from deadpan.streams.sources.account import Account
    from deadpan.streams.sources.files import list_files
    from deadpan.streams.sources.live.addresses import open_listeners
    from deadpan.streams.sources.pacing import paced
    from deadpan.streams.sources.pipes import Pipe, is_pipe
    from deadpan.streams.sources.sample import Sample, live_dates
    from deadpan.streams.sources.spooled import Feeder
    from deadpan.tracks.matching import Tracks
    from deadpan.tracks.tracking import Tracking

    list_files(paths)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tracking = Tracking(Tracks.from_flags(tracked.track))
    if tracking.tracks and not listening.listen:
        click.echo("Without --listen, --track has no effect here. Give it to `run`.", err=True)
    listeners = open_listeners(listening, Metrics(), tracking)
    telling: AbstractContextManager[None] = nullcontext()
    if listeners and addressing:
        from deadpan.notifications.publishing import telling_of_outages

        telling = telling_of_outages(listeners, addressing, outages, _outboxes(spool_dir, kafka))
    feeders: list[Feeder] = [*listeners]
    if feeders and not all(map(is_pipe, paths)):
        raise click.UsageError("Publish archives and live sources in separate commands.")
    if feeders:
        log_as_json("info")
    feeders += [
        Pipe(path, reading) for path in paths if is_pipe(path) and (feeders or not paths[1:])
    ]
    cluster = Cluster(kafka)
    tracks = following(cluster, tracking) if listening.listen else nullcontext()
    with telling, Publisher(cluster) as publisher, tracks:
        account = Account(on_reject=publisher.send)

        def report(gap: Gap) -> None:
            click.echo(f"Input was lost from {gap.input}: {gap.reason}", err=True)
            publisher.report_gap(gap)

        try:
            if feeders:
                forwarder = Forwarder(publisher, account, report, rate, _stop_on_signal())
                forwarder.run(feeders, _outboxes(spool_dir, kafka))
            elif sample:
                with suppress(KeyboardInterrupt):
                    posts = Sample().records(live_dates(rate or _SAMPLE_RATE))
                    for record in accounted(posts, account):
                        publisher.send(record)
            else:
                for record in paced(read_ordered(paths, reading, account), rate):
                    publisher.send(record)
        finally:
            click.echo(account.summary(), err=True)
    click.echo(f"Kafka has acknowledged {publisher.sent} messages.", err=True)


def _outboxes(spool_dir: Path | None, kafka: Kafka) -> Path:
    """What was meant for one installation is never sent to another. Cursors are kept here too."""
    destination = sha256(repr((kafka.broker, kafka.namespace)).encode()).hexdigest()[:16]
    return (spool_dir or state_folder() / "publish") / destination


def _stop_on_signal() -> Event:
    """A second signal ends the process at once, and the spool keeps what was not sent."""
    stop = Event()

    def on_signal(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # Not here: the thread that was interrupted may hold the event's lock.
        Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    return stop
