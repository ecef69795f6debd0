"""Settings that decide what a verdict says."""

from dataclasses import dataclass
from pathlib import Path

from deadpan.settings.declare import setting

SHIPPED_NAMES = ("default", "fast")


@dataclass(frozen=True)
class ModelChoice:
    """The sarcasm model."""

    model: str = setting(
        "default",
        "The sarcasm model: default, fast or a model folder.",
        metavar="NAME|FOLDER",
        path_unless=SHIPPED_NAMES,
    )


@dataclass(frozen=True)
class LexiconFiles:
    """The user's own x-phemisms."""

    lexicon: tuple[Path, ...] = setting(
        (), "A file of x-phemisms that extends or overrides the built-in lexicon.", metavar="FILE"
    )


@dataclass(frozen=True)
class Scoring(LexiconFiles, ModelChoice):
    """The model, the lexicon and the key that hides authors."""

    author_key: str | None = setting(
        None, "The key that hashes authors. Without it, one is made and kept.", secret=True
    )
