"""Measure a real daemon that listens to a stand-in for Jetstream, with tracks.

    python -m benchmarks.tracked_stream [--posts N] [--tracks N] [--model fast]

First it is sent posts that match nothing, as fast as it takes them. The figure is posts for each
CPU second of the daemon's process, from the socket to the database. Then, amid 100 such posts a
second, come matching replies whose parent and grandparent must both be fetched. The figure is the
time from sending a reply to finding its verdict in the database. That is then measured again while
four clients keep the API scoring. It needs Linux, for /proc.
"""

import argparse
import itertools
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from threading import Event

from deadpan.records import Post
from deadpan.streams.sources.sample import Sample
from tests.daemon.harness import Daemon
from tests.live.standins import Jetstream
from tests.web.client import ask

REPLIES, OTHERS_A_SECOND, REPLIES_A_SECOND = 200, 100, 5


def cpu_seconds(daemon: Daemon) -> float:
    """User and system time, of every thread."""
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def chatter() -> Iterator[str]:
    """The demo's texts, one in three with characters beyond ASCII."""
    records = Sample().records(range(1_700_000_000, 1_700_002_000))
    texts = [record.text for record in records if isinstance(record, Post) and record.text]
    return itertools.cycle(text + " It’s fine 🙃" * (n % 3 == 0) for n, text in enumerate(texts))


def intake(service: Jetstream, daemon: Daemon, posts: int) -> float:
    """Posts a CPU second. Every second one is a reply, and one in fifty is deleted."""
    texts, parent = chatter(), None
    # The daemon comes back to a backlog, so that the stand-in's own pace is not what is measured.
    service.down = 503
    service.drop()
    for number in range(posts):
        parent = service.post(next(texts), parent if number % 2 else None, author=f"a{number}")
        if number % 50 == 49:
            service.delete(parent)
    began, service.down = cpu_seconds(daemon), None
    service.post("The last is about acme.")
    daemon.until_stored(1)
    spent = cpu_seconds(daemon) - began
    if (found := daemon.metric("untracked_posts_total")) != posts:
        raise SystemExit(f"The daemon passed over {found:.0f} posts, not {posts}.")
    return posts / spent


def latencies(service: Jetstream, daemon: Daemon) -> list[float]:
    """In seconds, for each reply."""
    texts, began = chatter(), time.monotonic()
    sent: dict[str, float] = {}
    taken: list[float] = []
    seen = daemon.query("SELECT max(seq) FROM verdicts")[0][0]
    for tick in itertools.count():
        time.sleep(max(0, began + tick / OTHERS_A_SECOND - time.monotonic()))
        service.post(next(texts))
        if tick % (OTHERS_A_SECOND // REPLIES_A_SECOND) == 0 and len(sent) < REPLIES:
            root = service.post(next(texts), streamed=False)
            parent = service.post(next(texts), root, streamed=False)
            sent[service.post("Oh good, Acme has done it again.", parent)] = time.monotonic()
        new = "SELECT seq, id, context_complete FROM verdicts WHERE seq > ? ORDER BY seq"
        for seq, post_id, complete in daemon.query(new, seen) if tick % 2 else ():
            if not complete:
                raise SystemExit("A reply was scored without its context.")
            taken.append(time.monotonic() - sent[post_id])
            seen = seq
        if len(taken) == REPLIES:
            return taken
    raise AssertionError


def keep_scoring(daemon: Daemon, stop: Event) -> None:
    """Ask for the most that a request may hold, again and again."""
    posts = [{"text": text} for text in itertools.islice(chatter(), 1000)]
    while not stop.is_set():
        if (answer := ask(f"{daemon.url}/api/v1/score", {"posts": posts})).status != 200:
            raise SystemExit(answer.text)


def show(what: str, seconds: list[float]) -> None:
    cuts = quantiles(seconds, n=100, method="inclusive")
    print(f"{what}: median {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s")


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=100_000)
    parser.add_argument("--tracks", type=int, default=20)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    tracks = ['--track=acme=acme OR "road runner"']
    tracks += [f'--track=t{n}=(brand{n} OR "make {n}x") -jobs' for n in range(1, arguments.tracks)]
    with TemporaryDirectory() as folder, Jetstream() as service:
        flags = ["--listen", service.listen, "--model", arguments.model, *tracks]
        daemon = Daemon(Path(folder) / "data", "run", *flags, module="deadpan")
        try:
            daemon.until(lambda: daemon.events("Listening"))
            # The listener has a cursor only once it has heard something.
            service.delete(service.post("Unheard.", streamed=False))
            daemon.until(lambda: daemon.metric("notices_total", kind="delete"))
            rate = intake(service, daemon, arguments.posts)
            print(f"{rate:,.0f} posts a CPU second that match none of {len(tracks)} tracks")
            show("A matching reply's verdict", latencies(service, daemon))
            with ThreadPoolExecutor() as pool:
                stop = Event()
                clients = [pool.submit(keep_scoring, daemon, stop) for _ in range(4)]
                try:
                    show("While the API is kept scoring", latencies(service, daemon))
                finally:
                    stop.set()
                for client in clients:
                    client.result()
        finally:
            daemon.kill()


if __name__ == "__main__":
    main()
