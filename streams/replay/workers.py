"""Shares batches between this process and helper processes, and keeps their order.

Unlike `multiprocessing`, loky neither imports the caller's script again nor forks a process that
has threads.
"""

import os
import signal
import tempfile
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from threading import Thread

import loky
from msgspec import msgpack

from deadpan.engine import Engine
from deadpan.errors import DeadpanError
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.records import Conversation, Verdict
from deadpan.settings.scoring import Scoring
from deadpan.streams.pipeline.scoring import Judge

#: Enough that a helper has work for as long as this process is busy with a batch of its own.
_BATCHES_IN_HAND = 3
#: Fewer posts than this do not repay loading the model again.
_POSTS_PER_WORKER = 5000
#: Each holds its own copy of the model, so more are used only when asked for.
_MOST_BY_DEFAULT = 2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

#: Verdicts, or a helper's promise of them. Pickle takes several times as long as MessagePack.
_Result = list[Verdict] | Future[bytes]


def default_workers(posts: int) -> int:
    """How many processes to use when the user has not said."""
    return max(1, min(int(loky.cpu_count()), _MOST_BY_DEFAULT, posts // _POSTS_PER_WORKER))


def judge_batches(
    batches: Iterable[list[Conversation]], engine: Engine, scoring: Scoring, workers: int
) -> Generator[tuple[list[Conversation], list[Verdict]], None, None]:
    """Each batch with its verdicts, in order. This process is one of the `workers`."""
    with ExitStack() as stack:
        judge = stack.enter_context(closing(_judge(engine)))
        helpers = None
        if workers > 1:
            helpers = stack.enter_context(
                closing(_Helpers(scoring.model, engine.tagger.lexicon, workers - 1))
            )
        pending: deque[tuple[list[Conversation], _Result]] = deque()
        try:
            for batch, following in _looking_ahead(batches, _BATCHES_IN_HAND if helpers else 0):
                shared = helpers is not None and helpers.have_room(following)
                result = helpers.submit(batch) if helpers and shared else judge.judge(batch)
                pending.append((batch, result))
                while pending and (_is_done(pending[0][1]) or len(pending) > 8 * workers):
                    batch, result = pending.popleft()
                    yield batch, _verdicts(result)
            for batch, result in pending:
                yield batch, _verdicts(result)
        except BrokenExecutor as error:
            raise DeadpanError(
                "A scoring process ended, perhaps for lack of memory. Run this again with "
                "--resume and fewer --workers."
            ) from error


class _Helpers:
    def __init__(self, model: str, lexicon: Lexicon, count: int) -> None:
        self._engine = model, lexicon.to_bytes()
        self._count = count
        self._in_hand: list[Future[bytes]] = []
        self._pool = loky.ProcessPoolExecutor(
            count, initializer=_end_with, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        # The helpers start here, and inherit the mask: Ctrl-C is for the replay to handle.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._loading = [self.submit([]) for _ in range(count)]
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def have_room(self, following: int) -> bool:
        """They have none until they have loaded the model.

        They take on less as the batches run out, so that all processes finish together.
        """
        room = self._count * min(_BATCHES_IN_HAND, following + 1)
        self._in_hand = [each for each in self._in_hand if not each.done()]
        return len(self._in_hand) < room and all(each.done() for each in self._loading)

    def submit(self, batch: list[Conversation]) -> Future[bytes]:
        self._in_hand.append(self._pool.submit(_score, *self._engine, msgpack.encode(batch)))
        return self._in_hand[-1]

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _looking_ahead(
    batches: Iterable[list[Conversation]], most: int
) -> Iterator[tuple[list[Conversation], int]]:
    """Each batch with the number that follow it, counted as far as `most`."""
    ahead: deque[list[Conversation]] = deque()
    for batch in batches:
        ahead.append(batch)
        if len(ahead) > most:
            yield ahead.popleft(), most
    while ahead:
        yield ahead.popleft(), len(ahead)


def _is_done(result: _Result) -> bool:
    return isinstance(result, list) or result.done()


def _verdicts(result: _Result) -> list[Verdict]:
    if isinstance(result, list):
        return result
    return msgpack.decode(result.result(), type=list[Verdict])


def _judge(engine: Engine) -> Judge:
    """A post that crashes the model gets the status `failed`, as it does in the daemon."""
    with tempfile.TemporaryDirectory() as folder:
        return Judge(engine, Path(folder))


@cache
def _helpers_judge(model: str, lexicon: bytes) -> Judge:
    return _judge(Engine.of(model, Lexicon.from_bytes(lexicon)))


def _score(model: str, lexicon: bytes, batch: bytes) -> bytes:
    conversations = msgpack.decode(batch, type=list[Conversation])
    return msgpack.encode(_helpers_judge(model, lexicon).judge(conversations))


def _end_with(parent: int) -> None:
    """No helper outlives a replay that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(0)

    Thread(target=watch, daemon=True).start()
