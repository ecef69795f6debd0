"""Joins a second reader to the process that records verdicts."""

from deadpan.daemon.process import Process
from deadpan.streams.pipeline.grading import Grading
from deadpan.streams.pipeline.health import RoleHealth


def start_reader(process: Process, health: RoleHealth) -> Grading | None:
    """If there is a reader, keep it grading what is stored. Its faults never fail /healthz."""
    if not process.second_reader.reader:
        return None
    store = process.open_storage(health, process.supervisor.stopping).store
    grading = Grading(process.second_reader, store, process.metrics)
    process.supervisor.start("reader", grading.run)
    return grading
