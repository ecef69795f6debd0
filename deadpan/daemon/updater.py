"""Joins the lexicon updater to a daemon: its process, its metrics and its new lexicons."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater import removals
from deadpan.lexicon_updater.review.database import FILE_NAME
from deadpan.logs import describe, log_as_json
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.settings.discovery import Discovery
from deadpan.settings.reader import SecondReader
from deadpan.store import Store, StoreUnavailable

if TYPE_CHECKING:  # The updater's process imports this module, and needs no page or model.
    from deadpan.daemon.process import Process

_POLL_SECONDS = 1.0
_RESTART_SECONDS = 30.0
_NICENESS = 10

logger = logging.getLogger(__name__)


def watch_lexicon(process: "Process", on_change: Callable[[Lexicon], None]) -> None:
    """Pass on the lexicon now and after each change, and keep discovery's metrics current."""
    database, metrics = process.lexicons, process.metrics
    began = time.time()
    revision: int | None = None
    counted = database.stats()
    metrics.cycle_interval.labels("recorder").set(process.discovery.discovery_minutes * 60)

    def poll() -> None:
        nonlocal revision, counted
        database.follow_files()
        stats = database.stats()
        metrics.cycles.labels("ok").inc(max(0, stats.cycles - counted.cycles))
        metrics.cycles.labels("failed").inc(max(0, stats.failures - counted.failures))
        counted = stats
        metrics.last_cycle.labels("recorder").set(stats.last_success or began)
        metrics.cycle_seconds.labels("recorder").set(stats.last_seconds or 0)
        metrics.candidates.labels("recorder").set(stats.waiting)
        if stats.revision != revision:
            on_change(database.lexicon())
            revision = stats.revision
            metrics.lexicon_revision.labels("recorder").set(revision)

    def follow_removals() -> None:
        """Also here, since the updater may be absent, or busy with a search for minutes."""
        if not process.database.exists():
            return
        with suppress(StoreUnavailable), Store.open(process.database, read_only=True) as store:
            removals.follow(store, database)

    def keep_polling(stop: Event) -> None:
        last_fault = None
        stopped = False
        while not stopped:
            stopped = stop.wait(_POLL_SECONDS)
            try:
                follow_removals()
                if not stopped:
                    poll()
                last_fault = None
            except (DeadpanError, OSError) as error:
                if describe(error) != last_fault:
                    last_fault = describe(error)
                    logger.error("The lexicon stays as it was", extra={"reason": last_fault})

    poll()
    process.supervisor.start("lexicon", keep_polling)


def start_updater(process: "Process") -> None:
    """If it is one of the roles, keep discovery running in a process of low priority."""
    if "updater" not in process.roles:
        return
    health = process.health_of("updater")
    arguments = (
        process.database,
        process.folder / FILE_NAME,
        process.scoring.lexicon,
        process.discovery,
        process.second_reader,
        process.daemon.log_level,
    )

    def keep_running(stop: Event) -> None:
        while not stop.is_set():
            child = multiprocessing.get_context("spawn").Process(target=_update, args=arguments)
            child.start()
            while child.is_alive() and not stop.is_set():
                health.beat()
                stop.wait(_POLL_SECONDS)
            child.kill()  # Safe: a cycle is one transaction.
            child.join()
            if not stop.is_set():
                health.blocked(f"its process ended with status {child.exitcode}")
                stop.wait(_RESTART_SECONDS)

    process.supervisor.start("updater", keep_running)


def _update(
    store: Path,
    lexicon: Path,
    files: tuple[Path, ...],
    discovery: Discovery,
    reader: SecondReader,
    log_level: str,
) -> None:
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    log_as_json(log_level)
    Thread(target=_end_with_parent, daemon=True).start()
    from deadpan.lexicon_updater.worker import work

    try:
        work(store, lexicon, files, discovery, Event(), reader)
    except Exception:
        logger.exception("The updater failed")
        raise SystemExit(1) from None


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
