"""One run of `deadpan replay`: its files, its progress and its closing account."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import combinations, islice
from pathlib import Path
from typing import Never

from tqdm import tqdm

from deadpan.errors import DeadpanError
from deadpan.identity import rank_of, version_rank
from deadpan.metrics import VerdictMetrics
from deadpan.paths import state_folder
from deadpan.reader.grading import Grader, grade_of
from deadpan.reader.journal import Journal
from deadpan.records import Conversation, Verdict, Versions
from deadpan.settings.reader import SecondReader
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import Scoring
from deadpan.store import Store, grades
from deadpan.store.existing import refuse_early_upgrade
from deadpan.store.schema import VERDICTS
from deadpan.streams.pipeline.scoring import finished
from deadpan.streams.pipeline.tracking import removals, withdrawals
from deadpan.streams.replay.backfill import History
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.formats import Csv, JsonLines
from deadpan.streams.replay.grading import Scored, Stretches
from deadpan.streams.replay.linking import marked_erased
from deadpan.streams.replay.ordering import Timeline
from deadpan.streams.replay.outputs import (
    STANDARD_OUTPUT,
    RejectsFile,
    VerdictFile,
    check_versions,
    holds_data,
    same_file,
)
from deadpan.streams.replay.scoring import Replay, gathered
from deadpan.streams.replay.updates import Updates
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.files import find_files
from deadpan.streams.sources.opening import STANDARD_INPUT
from deadpan.streams.sources.scratch import scratch_database
from deadpan.terminal import printable

_LOCK_SECONDS = 60


@dataclass(frozen=True)
class Outputs:
    """What a replay writes."""

    output: Path | None = None
    csv: bool = False
    db: Path | None = None
    rejects: Path | None = None
    openmetrics: Path | None = None
    #: The communities that get a label of their own in the metrics.
    watch: tuple[str, ...] = ()
    step: int | None = None
    resume: bool = False
    overwrite: bool = False

    def files(self) -> dict[str, Path]:
        """The files that are named, by their flags."""
        named = {flag: getattr(self, flag) for flag in ("output", "db", "rejects", "openmetrics")}
        return {flag: path for flag, path in named.items() if path not in (None, STANDARD_OUTPUT)}


class ReplayJob:
    """Checks everything that it can before it reads or writes anything."""

    def __init__(
        self,
        paths: list[Path],
        outputs: Outputs,
        progress: bool | None,
        second_reader: SecondReader | None = None,
    ) -> None:
        self._outputs = outputs
        self._hide_progress = None if progress is None else not progress
        self._files = _inputs(paths, outputs)
        _check_outputs(outputs)
        self._rejects = _rejects_file(outputs)
        self._account = Account(self._rejects.write)
        self._file: VerdictFile | None = None
        self._store: Store | None = None
        self._grader = _grader(second_reader, outputs)

    def run(
        self, scoring: Scoring, reading: Reading, filters: Filters, workers: int | None
    ) -> None:
        """Write the verdicts, then the account. Raises `DeadpanError` if any file was faulty."""
        account = self._account
        replay = Replay(scoring, account, workers)
        with ExitStack() as stack:
            scratch = stack.enter_context(scratch_database())
            self._open(stack, scratch, replay, reading)
            sizes = [path.stat().st_size if path.is_file() else None for path in self._files]
            total = None if None in sizes else sum(filter(None, sizes))
            with closing(self._rejects), self._bar("Reading", total, "B") as bar:
                timeline = Timeline(scratch, self._files, reading, account, filters, bar.update)
            try:
                self._score(scratch, timeline, replay)
            except BrokenPipeError:
                raise
            except BaseException:
                self._report()
                raise
        self._report()
        account.raise_problems()

    def _open(
        self, stack: ExitStack, scratch: sqlite3.Connection, replay: Replay, reading: Reading
    ) -> None:
        outputs, engine = self._outputs, replay.engine
        versions = Versions(engine.model.version, engine.tagger.version)
        if outputs.db is not None:
            refuse_early_upgrade(outputs.db, VERDICTS)
        if outputs.output is not None:
            form = Csv(reading.keep_column) if outputs.csv else JsonLines()
            self._file = VerdictFile(outputs.output, form)
            stack.callback(self._file.close)
            if outputs.resume:
                self._file.resume(scratch, versions)
        if outputs.db is not None:
            store = Store.open(outputs.db, keep_forever=True, timeout=_LOCK_SECONDS)
            self._store = stack.enter_context(store)
            latest = """SELECT model_version, lexicon_version FROM verdicts WHERE NOT erased
                ORDER BY seq DESC LIMIT 1"""
            for found in store.query(latest) if outputs.resume else ():
                check_versions(outputs.db, Versions(*found), versions)
            store.note_calibration(engine.model.version, engine.model.calibration)

    def _score(self, scratch: sqlite3.Connection, timeline: Timeline, replay: Replay) -> None:
        account, outputs, store = self._account, self._outputs, self._store
        if store is not None:
            # Before any verdict, so that erased text never reaches the database.
            notices = replay.notices(timeline)
            while some := list(islice(notices, 50_000)):
                store.erase(some)
        if self._file is not None and outputs.resume:
            self._file.update(Updates(scratch, timeline.survey, replay.notices(timeline)).of)
        history = None
        if outputs.openmetrics is not None:
            metrics = VerdictMetrics(outputs.watch)
            metrics.set_model(replay.engine.model.version, replay.engine.model.calibration)
            history = History(scratch, metrics)

        def wanted(conversations: list[Conversation]) -> list[Conversation]:
            if store is not None and self._file is not None and not timeline.filters.keep_deleted:
                # The file must not get back what the database knows to be removed.
                keys = ((each.post.source, each.post.id) for each in conversations)
                conversations = marked_erased(conversations, store.erased(keys))
            return self._still_wanted(conversations)

        def passed_over(others: list[Conversation]) -> None:
            """The database may hold an earlier version, which did match."""
            if store is not None:
                store.erase(removals(others))
                if edits := withdrawals(others):
                    store.add(map(finished, replay.engine.judge(edits), edits))

        with (
            self._bar("Scoring", timeline.survey.selected, " posts") as bar,
            closing(replay.score(scratch, timeline, wanted, passed_over)) as batches,
        ):
            scored = self._graded(self._shown(batches, timeline, bar), timeline, replay)
            for verdicts, references, _ in gathered(scored):
                if store is not None and len(store.add(verdicts, references)) < len(verdicts):
                    self._note_earlier_verdicts()
                    for graded in (each for each in verdicts if grade_of(each) is not None):
                        grades.write(store, graded)
                if self._file is not None:
                    self._file.write(verdicts)
                if history is not None:
                    history.add(verdicts)
        while store is not None and store.purge_search():
            pass
        if store is not None:
            store.tidy()
        if self._grader is not None:
            self._grader.finish()
        if self._file is not None and not account.problems:
            self._file.write([])
        if history is not None and outputs.openmetrics is not None:
            _say(history.write(outputs.openmetrics, outputs.step))

    def _shown(
        self, batches: Iterator[Scored], timeline: Timeline, bar: "tqdm[Never]"
    ) -> Iterator[Scored]:
        for batch in batches:
            bar.total = timeline.survey.selected - self._account.resumed
            bar.update(len(batch.verdicts))
            yield batch

    def _graded(
        self, batches: Iterator[Scored], timeline: Timeline, replay: Replay
    ) -> Iterator[Scored]:
        grader, store, survey = self._grader, self._store, timeline.survey
        if grader is None:
            return batches
        stretches = Stretches(grader, survey, replay.notices(timeline), store)
        if store is not None and self._adds_grades():
            again = grades.count_ungraded(store, grader.above)
            expected = min(survey.selected, max(0, survey.selected - len(store)) + again)
            return stretches.graded(batches, lambda: expected)
        return stretches.graded(batches, lambda: survey.selected - self._account.resumed)

    def _adds_grades(self) -> bool:
        """Whether stored posts that lack a grade are taken up again. A file's cannot be changed."""
        grader = self._grader
        return bool(grader and grader.budget.left > 0 and self._outputs.resume and not self._file)

    def _note_earlier_verdicts(self) -> None:
        message = "it already had verdicts for some of these posts, which only an edit replaces"
        if not self._outputs.resume and not any(message in line for line in self._account.warnings):
            self._account.warn(message, str(self._outputs.db))

    def _still_wanted(self, conversations: list[Conversation]) -> list[Conversation]:
        """Those that some output lacks."""
        if not self._outputs.resume:
            return conversations
        store, file = self._store, self._file
        keys = [(each.post.source, each.post.id) for each in conversations]
        stored = {} if store is None else store.get(keys)
        if self._grader is not None and self._adds_grades():
            stored = {key: each for key, each in stored.items() if not self._grader.wants(each)}
        return [
            each
            for each, key in zip(conversations, keys, strict=True)
            if (store is not None and _is_news(each, stored.get(key)))
            or (file is not None and not file.has(*key))
        ]

    def _bar(self, stage: str, total: int | None, unit: str) -> "tqdm[Never]":
        # Verdicts that scroll by on the same terminal would tear a bar apart.
        shared = self._outputs.output == STANDARD_OUTPUT and sys.stdout.isatty()
        hide = True if shared and self._hide_progress is None else self._hide_progress
        return tqdm(
            desc=stage, total=total, unit=unit, unit_scale=True, smoothing=0.1, disable=hide
        )

    def _report(self) -> None:
        print(self._account.summary(), file=sys.stderr)
        if self._grader is not None:
            _say(self._grader.summary())
            if problem := self._grader.problem():
                _say(f"Warning: {problem}")
        if self._account.rejected:
            _say(f"The rejects are in {self._rejects.path}")


def _grader(settings: SecondReader | None, outputs: Outputs) -> Grader | None:
    if settings is None or not settings.reader:
        return None
    files = outputs.files()
    resumable = files.get("db") or files.get("output")
    if resumable is None:
        return Grader(settings)
    return Grader(settings, Journal.of(resumable, settings.reader_budget, outputs.resume))


def _is_news(conversation: Conversation, stored: Verdict | None) -> bool:
    if stored is None or not set(conversation.tracks) <= set(stored.tracks):
        return True
    post = conversation.post
    rank = version_rank(post.status == "deleted", post.edited and post.edited // 1)
    if rank > rank_of(stored):
        return True
    more_columns = post.columns and not post.columns.keys() <= stored.columns.keys()
    return stored.text != "" and bool(post.erased or more_columns)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _inputs(paths: list[Path], outputs: Outputs) -> dict[Path, bool]:
    files = find_files(paths)
    for flag, written in outputs.files().items():
        for path in list(files):
            if same_file(Path("/dev/stdin") if path == STANDARD_INPUT else path, written):
                raise DeadpanError(f"--{flag} names {written}, which is also an input.")
    return files


def _check_outputs(outputs: Outputs) -> None:
    files = outputs.files()
    for one, other in combinations(files, 2):
        if same_file(files[one], files[other]):
            raise DeadpanError(f"--{one} and --{other} both name {files[one]}.")
    for flag, path in files.items():
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
            raise DeadpanError(f"Cannot write --{flag} {path}: {nearest} is no writable folder.")
        # A database is only ever added to.
        if flag == "db" or not holds_data(path) or outputs.overwrite:
            continue
        if outputs.resume and (flag == "output" or (flag == "rejects" and _holds_rejects(path))):
            continue
        resume = "--resume to go on with it, or " if flag == "output" else ""
        raise DeadpanError(f"{path} already exists. Pass {resume}--overwrite to replace it.")


def _holds_rejects(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9) == b'{"file":"'


def _rejects_file(outputs: Outputs) -> RejectsFile:
    if outputs.rejects is not None:
        return RejectsFile(outputs.rejects, chosen=True)
    for path in outputs.files().values():
        if not path.resolve().is_relative_to("/dev") and (path.is_file() or not path.exists()):
            return RejectsFile(path.with_name(f"{path.stem}.rejects.jsonl"), chosen=False)
    name = time.strftime("%Y%m%d-%H%M%S.rejects.jsonl")
    return RejectsFile(state_folder() / "rejects" / name, chosen=False)
