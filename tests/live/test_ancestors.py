"""A reply comes with its parent and grandparent, from memory or from its own service."""

import pytest

from deadpan.records import Notice, Post
from deadpan.streams.sources.live import ancestors, recent
from tests.live.standins import Jetstream, Mastodon, X

FETCH = {"x_fetch_parents": True}


def only(*kinds):
    return pytest.mark.parametrize("service", kinds, indirect=True)


def test_missing_ancestors_are_fetched_in_batches(service, hear):
    heard = hear(**FETCH).connected()
    roots = [service.post(f"Root {n}.", streamed=False) for n in range(60)]
    parents = [service.post(f"Parent {n}.", roots[n], streamed=False) for n in range(60)]
    replies = [service.post("Oh good.", parent) for parent in parents]
    for n, reply in enumerate(replies):
        assert heard.context(reply) == [f"Root {n}.", f"Parent {n}."]
    assert heard.posts.keys() == set(replies)
    assert len(service.asked(service.lookup_path)) < 30


def test_what_has_been_heard_is_not_fetched(service, hear):
    heard = hear(**FETCH).connected()
    root = service.post("The first wording.")
    service.edit(root, "The lift is broken.")
    reply = service.post("Splendid.", service.post("Again?", root))
    assert heard.context(reply) == ["The lift is broken.", "Again?"]
    assert not service.asked(service.lookup_path)


def test_only_a_wanted_reply_is_worth_a_fetch(service, hear):
    class Trains:
        def wants(self, post):
            return "train" in post.text

        def x_rules(self):
            return None

    heard = hear(interest=Trains(), **FETCH).connected()
    roots = [service.post("A root.", streamed=False) for _ in range(2)]
    other, wanted = (service.post("A parent.", root, streamed=False) for root in roots)
    unwanted = service.post("A bus.", other)
    assert heard.context(service.post("A train.", wanted)) == ["A root.", "A parent."]
    assert unwanted in heard.posts
    asked = str([list(query.values()) for query in service.asked(service.lookup_path)])
    assert other not in asked
    assert roots[0] not in asked


@only(X)
def test_x_is_not_asked_for_parents_unless_the_user_says_so(service, hear):
    heard = hear().connected()
    assert heard.context(service.post("Oh good.", service.post("A.", streamed=False))) == []
    assert [path for path, _ in service.requests] == [service.stream_path]
    assert "expansions" not in service.asked(service.stream_path)[0]


def test_a_lookup_waits_out_a_429(service, hear):
    heard = hear(**FETCH).connected()
    service.fail(service.lookup_path, 429, Retry_After=1)
    parent = service.post("B.", service.post("A.", streamed=False), streamed=False)
    assert heard.context(service.post("C.", parent)) == ["A.", "B."]


@pytest.mark.parametrize("fault", [(429, {"Retry_After": 900}), (503, {}), (400, {}), None])
@only(Jetstream)
def test_a_reply_never_waits_in_vain(service, hear, fault, monkeypatch):
    monkeypatch.setattr(ancestors, "_PATIENCE_SECONDS", 800)
    heard = hear().connected()
    if fault:
        service.fail(service.lookup_path, fault[0], 100, **fault[1])
    parent = service.post("Gone.", streamed=False)
    del service.posts[parent]
    assert heard.context(service.post("Oh good.", parent)) == []


def test_a_redirect_is_not_followed(service, hear):
    with type(service)() as elsewhere:
        heard = hear(**FETCH).connected()
        service.fail(service.lookup_path, 307, 100, Location=elsewhere.url + service.lookup_path)
        parent = service.post("B.", service.post("A.", streamed=False), streamed=False)
        assert "A." not in heard.context(service.post("C.", parent))
        service.fail(service.stream_path, 302, Location=elsewhere.url + service.stream_path)
        service.drop()
        heard.until(lambda: "redirects" in str(heard.listener.outage))
        assert elsewhere.requests == []


@only(Jetstream)
def test_a_made_up_parent_does_not_spoil_its_batch(service, hear):
    heard = hear().connected()
    odd = service.post("Odd.", f"{service.url}/somewhere")
    assert heard.context(service.post("B.", service.post("A.", streamed=False))) == ["A."]
    assert heard.context(odd) == []
    assert not service.asked("/somewhere")


@only(Jetstream, Mastodon)
def test_a_deleted_parent_is_forgotten(service, hear):
    heard = hear().connected()
    parent = service.post("A secret.")
    service.delete(parent)
    assert heard.context(service.post("Oh good.", parent)) == []


@only(Mastodon)
def test_a_private_parent_is_no_context(service, hear):
    heard = hear().connected()
    parent = service.post("A secret.", streamed=False, visibility="private")
    assert heard.context(service.post("Oh good.", parent)) == []


@only(Mastodon)
def test_an_old_mastodon_gives_one_status_at_a_time(service, hear):
    heard = hear().connected()
    service.fail(service.lookup_path, 404, 100)
    assert heard.context(service.post("B.", service.post("A.", streamed=False))) == ["A."]


@only(X)
def test_x_may_want_its_newer_names_for_fields(service, hear):
    service.renamed = True
    heard = hear(**FETCH).connected()
    parent = service.post("B.", service.post("A.", streamed=False), streamed=False)
    assert heard.context(service.post("C.", parent)) == ["A.", "B."]


@only(Jetstream, Mastodon)
def test_a_held_reply_holds_the_cursor_back(service, hear):
    heard = hear().connected()
    heard.context(service.post("First."))
    service.fail(service.lookup_path, 429, Retry_After=9)
    reply = service.post("Oh good.", service.post("A.", streamed=False))
    later = [service.post(f"Later {n}.") for n in range(30)]
    heard.until(lambda: later[-1] in heard.posts)
    assert reply not in heard.posts
    at_the_kill = dict(heard.bookmarks)
    heard.stop()
    assert reply in heard.posts
    heard.records, heard.bookmarks = [], at_the_kill
    heard.start()
    assert heard.context(reply) == ["A."]


def test_memory_is_bounded_and_removals_reach_it(monkeypatch):
    monkeypatch.setattr(recent, "_MOST_CHARACTERS", 10_000)
    posts = recent.RecentPosts()
    for n in range(100):
        posts.add(Post(str(n), "a" * 500, author=f"author{n % 2}", aliases=(f"alias{n}",)))
    posts.remove(Notice("account", erases_author="author0"))
    posts.remove(Notice("delete", erases="alias99"))
    assert [n for n in range(100) if posts.turn(f"alias{n}")] == [91, 93, 95, 97]
