"""The daemon's throughput and latency, for `benchmarks.speed`.

    python -m benchmarks.daemon_speed DATA [--model fast] [--posts N]

By itself, it times one worker and then the recorder alone, on Apache Kafka.
Each raw payload is one message, from a producer that is not Deadpan's. Start-up and the updater
are left out, and a parent that is not in the input is not waited for.
"""

import argparse
import bz2
import gzip
import json
import lzma
import os
import statistics
import tempfile
import time
import urllib.request
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import zstandard
from confluent_kafka import Producer

from deadpan.records import Post
from deadpan.streams.formats import decode_message
from deadpan.streams.sources.pacing import paced
from tests.daemon.harness import Daemon
from tests.kafka.broker import Broker, apache_kafka
from tests.kafka.site import Site

SETS = {
    "short": "threads/reddit_2011_5subs/*.gz",
    "tweets": "threads/twitter_rumoureval2017/time_order.jsonl.gz",
    "long": "threads/reddit_2021_college/*.zst",
}
_OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: These first posts count as loading, on every interface. They are enough to reach every network.
WARMING_POSTS = 200
_PATIENCE = 3600
_POSTS_A_REQUEST = 500
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Payload(NamedTuple):
    """A line of an archive, and the post in it."""

    raw: bytes
    post: Post


class Throughput(NamedTuple):
    """CPU time is that of Deadpan's processes. The broker's is given beside it."""

    posts: int
    seconds: float
    cpu_seconds: float
    broker_cpu_seconds: float
    peak_megabytes: float

    @property
    def per_second(self) -> float:
        return self.posts / self.seconds

    @property
    def per_cpu_second(self) -> float:
        return self.posts / self.cpu_seconds


class Latency(NamedTuple):
    """Seconds from handing a post to the producer until its row is written to SQLite."""

    median: float
    p99: float
    worst: float


def read_payloads(paths: Iterable[Path]) -> list[Payload]:
    """The distinct posts of JSON Lines files, in time order."""
    payloads = {}
    for path in paths:
        for line in _read(path).splitlines():
            for record in decode_message(line, ""):
                if isinstance(record, Post):
                    payloads.setdefault(record.id, Payload(line, record))
    return sorted(payloads.values(), key=lambda payload: payload.post.created or 0)


def kafka_throughput(
    broker: Broker, payloads: Sequence[Payload], model: str = "default", workers: int = 1
) -> Throughput:
    """Send everything at once. The first worker is the recorder too."""
    others = [["worker"]] * (workers - 1)
    with _installation(broker, model, ["worker", "recorder"], *others) as (site, daemons):
        pids = [daemon.process.pid for daemon in daemons]
        timed = _warm(site, daemons[0], payloads)
        began, used, broker_used = time.time(), _cpu(*pids), _cpu(broker.pid)
        _send(site, timed, None)
        ended = _stored_by(daemons[0], len(payloads))
        return Throughput(
            len(timed),
            ended - began,
            _cpu(*pids) - used,
            _cpu(broker.pid) - broker_used,
            max(map(_peak_megabytes, pids)),
        )


def recorder_throughput(broker: Broker, payloads: Sequence[Payload]) -> float:
    """Verdicts a CPU second in a recorder of its own, which bounds a whole installation."""
    with _installation(broker, "fast", ["recorder"], ["worker"]) as (site, (recorder, _)):
        used = _cpu(recorder.process.pid)
        _send(site, payloads, None)
        _stored_by(recorder, len(payloads))
        return len(payloads) / (_cpu(recorder.process.pid) - used)


def kafka_latency(
    broker: Broker, payloads: Sequence[Payload], rate: float, model: str = "default"
) -> Latency:
    """At `rate` posts a second, which should be half of `kafka_throughput`'s."""
    with _installation(broker, model, ["worker", "recorder"]) as (site, (daemon,)):
        sent = _send(site, _warm(site, daemon, payloads), rate)
        _stored_by(daemon, len(payloads))
        rows = daemon.query("SELECT id, stored_at FROM verdicts")
    delays = [stored - sent[post_id] for post_id, stored in rows if post_id in sent]
    return Latency(statistics.median(delays), statistics.quantiles(delays, n=100)[-1], max(delays))


def http_cpu_seconds(posts: Sequence[object], model: str) -> float:
    """What a daemon with no other input spends on `POST /api/v1/score` once warm."""
    with tempfile.TemporaryDirectory() as folder:
        (idle := Path(folder, "posts.jsonl")).touch()
        flags = "--role=worker", "--role=recorder", f"--model={model}"
        daemon = Daemon(Path(folder, "data"), "run", idle, *flags, module="deadpan")

        def score(batch: Sequence[object]) -> None:
            body, kind = json.dumps({"posts": batch}).encode(), {"Content-Type": "application/json"}
            _HTTP.open(urllib.request.Request(f"{daemon.url}/api/v1/score", body, kind)).read()

        try:
            daemon.until(daemon.healthy)
            score(posts[:WARMING_POSTS])
            used = _cpu(daemon.process.pid)
            for start in range(WARMING_POSTS, len(posts), _POSTS_A_REQUEST):
                score(posts[start : start + _POSTS_A_REQUEST])
            return _cpu(daemon.process.pid) - used
        finally:
            daemon.terminate()


@contextmanager
def _installation(
    broker: Broker, model: str, *processes: list[str]
) -> Iterator[tuple[Site, list[Daemon]]]:
    """A daemon for each list of roles, once the workers have shared out the partitions."""
    flags = ("--model", model, "--parent-wait-seconds", 0, "--session-seconds", 10)
    with tempfile.TemporaryDirectory() as folder, Site(broker.address, Path(folder)) as site:
        site.prepare()
        daemons = [
            site.start(f"daemon{number}", *flags, roles=roles, module="deadpan")
            for number, roles in enumerate(processes)
        ]
        workers = [
            each for each, roles in zip(daemons, processes, strict=True) if "worker" in roles
        ]

        def shares() -> list[int]:
            taken = [daemon.events("Took up partitions") for daemon in workers]
            return [len(events[-1]["partitions"]) if events else 0 for events in taken]

        daemons[0].until(lambda: all(shares()) and sum(shares()) == site.settings.partitions)
        yield site, daemons


def _warm(site: Site, daemon: Daemon, payloads: Sequence[Payload]) -> Sequence[Payload]:
    """The rest, once the first posts have opened the connections and loaded what loads late."""
    _send(site, payloads[:WARMING_POSTS], None)
    _stored_by(daemon, WARMING_POSTS)
    return payloads[WARMING_POSTS:]


def _send(site: Site, payloads: Sequence[Payload], rate: float | None) -> dict[str, float]:
    options = {"linger.ms": 5, "compression.type": "lz4", "queue.buffering.max.messages": 0}
    producer = Producer({"bootstrap.servers": site.address, "max.in.flight": 1, **options})
    for topic in site.topics.inputs:
        producer.list_topics(topic, timeout=_PATIENCE)
    time.sleep(0 if rate is None else 1)  # Connecting is not part of a post's latency.
    sent = {}
    for raw, post in paced(payloads, rate):
        sent[post.id] = time.time()
        key = (post.thread_id or post.id) if post.source == "reddit" else post.source
        producer.produce(site.topics.input_for(post.source), raw, key)
    producer.flush()
    return sent


def _stored_by(daemon: Daemon, count: int) -> float:
    last = "SELECT stored_at FROM verdicts WHERE seq = ?"
    return float(
        daemon.until(lambda: time.sleep(0.2) or daemon.query(last, count), _PATIENCE)[0][0]
    )


def _cpu(*pids: int) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def _peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _read(path: Path) -> bytes:
    if path.suffix == ".zst":
        with path.open("rb") as file:
            return zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(file).read()
    with _OPENERS.get(path.suffix, open)(path, "rb") as file:
        return bytes(file.read())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--posts", type=int, default=20_000)
    parser.add_argument("--set", action="append", choices=SETS)
    options = parser.parse_args()

    with apache_kafka() as broker:
        for name in options.set or SETS:
            payloads = read_payloads(sorted(options.data.glob(SETS[name])))
            payloads = payloads[: min(options.posts, len(payloads) * 3 // 4)]
            one = kafka_throughput(broker, payloads, options.model)
            print(f"{name}: {one.per_cpu_second:.0f} posts a CPU second, {one}")
            print(f"{name}: the recorder alone {recorder_throughput(broker, payloads):.0f}")


if __name__ == "__main__":
    main()
