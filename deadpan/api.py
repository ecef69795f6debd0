"""Deadpan from Python."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec

from deadpan.context import link
from deadpan.engine import Engine, exchange_of
from deadpan.errors import DeadpanError
from deadpan.models.rates import Estimate
from deadpan.paths import PathLike, as_paths
from deadpan.reader.grading import Grader, prior_text
from deadpan.records import Conversation, Verdict
from deadpan.settings.reader import SecondReader
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import Scoring
from deadpan.streams.formats.texts import conversation_of, post_of, strings
from deadpan.tracks.matching import Tracks

__all__ = ["Analyzer", "Verdict", "as_dict", "replay"]

_BATCH = 256


class Analyzer:
    """Scores texts and conversations as the daemon does. Load one and keep it.

    `model` is `default`, `fast` or a model folder. `lexicon` names files that extend or override
    the built-in x-phemisms. `reader` is a second reader's address, and further keywords are its
    settings, such as `reader_model` and `reader_budget`. That budget is for the analyzer's life.
    """

    def __init__(
        self,
        model: PathLike = "default",
        lexicon: PathLike | Iterable[PathLike] = (),
        *,
        reader: str | None = None,
        **reader_settings: Any,
    ) -> None:
        self.grader = _grader(reader=reader, **reader_settings)
        self.engine = Engine.load(Scoring(os.fspath(model), as_paths(lexicon)))

    def score(
        self, text: str, context: str | Sequence[str] = (), source: str | None = None
    ) -> Verdict:
        """Score one post. `context` holds the turns before it, oldest first."""
        return self.score_many([text], [context], source)[0]

    def score_many(
        self,
        texts: Iterable[str],
        contexts: Iterable[str | Sequence[str]] | None = None,
        source: str | None = None,
    ) -> list[Verdict]:
        """Score separate posts, each with its own context if `contexts` is given."""
        texts = strings(texts)
        priors = [()] * len(texts) if contexts is None else list(contexts)
        if len(priors) != len(texts):
            raise ValueError(f"{len(texts)} texts need as many contexts, not {len(priors)}.")
        return self._judge(
            conversation_of(text, prior, source, number)
            for number, (text, prior) in enumerate(zip(texts, priors, strict=True))
        )

    def score_conversation(self, turns: Iterable[str], source: str | None = None) -> list[Verdict]:
        """Score every turn of a conversation in which each replies to the one before."""
        posts = [
            post_of(number, text, source, parent_id=str(number - 1) if number else None)
            for number, text in enumerate(strings(turns))
        ]
        return self._judge(iter(link(posts, lambda _: None)[0]))

    def sarcasm_rate(self, verdicts: Iterable[Verdict]) -> Estimate:
        """The share of this model's scored posts that are sarcastic, corrected for its errors."""
        calibration = self.engine.model.calibration
        scored = [(each.source, each.sarcasm.score) for each in verdicts if each.sarcasm]
        found = Counter(source for source, score in scored if score >= calibration.threshold)
        return calibration.estimate(found, len(scored))

    def _judge(self, conversations: Iterator[Conversation]) -> list[Verdict]:
        verdicts = []
        parents = []
        while batch := list(islice(conversations, _BATCH)):
            verdicts += self.engine.judge(batch)
            parents += [prior_text(exchange_of(each)) for each in batch]
        if self.grader is None:
            return verdicts
        missed = self.grader.missed
        verdicts = self.grader.regrade(verdicts, parents)
        if self.grader.missed > missed and (problem := self.grader.problem()):
            warnings.warn(problem, stacklevel=3)
        return verdicts


def replay(
    paths: PathLike | Iterable[PathLike],
    *,
    model: PathLike = "default",
    lexicon: PathLike | Iterable[PathLike] = (),
    workers: int = 1,
    keep_deleted: bool = False,
    tracks: Mapping[str, str] | None = None,
    **reading: Any,
) -> Iterator[Verdict]:
    """Yield the verdicts that `deadpan replay` would print for these files and folders.

    `tracks` are queries by name, as for `--track`.
    Further keywords are the reading flags, such as `encoding="cp1252"` or `text_column="Body"`,
    and a second reader's settings as for `Analyzer`.
    Rejected records are summed up in a warning at the end. `DeadpanError` for a file that is cut
    off or unrecognised comes after everything that could be read.
    """
    from deadpan.streams.replay.scoring import replay_verdicts
    from deadpan.streams.sources.account import Account

    # Any other word would be read as month-first.
    if (order := reading.get("date_order")) not in (None, "day-first", "month-first"):
        raise DeadpanError(f'date_order is "day-first" or "month-first", not {order!r}.')
    account = Account()
    named = [name for name in reading if name.startswith("reader")]
    grader = _grader(**{name: reading.pop(name) for name in named})
    scoring = Scoring(os.fspath(model), as_paths(lexicon), os.environ.get("DEADPAN_AUTHOR_KEY"))
    yield from replay_verdicts(
        as_paths(paths),
        scoring,
        Reading(**reading),
        account=account,
        workers=workers,
        keep_deleted=keep_deleted,
        grader=grader,
        tracks=Tracks(tracks),
    )
    if grader and (problem := grader.problem()):
        warnings.warn(problem, stacklevel=2)
    if account.rejected or account.warnings:
        warnings.warn(account.summary(), stacklevel=2)


def as_dict(verdict: Verdict) -> dict[str, Any]:
    """A verdict as the plain data of its JSON form."""
    plain: dict[str, Any] = msgspec.to_builtins(verdict)
    return plain


def _grader(**given: Any) -> Grader | None:
    settings = SecondReader(**{"reader_key": os.environ.get("DEADPAN_READER_KEY"), **given})
    return Grader(settings) if settings.reader else None
