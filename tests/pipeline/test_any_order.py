"""Creations, edits, repeats and removals give one stored result, in any order of arrival."""

import random
import re

import pytest

from tests.daemon.harness import append
from tests.formats.samples import plain
from tests.pipeline.interfaces import KEY, forget_threads, on_disk, run_daemon, stored
from tests.pipeline.lives import Lives


def in_batches(rng, payloads):
    cuts = sorted(rng.choices(range(len(payloads)), k=rng.choice([0, 3, 30])))
    return [payloads[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


@pytest.mark.parametrize("seed", range(12))
def test_a_restarted_daemon_and_a_replay_store_the_same(seed, replay, tmp_path, monkeypatch):
    monkeypatch.setenv("DEADPAN_AUTHOR_KEY", KEY)
    rng = random.Random(seed)
    lives = Lives(rng, 12)
    for name, payloads in zip("ab", (part := lives.shuffled(), part[::3]), strict=True):
        append(tmp_path / f"{name}.jsonl", payloads)
    out = tmp_path / "out"
    replay(tmp_path / "a.jsonl", tmp_path / "b.jsonl", "--db", out / "replayed.db")
    expected = lives.settled(stored(out / "replayed.db"))

    for attempt in range(3):
        database = out / f"daemon{attempt}.db"
        batches = in_batches(rng, lives.shuffled())
        restart = rng.randrange(len(batches))
        run_daemon(database, *batches[:restart], ends=False)
        run_daemon(database, *batches[restart:])
        assert lives.settled(stored(database)) == expected
    assert not lives.leaked(on_disk(out))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("interface", ["daemon", "replay"])
def test_the_database_remembers_what_thread_state_has_forgotten(seed, interface, replay, tmp_path):
    rng = random.Random(seed)
    lives = Lives(rng, 12)
    payloads, database = lives.shuffled(), tmp_path / "out" / "verdicts.db"
    database.parent.mkdir()
    for part in range(4):
        if interface == "replay":
            append(tmp_path / f"{part}.jsonl", payloads[part::4])
            replay(tmp_path / f"{part}.jsonl", "--db", database)
        else:
            run_daemon(database, payloads[part::4])
            forget_threads(database)
    lives.settled(stored(database))
    assert not lives.leaked(on_disk(database.parent))


def test_replies_that_waited_leave_no_stray_copy_of_their_neighbours(tmp_path):
    rng = random.Random(0)
    posts = [
        plain(n, f"secret{n}x " * rng.choice([1, 9, 40]), n + 300 if n % 2 and n < 900 else None)
        for n in range(1200)
    ]
    removals = [{"id": n, "deleted": True} for n in range(1200)]
    batches = [posts[start : start + 50] for start in range(0, 1200, 50)]
    run_daemon(tmp_path / "verdicts.db", *batches, [], removals)
    assert re.findall(rb"secret\d+x", on_disk(tmp_path)) == []
