"""Fits a finished model to ordinary streams, which differ from the sets it learned from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deadpan.models.sarcasm.batch import log_odds
from deadpan.models.sarcasm.model import SarcasmModel
from deadpan.records import Exchange


def damp_replies(folder: Path, replies: Sequence[Exchange], false_alarm_rate: float) -> None:
    """Lower the high scores of tweet replies until these ordinary ones keep to the rate."""
    model = SarcasmModel(folder)
    scores = [sarcasm.score for sarcasm, _ in model.judge(replies)]
    limits = np.array([model.calibration.threshold, np.quantile(scores, 1 - false_alarm_rate)])
    wanted, found = log_odds(limits).tolist()
    if 0 < wanted < found:
        replace(model.manifest, reply_damping=round(1 - wanted / found, 3)).save(folder)


def measure_false_alarms(folder: Path, posts: Sequence[Exchange]) -> None:
    """Record the share of these ordinary posts that the model flags."""
    model = SarcasmModel(folder)
    rate = sum(sarcasm.flagged for sarcasm, _ in model.judge(posts)) / len(posts)
    replace(model.calibration, false_positive_rate=rate, negatives=len(posts)).save(folder)
