"""Opens the data folder's lexicon for a command."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from deadpan.cli.options import with_settings
from deadpan.errors import DeadpanError, Unconfirmed
from deadpan.settings.daemon import Data
from deadpan.settings.scoring import LexiconFiles

#: Where `reviewing` leaves the data folder, which need not be where its lexicon is.
DATA_DIR = "deadpan.data_dir"


def reviewing(*groups: type, changes: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Hand a command the data folder's `review`. One that only looks creates no file."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @with_settings(*groups, Data, LexiconFiles)
        @functools.wraps(command)
        def opened(data: Data, lexicon_files: LexiconFiles, **values: Any) -> None:
            import tempfile

            from deadpan.lexicon_updater.review.database import FILE_NAME, LexiconDatabase
            from deadpan.lexicon_updater.review.decisions import Review
            from deadpan.lexicon_updater.review.schema import LEXICON
            from deadpan.store.existing import refuse_early_upgrade

            context, path = click.get_current_context(), data.data_dir / FILE_NAME
            context.meta[DATA_DIR] = data.data_dir
            refuse_early_upgrade(path, LEXICON)
            if path.exists() or changes or values.get("queue"):
                data.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            else:
                if data != Data() and not data.data_dir.is_dir():
                    raise DeadpanError(f"There is no folder {data.data_dir}. Check --data-dir.")
                path = Path(context.with_resource(tempfile.TemporaryDirectory()), FILE_NAME)
            if "words" in values:
                values["phrase"] = " ".join(values.pop("words"))
            try:
                command(Review(LexiconDatabase(path, lexicon_files.lexicon or None)), **values)
            except Unconfirmed as error:
                raise DeadpanError(f"{error} If you mean it, add --force.") from None

        return opened

    return decorate
