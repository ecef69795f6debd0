"""Writes a batch of verdicts: new posts are inserted, and later versions replace earlier ones."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.structs import replace

from deadpan.identity import (
    PostKey,
    author_name,
    blanked,
    names_in,
    post_name,
    reveals_author,
    supersedes,
    with_ids_hidden,
)
from deadpan.records import UNTRACKED, References, Verdict
from deadpan.store import mentions, revisions, rows, tidying, totals
from deadpan.store.erasure import Copy, Erasure, Gone, other_ids, remembered, same_post, takes
from deadpan.store.labels import Labels
from deadpan.store.rows import AMONG, COLUMNS, as_json


class _Stored(NamedTuple):
    verdict: Verdict
    seq: int
    kept: bool
    erased: bool


class Addition:
    """One call of `Store.add`, within its transaction. Posts are keyed by their names here."""

    def __init__(self, connection: Connection, labels: Labels, now: float, kept: bool) -> None:
        self.erasure = Erasure(connection, labels, now, kept)
        self._connection = connection
        self._labels = labels
        self._now = now
        self._kept = kept

    def write(self, verdicts: Iterable[Verdict], references: Sequence[References]) -> list[Verdict]:
        """Returns the verdicts of the posts that were not stored before."""
        first_ids = self._first_ids(references)
        latest: dict[PostKey, Verdict] = {}
        for verdict in verdicts:
            key = verdict.source, post_name(verdict.id)
            if key in first_ids:
                key = verdict.source, first_ids[key]
                verdict = replace(verdict, id=key[1])
            if key not in latest or supersedes(verdict, latest[key]):
                latest[key] = verdict
        gone = self._follow_removals(latest, references)
        stored = self._stored(latest)

        written: list[tuple[Verdict, bool, bool]] = []
        new: list[Verdict] = []
        replaced: list[tuple[int, Verdict, Verdict]] = []
        for key, verdict in latest.items():
            old = stored.get(key)
            erased = (old is not None and old.erased) or takes(gone, *key, None)
            if gone:
                verdict = with_ids_hidden(verdict, partial(_is_gone, gone))
            verdict = blanked(verdict) if erased else verdict
            if old is None:
                new.append(verdict)
            elif supersedes(verdict, old.verdict):
                replaced.append((old.seq, old.verdict, verdict))
            elif _joins_tracks(verdict, old.verdict):
                tracks = sorted({*verdict.tracks, *old.verdict.tracks})
                columns = verdict.columns | old.verdict.columns
                verdict = replace(old.verdict, tracks=tracks, columns=columns)
                replaced.append((old.seq, old.verdict, verdict))
            else:
                self._add_columns(old, verdict)
                continue
            written.append((verdict, self._kept or (old is not None and old.kept), erased))

        if replaced:
            delete(self._connection, as_json([seq for seq, _, _ in replaced]))
            self.erasure.overwrote = True
        self._insert([each for each in written if each[0].status != UNTRACKED], references)
        revisions.note_edits(self._connection, replaced, self._now, self._kept)
        if stored and self._kept:
            seqs = as_json([old.seq for old in stored.values() if not old.kept])
            self._connection.execute(f"UPDATE verdicts SET kept = 1 WHERE seq {AMONG}", (seqs,))
        self._add_turns(references)
        self._follow_edits([each for each, _, erased in written if each.edited_at and not erased])
        return [verdict for verdict in new if verdict.status != UNTRACKED]

    def _first_ids(self, references: Sequence[References]) -> dict[PostKey, str]:
        """The ids under which some of these posts are stored already, by their present ones."""
        given = {(each.source, alias): each.id for each in references for alias in each.aliases}
        if not given:
            return {}
        found = self._connection.execute(
            f"""SELECT c.source, name, holder FROM copies AS c JOIN verdicts AS v
            ON v.id = holder AND v.source = c.source WHERE same_post AND name {AMONG}""",
            (as_json([alias for _, alias in given]),),
        )
        return {
            (source, given[source, alias]): holder
            for source, alias, holder in found
            if given.get((source, alias), holder) != holder
        }

    def _follow_removals(
        self, verdicts: dict[PostKey, Verdict], references: Sequence[References]
    ) -> Gone:
        """Erase what earlier removals take of this batch. Returns the removals that bear on it."""
        self.erasure.hold([copy for each in references for copy in _copies(each, verdicts)])
        self.erasure.remove(dict.fromkeys((r.source, r.id) for r in references if r.erased))

        names = {name for _, name in verdicts}
        for verdict in verdicts.values():
            if verdict.author is not None:
                names.add(author_name(verdict.author))
            for post_id in (verdict.id, verdict.thread_id, *verdict.context.ids):
                if reveals_author(post_id):
                    names.update(names_in(post_id))
        gone = remembered(self._connection, names)
        if not gone:
            return gone
        by_author = dict.fromkeys(
            key
            for key, verdict in verdicts.items()
            if not takes(gone, *key, None) and _author_is_gone(verdict, gone)
        )
        if not by_author:
            return gone
        self.erasure.remove(by_author)
        return remembered(self._connection, names)

    def _stored(self, verdicts: dict[PostKey, Verdict]) -> dict[PostKey, _Stored]:
        ids = {name for _, name in verdicts} | {verdict.id for verdict in verdicts.values()}
        found = self._connection.execute(
            f"SELECT {COLUMNS}, seq, kept, erased FROM verdicts WHERE id {AMONG}",
            (as_json(list(ids)),),
        )
        stored = {(row[1], post_name(row[0])): row for row in found}
        return {
            key: _Stored(rows.from_row(row), *row[-3:])
            for key, row in stored.items()
            if key in verdicts
        }

    def _add_columns(self, old: _Stored, copy: Verdict) -> None:
        """A replay that is repeated with another `--keep-column` fills that column in."""
        had = old.verdict.columns
        if copy.columns.keys() - had.keys() and copy.text == old.verdict.text:
            self._connection.execute(
                "UPDATE verdicts SET columns = ? WHERE seq = ?",
                (as_json(copy.columns | had), old.seq),
            )
            tidying.note_rewriting(self._connection)

    def _insert(
        self, written: Sequence[tuple[Verdict, bool, bool]], references: Sequence[References]
    ) -> None:
        if not written:
            return
        connection = self._connection
        (last,) = connection.execute("SELECT coalesce(max(seq), 0) FROM verdicts").fetchone()
        skipping = {(each.source, each.id) for each in references if each.skips_parent}
        rows.insert(
            connection,
            [
                rows.to_row(
                    each, self._now, kept, erased, (each.source, post_name(each.id)) in skipping
                )
                for each, kept, erased in written
            ],
        )
        totals.add_after(connection, last)
        mentions.add_after(connection, last)

    def _add_turns(self, references: Sequence[References]) -> None:
        self._connection.executemany(
            """INSERT INTO turns SELECT :name, :now, :kept, :text, :source
            WHERE NOT EXISTS (SELECT 1 FROM erasures WHERE id = :name AND source IN (:source, ''))
                AND NOT EXISTS (SELECT 1 FROM json_each(:ids) JOIN verdicts ON verdicts.id = value
                    WHERE source = :source AND (erased OR edited_at IS NOT NULL))
            ON CONFLICT DO UPDATE SET kept = max(kept, :kept), stored_at = :now""",
            [
                {
                    "name": post_name(turn.id),
                    "ids": as_json([turn.id, *other_ids(self._connection, (each.source, turn.id))]),
                    "source": each.source,
                    "text": turn.text,
                    "now": self._now,
                    "kept": int(self._kept),
                }
                for each in references
                for turn in each.turns
                if turn.text is not None
            ],
        )

    def _follow_edits(self, edits: Sequence[Verdict]) -> None:
        """Other copies may hold an earlier version."""
        before = self._connection.total_changes
        self._connection.executemany(
            "UPDATE turns SET text = NULL WHERE id = ? AND source IN (?, '') AND text IS NOT NULL",
            [
                (name, edit.source)
                for edit in edits
                for name in other_ids(self._connection, (edit.source, edit.id))
            ],
        )
        self._labels.follow_edits(edits)
        self.erasure.overwrote |= self._connection.total_changes > before


def delete(connection: Connection, seqs: str) -> int:
    """Delete the verdicts in a JSON list, with all that is derived from them."""
    totals.remove(connection, seqs)
    mentions.remove(connection, seqs)
    return connection.execute(f"DELETE FROM verdicts WHERE seq {AMONG}", (seqs,)).rowcount


def _copies(references: References, verdicts: dict[PostKey, Verdict]) -> list[Copy]:
    source, own = references.source, references.id
    copies = same_post(source, (own, *references.aliases))
    if references.repost_of is not None:
        copies.append(Copy(references.repost_of, source, own))
    if references.repost_author is not None:
        author = author_name(references.repost_author)
        verdict = verdicts.get((source, own))
        created = _seconds(verdict.created_at) if verdict else None
        copies.append(Copy(author, source, own, created=created))
    for turn in references.turns:
        name, *accounts = names_in(turn.id)
        authors = [author_name(turn.author)] if turn.author else accounts
        copies += [Copy(author, source, name, created=turn.created) for author in authors]
    return copies


def _joins_tracks(verdict: Verdict, stored: Verdict) -> bool:
    """Whether the same version has come again under other tracks, as from a second replay."""
    same = (verdict.edited_at, verdict.text) == (stored.edited_at, stored.text)
    return same and not set(verdict.tracks) <= set(stored.tracks)


def _is_gone(gone: Gone, source: str, post_id: str) -> bool:
    return mentions.is_among(source, names_in(post_id), gone)


def _author_is_gone(verdict: Verdict, gone: Gone) -> bool:
    if _is_gone(gone, verdict.source, verdict.id):
        return True
    return verdict.author is not None and takes(
        gone, verdict.source, author_name(verdict.author), _seconds(verdict.created_at)
    )


def _seconds(moment: str | None) -> float | None:
    return datetime.fromisoformat(moment).timestamp() if moment else None
