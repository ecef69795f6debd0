"""The roles of a daemon that needs no broker."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from deadpan.authors import author_key
from deadpan.daemon.process import Process
from deadpan.daemon.reader import start_reader
from deadpan.daemon.updater import start_updater, watch_lexicon
from deadpan.records import Verdict
from deadpan.streams.embedded import Embedded
from deadpan.streams.pipeline.intake import Intake
from deadpan.streams.sources.source import Source
from deadpan.tracks.tracking import TrackFile

if TYPE_CHECKING:
    from deadpan.daemon.notifying import Notifications


def run_embedded(
    process: Process,
    source: Source,
    show: Callable[[Sequence[Verdict]], None] | None = None,
    notifications: "Notifications | None" = None,
) -> None:
    """Be worker and recorder in one loop. `show` is given each batch that has been stored."""
    with process.running():
        # The database holds this daemon's place in its input, and its threads.
        process.lock(Path(f"{process.database}.lock"), f"daemon of {process.database}", "--db")
        health, judge, metrics = process.health_of("worker"), process.judge, process.metrics
        process.tracking.start(TrackFile(process.folder / "tracks.json"))
        intake = Intake(author_key(process.scoring.author_key), metrics, process.tracking)
        storage = process.open_storage(health, process.supervisor.stopping)
        storage.note_model(judge.engine.model.version, judge.engine.model.calibration)
        embedded = Embedded(process.daemon, storage, intake, judge, metrics, health, show)
        grading = start_reader(process, health)
        if notifications:
            notifications.start(process, health)

        def work(stop: Event) -> None:
            with storage.store:
                embedded.run(source, stop)
            if grading is not None:
                grading.finish(stop, health.beat)

        watch_lexicon(process, process.adopt)
        start_updater(process)
        process.supervisor.start("worker", work)


def run_updater(process: Process) -> None:
    """Only discover, beside a recorder that has the same data folder."""
    with process.running():
        start_updater(process)
