"""Single cases of identity, edits and removals, each through the daemon and through `replay`."""

import json

import pytest

from deadpan.identity import post_name
from deadpan.store import Store, feedback
from tests.daemon.harness import Daemon
from tests.formats.samples import (
    T0,
    comment,
    deletion,
    plain,
    sky_event,
    submission,
    toot,
    tweet,
    tweet2,
)
from tests.pipeline.interfaces import forget_threads, on_disk, run_daemon, stored, texts

SECRET = "The safe opens with marzipan"
SKY = "at://did:plc:ana/app.bsky.feed.post/k1"


@pytest.fixture
def database(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "verdicts.db"


@pytest.fixture(params=["daemon", "replay"])
def feed(request, database, replay, save):
    """One run into the same database. Returns all its verdicts, by id."""

    def run(*payloads):
        if request.param == "daemon":
            run_daemon(database, payloads)
        else:
            replay(save(*payloads), "--db", database)
        return {each["id"]: each for each in stored(database)}

    return run


@pytest.fixture(params=[1, -1], ids=["forwards", "backwards"])
def order(request):
    return lambda *payloads: payloads[:: request.param]


def event(name, payload):
    return {"event": name, "payload": payload if name == "delete" else json.dumps(payload)}


def test_sources_that_share_ids_are_neither_merged_nor_linked(feed, database):
    feed(
        *(plain(n, f"A topic {n}", at=T0, source="forum") for n in (1, 2, 3)),
        *(plain(n, f"A review {n}", n + 1, at=T0, source="reviews") for n in (1, 2)),
        {"id": "2", "source": "forum", "deleted": True},
    )
    found = {(each["source"], each["id"]): each for each in stored(database)}
    assert [key for key in found if not found[key]["text"]] == [("forum", "2")]
    assert found["reviews", "1"]["context"]["ids"] == ["2"]
    assert found["reviews", "2"]["context"] == {"ids": [], "complete": False}
    assert len(found) == 5


def test_files_that_each_number_their_own_rows_lose_nothing(replay, save, tmp_path):
    files = [
        save(plain("0", f"The {name} set begins"), plain("1", f"The {name} reply", "0"), last)
        for name, last in (("first", plain("2", "Still here")), ("second", plain("2", "[deleted]")))
    ]
    flags = ("--model=fast", "--no-follow", "--role=worker", "--role=recorder")
    daemon = Daemon(tmp_path / "daemon", "run", *files, *flags)
    replayed = replay(*files).verdicts
    assert daemon.wait() == 0

    assert {each["id"]: each for each in stored(daemon.database)} == replayed
    under = {
        each["text"]: [replayed[parent]["text"] for parent in each["context"]["ids"]]
        for each in replayed.values()
    }
    assert under == {
        "The first set begins": [],
        "The first reply": ["The first set begins"],
        "Still here": [],
        "": [],
        "The second set begins": [],
        "The second reply": ["The second set begins"],
    }


def test_an_edit_brings_its_own_verdict_and_is_counted_once(feed, order, database):
    edit = comment("c", "My aunt passed away /s", edited=T0 + 60)
    (found,) = feed(*order(comment("c", "They were let go from their jobs"), edit)).values()
    assert (found["edited_at"], found["sarcasm"]["marker"]) == ("2023-11-14T22:14:20Z", True)
    with Store.open(database) as store:
        assert store.query("SELECT phrase FROM tags") == [("pass away",)]
        assert store.query("SELECT DISTINCT posts, flagged FROM counts") == [(1, 1)]


def test_an_unmarked_copy_with_other_text_does_not_replace_the_first(feed):
    found = feed(plain("a", "The first text"), plain("a", "The second text"))
    assert [each["text"] for each in found.values()] == ["The first text"]


def test_one_status_through_two_servers_is_one_post_under_either_id(feed, order, database):
    uri = "https://a.example/users/ana/statuses/11"
    copies = [toot(number, f"<p>{SECRET}</p>", uri=uri) for number in ("11", "99")]
    found = feed(*order(*copies, toot("100", in_reply_to_id="99")))
    (first,) = found.keys() - {"100"}
    assert found["100"]["context"] == {"ids": [first], "complete": True}
    assert len(feed(copies[0])) == len(feed(copies[1])) == 2
    assert feed(event("delete", "99" if first == "11" else "11"))[first]["text"] == ""
    assert b"marzipan" not in on_disk(database.parent)


def test_deleting_a_version_that_was_only_announced_deletes_the_post(feed, order):
    edit = {"tweet": {"id": "2"}, "initial_tweet_id": "1", "edit_tweet_ids": ["1", "2"]}
    found = feed(*order(tweet(1, SECRET), {"data": {"tweet_edit": edit}}, deletion(2)))
    assert [each["text"] for each in found.values()] == [""]


def test_a_quoted_post_is_the_prior_turn_where_there_is_no_parent(feed, order):
    embed = {"$type": "app.bsky.embed.record", "record": {"uri": SKY}}
    quoted = [{"type": "quoted", "id": "1"}]
    found = feed(
        *order(
            sky_event("k1"),
            sky_event("k2", embed=embed),
            *(tweet2(1), tweet2(2)),
            tweet2(3, referenced_tweets=[*quoted, {"type": "replied_to", "id": "2"}]),
        )
    )
    quote = found[SKY[:-1] + "2"]
    assert (quote["context"]["ids"], quote["thread_id"]) == ([SKY], quote["id"])
    assert found["3"]["context"]["ids"] == ["2"]


@pytest.mark.parametrize("visibility", ["private", "direct"])
def test_a_private_post_is_counted_and_never_stored(visibility, database, replay, save):
    status = toot(content=f"<p>{SECRET}</p>", visibility=visibility)
    payloads = [status, event("update", {**status, "created_at": "one rainy day"}), toot("12")]
    metrics = run_daemon(database, payloads)
    output = database.with_name("v.jsonl")
    result = replay(save(*payloads), "-o", output, "--db", database, "--keep-deleted")
    assert metrics.registry.get_sample_value("deadpan_notices_total", {"kind": "private"}) == 2
    assert "private (2)" in result.stderr
    assert b"marzipan" not in on_disk(database.parent)


@pytest.mark.parametrize(
    "payloads",
    [
        [comment("c", SECRET), comment("c", "[removed]")],
        [comment("c", SECRET, _meta={"was_deleted_later": True})],
        [plain("c", SECRET), plain("c", "[deleted]")],
        [plain("c", SECRET), {"id": "c", "deleted": True}],
        [comment("c", SECRET), {"id": "t1_c", "deleted": True}],
        [comment("c", SECRET), {"author": "Ana", "source": "reddit", "deleted": True}],
        [tweet(10**18, SECRET), {"id": str(10**18), "deleted": True}],
        [plain(str(10**18), SECRET), deletion(10**18)],
        [
            submission(title=SECRET),
            submission(title=SECRET, selftext="[deleted]", removed_by_category="deleted"),
        ],
        [tweet2(1, SECRET), {"data": {"drop": {"tweet": {"id": "1"}}}}],
        [tweet2(1, SECRET), {"data": {"event_type": "post.delete", "payload": {"id": "1"}}}],
        *(
            [tweet2(1, SECRET), {"data": {kind: {"user": {"id": "7"}}}}]
            for kind in ("user_delete", "user_protect", "user_suspend")
        ),
    ],
)
def test_a_removal_leaves_the_score_and_nothing_else(feed, order, payloads, database):
    (found,) = feed(*order(*payloads)).values()
    assert (found["text"], found["author"], found["status"]) == ("", None, "scored")
    assert b"marzipan" not in on_disk(database.parent)


def test_an_account_that_comes_back_keeps_its_later_posts(feed, order):
    protect = {"user_protect": {"user": {"id": "7"}, "event_at": "2023-11-15T00:00:00Z"}}
    later = tweet2(2, "Back in public", created_at="2023-11-16T00:00:00Z")
    found = feed(*order(tweet2(1, SECRET), {"data": protect}, later))
    assert (found["1"]["text"], found["2"]["text"]) == ("", "Back in public")


def test_a_deleted_accounts_words_leave_other_peoples_payloads(feed, order, database):
    original = tweet2(1, SECRET, author_id="88")
    retweet = tweet2(3, "RT @b: The safe…", referenced_tweets=[{"type": "retweeted", "id": "1"}])
    page = {"data": [tweet2(2, parent=1), retweet], "includes": {"tweets": [original]}}
    for payload in order(page, {"data": {"user_delete": {"user": {"id": "88"}}}}):
        found = feed(payload)
    assert (found["2"]["text"], found["3"]["text"]) == ("The bus came early", "")
    assert b"marzipan" not in on_disk(database.parent)


def test_a_deleted_tweet_leaves_its_rejects(feed, order, database):
    other = tweet(2, "Another bad date", created_at="some day")
    feed(*order(tweet(1, SECRET, created_at="one rainy day"), other, deletion(1)))
    assert b"marzipan" not in on_disk(database.parent)
    assert b"Another bad date" in on_disk(database.parent)


def test_nothing_names_the_author_of_an_erased_post(feed, order, database):
    above = {"parent": {"uri": SKY}, "root": {"uri": SKY}}
    reply = {**sky_event("r", reply=above), "did": "did:plc:ben"}
    address = "https://a.example/users/marmaduke/statuses/1"
    note = {"id": address, "content": "<p>Hello all</p>", "to": ["as:Public"]}
    activity = {"type": "Create", "actor": "a", "to": ["as:Public"], "object": note}
    removals = sky_event(operation="delete"), {"id": address, "source": "mastodon", "deleted": True}
    for payloads in order((sky_event(), reply, activity), removals):
        found = feed(*payloads)
    assert found[post_name(SKY)]["text"] == found[post_name(address)]["text"] == ""
    assert found["at://did:plc:ben/app.bsky.feed.post/r"]["thread_id"] == post_name(SKY)
    assert b"did:plc:ana" not in on_disk(database.parent)
    assert b"marmaduke" not in on_disk(database.parent)


def label_all(database):
    with Store.open(database) as store:
        for key in texts(database):
            assert feedback.mark(store, key, True)


def labels(database):
    with Store.open(database) as store:
        return {each["response"]: each["context"] for each in feedback.export(store)}


@pytest.mark.parametrize("removal", [{"id": "a"}, {"author": "ana"}])
def test_labels_outlive_the_database_and_are_still_erased(feed, database, removal):
    feed(plain("a", SECRET, author="ana"), plain("b", "How careless", "a"))
    label_all(database)
    database.unlink()
    feed(plain("c"))
    assert labels(database) == {SECRET: [], "How careless": [SECRET]}
    feed({**removal, "deleted": True})
    assert labels(database) == {"How careless": []}
    assert b"marzipan" not in on_disk(database.parent)


def test_a_label_that_was_taken_back_stays_away(feed, database):
    feed(plain("a"))
    label_all(database)
    with Store.open(database) as store:
        feedback.mark(store, ("unknown", "a"), None)
    database.unlink()
    assert labels(database) == {}


def test_a_label_goes_with_its_version_but_survives_a_refill(feed, database):
    texts = (SECRET, "The second try", "The third try")
    versions = [plain("a", text, at=T0, edited_at=n and T0 + n) for n, text in enumerate(texts)]
    versions[0].pop("edited_at")
    feed(versions[0], plain("b", "How careless", "a"))
    label_all(database)
    feed(versions[2])
    assert labels(database) == {"How careless": ["The third try"]}
    assert b"marzipan" not in on_disk(database.parent)

    label_all(database)
    database.unlink()
    for version in versions:
        feed(version)
    assert labels(database) == {"The third try": [], "How careless": ["The third try"]}


def test_an_edit_takes_the_place_of_a_version_that_another_post_carried(feed, order, database):
    def version(number, text):
        return tweet2(number, text, edit_history_tweet_ids=list("123"[:number]))

    quote = tweet2(9, conversation_id="9", referenced_tweets=[{"type": "quoted", "id": "2"}])
    page = {"data": quote, "includes": {"tweets": [version(2, SECRET)]}}
    for payload in order(page, version(3, "Nothing to see")):
        found = feed(payload)
    (prior,) = found["9"]["context"]["ids"]
    with Store.open(database) as store:
        assert list(store.texts([("twitter", prior)]).values()) == ["Nothing to see"]
    assert b"marzipan" not in on_disk(database.parent)


@pytest.mark.parametrize("before", [[], [plain("a", SECRET)]], ids=["unseen", "stored"])
def test_a_copy_that_outlasts_thread_states_memory_is_not_kept_as_context(before, database):
    run_daemon(database, [*before, {"id": "a", "deleted": True}])
    forget_threads(database)
    run_daemon(database, [plain("a", SECRET)], [plain("b", "How careless", "a")])
    assert stored(database)[-1]["context"] == {"ids": [], "complete": False}
    assert b"marzipan" not in on_disk(database.parent)
