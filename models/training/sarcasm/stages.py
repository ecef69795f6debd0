"""Finished stages of training, kept on disk so that an interrupted run loses only one."""

import contextlib
import hashlib
import logging
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

log = logging.getLogger(__name__)

_FINISHED = ".finished"


def digest(*inputs: object) -> str:
    """A name for these values, which msgspec must be able to encode."""
    return hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:12]


class Stages:
    """A work folder. A stage's folder is named by all that went into it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[Path] = set()

    def run(self, name: str, inputs: object, build: Callable[[Path], None]) -> Path:
        """Call `build` on the stage's folder, unless an earlier call has finished there."""
        folder = self._folder / f"{name}-{digest(inputs)}"
        self._used.add(folder)
        if not (folder / _FINISHED).exists():
            log.info("Building %s", folder.name)
            folder.mkdir(parents=True, exist_ok=True)
            start = time.monotonic()
            build(folder)
            (folder / _FINISHED).touch()
            log.info("Built %s in %.0f seconds", folder.name, time.monotonic() - start)
        return folder

    def clear(self) -> None:
        """Remove the stages of this run, and the work folder if it holds nothing else."""
        for folder in self._used:
            shutil.rmtree(folder)
        with contextlib.suppress(OSError):
            self._folder.rmdir()
