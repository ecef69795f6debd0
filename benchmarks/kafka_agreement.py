"""Checks on real threads that Kafka gives the true contexts, and the verdicts of `replay`.

    python -m benchmarks.kafka_agreement DATA [--model fast] [--scatter]

The posts go through `deadpan publish`, or with --scatter as raw payloads under random keys.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import msgspec

from benchmarks.daemon_speed import SETS, read_payloads
from deadpan.context import CONTEXT_WINDOW
from deadpan.records import Post
from deadpan.store import Store
from tests.kafka.broker import apache_kafka
from tests.kafka.site import Site

REDDIT_POSTS = 20_000
TOLERANCE = 0.001


def true_contexts(posts: dict[str, Post]) -> dict[str, list[str]]:
    """Worked out afresh from the parent links, with all the posts at hand."""

    def near(post: Post, ancestor_id: str | None) -> Post | None:
        ancestor = posts.get(ancestor_id or "")
        if ancestor and (post.created or 0) - (ancestor.created or 0) <= CONTEXT_WINDOW:
            return ancestor
        return None

    contexts = {}
    for post in posts.values():
        parent = near(post, post.parent_id)
        prior = (parent and near(post, parent.parent_id), parent)
        contexts[post.id] = [turn.id for turn in prior if turn and turn.status != "deleted"]
    return contexts


def agree(found: object, expected: object) -> bool:
    """Equal, but for numbers, which may differ by the tolerance."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return found.keys() == expected.keys() and all(agree(found[k], expected[k]) for k in found)
    if isinstance(found, list) and isinstance(expected, list):
        return len(found) == len(expected) and all(map(agree, found, expected))
    if isinstance(found, float) and isinstance(expected, float):
        return abs(found - expected) <= TOLERANCE
    return found == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--scatter", action="store_true")
    options = parser.parse_args()
    # Or the installation would make a key of its own, and its authors would not be replay's.
    os.environ["DEADPAN_AUTHOR_KEY"] = secrets.token_hex(32)
    payloads = read_payloads(options.data.glob(SETS["tweets"]))
    payloads += read_payloads(options.data.glob(SETS["long"]))[:REDDIT_POSTS]
    posts = {payload.post.id: payload.post for payload in payloads}

    with (
        tempfile.TemporaryDirectory() as folder,
        apache_kafka() as broker,
        Site(broker.address, Path(folder)) as site,
    ):
        archive = Path(folder, "posts.jsonl")
        archive.write_bytes(b"".join(payload.raw + b"\n" for payload in payloads))
        flags = ("--model", options.model, "--parent-wait-seconds", 30, "--session-seconds", 10)
        daemon = site.start("daemon", *flags, module="deadpan")
        if options.scatter:
            site.send([json.loads(payload.raw) for payload in payloads])
        else:
            site.publish(archive).check_returncode()
        daemon.until(lambda: daemon.stored() >= len(posts), 3600)
        daemon.terminate()
        with Store.open(daemon.database, read_only=True) as store:
            rows = len(store)
            found = store.get(store.query("SELECT source, id FROM verdicts")).values()
            stored = {verdict.id: msgspec.to_builtins(verdict) for verdict in found}
        replay = [sys.executable, "-m", "deadpan", "replay", archive, "--model", options.model]
        lines = subprocess.run(replay, capture_output=True, check=True).stdout.splitlines()

    replayed = {verdict["id"]: verdict for verdict in map(json.loads, lines)}
    truth = true_contexts(posts)
    wrong = sum(stored[post_id]["context"]["ids"] != truth[post_id] for post_id in stored)
    unlike = sum(not agree(stored.get(post_id), replayed.get(post_id)) for post_id in posts)
    print(f"{len(posts)} posts, {rows} verdicts, {wrong} wrong contexts, {unlike} unlike replay's")
    fields = Counter(
        name
        for post_id in stored.keys() & replayed.keys()
        for name, value in stored[post_id].items()
        if not agree(value, replayed[post_id].get(name))
    )
    if fields:
        print(f"Fields that differ: {dict(fields)}")
    sys.exit(rows != len(posts) or wrong + unlike > 0)


if __name__ == "__main__":
    main()
