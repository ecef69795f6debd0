"""Reads stored posts back with their context, and puts new verdicts in place of theirs.

A row keeps its position, so labels, samples, tracks and the search index need no change. Its
versions say whether it has been done, so there is no other record of progress to lose.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from deadpan.context import CONTEXT_WINDOW
from deadpan.records import Conversation, Post, Turn, Verdict, Versions
from deadpan.store import rows, search, tidying, totals
from deadpan.store.rows import AMONG, COLUMNS, JUDGEMENT, as_json
from deadpan.store.verdicts import Store

#: The statuses of posts that the model reads. The rest depend on neither model nor lexicon.
READ = ("scored", "failed")
_OUTDATED = "(model_version != :model OR lexicon_version != :lexicon)"
#: An erased post's numbers stay those of the model that read it.
_BEYOND_REACH = f"(erased AND status IN {READ})"
_POSITIONS_AT_ONCE = 512
_REWRITE = f"""UPDATE verdicts SET (status, {JUDGEMENT}) = (?{", ?" * (JUDGEMENT.count(",") + 1)})
    WHERE seq = ?"""


class Census(NamedTuple):
    """The stored verdicts, by how they stand to a model and a lexicon."""

    current: int
    outdated: int
    #: Scored by another model, and erased since.
    erased: int


class Stored(NamedTuple):
    """A verdict at its position."""

    seq: int
    verdict: Verdict
    #: As the column: None in rows of format 1.
    skips_parent: int | None


def census(store: Store, versions: Versions) -> Census:
    """It reads every row."""
    ((everything, outdated, erased),) = store.query(
        f"""SELECT count(*), total({_OUTDATED} AND NOT {_BEYOND_REACH}),
            total(model_version != :model AND {_BEYOND_REACH}) FROM verdicts""",
        {"model": versions.model, "lexicon": versions.lexicon},
    )
    return Census(int(everything - outdated - erased), int(outdated), int(erased))


def outdated(store: Store, versions: Versions) -> Iterator[list[Stored]]:
    """What is stored now and can be brought up to date, in batches. No read is held open."""
    ((first, last),) = store.query(
        "SELECT (SELECT min(seq) FROM verdicts), (SELECT max(seq) FROM verdicts)"
    )
    for start in range(first, last + 1, _POSITIONS_AT_ONCE) if last else ():
        found = store.query(
            f"""SELECT {COLUMNS}, seq, skips_parent FROM verdicts NOT INDEXED
            WHERE seq >= :start AND seq < :start + {_POSITIONS_AT_ONCE}
                AND {_OUTDATED} AND NOT {_BEYOND_REACH}""",
            {"start": start, "model": versions.model, "lexicon": versions.lexicon},
        )
        if found:
            yield [Stored(row[-2], rows.from_row(row), row[-1]) for row in found]


def conversations(store: Store, posts: Sequence[Stored]) -> list[Conversation]:
    """What the model read of each, less any turn whose text is no longer stored."""
    texts = store.texts(
        (each.verdict.source, turn) for each in posts for turn in each.verdict.context.ids
    )
    found = []
    for _, verdict, skips_parent in posts:
        source, ids = verdict.source, verdict.context.ids
        turns = [
            Turn(each, texts[source, each]) if (source, each) in texts else None for each in ids
        ]
        complete = verdict.context.complete and all(turns)
        if skips_parent or (skips_parent is None and _seems_to_skip_parent(store, verdict)):
            turns.append(None)
        grandparent, parent = [None, None, *turns][-2:]
        post = Post(verdict.id, verdict.text, source)
        found.append(
            Conversation(post, verdict.thread_id, parent, grandparent, complete, english=True)
        )
    return found


def rewrite(store: Store, verdicts: Mapping[int, Verdict], retried: Sequence[int] = ()) -> None:
    """Within the transaction that found these positions unerased. `retried` changed status."""
    with store.transaction() as db:
        search.remove(db.conn, as_json(retried))
        with totals.rewriting(db.conn, as_json(list(verdicts))):
            db.conn.executemany(
                _REWRITE,
                [(each.status, *rows.judgement(each), seq) for seq, each in verdicts.items()],
            )
        search.add(db.conn, as_json(retried))
        tidying.note_rewriting(db.conn)


def members_at(store: Store, positions: Sequence[int]) -> dict[int, str | None]:
    """The `members` that these rows have now, unless they have been erased, edited or pruned."""
    query = f"SELECT seq, members FROM verdicts WHERE seq {AMONG} AND NOT {_BEYOND_REACH}"
    return dict(store.query(query, [as_json(positions)]))


def _seems_to_skip_parent(store: Store, reply: Verdict) -> bool:
    """Format 1 did not note it. A lone turn is no parent if its own would have been read too."""
    if len(reply.context.ids) != 1 or reply.context.complete:
        return False
    key = reply.source, reply.context.ids[0]
    if (turn := store.get([key]).get(key)) is None:
        return False
    if not turn.context.ids or not (turn.context.complete or len(turn.context.ids) == 2):
        return turn.context.complete
    key = reply.source, turn.context.ids[-1]
    above = store.get([key]).get(key)
    if above is None or not above.text:
        return False
    if reply.created_at is None or above.created_at is None:
        return True
    age = datetime.fromisoformat(reply.created_at) - datetime.fromisoformat(above.created_at)
    return age.total_seconds() <= CONTEXT_WINDOW
