"""Finds spaCy's small English pipeline, which the package index does not carry."""

import asyncio
import importlib.util
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError
from deadpan.paths import cache_folder

if TYPE_CHECKING:
    from spacy.language import Language

_NAME = "en_core_web_sm"
_SERIES = "3.8"
#: For the index and the pipeline together, on a slow line.
FETCH_SECONDS = 300.0


def has_english() -> bool:
    """Whether the pipeline is installed, or has been fetched."""
    return bool(importlib.util.find_spec(_NAME)) or _fetched().exists()


def load_english(folder: Path | None = None, exclude: Iterable[str] = ("ner",)) -> "Language":
    """Load `folder`, else an installed copy, else a fetched one. It makes no connection."""
    import spacy

    if folder is None and importlib.util.find_spec(_NAME):
        return spacy.load(_NAME, exclude=exclude)
    if folder is None and not has_english():
        raise DeadpanError(
            f"This needs spaCy's {_NAME}. `deadpan lexicon fetch-parser` downloads it."
        )
    folder = folder or _fetched()
    if not (folder / "config.cfg").is_file():
        raise DeadpanError(f"{folder} is not a spaCy pipeline: it holds no config.cfg.")
    return spacy.load(folder, exclude=exclude)


def _fetched() -> Path:
    return cache_folder() / f"{_NAME}-{_SERIES}"


def fetch_english() -> Path:
    """Download the pipeline from conda-forge, unless that has been done, and say where it is."""
    target = _fetched()
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            try:
                asyncio.run(asyncio.wait_for(_fetch(Path(scratch)), FETCH_SECONDS))
            except Exception as error:  # rattler's errors share no base class.
                late = isinstance(error, TimeoutError)
                cause = f"not done in {FETCH_SECONDS:g} seconds" if late else error
                raise DeadpanError(
                    f"Could not fetch spaCy's {_NAME} from conda-forge ({cause}). Install it with "
                    f"`python -m spacy download {_NAME}`, or name a copy with --spacy-model."
                ) from error
            pipeline = next(Path(scratch, "prefix").rglob("config.cfg")).parent
            with suppress(OSError):  # Another process got there first.
                pipeline.rename(target)
    return target


async def _fetch(scratch: Path) -> None:
    from rattler import Gateway
    from rattler.networking import Client
    from rattler.package_streaming import download_and_extract

    spec = f"spacy-model-{_NAME} {_SERIES}.*"
    gateway = Gateway(cache_dir=scratch / "index")
    [records] = await gateway.query(["conda-forge"], ["noarch"], [spec], recursive=False)
    newest = max(records, key=lambda record: (record.version, record.build_number))
    await download_and_extract(Client(), newest.url, scratch / "prefix", newest.sha256)
