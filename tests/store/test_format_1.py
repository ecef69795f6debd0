"""Databases that the first release wrote: see `format_1/make.py`."""

import fcntl
import gzip
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from deadpan.cli import cli
from deadpan.identity import post_name
from deadpan.lexicon_updater import removals
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.store import Store, feedback, mentions
from tests.formats.samples import deletion, plain, tweet
from tests.pipeline.interfaces import on_disk, run_daemon, stored, texts
from tests.store.format_1.make import POSTS, SKY, comment

ERASED = SKY("gone", "x")


@pytest.fixture
def database(tmp_path):
    for packed in Path(__file__).with_name("format_1").glob("*.gz"):
        (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return tmp_path / "verdicts.db"


def tables(path):
    """Each table's rows, with their columns' names."""
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: list(map(dict, db.execute(f"SELECT * FROM {name}"))) for (name,) in names}


def assert_whole(before, after):
    """Every value is where it was, but that an erased post's id no longer reveals its author."""

    def comparable(rows, columns):
        spelt = (repr([row[column] for column in columns]) for row in rows)
        return sorted(row.replace(ERASED, post_name(ERASED)) for row in spelt)

    for name, rows in before.items():
        if rows and name != "sqlite_sequence":
            assert comparable(after[name], rows[0]) == comparable(rows, rows[0]), name


@pytest.mark.parametrize("read_only", [False, True])
def test_the_verdict_database_opens_whole(database, read_only):
    before = tables(database)
    assert all(before.values())
    with Store.open(database, read_only=read_only) as store:
        assert store.query("PRAGMA integrity_check") == [("ok",)]
        assert [(label["id"], label["context"]) for label in feedback.export(store)] == [
            ("t1_b", ["The ferry is cancelled", "My uncle passed away waiting for it"]),
            ("12", ["Carried along with its reply"]),
            (SKY("cat", "y"), []),
        ]
        assert store.texts([("twitter", "11")]) == {
            ("twitter", "11"): "Carried along with its reply"
        }
    after = tables(database)
    assert_whole(before, after)
    assert all(row in after["sqlite_sequence"] for row in before["sqlite_sequence"])


def test_an_upgraded_file_has_the_tables_and_indexes_of_a_new_one(database, tmp_path):
    def schema(path):
        with Store.open(path) as store:
            return store.query("SELECT sql FROM sqlite_master WHERE tbl_name NOT LIKE 'state_%'")

    assert set(schema(database)) == set(schema(tmp_path / "new.db"))


def test_a_users_own_views_and_indexes_come_through(database):
    with closing(sqlite3.connect(database)) as db:
        db.execute("CREATE VIEW marked AS SELECT id FROM verdicts WHERE marker")
        db.execute("CREATE INDEX by_score ON verdicts (score)")
    with Store.open(database) as store:
        assert store.query("SELECT * FROM marked") == [("t1_b",)]
        assert store.query("SELECT id FROM verdicts INDEXED BY by_score WHERE score > 2") == []


def test_an_upgrade_that_fails_changes_nothing(database, monkeypatch):
    before = tables(database)
    monkeypatch.setattr(mentions, "add_after", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Store.open(database)
    assert tables(database) == before


def test_a_file_on_a_read_only_disk_is_read_as_it_is(database, monkeypatch):
    before = database.read_bytes()
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind root.
    assert len(stored(database)) == 10
    assert database.read_bytes() == before


def test_the_daemon_goes_on_with_its_threads_and_its_waiting_reply(database):
    before = stored(database)
    metrics = run_daemon(database, POSTS[:6], ends=False)
    assert metrics.registry.get_sample_value("deadpan_repeats_total") == 6
    assert stored(database) == before

    run_daemon(
        database,
        [comment("late", "Here at last", "t1_b", 8), tweet(14, "Deleted before the upgrade")],
        [plain("1", "Another source has a first post", source="reviews")],
    )
    found = {(each["source"], each["id"]): each for each in stored(database)}
    assert found["reddit", "t1_late"]["context"] == {"ids": ["t1_a", "t1_b"], "complete": True}
    assert found["reddit", "t1_w"]["context"] == {"ids": ["t1_b", "t1_late"], "complete": True}
    assert found["twitter", "14"]["text"] == ""
    assert found["reviews", "1"]["text"] == "Another source has a first post"
    assert len(found) == len(before) + 4
    with Store.open(database) as store:
        assert store.query("SELECT * FROM state_linking WHERE key >= x'77'") == []


def test_edits_and_removals_reach_what_was_stored_before(database):
    account = {"active": False, "status": "deleted", "did": "did:plc:dan"}
    run_daemon(
        database,
        [
            comment("a", "[deleted]", "t3_s", 1),
            {**comment("b", "On second thoughts, no", "t1_a", 2), "edited": 1_700_000_500},
            *(deletion(11), deletion(1700000000000000013)),
            {"did": "did:plc:dan", "time_us": 1, "kind": "account", "account": account},
            {"author": "ben", "source": "forum", "deleted": True},
        ],
    )
    lexicon = LexiconDatabase(database.with_name("lexicon.db"))
    with Store.open(database) as store:
        removals.follow(store, lexicon)

    found = texts(database)
    assert found["reddit", "t1_b"] == "On second thoughts, no"
    assert found["bluesky", post_name(SKY("dan", "z"))] == found["forum", "1"] == ""
    assert Review(lexicon).queue()[0].examples == []
    gone = (b"My uncle", b"love a swim", b"Carried along", b"Rejected for")
    assert [text for text in gone if text in on_disk(database.parent)] == []


def test_the_lexicon_database_opens_whole(database):
    path = database.with_name("lexicon.db")
    before = tables(path)
    for row in before["corpus"]:  # Threads are only compared, so they are kept as names.
        row["thread"] = post_name(row["thread"])
    review = Review(LexiconDatabase(path))
    assert_whole(before, tables(path))
    assert "took the ferry" in {entry.phrase for entry in review.database.lexicon().entries}
    assert [each.text for each in review.queue()[0].examples] == ["The harbour froze overnight"]
    assert len(review.history()) == 1


@pytest.mark.parametrize(
    "command",
    [
        "report {0}/verdicts.db -o {0}/page.html",
        "report {0} -o {0}/page.html",
        "export {0} -o {0}/tables",
        "replay {1} --db {0}/verdicts.db --model fast",
        "lexicon history --data-dir {0}",
    ],
)
def test_no_command_upgrades_a_file_under_the_first_releases_daemon(database, save, command):
    folder = database.parent
    arguments = command.format(folder, save(tweet(1, "Another day."))).split()
    files = [database, folder / "lexicon.db"]
    before = [file.read_bytes() for file in files]
    with (folder / "recorder.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        refused = CliRunner().invoke(cli, arguments)
    assert "An earlier release of Deadpan is running" in refused.output
    assert [file.read_bytes() for file in files] == before
    assert CliRunner().invoke(cli, arguments).exit_code == 0
