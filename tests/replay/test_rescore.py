import fcntl
import gzip
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

import deadpan
from deadpan.cli import cli
from deadpan.engine import Engine
from deadpan.lexicon_updater.review.database import LexiconDatabase, set_state
from deadpan.reader.grading import grade_of, with_grade
from deadpan.records import Notice
from deadpan.store import Store, feedback, grades, search, totals
from deadpan.store.rows import as_json
from tests.formats.samples import T0, comment, plain, submission
from tests.pipeline.interfaces import on_disk, run_daemon, stored

SAYINGS = (
    "My uncle passed away waiting for it",
    "Oh good, I love a swim /s",
    "What a lovely platform, truly the best",
    "They moved him to the quiet carriage",
    "The ferry is late again",
    "Je ne sais pas pourquoi le train est toujours en retard",
    "[deleted]",
)
DERIVED = ("tags", "phrases", "counts", "track_counts", "tracked")


def threads(count):
    chance, posts = random.Random(1), [submission()]
    for n in range(count):
        parent = f"t1_c{chance.randrange(-2, n)}" if chance.random() < 0.9 else "t3_p1"
        posts.append(comment(f"c{n}", chance.choice(SAYINGS), parent, T0 + n))
    return posts


def sql(db, query):
    with closing(sqlite3.connect(db)) as connection, connection:
        rows = connection.execute(query).fetchall()
    return [tuple(round(x, 6) if isinstance(x, float) else x for x in row) for row in rows]


def contents(db):
    return stored(db), {table: sql(db, f"SELECT * FROM {table}") for table in DERIVED}


def as_if_by_another_model(db):
    with (
        Store.open(db) as store,
        store.transaction() as tables,
        totals.rewriting(tables.conn, as_json(list(range(store.last_position() + 1)))),
    ):
        tables.execute("UPDATE verdicts SET model_version = 'old', xphemisms = '[]'")
        tables.execute(
            "UPDATE verdicts SET score = 1, flagged = 1, intended = 1, members = '{}'"
            " WHERE status = 'scored'"
        )


def rescore(*arguments, status=0):
    command = ["rescore", "--model", "fast", *map(str, arguments)]
    result = CliRunner().invoke(cli, command, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr


@pytest.fixture
def lexicon(save):
    rows = b"phrase,topic,tone,meaning\nquiet carriage,death,5,hearse\n"
    return save(rows, name="own.csv")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "data" / "verdicts.db"


@pytest.mark.parametrize("before", ["default", "fast"])
@pytest.mark.parametrize("tracks", [(), ("--track", "a=uncle OR swim OR carriage")])
def test_it_gives_what_a_fresh_replay_would(replay, save, tmp_path, db, lexicon, before, tracks):
    path, fresh = save(*threads(150)), tmp_path / "fresh.db"
    replay(path, "--db", db, "--model", before, *tracks)
    replay(path, "--db", fresh, "--lexicon", lexicon, *tracks)
    assert contents(db) != contents(fresh)
    rescore(db, "--lexicon", lexicon)
    assert contents(db) == contents(fresh)
    assert "Brought 0 verdicts" in rescore(db, "--lexicon", lexicon)
    assert "lacks them: quiet carriage." in rescore(db)


def test_format_1s_lone_grandparent_is_told_from_a_parent(replay, save, db):
    posts = [
        submission(),
        comment("a", SAYINGS[2]),
        comment("b", "[deleted]", "t1_a", T0 + 20),
        comment("c", SAYINGS[4], "t1_b", T0 + 30),
        comment("d", SAYINGS[2], "t1_c", T0 + 40),
        comment("e", "[deleted]", "t3_p1", T0 + 50),
        comment("f", SAYINGS[4], "t1_e", T0 + 60),
    ]
    replay(save(*posts), "--db", db)
    fresh = contents(db)
    assert sql(db, "SELECT id FROM verdicts WHERE skips_parent") == [("t1_c",), ("t1_f",)]
    as_if_by_another_model(db)
    sql(db, "UPDATE verdicts SET skips_parent = NULL")
    rescore(db)
    assert contents(db) == fresh


def test_labels_grades_and_erasures_stand(replay, save, db):
    posts = [comment("a", "A secret"), comment("b", parent="t1_a"), comment("c", SAYINGS[4])]
    replay(save(submission(), *posts), "--db", db)
    as_if_by_another_model(db)
    with Store.open(db) as store:
        feedback.mark(store, ("reddit", "t1_c"), True)
        assert grades.write(store, with_grade(store.at([4])[4], 3))
        store.erase([Notice("delete", "reddit", "t1_a")])
    labels, (seen,) = sql(db, "SELECT * FROM feedback"), sql(db, "SELECT count(*) FROM revisions")

    outcome = deadpan.rescore(db, model="fast")
    assert (outcome.rescored, outcome.erased, outcome.lost_context) == (3, 1, 1)
    with Store.open(db) as store:
        _, erased, reply, graded = store.at(range(5)).values()
    assert (erased.text, erased.versions.model) == ("", "old")
    assert (reply.context.ids, reply.context.complete) == (["t3_p1", "t1_a"], False)
    assert (grade_of(graded), graded.sarcasm.flagged) == (3, True)
    assert graded.versions == outcome.versions
    assert sql(db, "SELECT * FROM feedback") == labels
    assert sql(db, f"SELECT seq FROM revisions WHERE number > {seen[0]}") == [(1,), (3,), (4,)]


def test_what_a_daemon_does_meanwhile_is_not_undone(db, monkeypatch):
    db.parent.mkdir()
    run_daemon(db, [plain(n, SAYINGS[0], at=T0) for n in "123"])
    as_if_by_another_model(db)
    judge = Engine.judge

    def meanwhile(engine, conversations):
        monkeypatch.setattr(Engine, "judge", judge)
        run_daemon(db, [{"id": "1", "deleted": True}, plain("2", "Mended", at=T0, edited=T0 + 9)])
        with Store.open(db) as store:
            assert grades.write(store, with_grade(store.at([3])[3], 0))
        return judge(engine, conversations)

    monkeypatch.setattr(Engine, "judge", meanwhile)
    assert deadpan.rescore(db, model="fast").rescored == 1
    erased, graded, edited = stored(db)
    assert (erased["text"], erased["xphemisms"], edited["text"]) == ("", [], "Mended")
    assert graded["sarcasm"]["members"]["reader"] == 0
    assert sql(db, "SELECT seq FROM tags") == [(3,)]


def test_a_post_that_failed_is_tried_again_and_can_be_searched(replay, save, db, monkeypatch):
    path, judge = save(plain("1", "Unreadable today")), Engine.judge

    def failing(engine, conversations):
        if any(each.post.id == "1" and not each.post.status for each in conversations):
            raise RuntimeError
        return judge(engine, conversations)

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "judge", failing)
        assert replay(path, "--db", db).account["failed"] == 1
    as_if_by_another_model(db)
    rescore(db)
    assert stored(db)[0]["status"] == "scored"
    assert sql(db, f"SELECT rowid FROM search('{search.digest('unreadable')}')") == [(1,)]


def test_killed_and_resumed_it_leaves_no_copy_for_erasure_to_miss(replay, save, db):
    posts = [comment(f"c{n}", f"Secret {n}: he passed away", f"t1_c{n - 1}") for n in range(6000)]
    replay(save(*posts), "--db", db, "--workers", 1)
    fresh = contents(db)
    as_if_by_another_model(db)
    left = "SELECT count(*) FROM verdicts WHERE model_version = 'old'"
    command = [sys.executable, "-m", "deadpan", "rescore", db, "--model", "fast", "--workers", "1"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and sql(db, left) == [(6000,)]:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert sql(db, left) != [(6000,)]
    rescore(db, "--workers", 2)
    assert contents(db) == fresh
    replay(save({"author": "ana", "source": "reddit", "deleted": True}), "--db", db)
    assert b"Secret" not in on_disk(db.parent)


def test_a_daemons_own_lexicon_is_used(db, lexicon):
    db.parent.mkdir()
    run_daemon(db, [plain("1", SAYINGS[3])])
    LexiconDatabase(db.with_name("lexicon.db"), [lexicon]).follow_files()
    rescore(db.parent)
    assert sql(db, "SELECT phrase FROM tags") == [("quiet carriage",)]
    elsewhere = db.rename(db.with_name("other.db"))
    with LexiconDatabase(db.with_name("lexicon.db")).writing() as state:
        set_state(state, verdicts=bytes(elsewhere))
    assert "Brought 0 verdicts" in rescore(elsewhere)
    assert "no daemon's folder" in rescore(elsewhere, "--data-dir", db.parent.parent, status=1)


def test_a_database_of_the_first_release(tmp_path):
    db = tmp_path / "verdicts.db"
    packed = Path(__file__).parents[1] / "store/format_1/verdicts.db.gz"
    db.write_bytes(gzip.decompress(packed.read_bytes()))
    said = "SELECT seq, status, text, erased, kept, at FROM verdicts"
    before = sql(db, said)
    with Path(f"{db}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "Restart the daemon" in rescore(db, status=1)
    assert sql(db, "PRAGMA user_version") == [(1,)]

    outcome = deadpan.rescore(db)
    assert outcome.rescored == len(before) - outcome.erased > 0
    assert sql(db, said) == before
    by_model = "SELECT model_version, {} FROM {} GROUP BY 1"
    days = "counts WHERE width = 86400 AND community = ''"
    assert sql(db, by_model.format("sum(posts), total(flagged)", days)) == sql(
        db, by_model.format("count(*), total(flagged)", "verdicts")
    )


def test_a_wrong_file_is_named_and_none_is_made(save, db):
    assert "There is no database" in rescore(db, status=1)
    assert not db.parent.exists()
    assert "not a SQLite database" in rescore(save(*threads(9)), status=1)
