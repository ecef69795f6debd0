import gzip
import json

import pytest

from tests.training.samples import ROWS


@pytest.fixture(scope="session", autouse=True)
def with_a_parser(english):
    pass


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "labels.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    (tmp_path / "rows.gz").write_bytes(gzip.compress(path.read_bytes()))
    return path


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A tiny, untrained BERT."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words += sorted({word for row in ROWS for word in row["response"].split()})
    (folder / "vocab.txt").write_text("\n".join(words))
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=2, **sizes)).save_pretrained(
        folder
    )
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    return str(folder)
