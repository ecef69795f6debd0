"""Shares batches between this process and helper processes, and keeps their order.

Helpers are new interpreters that run this module. Unlike `multiprocessing`, that neither imports
the caller's script again nor forks a process that has threads. A helper ends when its connection
closes, so none outlives a replay that is killed.
"""

import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from msgspec import msgpack

from deadpan.engine import Engine
from deadpan.errors import DeadpanError
from deadpan.records import Conversation, Verdict
from deadpan.settings.scoring import Scoring
from deadpan.streams.pipeline.scoring import Judge

#: Enough that a helper has work for as long as this process is busy with a batch of its own.
_BATCHES_IN_HAND = 3
#: Fewer posts than this do not repay loading the model again.
_POSTS_PER_WORKER = 5000
#: Each holds its own copy of the model, so more are used only when asked for.
_MOST_BY_DEFAULT = 2


def default_workers(posts: int) -> int:
    """How many processes to use when the user has not said."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, min(cores, _MOST_BY_DEFAULT, posts // _POSTS_PER_WORKER))


def judge_batches(
    batches: Iterable[list[Conversation]], engine: Engine, scoring: Scoring, workers: int
) -> Generator[tuple[list[Conversation], list[Verdict]], None, None]:
    """Each batch with its verdicts, in order. This process is one of the `workers`."""
    with ExitStack() as stack:
        judge = stack.enter_context(closing(_judge(engine)))
        helpers = [stack.enter_context(closing(_Helper(scoring))) for _ in range(workers - 1)]
        pending: deque[tuple[list[Conversation], Future[list[Verdict]]]] = deque()
        for batch in batches:
            helper = min(helpers, key=_Helper.load, default=None)
            if helper is not None and helper.load() < _BATCHES_IN_HAND:
                pending.append((batch, helper.submit(batch)))
            else:
                pending.append((batch, Future()))
                pending[-1][1].set_result(judge.judge(batch))
            while pending and (pending[0][1].done() or len(pending) > 8 * workers):
                batch, verdicts = pending.popleft()
                yield batch, verdicts.result()
        for batch, verdicts in pending:
            yield batch, verdicts.result()


def _judge(engine: Engine) -> Judge:
    """A post that crashes the model gets the status `failed`, as it does in the daemon."""
    with tempfile.TemporaryDirectory() as folder:
        return Judge(engine, Path(folder))


class _Helper:
    def __init__(self, scoring: Scoring) -> None:
        self._connection, theirs = Pipe()
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env={**os.environ, **one_thread, "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is for the replay to handle.
            )
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._connection.send((scoring.model, scoring.lexicon))
        self._ready = self._receiver.submit(self._receive)
        self._in_hand: list[Future[list[Verdict]]] = []

    def load(self) -> int:
        """Its unfinished batches. One that is still loading its model counts as full."""
        if not self._ready.done():
            return _BATCHES_IN_HAND
        self._ready.result()
        self._in_hand = [verdicts for verdicts in self._in_hand if not verdicts.done()]
        return len(self._in_hand)

    def submit(self, batch: list[Conversation]) -> Future[list[Verdict]]:
        self._sender.submit(self._connection.send_bytes, msgpack.encode(batch))
        self._in_hand.append(self._receiver.submit(self._receive))
        return self._in_hand[-1]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._sender.shutdown()
        self._receiver.shutdown()
        self._connection.close()

    def _receive(self) -> list[Verdict]:
        try:
            reply = msgpack.decode(self._connection.recv_bytes(), type=list[Verdict] | str)
        except (EOFError, OSError):
            reply = (
                f"A scoring process ended with status {self._process.wait()}, perhaps for lack of "
                "memory. Run this again with --resume and fewer --workers."
            )
        if isinstance(reply, str):
            raise DeadpanError(reply)
        return list(reply)


def _serve(connection: Connection) -> None:
    """Score batches until the connection closes. Threads move bytes while the model works."""
    receiver, sender = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
    try:
        model, lexicon = connection.recv()
        judge = _judge(Engine.load(Scoring(model=model, lexicon=lexicon)))
        reply: list[Verdict] = []
        coming = receiver.submit(connection.recv_bytes)
        while True:
            sender.submit(connection.send_bytes, msgpack.encode(reply))
            batch = msgpack.decode(coming.result(), type=list[Conversation])
            coming = receiver.submit(connection.recv_bytes)
            reply = judge.judge(batch)
    except DeadpanError as error:
        sender.submit(connection.send_bytes, msgpack.encode(str(error)))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
