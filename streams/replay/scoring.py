"""Scores archives, and gives the verdicts that the daemon would have given."""

import sqlite3
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

from deadpan.authors import author_key, pseudonymise_notice
from deadpan.engine import Engine
from deadpan.identity import references_of, with_ids_hidden
from deadpan.reader.grading import Grader
from deadpan.records import Conversation, Notice, Verdict
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import Scoring
from deadpan.streams.pipeline.limits import batches, conversation_bytes
from deadpan.streams.pipeline.tracking import split
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.grading import Scored, Stretches
from deadpan.streams.replay.linking import link_timeline
from deadpan.streams.replay.ordering import Timeline
from deadpan.streams.replay.workers import default_workers, judge_batches
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.files import Paths, find_files
from deadpan.streams.sources.scratch import scratch_database
from deadpan.tracks.matching import Tracks

#: Few enough that progress shows, and that an interruption loses little.
_BATCH = 256
_MOST_GATHERED, _GATHERING_SECONDS = 2000, 1.0

#: Picks the conversations that are still to be scored.
Wanted = Callable[[list[Conversation]], list[Conversation]]
#: Is shown the conversations that match no track.
PassedOver = Callable[[list[Conversation]], object]


def replay_verdicts(
    paths: Paths,
    scoring: Scoring | None = None,
    reading: Reading | None = None,
    *,
    account: Account | None = None,
    workers: int | None = 1,
    keep_deleted: bool = False,
    grader: Grader | None = None,
    tracks: Tracks | None = None,
) -> Iterator[Verdict]:
    """Yield a verdict for each distinct post, in the order of `ordering.read_ordered`.

    `workers` is the number of processes, or None to choose. A file that is cut off or
    unrecognised raises `DeadpanError` after the verdicts for all that could be read.
    """
    account = account or Account()
    files = find_files(paths)
    replay = Replay(scoring or Scoring(), account, workers)
    with scratch_database() as scratch:
        filters = Filters(keep_deleted=keep_deleted, tracks=tracks or Tracks())
        timeline = Timeline(scratch, files, reading or Reading(), account, filters)
        with closing(replay.score(scratch, timeline)) as scored:
            ready: Iterator[Scored] = scored
            if grader is not None:
                stretches = Stretches(grader, timeline.survey, replay.notices(timeline))
                ready = stretches.graded(scored, lambda: timeline.survey.selected)
            for batch in ready:
                yield from batch.verdicts
    account.raise_problems()


def gathered(scored: Iterable[Scored]) -> Iterator[Scored]:
    """Join batches that come in quick succession, since a commit costs much whatever it holds."""
    held, due = Scored([], [], []), 0.0
    for batch in scored:
        held.verdicts.extend(batch.verdicts)
        held.references.extend(batch.references)
        if time.monotonic() >= due or len(held.verdicts) >= _MOST_GATHERED:
            yield held
            held, due = Scored([], [], []), time.monotonic() + _GATHERING_SECONDS
    if held.verdicts:
        yield held


class Replay:
    """Loads the model at once, so that a wrong one is reported before hours of reading."""

    def __init__(self, scoring: Scoring, account: Account, workers: int | None) -> None:
        self._key = author_key(scoring.author_key)
        self.engine = Engine.load(scoring)
        self._scoring = scoring
        self._account = account
        self._workers = workers

    def notices(self, timeline: Timeline) -> Iterator[Notice]:
        """The input's removals, as the store takes them."""
        return (pseudonymise_notice(each, self._key) for each in timeline.survey.notices())

    def score(
        self,
        scratch: sqlite3.Connection,
        timeline: Timeline,
        wanted: Wanted = list,
        passed_over: PassedOver = len,
    ) -> Generator[Scored, None, None]:
        """Score the timeline's selected posts. One that is removed comes out blanked."""
        survey = timeline.survey
        workers = self._workers or default_workers(survey.selected)
        selected = batches(
            self._selected(scratch, timeline, wanted, passed_over), conversation_bytes
        )
        small = (big[at : at + _BATCH] for big in selected for at in range(0, len(big), _BATCH))
        with closing(judge_batches(small, self.engine, self._scoring, workers)) as judged:
            for batch, verdicts in judged:
                self._account.statuses.update(verdict.status for verdict in verdicts)
                yield Scored(
                    [with_ids_hidden(each, survey.register.id_is_removed) for each in verdicts],
                    list(filter(None, map(references_of, batch))),
                    [each.parent or each.grandparent for each in batch],
                )

    def _selected(
        self,
        scratch: sqlite3.Connection,
        timeline: Timeline,
        wanted: Wanted,
        passed_over: PassedOver,
    ) -> Iterator[Conversation]:
        account = self._account
        for linked in link_timeline(scratch, timeline, account, self._key):
            included = [each for each in linked if timeline.filters.includes(each.post)]
            if tracks := timeline.filters.tracks:
                included, others = split(included, tracks)
                passed_over(others)
            to_score = wanted(included)
            account.filtered += len(linked) - len(included)
            account.resumed += len(included) - len(to_score)
            yield from to_score
