import shutil
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec.structs import replace as with_fields

from deadpan.lexicon_updater import cycle, removals
from deadpan.lexicon_updater.cycle import run_cycle
from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.review.database import LexiconDatabase, get_state
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.lexicon_updater.worker import work
from deadpan.records import ANY_SOURCE, UNTRACKED, Notice
from deadpan.store import Store
from tests.discovery.stream import SMALL, ordinary, say, verdicts

NOW, DAY = time.time(), 86_400
ONE = replace(SMALL, candidates=1)
ONCE = SimpleNamespace(wait=lambda seconds: True)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A data folder after one cycle."""
    folder = tmp_path_factory.mktemp("searched")
    with Store.open(folder / "verdicts.db") as store:
        store.add(verdicts([*ordinary(), *say("death", ["zorped"], 30)]))
        assert run_cycle(store, LexiconDatabase(folder / "lexicon.db"), ONE, NOW) == 510
    return folder


@pytest.fixture
def site(searched, tmp_path):
    shutil.copytree(searched, tmp_path, dirs_exist_ok=True)
    with Store.open(tmp_path / "verdicts.db") as store:
        yield store, LexiconDatabase(tmp_path / "lexicon.db")


def rows(database, table):
    with database.reading() as db:
        return db.execute(f"SELECT * FROM {table}").fetchall()


def test_evidence_adds_up_over_cycles_and_nothing_is_parsed_or_counted_twice(site, monkeypatch):
    store, database = site
    before = {row[:2] for row in rows(database, "parses")}
    uses, parsed, parse = rows(database, "uses"), [], Parser._parse
    monkeypatch.setattr(Parser, "_parse", lambda p, texts: parsed.extend(texts) or parse(p, texts))
    store.add(verdicts(say("death", ["zorped"], 20, "later")))

    assert run_cycle(store, database, ONE, NOW) == 20

    first = Review(database).queue("death")[0]
    assert (first.phrase, first.evidence.uses) == ("zorped", 50)
    assert before
    assert before.isdisjoint(parsed)
    assert rows(database, "uses") == uses
    assert database.stats().cycles == 2


def test_a_cycle_killed_as_it_writes_changes_nothing(site, tmp_path):
    store, database = site
    store.add(verdicts(say("firing", ["glimmed"], 30)))
    before = database.path.read_bytes()
    script = """if True:
        import os, pathlib, sys, time
        from deadpan.lexicon_updater import cycle
        cycle.discover = lambda *args, **keywords: []
        cycle.set_state = lambda *args, **keywords: os._exit(9)
        folder = pathlib.Path(sys.argv[1])
        database = cycle.LexiconDatabase(folder / "lexicon.db")
        store = cycle.Store.open(folder / "verdicts.db")
        cycle.run_cycle(store, database, cycle.Discovery(), time.time())
    """
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == 9
    assert database.stats().cycles == 1
    assert database.path.read_bytes() == before
    assert run_cycle(store, database, ONE, NOW) == 30


def test_an_erased_post_leaves_the_examples_at_once_and_the_file_by_the_next_cycle(site, tmp_path):
    store, database = site
    example = Review(database).queue("death")[0].examples[0]
    same = [row[0] for row in rows(database, "corpus") if row[1] == example.text]
    store.erase([Notice("delete", ANY_SOURCE, post_id) for post_id in same])

    work(tmp_path / "verdicts.db", database.path, (), ONE, ONCE)

    assert database.stats().cycles == 1
    assert example not in Review(database).queue("death")[0].examples
    assert example.post_id not in {row[0] for row in rows(database, "parses")}
    run_cycle(store, database, ONE, NOW)
    assert example.text.encode() not in database.path.read_bytes()


def test_the_corpus_keeps_the_newest_posts_and_only_counts_of_the_rest(site):
    store, database = site
    store.add(verdicts(say("chat", ["painted"], 30)))
    run_cycle(store, database, replace(ONE, corpus_posts=20), NOW)
    assert [row[0] for row in rows(database, "corpus")] == [f"painted{n}" for n in range(10, 30)]
    with database.reading() as db:
        assert Baseline.from_bytes(get_state(db, "earlier", None)).tokens > 5000
    assert Review(database).queue("death")[0].examples


@pytest.mark.parametrize("reason", ["age", "pruning"])
def test_text_outlives_neither_its_days_nor_its_verdict(site, reason):
    store, database = site
    if reason == "pruning":
        store.prune(time.time() + 1)
    run_cycle(store, database, ONE, NOW + 31 * DAY * (reason == "age"))
    assert [rows(database, table) for table in ("corpus", "parses", "examples")] == [[], [], []]
    assert b"funeral was" not in database.path.read_bytes()


def test_a_failed_cycle_is_counted_and_its_posts_wait(site, tmp_path, caplog):
    store, database = site
    store.add(verdicts(say("firing", ["glimmed"], 30)))
    broken = replace(ONE, spacy_model=tmp_path, discovery_minutes=0)
    work(tmp_path / "verdicts.db", database.path, (), broken, ONCE)
    assert (database.stats().failures, len(rows(database, "corpus"))) == (1, 510)
    assert "not a spaCy pipeline" in caplog.text


def test_an_edited_posts_old_text_leaves_the_corpus_and_its_new_text_joins_it(site):
    store, database = site
    example = Review(database).queue("death")[0].examples[0]
    (old,) = (each for each in store.at(range(1000)).values() if each.id == example.post_id)
    store.add([with_fields(old, text="I take it back", edited_at="2024-01-01T00:00:00Z")])
    removals.follow(store, database)
    assert example not in Review(database).queue("death")[0].examples
    run_cycle(store, database, ONE, NOW)
    assert [row[1] for row in rows(database, "corpus") if row[0] == old.id] == ["I take it back"]


def test_a_post_that_is_edited_to_match_no_track_leaves_the_corpus_at_once(site):
    store, database = site
    example = Review(database).queue("death")[0].examples[0]
    (old,) = (each for each in store.at(range(1000)).values() if each.id == example.post_id)
    store.add([with_fields(old, text="", status=UNTRACKED, edited_at="2024-01-01T00:00:00Z")])
    removals.follow(store, database)
    assert example not in Review(database).queue("death")[0].examples
    assert old.id not in {row[0] for row in rows(database, "corpus")}


def test_sources_that_share_ids_both_join_the_corpus(site):
    store, database = site
    posts = verdicts(say("chat", ["painted"], 2))
    store.add(with_fields(each, source=source) for each in posts for source in ("forum", "a:b"))
    assert run_cycle(store, database, ONE, NOW) == 4
    store.erase([Notice("delete", "forum", "painted0")])
    run_cycle(store, database, ONE, NOW)
    kept = {row[0] for row in rows(database, "corpus") if "painted" in row[0]}
    assert kept == {"forum:painted1", "a%3Ab:painted0", "a%3Ab:painted1"}


def test_losing_the_newest_verdict_does_not_bring_all_the_others_again(tmp_path, monkeypatch):
    monkeypatch.setattr(cycle, "discover", lambda *_, **__: [])
    database, small = LexiconDatabase(tmp_path / "lexicon.db"), replace(ONE, corpus_posts=2)
    posts = verdicts(say("chat", ["painted"], 6))
    with Store.open(tmp_path / "verdicts.db") as store:
        store.add(posts)
        assert run_cycle(store, database, small, NOW) == 6
        edited = "2024-01-01T00:00:00Z"
        store.add([with_fields(posts[-1], text="", status=UNTRACKED, edited_at=edited)])
        assert run_cycle(store, database, small, NOW) == 0
    assert [row[0] for row in rows(database, "corpus")] == ["painted4"]


def test_an_updater_with_no_lexicon_files_takes_the_recorders_and_changes_none(
    tmp_path, monkeypatch
):
    searched = []
    monkeypatch.setattr(
        cycle, "discover", lambda _, known, *__, **___: searched.append(known) or []
    )
    file = tmp_path / "own.csv"
    file.write_text("phrase,topic,meaning,tone\nzorp,games,lose,4\n")
    recorder = LexiconDatabase(tmp_path / "lexicon.db", [file])
    with Store.open(tmp_path / "verdicts.db") as store:
        store.add(verdicts(say("chat", ["painted"], 1)))
    stops = iter([False, False, True])

    def let_the_recorder_poll(_seconds):
        recorder.follow_files()  # It starts after the updater.
        return next(stops)

    always = replace(ONE, discovery_minutes=0)
    work(store.path, recorder.path, (), always, SimpleNamespace(wait=let_the_recorder_poll))

    assert recorder.revision() == 0
    assert searched[-1].version == recorder.lexicon().version
