"""Made the files beside it. Run it from a checkout of c110dc6: `python - OUTPUT_FOLDER < make.py`.

A daemon reads `POSTS` and is stopped while a reply waits. Then labels are given, an archive is
replayed into the same database, and a phrase is queued and another added to the lexicon.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

T0 = 1_700_000_000
SKY = "at://did:plc:{}/app.bsky.feed.post/{}".format


def comment(post_id, body, parent, second):
    fields = {"link_id": "t3_s", "subreddit": "ferries", "author": "ana"}
    return {"id": post_id, "body": body, "parent_id": parent, "created_utc": T0 + second, **fields}


def tweet(post_id, text, **more):
    fields = {"author_id": "7", "created_at": "2023-11-14T22:13:20Z", "conversation_id": post_id}
    return {"id": post_id, "text": text, **fields, **more}


def skeet(who, rkey, text=None, parent=None):
    commit = {"collection": "app.bsky.feed.post", "rkey": rkey, "operation": "delete"}
    if text:
        reply = {"reply": {"parent": {"uri": parent}, "root": {"uri": parent}}} if parent else {}
        record = {"text": text, "createdAt": "2023-11-14T22:13:20Z", **reply}
        commit |= {"operation": "create", "record": record}
    return {"did": f"did:plc:{who}", "time_us": T0 * 10**6, "kind": "commit", "commit": commit}


POSTS = [
    {"id": "s", "title": "The ferry is cancelled", "subreddit": "ferries", "created_utc": T0},
    comment("a", "My uncle passed away waiting for it", "t3_s", 1),
    comment("b", "Oh good, I love a swim /s", "t1_a", 2),
    comment("gone", "[deleted]", "t3_s", 3),
    {"id": "1", "text": "The forum is back up", "source": "forum", "author": "ben"},
    {
        "data": tweet("12", "What a treat", referenced_tweets=[{"type": "replied_to", "id": "11"}]),
        "includes": {"tweets": [tweet("11", "Carried along with its reply")]},
    },
    {"data": tweet("1700000000000000013", "Rejected for its date", created_at="one rainy day")},
    {"delete": {"status": {"id_str": "14"}}},
    skeet("gone", "x", "Regretted at once"),
    skeet("cat", "y", "You will regret that", SKY("gone", "x")),
    skeet("gone", "x"),
    skeet("dan", "z", "The harbour froze overnight"),
    comment("w", "Still waiting for my parent", "t1_late", 9),
]


def main(output):
    from deadpan.lexicon_updater.cycle import run_cycle
    from deadpan.lexicon_updater.database import LexiconDatabase
    from deadpan.lexicon_updater.queueing import enqueue
    from deadpan.lexicon_updater.records import Example
    from tests.daemon.harness import Daemon, append
    from tests.discovery.stream import SMALL, candidate

    from deadpan.store import Store, feedback  # isort: skip
    from msgspec.structs import replace  # isort: skip

    folder = Path(tempfile.mkdtemp())
    data, feed, archive = folder / "data", folder / "feed.jsonl", folder / "archive.jsonl"
    append(feed, POSTS)
    archive.write_text(json.dumps({"id": "old", "text": "From an archive", "created_utc": 5}))
    key = {"DEADPAN_AUTHOR_KEY": "format 1"}
    daemon = Daemon(data, "run", feed, "--model=fast", "--parent-wait-seconds=600", env=key)
    daemon.until(lambda: daemon.stored() == 9 and daemon.metric("waiting_posts") == 1)
    assert daemon.terminate() == 0

    command = [sys.executable, "-m", "deadpan"]
    subprocess.run(
        [*command, "replay", archive, "--model=fast", "--db", daemon.database], check=True
    )
    add = ["lexicon", "add", "took the ferry", "--topic=death", "--tone=4", "--meaning=die"]
    subprocess.run([*command, *add, "--data-dir", data], check=True)
    lexicon = LexiconDatabase(data / "lexicon.db")
    with Store.open(daemon.database) as store:
        for post_id in ("t1_b", "12", SKY("cat", "y")):
            assert feedback.mark(store, post_id, True)
        run_cycle(store, lexicon, SMALL, time.time())
    example = Example(SKY("dan", "z"), "The harbour froze overnight", 12, 17)
    with lexicon.writing() as db:
        enqueue(lexicon, db, [replace(candidate("froze"), examples=[example])], time.time(), 5)

    for name in ("verdicts.db", "lexicon.db"):
        with closing(sqlite3.connect(data / name)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        Path(output, f"{name}.gz").write_bytes(gzip.compress((data / name).read_bytes(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
