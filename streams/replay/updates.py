"""What the input's edits and removals mean for the verdicts that an earlier run wrote."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

from deadpan.identity import blanked, reaches, with_ids_hidden
from deadpan.records import Notice, Verdict, format_time
from deadpan.streams.replay.survey import Survey


class Updates:
    """A verdict's post need not be in the input. `notices` are the input's, with authors hashed."""

    def __init__(
        self, scratch: sqlite3.Connection, survey: Survey, notices: Iterable[Notice]
    ) -> None:
        self._scratch = scratch
        self._survey = survey
        scratch.execute("CREATE TABLE removed_authors (source, author, until)")
        scratch.executemany(
            "INSERT INTO removed_authors VALUES (?, ?, ?)",
            ((n.source, n.erases_author, n.until) for n in notices if n.erases_author is not None),
        )
        scratch.execute("CREATE INDEX removed_authors_by_name ON removed_authors (author)")

    def of(self, verdict: Verdict) -> Verdict | None:
        """The verdict as it should now stand, or None if a later version is to be scored."""
        survey = self._survey
        survey.bound_memory()
        if (erased := blanked(verdict)) != verdict:
            if self._is_edited(verdict):
                return None
            if survey.is_removed(verdict.source, verdict.id) or self._author_is_removed(verdict):
                verdict = erased
        return with_ids_hidden(verdict, survey.register.id_is_removed)

    def _is_edited(self, verdict: Verdict) -> bool:
        entry = self._survey.register.find(verdict.source, verdict.id)
        if entry is None or entry.edited is None or entry.placeholder:
            return False
        return format_time(entry.edited) > (verdict.edited_at or "")

    def _author_is_removed(self, verdict: Verdict) -> bool:
        query = "SELECT until FROM removed_authors WHERE author = ? AND source = ?"
        removals = self._scratch.execute(query, (verdict.author, verdict.source)).fetchall()
        if not removals:
            return False
        moment = verdict.created_at
        created = datetime.fromisoformat(moment).timestamp() if moment else None
        return any(reaches(until, created) for (until,) in removals)
