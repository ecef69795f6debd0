"""Packs a large encoder's vectors for common words and phrases into the table of `distilled`."""

import io
import lzma
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.contexts import unit_rows
from deadpan.lexicon_updater.discovery.corpus import Corpus, text_keys
from deadpan.lexicon_updater.discovery.distilled import plainly
from deadpan.lexicon_updater.discovery.phrases import find_phrases
from deadpan.lexicon_updater.discovery.seeds import find_seeds
from deadpan.lexicon_updater.discovery.wordnet import load_wordnet
from deadpan.lexicon_updater.discovery.words import is_content
from deadpan.models.text.spans import load_span_encoder
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.weights import Floats

TEACHER = "sentence-transformers/all-mpnet-base-v2"
_WIDTH = 128
#: In standard deviations of the corrections, which then take under two bits each.
_STEP = 1.3
_PHRASES = 16_000
_BATCH = 128
#: The corrections hold no repeats to find, and a coder that looks for none does best.
_PACKING = [{"id": lzma.FILTER_LZMA2, "lc": 0, "pb": 0, "dict_size": 4096}]


def common_texts(corpora: Iterable[Corpus]) -> list[str]:
    """The words that have vectors, the phrases that most corpora have, and the listed meanings.

    Being in the lexicon earns a phrase no place, or a hidden one would be found too easily.
    """
    seen: Counter[str] = Counter()
    for corpus in corpora:
        phrases = find_phrases(corpus, find_seeds(corpus, Lexicon([]), []), [Baseline()], 2)
        for spellings, uses in zip(phrases.spellings, phrases.sample.counts(), strict=True):
            if " " in spellings[0]:
                in_wordnet = spellings[0] in load_wordnet().index
                seen[spellings[0]] += min(int(uses), 8) * (10 if in_wordnet else 1)
    words = filter(is_content, load_vectors().index)
    meanings = (entry.meaning for entry in Lexicon.builtin().entries)
    return sorted(set(map(plainly, [*words, *dict(seen.most_common(_PHRASES)), *meanings])))


def teach(texts: Sequence[str]) -> Floats:
    """The teacher's sentence embeddings."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    pieces = AutoTokenizer.from_pretrained(TEACHER)(list(texts))["input_ids"]
    model = AutoModel.from_pretrained(TEACHER, dtype=torch.bfloat16).eval()
    lengths = np.array([len(ids) for ids in pieces])
    vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
    with torch.inference_mode():
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, (len(rows) - 1) // _BATCH + 1):
                states = model(torch.tensor([pieces[row] for row in batch])).last_hidden_state
                vectors[batch] = states.float().mean(dim=1).numpy()
    return unit_rows(vectors)


def distil(texts: Sequence[str], taught: Floats, width: int = _WIDTH) -> bytes:
    """The table's file. `texts` must be written `plainly`."""
    keys, rows = np.unique(text_keys(texts), return_index=True)
    wanted = PCA(width, random_state=0).fit_transform(taught[rows])
    small = load_span_encoder().embed(texts[row] for row in rows)
    fitted = Ridge(alpha=0.3).fit(small, wanted)
    missed = wanted - fitted.predict(small)
    step = missed.std() * _STEP
    archive = io.BytesIO()
    np.savez(
        archive,
        gaps=np.diff(keys, prepend=np.uint32(0)),
        corrections=np.round(missed / step).astype(np.int8),
        step=step,
        weights=fitted.coef_.T.astype(np.float16),
        bias=fitted.intercept_,
    )
    return lzma.compress(archive.getvalue(), filters=_PACKING)
