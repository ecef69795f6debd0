"""Deadpan beside the peers, on the same real posts, in one run: `make bench DATA=FOLDER`.

It uses the last quarter of each set, by time, which the other benchmarks leave alone. Loading is
left out for the peers and for Deadpan alike, and Deadpan's is then shown again with it.
"""

import argparse
import json
import os
import resource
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
from benchmarks.daemon_speed import SETS, WARMING_POSTS, Payload, read_payloads
from benchmarks.speed_peer import Classifier, Peer
from benchmarks.speed_plot import MODELS, average_precisions, draw_accuracy_against_speed
from deadpan.streams.replay.linking import read_conversations
from tests.kafka.broker import apache_kafka

PARTS = ("peer", "interfaces", "kafka", "cores", "latency", "start")
PEER, SMALL_PEER, STOCK = "RoBERTa-base", "MiniLM", "stock pipeline"
#: The peers are slow enough to be timed on every so many posts, spread over the same set.
_PEER_POSTS = {PEER: 320, SMALL_PEER: 640, STOCK: 12}
_API_PROBE = """
import json, sys, time, deadpan
posts = json.load(sys.stdin)
texts, contexts = ([post[key] for post in posts] for key in ("text", "context"))
analyzer = deadpan.Analyzer(sys.argv[1])
warm = int(sys.argv[2])
analyzer.score_many(texts[:warm], contexts[:warm])
started = time.process_time()
analyzer.score_many(texts[warm:], contexts[warm:], posts[0]["source"])
print(time.process_time() - started)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float


def cost(*arguments: object) -> Cost:
    """Run `deadpan`, counting its child processes too."""
    before, started = _children_cpu(), time.perf_counter()
    command = [sys.executable, "-m", "deadpan", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return Cost(_children_cpu() - before, time.perf_counter() - started)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def saved(payloads: Sequence[Payload], scratch: Path) -> Path:
    path = Path(tempfile.mkdtemp(dir=scratch), "posts.jsonl")
    path.write_bytes(b"".join(payload.raw + b"\n" for payload in payloads))
    return path


def replayed(path: Path, *flags: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return cost("replay", path, "--db", Path(folder, "verdicts.db"), *flags)


def embedded(path: Path, model: str) -> Cost:
    flags = "--role=worker", "--role=recorder", f"--model={model}"
    with tempfile.TemporaryDirectory() as folder:
        return cost("run", path, "--no-follow", *flags, "--port=0", "--data-dir", folder)


def spread(payloads: Sequence[Payload], count: int) -> list[str]:
    """Texts that Deadpan scores too: the peer is not charged for deleted posts."""
    texts = [payload.post.text for payload in payloads if payload.post.status is None]
    return texts[:: max(1, len(texts) // count)]


def as_requested(path: Path) -> list[dict[str, object]]:
    """A file's posts with their context, as `POST /api/v1/score` takes them."""
    return [
        {
            "text": each.post.text,
            "context": [turn.text for turn in (each.grandparent, each.parent) if turn],
            "source": each.post.source,
        }
        for batch in read_conversations([path])
        for each in batch
        if each.post.status is None
    ]


def one_round(
    payloads: list[Payload], scratch: Path, peers: dict[str, Classifier], model: str | None
) -> dict[str, float]:
    """Each peer and `replay` once, on one set. With a `model`, its other interfaces too."""
    path, few = saved(payloads, scratch), saved(payloads[:WARMING_POSTS], scratch)
    posts, later = (
        sum(payload.post.status is None for payload in payloads[start:])
        for start in (0, WARMING_POSTS)
    )
    found = {
        name: speed_peer.posts_per_cpu_second(peer, spread(payloads, _PEER_POSTS[name]))
        for name, peer in peers.items()
    }
    commands = {
        row: lambda file, name=name: replayed(file, "--workers=1", f"--model={name}")
        for name, row in MODELS.items()
        if peers or name == model
    }
    if model:
        commands["embedded run"] = lambda file, name=model: embedded(file, name)
    for row, run in commands.items():
        loading, whole = run(few).cpu, run(path).cpu
        found[row] = later / (whole - loading)
        found[f"{row}, with loading"] = posts / whole
    if model:
        asked = as_requested(path)
        probe = [sys.executable, "-c", _API_PROBE, model, str(WARMING_POSTS)]
        seconds = float(subprocess.check_output(probe, input=json.dumps(asked).encode()))
        timed = len(asked) - WARMING_POSTS
        found["Python API"] = timed / seconds
        found["POST /api/v1/score"] = timed / daemon_speed.http_cpu_seconds(asked, model)
    return found


def throughput(
    sets: dict[str, list[Payload]],
    scratch: Path,
    peers: dict[str, Classifier],
    model: str | None,
    rounds: int,
) -> dict[str, list[float]]:
    """Posts per CPU-second, by row and set: the median of the rounds."""
    rates: dict[str, list[float]] = {}
    for payloads in sets.values():
        found = [one_round(payloads, scratch, peers, model) for _ in range(rounds)]
        for name in found[0]:
            rates.setdefault(name, []).append(median(each[name] for each in found))
    return rates


def kafka_rates(sets: dict[str, list[Payload]], model: str) -> list[float]:
    """One worker that is the recorder too."""
    with apache_kafka() as broker:
        runs = [daemon_speed.kafka_throughput(broker, each, model) for each in sets.values()]
    print(f"A worker's peak memory: {max(run.peak_megabytes for run in runs):.0f} MB")
    return [
        sum(payload.post.status is None for payload in payloads[WARMING_POSTS:]) / run.cpu_seconds
        for payloads, run in zip(sets.values(), runs, strict=True)
    ]


def show(rates: dict[str, list[float]], sets: dict[str, list[Payload]], model: str) -> None:
    """`replay` and the peers as multiples of the peer, and the rest as shares of `replay`."""
    rows = []
    for name, row in rates.items():
        if name in _PEER_POSTS or name.startswith("replay"):
            base, form = rates.get(PEER), "{:.1f}x"
        else:
            base, form = rates[MODELS[model] + ", with loading" * ("loading" in name)], "{:.0%}"
        cells = [f"{rate:,.0f}" for rate in row]
        for at, other in enumerate(base or ()):
            cells[at] += f" ({form.format(row[at] / other)})"
        rows.append([name, *cells])
    headers = [f"{name} ({len(payloads):,})" for name, payloads in sets.items()]
    print(tabulate(rows, ["Posts per CPU-second", *headers], "github"), flush=True)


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


def replay_on_two_cores(payloads: list[Payload], scratch: Path, model: str) -> None:
    """Wall time, so the machine must be otherwise idle."""
    path = saved(payloads, scratch)
    one, two = (replayed(path, f"--workers={n}", f"--model={model}").wall for n in (1, 2))
    print(f"replay, {len(payloads):,} posts: {one:.1f} s, and {two:.1f} s on two: {one / two:.2f}x")


def kafka_on_two_cores(payloads: list[Payload], model: str) -> None:
    """Wall time too. The broker shares the cores."""
    with apache_kafka() as broker:
        daemon_speed.kafka_throughput(broker, payloads[:2000], "fast")  # Warms the broker's JIT.
        with one_core(broker.pid):
            one = daemon_speed.kafka_throughput(broker, payloads, model)
        two = daemon_speed.kafka_throughput(broker, payloads, model, workers=2)
    for name, run in {"One worker on one core": one, "Two workers on two": two}.items():
        share = run.broker_cpu_seconds / (run.broker_cpu_seconds + run.cpu_seconds)
        print(
            f"{name}: {run.per_second:.0f} posts a second "
            f"({run.per_second / one.per_second:.2f}x), {run.per_cpu_second:.0f} a "
            f"CPU-second, the broker's share {share:.0%}, {run.peak_megabytes:.0f} MB"
        )


def latency(payloads: list[Payload], model: str) -> None:
    """On Kafka, for twenty seconds or until the posts run out, at half of what one worker can."""
    with apache_kafka() as broker:
        daemon_speed.kafka_throughput(broker, payloads[:2000], "fast")
        rate = daemon_speed.kafka_throughput(broker, payloads[:4000], model).per_second / 2
        found = daemon_speed.kafka_latency(broker, payloads[: int(20 * rate)], rate, model)
    print(f"At {rate:.0f} posts a second: {found}", flush=True)


def start() -> None:
    for arguments in (["--help"], ["score", "Oh good, another meeting."]):
        print(f"deadpan {arguments[0]}: {sorted(cost(*arguments).wall for _ in range(5))[2]:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS, help="kafka adds to the others")
    parser.add_argument("--model", choices=MODELS, default="default", help="for all but peer")
    parser.add_argument("--rounds", type=int, default=3, help="for peer and interfaces")
    parser.add_argument("--peer", type=Path, help="a fine-tuned RoBERTa-base classifier's folder")
    parser.add_argument("--posts", type=int, default=6000, help="at most, from each set")
    parser.add_argument("--tuning", action="store_true", help="use the first three quarters")
    parser.add_argument("--plot", type=Path, help="draw accuracy against speed in this PNG file")
    options = parser.parse_args()
    wanted = set(options.only or PARTS)
    kafka, model = "kafka" in wanted, options.model
    if options.peer and not (options.peer / "config.json").is_file():
        parser.error(f"{options.peer} holds no config.json, as `save_pretrained` writes")
    if options.plot and "peer" not in wanted:
        parser.error("--plot needs --only peer")

    parts = {}
    for name, pattern in SETS.items():
        if not (payloads := read_payloads(sorted(options.data.glob(pattern)))):
            parser.error(f"{options.data} holds no {pattern}")
        cut = len(payloads) * 3 // 4
        parts[name] = payloads[:cut] if options.tuning else payloads[cut:]
    sets = {name: payloads[: options.posts] for name, payloads in parts.items()}
    peers = {PEER: Peer(options.peer or speed_peer.ROBERTA), SMALL_PEER: Peer(speed_peer.MINILM)}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if wanted & {"peer", "interfaces"}:
            timed = {STOCK: speed_peer.stock_pipeline(), **peers} if "peer" in wanted else {}
            interfaces = model if "interfaces" in wanted else None
            rates = throughput(sets, scratch, timed, interfaces, options.rounds)
            if kafka and interfaces:
                rates["run --broker"] = kafka_rates(sets, model)
            show(rates, sets, model)
        if options.plot:
            precisions = average_precisions(options.data, peers)
            rows = [[name, each.value, each.low, each.high] for name, each in precisions.items()]
            print(tabulate(rows, ["", "Average precision", "From", "To"], "github", ".3f"))
            draw_accuracy_against_speed(rates, precisions, peers, options.plot)
        if "start" in wanted:
            start()
        if "cores" in wanted:
            replay_on_two_cores(parts["long"][: 3 * options.posts], scratch, model)
            if kafka:
                kafka_on_two_cores(parts["long"][: 3 * options.posts], model)
        if "latency" in wanted:
            latency(parts["long"], model)


if __name__ == "__main__":
    main()
