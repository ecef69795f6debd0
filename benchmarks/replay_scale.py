"""Checks that `deadpan replay` scales with the size of an archive.

python benchmarks/replay_scale.py DATA size    # the college archive, then ten times as much
python benchmarks/replay_scale.py DATA reading # reading, ordering and context alone
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from deadpan.streams.replay.linking import read_conversations
from deadpan.streams.sources.opening import zstd

COLLEGE = "threads/reddit_2021_college"
ARCHIVES = (
    COLLEGE,
    "threads/reddit_2011_5subs",
    "threads/twitter_rumoureval2017/directory_order.jsonl.gz",
)


def multiplied(archive: Path, times: int, folder: Path) -> Path:
    """Each post `times` times, under fresh ids and at its own date."""
    folder.mkdir()
    for path in archive.iterdir():
        with zstd.open(path) as source, zstd.open(folder / path.name, "wb", level=1) as target:
            for line in source:
                post = json.loads(line)
                for copy in range(times):
                    fresh = {
                        key: f"{post[key]}{copy}"
                        for key in ("id", "parent_id", "link_id")
                        if key in post
                    }
                    target.write(msgspec.json.encode(post | fresh) + b"\n")
    return folder


def measure(name: str, archive: Path, *flags: str) -> dict[str, float]:
    """Replay once, and print the time and the memory of all its processes together."""
    command = [sys.executable, "-m", "deadpan", "replay", archive, "-o", os.devnull, *flags]
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _peak_kib(process.pid))
            time.sleep(0.2)
        account = process.stderr.read() if process.stderr else ""
    if ended[1]:
        sys.exit(account)
    posts = int(account.split()[0])
    figures = {
        "posts": posts,
        "cpu_ms_a_post": round(1000 * (ended[2].ru_utime + ended[2].ru_stime) / posts, 3),
        "wall_seconds": round(time.monotonic() - started, 1),
        "peak_mb": round(peak * 1024 / 1e6),
    }
    print(name, figures, flush=True)
    return figures


def _peak_kib(pid: int) -> int:
    """The peak resident memory of a process and its children, on Linux."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = int(status.split("VmHWM:")[1].split()[0])
    except (OSError, IndexError):
        return 0
    return own + sum(_peak_kib(int(child)) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("check", choices=["size", "reading"])
    parser.add_argument("--model", default="fast")
    parser.add_argument("--times", type=int, default=10, help="for size; 1 skips the large run")
    parser.add_argument("--workers", help="for size; by default, replay chooses")
    given = parser.parse_args()
    college, model = given.data / COLLEGE, f"--model={given.model}"

    with tempfile.TemporaryDirectory() as scratch:
        if given.check == "size":
            flags = [model, *([f"--workers={given.workers}"] if given.workers else [])]
            once = measure("once", college, *flags)
            if given.times > 1:
                larger = multiplied(college, given.times, Path(scratch, "larger"))
                many = measure(f"{given.times} times", larger, *flags)
                print(f"Time a post: {many['cpu_ms_a_post'] / once['cpu_ms_a_post']:.2f}x")
        else:
            for name in ARCHIVES:
                started = time.process_time()
                posts = sum(map(len, read_conversations([given.data / name])))
                print(f"{name}: {1000 * (time.process_time() - started) / posts:.3f} ms a post")


if __name__ == "__main__":
    main()
