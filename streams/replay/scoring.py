"""Scores archives, and gives the verdicts that the daemon would have given."""

import sqlite3
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from deadpan.authors import author_key, pseudonymise
from deadpan.engine import Engine
from deadpan.records import Conversation, Turn, Verdict
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import Scoring
from deadpan.store.rows import blanked
from deadpan.streams.pipeline.linking.linker import payload_turns
from deadpan.streams.replay.context import BATCH_SIZE, link_timeline
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.ordering import Timeline
from deadpan.streams.replay.workers import default_workers, judge_batches
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.files import Paths, find_files
from deadpan.streams.sources.scratch import scratch_database


class Scored(NamedTuple):
    """A batch of verdicts, with the context that came inside their posts' payloads."""

    verdicts: list[Verdict]
    turns: list[Turn]


def replay_verdicts(
    paths: Paths,
    scoring: Scoring | None = None,
    reading: Reading | None = None,
    *,
    account: Account | None = None,
    workers: int | None = 1,
) -> Iterator[Verdict]:
    """Yield a verdict for each distinct post, in the order of `archives.read_ordered`.

    `workers` is the number of processes, or None to choose. A file that is cut off or
    unrecognised raises `DeadpanError` after the verdicts for all that could be read.
    """
    account = account or Account()
    files = find_files(paths)
    replay = Replay(scoring or Scoring(), account, workers)
    with scratch_database() as scratch:
        timeline = Timeline(scratch, files, reading or Reading(), account, Filters())
        with closing(replay.score(scratch, timeline)) as batches:
            for batch in batches:
                yield from batch.verdicts
    account.raise_problems()


class Replay:
    """Loads the model at once, so that a wrong one is reported before hours of reading."""

    def __init__(self, scoring: Scoring, account: Account, workers: int | None) -> None:
        self._key = author_key(scoring.author_key)
        self.engine = Engine.load(scoring)
        self._scoring = scoring
        self._account = account
        self._workers = workers

    def score(
        self,
        scratch: sqlite3.Connection,
        timeline: Timeline,
        already_done: Callable[[list[str]], Collection[str]] = lambda _: (),
    ) -> Generator[Scored, None, None]:
        """Score the timeline's selected posts. One that a notice erases comes out blanked."""
        survey = timeline.survey
        workers = self._workers or default_workers(survey.selected)
        batches = self._batches(scratch, timeline, already_done)
        with closing(judge_batches(batches, self.engine, self._scoring, workers)) as judged:
            for batch, verdicts in judged:
                self._account.statuses.update(verdict.status for verdict in verdicts)
                yield Scored(
                    [blanked(each) if survey.is_erased(each.id) else each for each in verdicts],
                    [turn for conversation in batch for turn in payload_turns(conversation)],
                )

    def _batches(
        self,
        scratch: sqlite3.Connection,
        timeline: Timeline,
        already_done: Callable[[list[str]], Collection[str]],
    ) -> Iterator[list[Conversation]]:
        batch: list[Conversation] = []
        for linked in link_timeline(scratch, timeline):
            wanted = [each for each in linked if timeline.filters.includes(each.post)]
            done = already_done([each.post.id for each in wanted])
            self._account.resumed += len(done)
            batch += [
                replace(each, post=pseudonymise(each.post, self._key))
                for each in wanted
                if each.post.id not in done
            ]
            if len(batch) >= BATCH_SIZE:
                yield batch[:BATCH_SIZE]
                batch = batch[BATCH_SIZE:]
        if batch:
            yield batch
