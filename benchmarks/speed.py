"""Deadpan beside the peer, on the same real posts, in one run: `make bench DATA=FOLDER`.

It uses the last quarter of each set, by time, which the other benchmarks leave alone. Loading is
left out for the peer and for Deadpan alike, and Deadpan's is then shown again with it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

# Before the peer's libraries load: idle threads would spin, and count against it.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

from tabulate import tabulate

from benchmarks import daemon_speed, speed_peer
from benchmarks.daemon_speed import SETS, Payload, read_payloads
from benchmarks.speed_peer import Classifier
from benchmarks.speed_plot import draw_accuracy_against_speed
from tests.kafka.broker import apache_kafka

PARTS = ("peer", "kafka", "cores", "start", "growth")
#: The peer is slow enough to be timed on every so many posts, spread over the same set.
_PEER_POSTS = {"peer": 480, "stock pipeline": 20}
_ROUNDS = 3
_API_PROBE = """
import sys, time, deadpan
from deadpan.streams.replay.linking import read_conversations
found = [each for batch in read_conversations(sys.argv[1:]) for each in batch]
texts = [each.post.text for each in found]
contexts = [[turn.text for turn in (each.grandparent, each.parent) if turn] for each in found]
analyzer = deadpan.Analyzer()
analyzer.score("Warm.")
started = time.process_time()
analyzer.score_many(texts, contexts, found[0].post.source)
print(time.process_time() - started)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float


def cost(*arguments: object) -> Cost:
    """Run `deadpan`, counting its child processes too."""
    before, started = os.times(), time.perf_counter()
    command = [sys.executable, "-m", "deadpan", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return Cost(sum(os.times()[2:4]) - sum(before[2:4]), time.perf_counter() - started)


def saved(payloads: Sequence[Payload], scratch: Path) -> Path:
    path = Path(tempfile.mkdtemp(dir=scratch), "posts.jsonl")
    path.write_bytes(b"".join(payload.raw + b"\n" for payload in payloads))
    return path


def replayed(path: Path, *flags: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return cost("replay", path, "--db", Path(folder, "verdicts.db"), *flags)


def embedded(path: Path) -> Cost:
    roles = "--role=worker", "--role=recorder"
    with tempfile.TemporaryDirectory() as folder:
        return cost("run", path, "--no-follow", *roles, "--port=0", "--data-dir", folder)


def spread(payloads: Sequence[Payload], count: int) -> list[str]:
    """Texts that Deadpan scores too: the peer is not charged for deleted posts."""
    texts = [payload.post.text for payload in payloads if payload.post.status is None]
    return texts[:: max(1, len(texts) // count)]


def one_round(
    payloads: list[Payload], scratch: Path, peers: dict[str, Classifier]
) -> dict[str, float]:
    """Each interface once, on one set."""
    path, few = saved(payloads, scratch), saved(payloads[:8], scratch)
    posts = sum(payload.post.status is None for payload in payloads)
    found = {
        name: speed_peer.posts_per_cpu_second(peer, spread(payloads, _PEER_POSTS[name]))
        for name, peer in peers.items()
    }
    for name, run in {
        "replay": lambda file: replayed(file, "--workers=1"),
        "replay --model fast": lambda file: replayed(file, "--workers=1", "--model=fast"),
        "embedded run": embedded,
    }.items():
        loading, whole = run(few).cpu, run(path).cpu
        found[name] = posts / (whole - loading)
        found[f"{name}, with loading"] = posts / whole
    probe = [sys.executable, "-c", _API_PROBE, path]
    return found | {"Python API": posts / float(subprocess.check_output(probe))}


def throughput(
    sets: dict[str, list[Payload]], scratch: Path, kafka: bool
) -> dict[str, list[float]]:
    """Posts per CPU-second, by interface and set: the median of several rounds."""
    peers = {"stock pipeline": speed_peer.stock_pipeline(), "peer": speed_peer.tuned_peer()}
    rates: dict[str, list[float]] = {}
    for payloads in sets.values():
        rounds = [one_round(payloads, scratch, peers) for _ in range(_ROUNDS)]
        for name in rounds[0]:
            rates.setdefault(name, []).append(median(found[name] for found in rounds))
    if kafka:
        with apache_kafka() as broker:
            runs = [daemon_speed.kafka_throughput(broker, payloads) for payloads in sets.values()]
        rates["run --broker"] = [
            sum(payload.post.status is None for payload in payloads) / run.cpu_seconds
            for payloads, run in zip(sets.values(), runs, strict=True)
        ]
        print(f"A worker's peak memory: {max(run.peak_megabytes for run in runs):.0f} MB")
    rows = [
        [name, *(f"{a:,.0f} ({a / b:.1f}x)" for a, b in zip(row, rates["peer"], strict=True))]
        for name, row in rates.items()
    ]
    headers = [f"{name} ({len(payloads):,})" for name, payloads in sets.items()]
    print(tabulate(rows, ["Posts per CPU-second", *headers], "github"), flush=True)
    return rates


@contextmanager
def one_core(*others: int) -> Iterator[None]:
    """Confine this process, what it starts, and every thread of `others`."""

    def allow(cores: set[int]) -> None:
        for pid in (os.getpid(), *others):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread.name), cores)

    every = os.sched_getaffinity(0)
    allow({min(every)})
    try:
        yield
    finally:
        allow(every)


def cores(payloads: list[Payload], scratch: Path, kafka: bool) -> None:
    """Wall time, so the machine must be otherwise idle."""
    path = saved(payloads, scratch)
    one, two = (replayed(path, f"--workers={count}").wall for count in (1, 2))
    print(f"replay, {len(payloads):,} posts: {one:.1f} s, and {two:.1f} s on two: {one / two:.2f}x")
    if not kafka:
        return
    with apache_kafka() as broker:
        daemon_speed.kafka_throughput(broker, payloads[:2000], "fast")  # Warms the broker's JIT.
        with one_core(broker.pid):
            confined = daemon_speed.kafka_throughput(broker, payloads)
        alone, pair = (daemon_speed.kafka_throughput(broker, payloads, workers=n) for n in (1, 2))
        runs = {"One worker, one core": confined, "One worker": alone, "Two workers": pair}
        for name, run in runs.items():
            share = run.broker_cpu_seconds / (run.broker_cpu_seconds + run.cpu_seconds)
            print(
                f"{name}: {run.per_second:.0f} posts a second "
                f"({run.per_second / confined.per_second:.2f}x), {run.per_cpu_second:.0f} a "
                f"CPU-second, the broker's share {share:.0%}, {run.peak_megabytes:.0f} MB"
            )
        rate = alone.per_second / 2
        latency = daemon_speed.kafka_latency(broker, payloads[: int(20 * rate)], rate)
        print(f"At {rate:.0f} posts a second: {latency}", flush=True)


def start() -> None:
    for arguments in (["--help"], ["score", "Oh good, another meeting."]):
        print(f"deadpan {arguments[0]}: {sorted(cost(*arguments).wall for _ in range(5))[2]:.2f} s")


def growth(payloads: list[Payload], scratch: Path, kafka: bool) -> None:
    """CPU seconds at one size and at ten times it."""
    rows = []
    for size in (len(payloads) // 10, len(payloads)):
        path = saved(payloads[:size], scratch)
        database = path.with_name("verdicts.db")
        cost("replay", path, "--model=fast", "--db", database)
        rows.append(
            {
                "posts": size,
                "report": cost("report", database, "--output", path.with_suffix(".html")).cpu,
                "evaluate": cost("evaluate", path, "--marker-labels", "--model=fast").cpu,
            }
        )
        if kafka:
            with apache_kafka() as broker:
                rows[-1]["publish"] = cost("publish", path, "--broker", broker.address).cpu
    print(tabulate(rows, "keys", "github", floatfmt=".1f"), flush=True)


def macro_f1(data: Path, model: str) -> list[float]:
    """On FigLang's Reddit and Twitter test sets."""
    files = sorted(data.glob("sarcasm/figlang2020/*.test.*"))
    command = ["evaluate", *files, "--no-members", "--json", f"--model={model}"]
    report = json.loads(subprocess.check_output([sys.executable, "-m", "deadpan", *command]))
    return [row["measures"]["macro_f1"]["value"] for row in report["rows"][1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS, help="kafka adds to the others")
    parser.add_argument("--posts", type=int, default=6000, help="at most, from each set")
    parser.add_argument("--tuning", action="store_true", help="use the first three quarters")
    parser.add_argument("--plot", type=Path, help="draw accuracy against speed in this PNG file")
    options = parser.parse_args()
    wanted = set(options.only or PARTS)
    kafka = "kafka" in wanted

    parts = {}
    for name, pattern in SETS.items():
        if not (payloads := read_payloads(sorted(options.data.glob(pattern)))):
            parser.error(f"{options.data} holds no {pattern}")
        cut = len(payloads) * 3 // 4
        parts[name] = payloads[:cut] if options.tuning else payloads[cut:]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "peer" in wanted:
            sets = {name: payloads[: options.posts] for name, payloads in parts.items()}
            rates = throughput(sets, scratch, kafka)
            if options.plot:
                scores = {model: macro_f1(options.data, model) for model in ("default", "fast")}
                draw_accuracy_against_speed(rates, scores, options.plot)
        if "start" in wanted:
            start()
        if "cores" in wanted:
            cores(parts["long"][: 3 * options.posts], scratch, kafka)
        if "growth" in wanted:
            growth(parts["long"], scratch, kafka)


if __name__ == "__main__":
    main()
