import random
import re
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.models.rates import Calibration
from deadpan.records import Notice, References, Turn
from deadpan.store import Store, StoreUnavailable, feedback, schema
from tests.store.samples import NOON, tag, verdict

LET_GO = "I was let go, and then Let Go again."
TAGS = [tag(LET_GO, "let go"), tag(LET_GO, "Let Go", phrase="let go")]


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "odd name?#%.db", timeout=0.05) as store:
        yield store


def keys(ids):
    return [("reddit", each) for each in ids]


def deletes(ids):
    return [Notice("delete", "reddit", each) for each in ids]


def carried(*turns):
    return [References("reddit", "a reply", turns)]


def stored_ids(store):
    return {post_id for (post_id,) in store.query("SELECT id FROM verdicts")}


def on_disk(store):
    return b"".join(path.read_bytes() for path in store.path.parent.iterdir())


def test_verdicts_come_back_whole(store):
    verdicts = [
        verdict("1", LET_GO, tags=TAGS, context=["a", "b"], marker=True),
        verdict("01", "🙃 '; DROP TABLE verdicts; --", at=None, community=None),
        verdict('"3"', "", status="deleted", at=-62135596800),
    ]
    assert store.add(verdicts) == verdicts
    assert store.get(keys(["1", "01", '"3"', "absent"])) == {(v.source, v.id): v for v in verdicts}
    assert store.query("SELECT topic, phrase FROM tags") == [("firing", "let go")]


def test_the_first_verdict_stands(store):
    first, other = verdict("1", "first"), verdict("2")
    assert store.add([first, verdict("1", "second")]) == [first]
    assert store.add([verdict("1", "third"), other]) == [other]
    assert store.get(keys("13")) == {("reddit", "1"): first}
    assert len(store) == 2


def test_a_transaction_takes_the_callers_tables_with_it(store):
    def crash():
        with store.transaction() as db:
            db["state"].insert({"offset": 1})
            store.add([verdict("1")])
            raise KeyError

    with pytest.raises(KeyError):
        crash()
    assert len(store) == 0
    assert "state" not in store.db.table_names()


def test_erased_text_leaves_every_file(store):
    chance = random.Random(1)
    texts = {str(n): f"secret{n:05}x " * chance.choice([1, 3, 20, 60, 900]) for n in range(1500)}
    ids = list(texts)
    for start in range(0, len(ids), 100):
        batch = ids[start : start + 100]
        store.add(
            [verdict(i, texts[i], tags=[tag(texts[i], texts[i][:12], phrase="p")]) for i in batch],
            carried(*(Turn(i, texts[i]) for i in batch[::3])),
        )
    for post_id in ids[::10]:
        feedback.mark(store, ("reddit", post_id), True)
    chance.shuffle(ids)
    for start in range(0, 1400, 100):
        assert len(store.erase(deletes(ids[start : start + 100]))) == 100
        readable = {str(int(n)) for n in re.findall(rb"secret(\d{5})x", on_disk(store))}
        assert readable == set(ids[start + 100 :])
    assert store.texts(keys(ids)) == {("reddit", i): texts[i] for i in ids[1400:]}


def test_a_reader_only_delays_the_scrubbing(store):
    store.add([verdict("1", "regretted")])
    with closing(sqlite3.connect(store.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM verdicts").fetchall()
        store.erase(deletes(["1"]))
    store.add([verdict("2")])
    assert b"regretted" not in on_disk(store)


def test_a_late_copy_does_not_bring_erased_text_back(store):
    assert store.erase(deletes(["1", "parent"])) == []
    (stored,) = store.add([verdict("1", LET_GO, tags=TAGS)], carried(Turn("parent", "let go")))
    assert (stored.text, stored.xphemisms, stored.author) == ("", [], None)
    assert b"let go" not in on_disk(store)
    assert store.since(0, 10) == []
    assert store.erased(keys("12")) == {("reddit", "1")}
    (position, _, first), (_, _, second) = store.erased_since(0, 10)
    assert [first, second] == ["1", "parent"]
    assert [name for _, _, name in store.erased_since(position, 10)] == ["parent"]


def test_pruning_goes_by_time_of_storing_and_spares_a_replay(store):
    store.add([verdict("old", at=0), verdict("both")], carried(Turn("t", "context")))
    with Store.open(store.path, keep_forever=True) as replay:
        replay.add([verdict("replayed"), verdict("both")])
    store.erase(deletes(["gone"]))
    assert store.prune(time.time() - 3600) == 0
    assert store.prune(time.time() + 1) == 1
    assert stored_ids(store) == {"both", "replayed"}
    assert store.texts(keys("t")) == {}
    assert store.erased_since(0, 10) == []


def test_positions_are_never_reused(store):
    store.add([verdict("1"), verdict("bot", status="bot"), verdict("2")])
    assert [v.id for _, v in store.since(0, 10)] == ["1", "2"]
    position = store.last_position()
    store.prune(time.time() + 1)
    store.add([verdict("3")])
    assert [v.id for _, v in store.since(position, 10)] == ["3"]


def test_disk_levels_off(store):
    pages = []
    for period in range(8):
        began = time.time()
        store.add(
            verdict(
                f"{period}-{n}",
                LET_GO,
                tags=TAGS,
                at=NOON + period * 10**6 + n * 400,
                community=f"c{period}-{n % 50}",
            )
            for n in range(600)
        )
        store.prune(began)
        pages.append(store.query("PRAGMA page_count")[0][0])
    assert pages[-1] <= pages[2] * 1.1
    store.prune(time.time() + 1)
    assert store.query("SELECT * FROM counts") == store.query("SELECT * FROM tags") == []


@given(
    st.lists(
        st.tuples(
            st.integers(-(10**6), 10**6), st.sampled_from(["a", "b", "", None]), st.floats(0, 1)
        )
    )
)
def test_counts_agree_with_the_verdicts(tmp_path_factory, posts):
    verdicts = [
        verdict(str(n), at=at, community=community, score=score)
        for n, (at, community, score) in enumerate(posts)
    ]
    path = tmp_path_factory.mktemp("counts") / "v.db"
    with Store.open(path, keep_forever=True) as replay, Store.open(path) as daemon:
        replay.add(verdicts[::2])
        daemon.add(verdicts)
        daemon.prune(time.time() + 1)
        counted = daemon.query("SELECT width, community, at, posts, flagged FROM counts")
    expected = {}
    for at, community, score in posts[::2]:
        for width in schema.WIDTHS:
            for scope in {"", community or ""}:
                total, flagged = expected.get((width, scope, at // width * width), (0, 0))
                expected[width, scope, at // width * width] = total + 1, flagged + (score >= 0.8)
    assert {row[:3]: row[3:] for row in counted} == expected


def test_a_lock_can_be_waited_out(store):
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match="locked"):
            store.add([verdict("1")])
    assert len(store.add([verdict("1")])) == 1


def test_a_full_disk_can_be_waited_out(store):
    batch = [verdict(str(n), "x" * 5000) for n in range(50)]
    store.query("PRAGMA max_page_count = 30")
    with pytest.raises(StoreUnavailable, match="full"):
        store.add(batch)
    store.query("PRAGMA max_page_count = 100000")
    assert store.add(batch) == batch


@pytest.mark.parametrize("read_only", [False, True])
def test_other_files_are_refused_untouched(tmp_path, read_only):
    foreign, newer, text = (tmp_path / name for name in ("foreign.db", "newer.db", "posts.jsonl"))
    with closing(sqlite3.connect(foreign)) as connection:
        connection.execute("CREATE TABLE verdicts (guilty)")
    with Store.open(newer) as store:
        store.query("PRAGMA user_version = 99")
    text.write_text('{"id": 1}\n' * 50)
    for path, message in ((foreign, "not a Deadpan"), (newer, "newer"), (text, "not a SQLite")):
        before = path.read_bytes()
        with pytest.raises(DeadpanError, match=message):
            Store.open(path, read_only=read_only)
        assert path.read_bytes() == before


def test_reading_creates_nothing(tmp_path):
    with pytest.raises(DeadpanError, match="no database"):
        Store.open(tmp_path / "typo.db", read_only=True)
    assert list(tmp_path.iterdir()) == []


def test_calibrations_are_kept_by_model(store):
    calibration = Calibration(0.8, 0.5, 0.05, 100, 100)
    store.note_calibration("m1", calibration)
    assert (store.calibration("m1"), store.calibration("m2")) == (calibration, None)


def test_a_label_does_not_pass_a_grandparent_off_as_the_parent(store):
    posts = [verdict("g", "elder"), verdict("r", "reply", context=["g"])]
    store.add(posts, [References("reddit", "r", skips_parent=True)])
    assert feedback.mark(store, ("reddit", "r"), True)
    assert [label["context"] for label in feedback.export(store)] == [[]]


def test_labels_outlive_pruning_but_not_erasure(store):
    store.add(
        [verdict("p", "parent"), verdict("r", "reply", context=["g", "p"])],
        carried(Turn("g", "elder")),
    )
    assert feedback.mark(store, ("reddit", "r"), True)
    assert not feedback.mark(store, ("reddit", "absent"), True)
    store.prune(time.time() + 1)
    label = {"id": "r", "response": "reply", "label": "SARCASM", "source": "reddit"}
    assert list(feedback.export(store)) == [{**label, "context": ["elder", "parent"]}]
    store.erase(deletes(["g"]))
    assert list(feedback.export(store)) == [{**label, "context": ["parent"]}]
    assert b"elder" not in on_disk(store)
    store.erase(deletes(["r"]))
    assert list(feedback.export(store)) == []
