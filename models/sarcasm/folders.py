"""Model folders that appear only once they are whole."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafted(output: Path, files: Iterable[Path]) -> Iterator[Path]:
    """A folder with copies of `files`, which becomes `output` when the block ends well."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        for path in files:
            shutil.copyfile(path, draft / path.name)
        yield draft
        draft.replace(output)
