"""The `deadpan` command, with faults that only the model or the broker's client can supply.

A post that contains one of the words below does that to the model. Variables switch on the rest.
"""

import asyncio
import itertools
import os
import signal
import time
from pathlib import Path

RAISES, KILLS, HANGS = "Xraisesx", "Xkillsx", "Xhangsx"


def sabotage_model():
    from deadpan.models.sarcasm import SarcasmModel

    judge = SarcasmModel.judge
    seconds_a_post = float(os.environ.get("FAULT_SECONDS_A_POST", 0))
    # Each file makes the model raise: once, or for as long as the file is there.
    once, always = (os.environ.get(f"FAULT_{name}") for name in ("ONCE", "WHILE"))

    def faulty_judge(self, exchanges, **options):
        texts = " ".join(exchange.response for exchange in exchanges)
        time.sleep(seconds_a_post * len(exchanges) + 3600 * (HANGS in texts))
        if KILLS in texts:
            os.kill(os.getpid(), signal.SIGKILL)
        if once and len(exchanges) > 1 and Path(once).exists():
            Path(once).unlink()
            raise MemoryError
        if RAISES in texts or (always and Path(always).exists()):
            raise ValueError(texts)
        return judge(self, exchanges, **options)

    SarcasmModel.judge = faulty_judge


def slow_down_coordinator():
    """Widens the gap between the end of recovery and the seek to the committed offsets."""
    from aiokafka import AIOKafkaConsumer

    seek_to_committed = AIOKafkaConsumer.seek_to_committed

    async def slowly(self, *partitions):
        await asyncio.sleep(0.4)
        return await seek_to_committed(self, *partitions)

    AIOKafkaConsumer.seek_to_committed = slowly


def cut_recovery_short():
    """The first look-up of the changelog's ends gives nothing, as when it times out."""
    from faust.tables.recovery import Recovery

    build = Recovery._build_highwaters

    async def nothing(*_):
        Recovery._build_highwaters = build

    Recovery._build_highwaters = nothing


def refuse_some_sends():
    """Every fifth batch fails, as when a partition's leader moves."""
    from aiokafka import AIOKafkaProducer, errors

    send_batch, calls = AIOKafkaProducer.send_batch, itertools.count(1)

    async def unreliably(self, *arguments, **options):
        if next(calls) % 5 == 0:
            raise errors.NotLeaderForPartitionError
        return await send_batch(self, *arguments, **options)

    AIOKafkaProducer.send_batch = unreliably


def slow_down_intake():
    """A worker on Kafka takes in a hundred messages a second, and goes on with all else."""
    from deadpan.streams.kafka.worker import Worker

    take_in = Worker._take_in

    async def slowly(self, records):
        await asyncio.sleep(len(records) / 100)
        await take_in(self, records)

    Worker._take_in = slowly


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from deadpan.cli import main

    sabotage_model()
    if os.environ.get("FAULT_SLOW_COORDINATOR"):
        slow_down_coordinator()
    if os.environ.get("FAULT_SHORT_RECOVERY"):
        cut_recovery_short()
    if os.environ.get("FAULT_SLOW_INTAKE"):
        slow_down_intake()
    if os.environ.get("FAULT_FAILING_SENDS"):
        refuse_some_sends()
    if os.environ.get("FAULT_SECRETIVE_BROKER"):
        from deadpan.streams.kafka.provisioning import Provisioner

        Provisioner._broker_config = lambda self: {}
    if os.environ.get("FAULT_FREQUENT_SCRUBS"):
        from deadpan.streams.kafka import worker

        worker.SCRUB_SECONDS = 1.0
    if os.environ.get("FAULT_LONG_ABSENCE"):
        from deadpan.streams.kafka import table

        table._LONGEST_ABSENCE_SECONDS = 0
    main()
