import time
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace

from deadpan.records import Notice
from deadpan.store import search
from tests.pipeline.interfaces import on_disk
from tests.store.samples import NOON, verdict
from tests.web.client import ask

TEXTS = {
    "a": "Acme's CAFÉ is near the road.",
    "b": "A road runner, and NOT near: 50% off 🙃",
    "c": "The runner took the road.",
}


def found(url, q):
    answer = ask(f"{url}/?{urlencode({'q': q})}")
    assert answer.status == 200
    return "".join(answer.ids)


def test_what_is_typed_is_never_the_syntax_of_the_index(store, start):
    store.add([verdict(key, text, at=NOON - ord(key)) for key, text in TEXTS.items()])
    url = start()
    expected = {
        "road": "abc",
        "cafe ACME": "a",
        '"road runner"': "b",
        "road -runner": "a",
        "acme OR took": "ac",
        "🙃": "b",
        "50%": "b",
        "roa": "",
        "NOT": "b",
        "near: NOT(": "b",
        '"road runner': "bc",
        "runner, road": "bc",
        "digests:road": "",
        "road*": "abc",
        "'; DROP TABLE search; --": "",
        '"': "",
        "\0": "",
    }
    assert {q: found(url, q) for q in expected} == expected
    assert ask(f"{url}/?q={'a' * 501}").status == 400


def test_words_that_share_a_digest_are_told_apart(store, start):
    twin = next(w for n in range(10**7) if search.digest(w := f"w{n}") == search.digest("acme"))
    store.add([verdict("a", "acme", at=NOON - 1), *(verdict(str(n), twin) for n in range(100))])
    assert found(start(), "acme") == "a"


@pytest.mark.parametrize("change", ["erase", "edit", "prune"])
def test_what_is_gone_leaves_the_index_and_the_disk(store, start, change):
    for n in range(40):
        store.add([verdict(f"other{n}", "Nothing.")])
    # The index drops the start that a digest shares with the one before it.
    word = next(w for n in range(999) if search.digest(w := f"marzipan{n}").startswith("99"))
    digest = search.digest(word)[1:].encode()
    store.add([verdict("p", f"The code is {word}.")])

    def indexed():
        return any(digest in block for (block,) in store.query("SELECT block FROM search_data"))

    assert indexed()
    assert found(url := start(), word) == "p"
    if change == "erase":
        store.erase([Notice("delete", "reddit", "p")])
    elif change == "edit":
        store.add([replace(verdict("p", "No code."), edited_at="2024-01-01T00:00:00Z")])
    else:
        store.query("UPDATE verdicts SET kept = 0 WHERE id = 'p'")
        store.prune(time.time() + 1)
    assert found(url, word) == ""
    assert store.query("SELECT 1 FROM search(?)", [search.digest(word)]) == []
    while store.purge_search():
        pass
    assert not indexed()
    assert b"marzipan" not in on_disk(store.path.parent)
    assert store.query("INSERT INTO search (search) VALUES ('integrity-check')") == []
