import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple, replace

from deadpan.errors import DeadpanError, Unconfirmed
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.lexicon_updater.review.history import SET, History, Slot, record
from deadpan.lexicon_updater.review.queueing import enqueue
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from tests.discovery.stream import candidate

DIE = Entry("die", "death", "die", 3.0, prior=0.9, cues=("funeral",))


@pytest.fixture(autouse=True)
def builtin(monkeypatch):
    """A small built-in lexicon, which a test may upgrade."""
    entries = [DIE]
    monkeypatch.setattr(Lexicon, "builtin", lambda: Lexicon(entries))
    return entries


@pytest.fixture
def review(tmp_path):
    return Review(LexiconDatabase(tmp_path / "lexicon.db"))


def propose(review, *candidates, most=20, accept_above=None):
    with review.database.writing() as db:
        enqueue(review.database, db, candidates, 0, most, accept_above)
    return [(each.phrase, each.topic) for each in review.queue()]


def entries(review):
    return {entry.phrase: entry for entry in review.database.lexicon().entries}


def test_accepting_takes_the_likeliest_topic_and_empties_the_queue(review):
    propose(review, candidate("zorp", "killing", 0.4), candidate("zorp", "death", 0.6))
    assert review.queue("death")[0].examples == candidate("zorp").examples
    assert review.accept(" ZORP") == review.database.revision() == 1
    assert entries(review)["zorp"].topic == "death"
    assert propose(review, candidate("zorp", "killing")) == []


def test_a_corrected_candidate_does_not_come_back(review):
    propose(review, candidate("zorped last"))
    review.accept("zorped last", spelling="zorp", new_topic="Games", tone=2, force=True)
    assert astuple(entries(review)["zorp"])[:5] == ("zorp", "games", "die", 2.0, "discovered")
    assert propose(review, candidate("zorped last")) == []


def test_rejecting_holds_for_one_topic_and_muting_for_all_until_undone(review):
    both = candidate("zorp"), candidate("zorp", "war")
    propose(review, both[0])
    review.reject("zorp")
    assert propose(review, *both) == [("zorp", "war")]
    review.mute("zorp")
    assert propose(review, *both, candidate("zorp", "age")) == []
    review.unmute("zorp")
    assert len(propose(review, *both)) == 2
    assert [change.state for change in review.history()] == ["undone", "undone", "holds"]


def test_the_queue_is_bounded_and_new_evidence_replaces_old(review):
    for number in range(9):
        waiting = propose(review, candidate(f"word{number}", score=number / 10), most=1)
    assert waiting == [("word8", "death"), ("word7", "death")]
    propose(review, candidate("zorped", "war"))
    assert propose(review, candidate("zorp", "war"))[2:] == [("zorp", "war")]


def test_a_rolled_back_phrase_is_not_accepted_automatically_again(review):
    found = candidate("zorp", score=0.9), candidate("blip", score=0.2)
    assert propose(review, *found, accept_above=0.8) == [("blip", "death")]
    assert "zorp" in entries(review)
    review.rollback()
    assert ("zorp", "death") in propose(review, *found, accept_above=0.8)
    assert "zorp" not in entries(review)


def test_a_mistake_is_explained_and_changes_nothing(review):
    propose(review, candidate("zorp"))
    for mistake, message in [
        (lambda: review.accept("zorb"), "Did you mean 'zorp'"),
        (lambda: review.accept("zorp", "war"), "under death"),
        (lambda: review.accept("zorp", tone=float("nan")), "tone"),
        (lambda: review.add("a\x1b[2J", "death", "die", 3), "cannot be printed"),
        (lambda: review.mute("\udcff"), "is not in the lexicon"),
        (lambda: review.rollback(), "no reviewed change"),
        (lambda: review.rollback(10**30), "no revision"),
    ]:
        with pytest.raises(DeadpanError, match=message):
            mistake()
    assert (review.database.revision(), len(review.queue())) == (0, 1)


def test_changes_carry_over_to_a_newer_builtin_lexicon(review, builtin):
    review.add("zorp", "death", "die", 4)
    review.mute("die")
    builtin[:] = [replace(DIE, tone=2.9), Entry("perish", "death", "die", 3.2)]
    assert set(entries(review)) == {"die", "perish", "zorp"}
    review.unmute("die")
    assert entries(review)["die"] == builtin[0]


def test_correcting_a_phrase_keeps_its_cues(review):
    review.add("Die", "death", "stop living", 2)
    assert entries(review)["die"] == replace(DIE, meaning="stop living", tone=2.0)


def test_a_file_combines_with_the_builtin_lexicon_as_it_does_for_replay(tmp_path):
    file = tmp_path / "own.csv"
    file.write_text("phrase,topic,meaning,tone\ndie,death,die,2\n")
    database = LexiconDatabase(tmp_path / "lexicon.db", [file])
    assert database.lexicon().entries == Lexicon.load([file]).entries


def test_of_a_file_and_a_review_the_later_stands(tmp_path, caplog):
    file = tmp_path / "own.csv"

    def save(rows):
        file.write_text(f"phrase,topic,meaning,tone\n{rows}\n")
        os.utime(file, ns=(0, hash(rows) % 10**18))

    save("zorp,games,lose,4")
    daemon = LexiconDatabase(tmp_path / "lexicon.db", [file])
    daemon.follow_files()
    Review(LexiconDatabase(daemon.path, None)).add("zorp", "games", "lose", 2)
    save("zorp,games,lose,4\nblip,games,win,3")
    assert [entry.tone for entry in daemon.lexicon().entries] == [3, 3, 2]
    save("zorp,games,lose,5")
    daemon.follow_files()
    assert (daemon.revision(), daemon.lexicon().entries[-1].tone) == (2, 5)
    save("zorp,games,lose,loud")
    assert daemon.lexicon().entries[-1].tone == 5
    assert "own.csv:2" in caplog.text


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(["add", "mute", "back"]), st.integers(0, 9)), max_size=8))
def test_any_revision_can_be_restored(tmp_path_factory, steps):
    review = Review(LexiconDatabase(tmp_path_factory.mktemp("history") / "lexicon.db"))
    versions = {0: review.database.lexicon().version}
    for step, number in steps:
        if step == "add":
            review.add(["die", "zorp"][number % 2], "death", f"meaning {number}", 3)
        elif step == "mute":
            review.mute("die")
        else:
            review.rollback(target := number % len(versions))
            assert review.database.lexicon().version == versions[target]
        versions[review.database.revision()] = review.database.lexicon().version
    for revision, version in versions.items():
        review.rollback(revision)
        assert review.database.lexicon().version == version


def test_repeated_rollbacks_go_further_back(review):
    for phrase in ("zorp", "blip"):
        review.add(phrase, "death", "die", 4)
    review.rollback()
    assert set(entries(review)) == {"die", "zorp"}
    review.rollback()
    assert set(entries(review)) == {"die"}


def waiting(review):
    return [each.phrase for each in review.queue()]


def test_a_rollback_undoes_the_last_decision_though_it_is_a_rejection(review):
    propose(review, candidate("zorp"), candidate("blip"))
    review.accept("zorp")
    review.reject("blip")
    assert [(each.phrase, each.state) for each in review.refusals()] == [("blip", "rejected")]
    review.rollback()
    assert "zorp" in entries(review)
    assert review.queue()[0].examples == candidate("blip").examples
    assert (review.refusals(), review.database.stats().waiting) == ([], 1)


def test_one_decision_is_undone_and_later_ones_stay(review):
    propose(review, candidate("zorp"), candidate("blip"))
    first = review.accept("zorp")
    review.accept("blip")
    undoing = review.undo(first)
    assert (set(entries(review)), waiting(review)) == ({"die", "blip"}, ["zorp"])
    with pytest.raises(DeadpanError, match="undone already"):
        review.undo(first)
    review.undo(undoing)
    review.add("zorp", "death", "perish", 2)
    with pytest.raises(DeadpanError, match="later decision"):
        review.undo(first)


CORRECTIONS = [{}, {"spelling": "zorp off"}, {"new_topic": "war"}, {"meaning": "perish"}]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 5), min_size=3, max_size=3), st.permutations(range(3)))
def test_undoing_every_decision_in_any_order_leaves_no_trace(tmp_path_factory, choices, order):
    review = Review(LexiconDatabase(tmp_path_factory.mktemp("undo") / "lexicon.db"))
    phrases = ["zorp", "blip", "glim"]
    propose(review, *map(candidate, phrases))
    before = review.queue(), entries(review), review.refusals()
    for phrase, choice in zip(phrases, choices, strict=True):
        if choice < len(CORRECTIONS):
            given = {k: v.replace("zorp", phrase) for k, v in CORRECTIONS[choice].items()}
            review.accept(phrase, force=True, **given)
        else:
            (review.reject if choice == len(CORRECTIONS) else review.mute)(phrase)
    assert review.queue() == []
    for place in order:
        review.undo(place + 1)
    assert (review.queue(), entries(review), review.refusals()) == before


def test_a_rolled_back_correction_returns_to_the_queue_and_is_banned_nowhere(review):
    propose(review, candidate("zorped last"))
    review.accept("zorped last", spelling="zorp")
    review.rollback()
    assert waiting(review) == ["zorped last"]
    assert propose(review, candidate("zorped last", "war")) == [("zorped last", "war")]


def test_correcting_the_topic_keeps_the_meaning_and_a_slip_starts_no_topic(review):
    review.add("sack", "firing", "dismiss", 2)
    propose(review, candidate("zorp"))
    with pytest.raises(Unconfirmed, match=r"Did you mean 'firing'.*are death, firing"):
        review.accept("zorp", new_topic="firng")
    with pytest.raises(Unconfirmed, match="Did you mean 'firing'"):
        review.add("blip", "firng", "dismiss", 2)
    review.accept("zorp", new_topic="Firing")
    assert astuple(entries(review)["zorp"])[:4] == ("zorp", "firing", "die", 4.0)
    assert propose(review, candidate("zorp")) == []


@pytest.mark.parametrize(
    ("spelling", "topic"), [("Die", "death"), ("die", "war"), ("passed on", "death")]
)
def test_correcting_to_a_listed_phrase_warns_and_never_loses_its_rules(review, spelling, topic):
    review.add("pass on", "death", "die", 4)
    propose(review, candidate("zorp", topic))
    with pytest.raises(Unconfirmed, match="already in the lexicon under death"):
        review.accept("zorp", spelling=spelling)
    assert entries(review)["die"] == DIE
    review.accept("zorp", spelling=spelling, force=True)
    [die] = [each for each in review.database.lexicon().entries if each.key == DIE.key]
    assert (die.cues, die.prior) == (DIE.cues, DIE.prior)


def test_a_listed_word_may_gain_a_meaning(review):
    found = candidate("die", "games")
    assert propose(review, found) == []
    propose(review, replace(found, evidence=replace(found.evidence, listed_as=["death"])))
    review.accept("die", "games")
    assert [each.topic for each in review.database.lexicon().entries] == ["death", "games"]


@pytest.mark.parametrize("decide", [Review.accept, Review.reject, Review.mute])
@pytest.mark.parametrize("first", [Review.accept, Review.reject, Review.mute])
def test_a_card_that_a_colleague_has_decided_is_refused(review, first, decide):
    propose(review, candidate("zorp"))
    first(review, "zorp")
    with pytest.raises(DeadpanError, match="not waiting"):
        decide(review, "zorp", "death", on_card=True)
    assert review.database.revision() == 1


def test_reviewers_in_several_threads_lose_nothing(review):
    with ThreadPoolExecutor(4) as pool:
        revisions = pool.map(lambda n: review.add(f"word{n}", "death", "die", 3), range(12))
    assert sorted(revisions) == list(range(1, 13))
    assert len(entries(review)) == 13


@pytest.mark.parametrize(
    ("damage", "message"),
    [("PRAGMA user_version = 99", "newer Deadpan"), ("PRAGMA application_id = 7", "not a Deadpan")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(review, damage, message):
    path = review.database.path
    with closing(sqlite3.connect(path)) as db:
        db.execute(damage)
    before = path.read_bytes()
    with pytest.raises(DeadpanError, match=message):
        LexiconDatabase(path)
    assert path.read_bytes() == before


def test_a_rollback_does_work_in_proportion_to_the_decisions(tmp_path):
    def steps(count):
        taken = []
        with LexiconDatabase(tmp_path / f"{count}.db").writing() as db:
            for number, kind in product(range(count), ("mute", "rejection")):
                record(db, "Decided", {Slot(kind, f"blorp {number}", "death"): SET})
            db.set_progress_handler(lambda: taken.append(None), 100)
            History(db).roll_back(0)
        return len(taken)

    assert 0 < steps(500) < 15 * steps(50)
