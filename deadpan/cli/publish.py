"""`deadpan publish`."""

import signal
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deadpan.cli.options import with_settings
from deadpan.settings.kafka import Kafka
from deadpan.settings.reading import Reading

if TYPE_CHECKING:
    from deadpan.records import Notice, Post, Reject
    from deadpan.streams.sources.account import Account

_SAMPLE_RATE = 20.0


@click.command()
@click.argument("paths", nargs=-1, metavar="FILE|FOLDER|-...", type=click.Path(path_type=Path))
@click.option(
    "--rate",
    type=click.FloatRange(0.001, 1e9),
    help="Posts a second. Without it, as fast as the broker takes them.",
)
@click.option("--sample", is_flag=True, help="Send the demo's made-up conversations, endlessly.")
@with_settings(Kafka, Reading)
def publish(
    paths: tuple[Path, ...], rate: float | None, sample: bool, kafka: Kafka, reading: Reading
) -> None:
    """Send archives to Kafka in time order, or a piped feed as it comes.

    \b
    Example:
        deadpan publish RC_2021-09.zst RS_2021-09.zst --broker localhost:9092
    """
    if not kafka.broker:
        raise click.UsageError("Name the broker with --broker HOST:PORT.")
    if bool(paths) == sample:
        raise click.UsageError("Name files, - for standard input, or --sample.")

    import logging

    from deadpan.streams.kafka.cluster import Cluster
    from deadpan.streams.kafka.publisher import Publisher
    from deadpan.streams.replay.ordering import read_ordered
    from deadpan.streams.sources.account import Account
    from deadpan.streams.sources.arrivals import read_arrivals
    from deadpan.streams.sources.files import list_files
    from deadpan.streams.sources.live import is_pipe
    from deadpan.streams.sources.pacing import paced
    from deadpan.streams.sources.sample import Sample, live_dates

    list_files(paths)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    live = sample or (len(paths) == 1 and is_pipe(paths[0]))
    with Publisher(Cluster(kafka)) as publisher:
        account = Account(on_reject=publisher.send)
        if sample:
            records = _accounted(Sample().records(live_dates(rate or _SAMPLE_RATE)), account)
        elif live:
            arrivals = read_arrivals(paths[0], reading)
            records = paced(_accounted((r for found, _ in arrivals for r in found), account), rate)
        else:
            records = paced(read_ordered(paths, reading, account), rate)
        try:
            for record in records:
                publisher.send(record)
        except KeyboardInterrupt:
            if not live:
                raise
        finally:
            click.echo(account.summary(), err=True)
    click.echo(f"Kafka has acknowledged {publisher.sent} messages.", err=True)


def _accounted(
    records: Iterable["Post | Notice | Reject"], account: "Account"
) -> Iterator["Post | Notice"]:
    """Counts a live feed, whose repeats are left for the workers to drop."""
    from deadpan.records import Notice, Reject

    for record in records:
        account.read += 1
        if isinstance(record, Reject):
            account.reject(record)
            continue
        if isinstance(record, Notice):
            account.notices[record.kind] += 1
        yield record
