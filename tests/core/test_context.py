from hypothesis import given
from hypothesis import strategies as st

from deadpan.context import CONTEXT_WINDOW, link
from deadpan.records import Post, Turn


def last_context(*posts):
    last = link(posts, {}.get)[0][-1]
    return [turn.id for turn in (last.grandparent, last.parent) if turn], last.complete


def post(name, parent=None, created=None, **fields):
    return Post(name, f"text of {name}", parent_id=parent, created=created, **fields)


def test_context_is_the_ancestors_not_the_last_arrivals():
    thread = post("a"), post("b", "a"), post("x", "a"), post("y", "x"), post("c", "b")
    assert last_context(*thread) == (["a", "b"], True)


def test_the_window_is_measured_from_the_reply_to_each_ancestor():
    root, parent = post("a", created=0), post("b", "a", 100)
    assert last_context(root, parent, post("c", "b", CONTEXT_WINDOW)) == (["a", "b"], True)
    assert last_context(root, parent, post("c", "b", CONTEXT_WINDOW + 1)) == (["b"], False)
    assert last_context(root, parent, post("c", "b", CONTEXT_WINDOW + 101)) == ([], False)


def test_a_deleted_parent_still_leads_to_the_grandparent():
    assert last_context(post("a"), post("b", "a", status="deleted"), post("c", "b")) == (
        ["a"],
        False,
    )


def test_missing_own_and_circular_parents():
    assert last_context(post("a", "absent")) == ([], False)
    assert last_context(post("a", "a")) == ([], True)
    assert last_context(post("a", "b"), post("b", "a")) == (["a"], True)


def test_an_embedded_parent_is_context_unless_it_was_erased():
    reply = post("b", "a", embedded=(Turn("a", "carried along"),))
    assert last_context(reply) == (["a"], True)
    assert link([reply], {"a": Turn("a", None)}.get)[0][0].parent is None


def test_a_post_that_names_no_thread_inherits_the_root():
    conversations, _ = link([post("a"), post("b", "a"), post("c", "b"), post("d", "c")], {}.get)
    assert {conversation.thread_id for conversation in conversations} == {"a"}


@given(st.lists(st.integers(0, 30), max_size=30), st.integers(1, 8))
def test_batching_and_repeated_batches_change_nothing(parents, size):
    posts = [
        post(str(index), str(parent % index) if index else None, index * 86_400)
        for index, parent in enumerate(parents)
    ]
    kept, found = {}, []
    for start in range(0, len(posts), size):
        kept.update(link(posts[start : start + size], kept.get)[1])
        found += link(posts[start : start + size], kept.get)[0]
    assert found == link(posts, {}.get)[0]
