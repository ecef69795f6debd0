"""Runs the daemon through many shortened retention periods, and prints its memory and disk.

    python -m benchmarks.soak [--embedded] [--posts 1000000] [--rate 1000]

The posts are the demo's, with its repeats, late parents and delete notices. They are dated so
that thread state turns over once in each period, as the database does by the clock.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from confluent_kafka import Producer

from deadpan.records import Reject
from deadpan.settings.daemon import Daemon as Settings
from deadpan.streams.sources.pacing import paced
from deadpan.streams.sources.sample import Sample
from tests.daemon.harness import Daemon
from tests.kafka.broker import apache_kafka
from tests.kafka.site import Site

DAY = 86400
_AHEAD = 5000
_REPORTS = 20

Send = Callable[[bytes], object]


@contextmanager
def on_kafka(folder: Path, flags: list[object]) -> Iterator[tuple[Daemon, Send]]:
    with apache_kafka() as broker, Site(broker.address, folder) as site:
        site.prepare()
        producer = Producer({"bootstrap.servers": broker.address, "linger.ms": 200, "log_level": 0})
        daemon = site.start("daemon", *flags, "--session-seconds", 10, roles=(), module="deadpan")
        yield (
            daemon,
            lambda raw: (producer.produce(site.topics.inputs[0], raw, b""), producer.poll(0)),
        )


@contextmanager
def embedded(folder: Path, flags: list[object]) -> Iterator[tuple[Daemon, Send]]:
    daemon = Daemon(folder / "daemon", "run", "-", *flags, module="deadpan", stdin=subprocess.PIPE)
    try:
        yield (
            daemon,
            lambda raw: (daemon.process.stdin.write(raw + b"\n"), daemon.process.stdin.flush()),
        )
    finally:
        daemon.terminate()


def megabytes(folder: Path, pattern: str) -> float:
    total = 0
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):  # RocksDB and SQLite remove files as they go.
            total += path.stat().st_size
    return total / 2**20


def report(daemon: Daemon, posts: int, began: float) -> None:
    memory = daemon.samples("process_resident_memory_bytes")[0].value / 2**20
    disk = [
        megabytes(daemon.folder, name) for name in ("verdicts.db*", "threads/**/*", "lexicon.db*")
    ]
    counts = [
        daemon.stored(),
        *map(daemon.metric, ("pruned_verdicts_total", "state_evicted_total")),
    ]
    figures = [posts, time.monotonic() - began, memory, *disk, *counts]
    print("".join(f"{figure:12.0f}" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedded", action="store_true")
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument("--rate", type=float, default=1000)
    parser.add_argument("--periods", type=int, default=10)
    options = parser.parse_args()
    per_period = options.posts / options.periods
    seconds = per_period / options.rate
    flags = ["--model", "fast", "--verdict-days", seconds / DAY, "--parent-wait-seconds", 30]
    flags += ["--state-grace-minutes", seconds / 600, "--discovery-minutes", seconds / 60]
    flags += ["--corpus-posts", 2000]
    step = Settings.state_days * DAY / per_period
    dates = (1_600_000_000 + number * step for number in range(options.posts))

    start = embedded if options.embedded else on_kafka
    with tempfile.TemporaryDirectory() as folder, start(Path(folder), flags) as (daemon, send):
        daemon.until(daemon.healthy)
        columns = "posts seconds memory_MB verdicts_MB state_MB lexicon_MB rows pruned evicted"
        print("".join(f"{name:>12}" for name in columns.split()))
        began = time.monotonic()

        def counted() -> Iterator[float]:
            for number, date in enumerate(paced(dates, options.rate)):
                if number % _AHEAD == 0:
                    done = number - _AHEAD
                    daemon.until(lambda n=done: daemon.metric("stored_verdicts_total") >= n)
                if number and number % (options.posts // _REPORTS) == 0:
                    report(daemon, number, began)
                yield date

        for record in Sample(seed=0).records(counted()):
            send(record.raw if isinstance(record, Reject) else msgspec.json.encode(record))
        daemon.until(lambda: daemon.metric("stored_verdicts_total") >= options.posts)
        report(daemon, options.posts, began)
        cpu = daemon.samples("process_cpu_seconds_total")[0].value
        print(f"{daemon.metric('stored_verdicts_total'):.0f} verdicts stored in {cpu:.0f} CPU s")


if __name__ == "__main__":
    main()
