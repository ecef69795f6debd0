import asyncio

import pytest

from deadpan.errors import DeadpanError
from deadpan.models.text import spacy_model


def test_a_download_that_stalls_is_given_up_with_advice(monkeypatch, tmp_path):
    async def stall(_scratch):
        await asyncio.Event().wait()

    monkeypatch.setattr(spacy_model, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(spacy_model, "_NAME", "a_pipeline_that_is_not_installed")
    monkeypatch.setattr(spacy_model, "_fetch", stall)
    monkeypatch.setattr(spacy_model, "FETCH_SECONDS", 0.01)
    with pytest.raises(DeadpanError, match=r"not done in 0.01 seconds.*--spacy-model"):
        spacy_model.fetch_english()
    assert list(tmp_path.iterdir()) == []


def test_a_missing_pipeline_is_not_downloaded_unasked(monkeypatch, tmp_path):
    monkeypatch.setattr(spacy_model, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(spacy_model, "_NAME", "a_pipeline_that_is_not_installed")
    monkeypatch.delattr(spacy_model, "_fetch")
    with pytest.raises(DeadpanError, match="fetch-parser"):
        spacy_model.load_english()
