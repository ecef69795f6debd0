"""Keeps the lexicon database's texts in step with the verdict database's removals and edits."""

import sqlite3
from collections import Counter
from collections.abc import Collection
from urllib.parse import quote

from deadpan.identity import post_name, reveals_author
from deadpan.lexicon_updater.review.database import LexiconDatabase, get_state, set_state
from deadpan.lexicon_updater.review.usage import forget
from deadpan.records import SOURCES
from deadpan.store import Store
from deadpan.store.rows import AMONG, as_json

_AT_ONCE = 5000
#: Each position that is kept, and the table whose rows it counts.
_FOLLOWED = {"erasures": "erasures", "edits": "verdicts", "withdrawals": "revisions"}


def document_id(source: str, post_id: str) -> str:
    """Discovery knows a post by one string. Sources that users name may share their ids."""
    if source in SOURCES or reveals_author(post_id):
        return post_id
    return f"{quote(source)}:{post_id}"


def still_stored(store: Store, ids: Collection[str]) -> set[str]:
    """Those of these documents whose verdicts have been neither pruned nor erased."""
    bare = as_json([*ids, *(each.partition(":")[2] for each in ids)])
    found = store.query(f"SELECT source, id FROM verdicts WHERE NOT erased AND id {AMONG}", [bare])
    # Format 1 knew every post by its bare id.
    return {each for row in found for each in (document_id(*row), row[1]) if each in ids}


def positions(db: sqlite3.Connection) -> dict[str, int]:
    """How far `follow` has come.

    Whoever writes texts that it read a while ago sets these again as they were before it read,
    so that no removal in between is missed.
    """
    return {name: get_state(db, name, 0) for name in _FOLLOWED}


def last_numbers(store: Store) -> Counter[str]:
    """The last position that each table has given out. Deleting rows never lowers it."""
    return Counter(dict(store.query("SELECT name, seq FROM sqlite_sequence")))


def follow(store: Store, database: LexiconDatabase) -> None:
    """Drop the texts of posts that have been removed or edited since the last call."""
    while _follow_some(store, database):
        pass


def _follow_some(store: Store, database: LexiconDatabase) -> bool:
    path = bytes(store.path.absolute())
    with database.reading() as db:
        before, followed = positions(db), get_state(db, "verdicts", None)
    last = last_numbers(store)
    ends = {name: last[table] for name, table in _FOLLOWED.items()}
    # A position past the end means that the verdict database was replaced.
    replaced = any(before[name] > end for name, end in ends.items())
    start = dict.fromkeys(before, 0) if replaced else before
    erased = store.erased_since(start["erasures"], _AT_ONCE)
    edits = store.edited_since(start["edits"], _AT_ONCE)
    # Few revisions are withdrawals, so a stretch of them is looked through, however few it holds.
    stretch = start["withdrawals"], min(start["withdrawals"] + _AT_ONCE, ends["withdrawals"])
    withdrawn = store.withdrawn_between(*stretch)
    more = _AT_ONCE in (len(erased), len(edits), stretch[1] - stretch[0])
    if not (erased or edits or withdrawn or more or replaced or followed != path):
        return False

    gone = [*(row[1:] for row in erased), *withdrawn]
    names = {each for key in gone for each in (document_id(*key), key[1])}
    with database.writing() as db:
        if positions(db) != before:
            return True
        for _, source, post_id, text in edits:
            for each in {document_id(source, post_id), post_id}:
                same = db.execute("SELECT 1 FROM corpus WHERE id = ? AND text = ?", (each, text))
                if same.fetchone() is None:
                    names.add(post_name(each))
        erase(db, names)
        set_state(
            db,
            verdicts=path,
            erasures=erased[-1][0] if erased else start["erasures"],
            edits=edits[-1][0] if edits else start["edits"],
            withdrawals=stretch[1],
        )
    return more


def erase(db: sqlite3.Connection, names: Collection[str]) -> None:
    """Remove the text, parses, examples and uses of documents, given their ids' `post_name`s."""
    forget(db, names)
    before = db.total_changes
    for table in ("corpus", "examples"):
        db.execute(f"DELETE FROM {table} WHERE name {AMONG}", (as_json(list(names)),))
    if db.total_changes > before:
        set_state(db, untidy=True)
