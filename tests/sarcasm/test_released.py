"""`released/` holds a tiny model folder of format 1 and its verdicts, written by Deadpan 0.1.0."""

import json
from pathlib import Path

import pytest
from msgspec import to_builtins

from deadpan.models.sarcasm import load_model
from deadpan.records import Exchange

RELEASED = Path(__file__).parent / "released"


def test_a_folder_of_format_1_scores_as_it_did():
    expected = list(map(json.loads, (RELEASED / "verdicts.jsonl").read_text().splitlines()))
    model = load_model(str(RELEASED / "model"))
    found = model.judge([Exchange(*each["exchange"]) for each in expected])
    for (sarcasm, polarity), each in zip(found, expected, strict=True):
        assert sarcasm.score == pytest.approx(each["sarcasm"]["score"], abs=0.002)
        assert sarcasm.members == pytest.approx(each["sarcasm"]["members"], abs=0.002)
        assert (sarcasm.flagged, to_builtins(polarity)) == (
            each["sarcasm"]["flagged"],
            each["polarity"],
        )
