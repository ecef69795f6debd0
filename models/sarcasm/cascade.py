"""The stages of a model folder, run in turn, each on the posts that those before left open."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from deadpan.models.sarcasm import adapter, first_stage, format1
from deadpan.models.sarcasm.batch import Batch, Floats, log_odds
from deadpan.models.sarcasm.features import side_inputs
from deadpan.models.sarcasm.manifest import Manifest


class Outcome(NamedTuple):
    """What the cascade makes of a batch."""

    #: Probabilities at even odds.
    scores: Floats
    #: Each member's log-odds, and NaN for the posts that it did not read.
    logits: dict[str, Floats]
    #: The logits of sentiment, if the model learned them. A stage is averaged with those before.
    sentiment: Floats | None


class Cascade:
    """A post's outcome never depends on the others in its batch."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._manifest = manifest
        self._first = (
            format1.LinearFirstStage(folder)
            if manifest.format == 1
            else first_stage.FirstStage(folder, manifest.reading.by_source)
        )
        self._adapter = adapter.load(folder) if manifest.adapted else None
        self._later = []
        for stage in manifest.stages:
            # Only now, since ONNX Runtime is slow to import and the fast model has no use for it.
            from deadpan.models.sarcasm.members import READERS

            self._later.append((stage, READERS[stage.kind](folder, manifest.reading, stage.window)))

    def read(self, batch: Batch, every_member: bool = False) -> Outcome:
        """`every_member` has each stage read the settled posts too, which changes only `logits`."""
        manifest = self._manifest
        batch, (logits, sentiment) = self._first.read(batch)
        scores = manifest.first_stage.probabilities(
            logits[first_stage.NAME][:, None], batch.settings()
        )
        shown = log_odds(scores)
        unsettled = np.ones(batch.size, np.bool_)
        for stage, reader in self._later:
            unsettled &= stage.reads(scores)
            rows = np.flatnonzero(unsettled | every_member)
            if not len(rows):
                break
            chosen = batch.take(rows)
            opinions = reader.read(chosen)
            for name, column in opinions.logits.items():
                logits[name] = np.full(batch.size, np.nan)
                logits[name][rows] = column
            side = side_inputs(chosen, manifest.reading.exact)
            inputs = np.column_stack([*[logits[name][rows] for name in stage.members], side])
            scores[unsettled] = stage.stacker.probabilities(inputs, chosen.settings())[
                unsettled[rows]
            ]
            if sentiment is not None and opinions.sentiment is not None:
                both = sentiment[unsettled], opinions.sentiment[unsettled[rows]]
                sentiment[unsettled] = np.mean(both, axis=0)
        if manifest.reply_damping:
            scores = format1.damped(scores, batch, manifest.reply_damping)
        if self._adapter:
            scores = adapter.adapted(scores, batch, self._adapter)
        logits[first_stage.NAME] = shown
        return Outcome(scores, logits, sentiment if manifest.sentiment else None)
