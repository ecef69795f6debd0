"""The periodic worker. It has a process of its own, so scoring never waits for it."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater import removals
from deadpan.lexicon_updater.cycle import run_cycle
from deadpan.lexicon_updater.discovery.parsing import NO_PARSER, Parser
from deadpan.lexicon_updater.review.database import LexiconDatabase, get_state, set_state
from deadpan.reader.calls import Caller
from deadpan.settings.discovery import Discovery
from deadpan.settings.reader import SecondReader
from deadpan.store import Store, StoreUnavailable
from deadpan.store.grades import DailyBudget

_POLL_SECONDS = 1.0
logger = logging.getLogger(__name__)


class Stop(Protocol):
    """A threading or multiprocessing Event."""

    def wait(self, timeout: float, /) -> bool: ...


def work(
    store_path: Path,
    lexicon_path: Path,
    lexicon_files: Sequence[Path],
    discovery: Discovery,
    stop: Stop,
    reader: SecondReader | None = None,
) -> None:
    """Run a cycle whenever one is due, and pass on erasures between them. Safe to kill."""
    database = LexiconDatabase(lexicon_path, lexicon_files)
    interval = discovery.discovery_minutes * 60
    due = min(database.stats().last_success or 0, time.time()) + interval
    if not Parser(discovery.spacy_model).is_ready:
        logger.info(NO_PARSER)
    while True:
        try:
            if not lexicon_files:
                database.take_daemons_files()
            if store_path.exists():
                with Store.open(store_path, read_only=True) as store:
                    removals.follow(store, database)
                    if time.time() >= due:
                        due = time.time() + interval
                        with _calling(reader, store_path) as caller:
                            _attempt_cycle(store, database, discovery, caller)
        except StoreUnavailable as error:
            logger.warning("The updater is waiting: %s", error)
        if stop.wait(min(_POLL_SECONDS, interval)):
            return


@contextmanager
def _calling(reader: SecondReader | None, store_path: Path) -> Iterator[Caller | None]:
    """The day's budget is kept in the verdict database, and shared with the grading of posts."""
    if reader is None or not reader.reader:
        yield None
        return
    with Store.open(store_path) as store:
        budget = DailyBudget(store, reader.reader_budget)
        budget.paced = False  # Or the posts, which come every second, would leave no call over.
        yield Caller(reader, budget)


def _attempt_cycle(
    store: Store, database: LexiconDatabase, discovery: Discovery, reader: Caller | None
) -> None:
    try:
        if posts := run_cycle(store, database, discovery, time.time(), reader):
            waiting = database.stats().waiting
            logger.info("Searched %d new posts; %d candidates are waiting", posts, waiting)
    except Exception as error:
        logger.error(
            "A discovery cycle failed, and the next will take up its posts: %s",
            error if isinstance(error, DeadpanError) else type(error).__name__,
            exc_info=not isinstance(error, DeadpanError),
        )
        with suppress(StoreUnavailable), database.writing() as db:
            set_state(db, failures=get_state(db, "failures", 0) + 1)
