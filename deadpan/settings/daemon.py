"""Settings of the daemon, with or without a broker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from deadpan.settings.declare import setting

Role = Literal["worker", "recorder", "updater"]


@dataclass(frozen=True)
class Data:
    """Where a daemon keeps what it stores."""

    data_dir: Path = setting(
        Path("deadpan-data"),
        "The daemon's folder: verdicts, lexicon and thread state.",
        metavar="FOLDER",
    )


@dataclass(frozen=True)
class Daemon:
    """What the daemon does, and how long it keeps things."""

    db: Path | None = setting(
        None, "The verdict database. Without it, verdicts.db in the data folder.", metavar="FILE"
    )
    role: tuple[Role, ...] = setting(
        (), "A role to take; repeat it for several. Without it, all three."
    )
    follow: bool = setting(True, "Wait for files to grow, rather than stop at their end.")
    watch: tuple[str, ...] = setting(
        (), "A community that gets a label of its own in the metrics.", metavar="COMMUNITY"
    )
    parent_wait_seconds: float = setting(
        30.0, "How long a reply waits for a parent that has not arrived.", minimum=0, maximum=86400
    )
    max_waiting: int = setting(
        50_000, "The most replies that wait, per partition. The oldest give up first.", minimum=0
    )
    max_rejects: int = setting(
        1000, "So many rejects in a row stop the worker. 0 lets it go on.", minimum=0
    )
    state_days: float = setting(
        8.0, "How long a post is kept as context, by its source's dates.", minimum=7, maximum=3650
    )
    state_grace_minutes: float = setting(
        60.0, "The least running time for which a post is kept as context.", minimum=0
    )
    verdict_days: float = setting(
        30.0, "How long a verdict is kept after it was stored. 0 keeps it for ever.", minimum=0
    )
    stall_seconds: float = setting(
        60.0, "How long a role may make no progress before /healthz fails.", minimum=1
    )
    log_level: Literal["debug", "info", "warning", "error"] = setting(
        "info", "The least severe events to log."
    )
