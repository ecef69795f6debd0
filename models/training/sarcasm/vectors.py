"""Word vectors for the recurrent members, in place of GloVe, Emoji2Vec and the Chirps model."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import nn

from deadpan.models.sarcasm.batch import Floats
from deadpan.models.sarcasm.networks import RESERVED_WORDS, VOCABULARY_FILE, read_vocabulary
from deadpan.models.text.preparation import spell_out
from deadpan.models.training.sarcasm.transformer import Transformer, load_tokenizer

VECTORS_FILE = "vectors.npy"
WORD_WIDTH, HASHTAG_WIDTH = 48, 16
_HASHTAGS, _EPOCHS, _BATCH = 500, 3, 256


def write_vectors(texts: Sequence[str], size: int, encoder: str, folder: Path) -> None:
    """Write the commonest words, and for each its word or emoji vector, then its hashtag vector."""
    posts = [text.lower().split() for text in dict.fromkeys(texts)]
    counts = Counter(word for post in posts for word in post)
    words = [*RESERVED_WORDS, *[word for word, count in counts.most_common(size) if count > 1]]
    (folder / VOCABULARY_FILE).write_text("\n".join([*words, ""]), encoding="utf-8")
    parts = _from_encoder(words, encoder), _from_hashtags(posts, read_vocabulary(folder))
    vectors = np.hstack([0.3 * part / (part.std() or 1) for part in parts]).astype(np.float32)
    vectors[0] = 0
    np.save(folder / VECTORS_FILE, vectors)


def _from_encoder(words: list[str], encoder: str) -> Floats:
    """The mean embedding of a word's pieces, or of an emoji's Unicode name, made narrow."""
    table = Transformer(encoder).model.get_input_embeddings().weight.detach().numpy()
    spelt = [f" {spell_out(word)}" for word in words]
    pieces = load_tokenizer(encoder).encode_batch(spelt, add_special_tokens=False)
    wide = np.array([table[each.ids or [0]].mean(axis=0) for each in pieces])
    narrow = PCA(min(WORD_WIDTH, *wide.shape), random_state=0).fit_transform(wide)
    return np.pad(narrow, [(0, 0), (0, WORD_WIDTH - narrow.shape[1])])


def _from_hashtags(posts: list[list[str]], vocabulary: dict[str, int]) -> Floats:
    """The word vectors of a small model that predicts a post's hashtags from its other words."""
    tagged = [(post, tag) for post in posts for mark, tag in pairwise(post) if mark == "#"]
    common = Counter(tag for _, tag in tagged).most_common(_HASHTAGS)
    classes = {tag: number for number, (tag, _) in enumerate(common)}
    pairs = [
        (torch.tensor([vocabulary.get(word, 1) for word in post if word != tag]), classes[tag])
        for post, tag in tagged
        if tag in classes and tag != "#"
    ]
    if len(classes) < 2:
        return np.zeros((len(vocabulary), HASHTAG_WIDTH))
    torch.manual_seed(0)
    bag = nn.EmbeddingBag(len(vocabulary), HASHTAG_WIDTH, padding_idx=0)
    nn.init.zeros_(bag.weight)
    model = nn.Sequential(bag, nn.Linear(HASHTAG_WIDTH, len(classes)))
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(_EPOCHS):
        for chosen in torch.split(torch.randperm(len(pairs)), _BATCH):
            rows, tags = zip(*[pairs[at] for at in chosen.tolist()], strict=True)
            logits = model(nn.utils.rnn.pad_sequence(list(rows), batch_first=True))
            torch.autograd.backward(nn.functional.cross_entropy(logits, torch.tensor(tags)))
            optimiser.step()
            optimiser.zero_grad()
    return bag.weight.detach().numpy()
