"""Settings for finding new x-phemisms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from deadpan.models.tone import METHODS
from deadpan.settings.declare import setting

ToneMethod = Literal[METHODS]  # type: ignore[valid-type]


@dataclass(frozen=True)
class Search:
    """How candidates are found and ranked, by the daemon and by `lexicon discover` alike."""

    ranking: Literal["combined", "basilisk"] = setting(
        "combined", "How new phrases are ranked: on all the evidence, or by plain Basilisk."
    )
    candidates: int = setting(20, "Most new phrases to propose per topic.", minimum=1, maximum=1000)
    min_authors: int = setting(
        4, "Authors and threads that must use a phrase before it is proposed.", minimum=1
    )
    queue_above: float = setting(
        0.6,
        "Queue for review only candidates at least this likely to be right.",
        minimum=0,
        maximum=1,
    )
    tone_method: ToneMethod = setting(
        "learned", "How a new phrase's tone is rated: Deadpan's way, or one of the paper's."
    )
    tone_lexicon: tuple[Path, ...] = setting(
        (), "Your copy of an NRC lexicon, for the paper's tone methods.", metavar="FILE"
    )
    spacy_model: Path | None = setting(
        None, "A spaCy pipeline to parse with, in place of en_core_web_sm.", metavar="FOLDER"
    )


@dataclass(frozen=True)
class Discovery(Search):
    """The periodic worker's schedule, and how much it keeps."""

    discovery_minutes: float = setting(60.0, "Minutes between discovery cycles.", minimum=0.001)
    accept_above: float | None = setting(
        None, "Accept, without review, candidates that score this or more.", minimum=0, maximum=1
    )
    corpus_posts: int = setting(
        150_000, "Most posts that discovery keeps to search.", minimum=1, maximum=1_000_000
    )
    corpus_days: float = setting(
        30.0, "Days that discovery keeps a post's text after storing it.", minimum=0
    )
    trend_days: int = setting(400, "Days of per-phrase counts kept for trends.", minimum=2)
