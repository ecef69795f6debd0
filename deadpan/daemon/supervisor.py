"""Runs a daemon's threads, and stops them in order on a signal or on the first failure."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event, Thread, main_thread
from threading import enumerate as all_threads
from typing import NoReturn, Self

from deadpan.errors import DeadpanError
from deadpan.streams.pipeline.health import Stopped

#: Under the 30 s that Docker and systemd are told to allow.
STOP_SECONDS = 25.0

logger = logging.getLogger(__name__)


@dataclass
class _Task:
    thread: Thread
    stop: Event


class Supervisor:
    """A context manager for the main thread. Tasks stop in the reverse order of their start."""

    def __init__(self) -> None:
        #: Set by a signal, by a failure, or by a task that has no more to do.
        self.stopping = Event()
        self._signalled = False
        self._tasks: list[_Task] = []
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        logger.info("Stopping")
        deadline = time.monotonic() + STOP_SECONDS
        stuck = []
        for task in reversed(self._tasks):
            task.stop.set()
            task.thread.join(max(1, deadline - time.monotonic()))
            if task.thread.is_alive():
                stuck.append(task.thread.name)
        failure = self._failure or (None if isinstance(error, Stopped) else error)
        if stuck:
            logger.warning("Left unfinished work to the next start", extra={"tasks": stuck})
        # Faust's threads outlive a failure, and the interpreter would wait for them for ever.
        lingering = stuck or any(not t.daemon and t is not main_thread() for t in all_threads())
        if isinstance(failure, DeadpanError | OSError) and not lingering:
            raise failure
        if failure:
            logger.error("Failed", exc_info=failure)
        if failure or stuck:
            abort(1 if failure else 0)
        return True

    def start(self, name: str, work: Callable[[Event], None]) -> None:
        """Run `work(stop)` in a thread. When it returns or raises, the whole daemon stops."""
        stop = Event()

        def run() -> None:
            try:
                work(stop)
            except Stopped:
                pass
            except BaseException as error:
                self._failure = self._failure or error
            self.stopping.set()

        self._tasks.append(_Task(Thread(target=run, name=name, daemon=True), stop))
        self._tasks[-1].thread.start()

    def _on_signal(self, number: int, _frame: object) -> None:
        if self._signalled and number == signal.SIGINT:
            abort(130)
        self._signalled = True
        # Not here: the thread that was interrupted may hold the event's lock.
        Thread(target=self.stopping.set).start()


def abort(status: int) -> NoReturn:
    """End at once, as a kill would. What was not acknowledged is done again at the next start."""
    sys.stderr.flush()
    os._exit(status)
