"""Labels that people give on the page, in the shape that `calibrate` and `train` read."""

import re
import time
from collections.abc import Iterator
from typing import Any

from deadpan.identity import PostKey, author_name, names_in
from deadpan.store.erasure import other_ids
from deadpan.store.labels import Label
from deadpan.store.verdicts import Store

#: The key by which an exported label says that it is a stratified sample's.
SAMPLED = "stratified_sample"
#: What names a post in the `item` column of such a sample's spreadsheet.
SAMPLE_ITEM = re.compile(r"p[0-9a-f]{12}")


def mark(store: Store, key: PostKey, sarcastic: bool | None, *, sampled: bool = False) -> bool:
    """Label a post, or with None take its label back. False if there is no text to label."""
    with store.transaction():
        if sarcastic is None:
            store.labels.drop(key)
            return True
        verdict = store.get([key]).get(key)
        if verdict is None or verdict.sarcasm is None or not verdict.text:
            return False
        # Without its parent, a grandparent would be read as the parent.
        query = "SELECT 1 FROM verdicts WHERE id = ? AND source = ? AND skips_parent"
        ids = [] if store.query(query, (verdict.id, verdict.source)) else verdict.context.ids
        prior = [(verdict.source, turn_id) for turn_id in ids]
        texts = store.texts(prior)
        store.labels.put(
            Label(
                verdict.id,
                sarcastic,
                time.time(),
                verdict.source,
                ids,
                [texts.get(turn, "") for turn in prior],
                verdict.text,
                [_names(store, each) for each in (*prior, key)],
                verdict.edited_at,
                sampled,
            )
        )
        return True


def sources_of(store: Store, post_id: str) -> list[str]:
    """The sources that have a verdict or a label with this id."""
    query = " UNION ".join(
        f"SELECT source FROM {t} WHERE id = :id" for t in ("verdicts", "feedback")
    )
    return [source for (source,) in store.query(query, {"id": post_id})]


def export(store: Store) -> Iterator[dict[str, Any]]:
    """Every label, oldest first, in the shared task's shape."""
    for label in store.labels.all():
        texts = label.context
        # Without its parent, a grandparent would be read as the parent.
        readable = [turn for turn in texts if turn] if texts and texts[-1] else []
        yield {
            "id": label.id,
            "response": label.text,
            "context": readable,
            "label": "SARCASM" if label.sarcastic else "NOT_SARCASM",
            "source": label.source,
            **({SAMPLED: True} if label.sampled else {}),
        }


def _names(store: Store, key: PostKey) -> list[str]:
    """All that would erase a post. The label keeps them, since it outlives the post's rows."""
    source, post_id = key
    names = list(dict.fromkeys([*names_in(post_id), *other_ids(store.db.conn, key)]))
    others = store.query(
        "SELECT name FROM copies WHERE holder = ? AND source = ? AND NOT same_post",
        (names[0], source),
    )
    authors = [author_name(found.author) for found in store.get([key]).values() if found.author]
    return [*names, *(name for (name,) in others), *authors]
