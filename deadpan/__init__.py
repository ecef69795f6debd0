"""Deadpan monitors social media for what is not said straight."""

from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError

if TYPE_CHECKING:
    from deadpan.analysis.questions import compare, estimate, phrases, sample, subjects
    from deadpan.api import Analyzer, as_dict, replay
    from deadpan.database_api import export, rescore, serve, table
    from deadpan.records import Verdict

__all__ = [
    "Analyzer",
    "DeadpanError",
    "Verdict",
    "as_dict",
    "compare",
    "estimate",
    "export",
    "phrases",
    "replay",
    "rescore",
    "sample",
    "serve",
    "subjects",
    "table",
]


def __getattr__(name: str) -> object:
    """Load the models' libraries on first use, so that the command line starts without them."""
    if name not in __all__:
        raise AttributeError(f"module 'deadpan' has no attribute {name!r}")
    if name in ("compare", "estimate", "phrases", "sample", "subjects"):
        from deadpan.analysis import questions

        return getattr(questions, name)
    if name in ("export", "rescore", "serve", "table"):
        from deadpan import database_api

        return getattr(database_api, name)
    from deadpan import api

    return getattr(api, name)
