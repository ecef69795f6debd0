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
from deadpan.lexicon_updater.discovery.distilled import Table, phrase_inputs, plainly
from deadpan.lexicon_updater.discovery.phrases import find_phrases
from deadpan.lexicon_updater.discovery.seeds import find_seeds
from deadpan.lexicon_updater.discovery.wordnet import load_wordnet
from deadpan.lexicon_updater.discovery.words import is_content
from deadpan.models.text.spans import load_span_encoder
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.weights import Floats

TEACHER = "sentence-transformers/sentence-t5-base"
_WIDTH = 128
#: In standard deviations of the corrections, which then take under two bits each.
_STEP = 1.2
_PHRASES = 26_000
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
    from transformers import AutoTokenizer, T5EncoderModel

    pieces = AutoTokenizer.from_pretrained(TEACHER)(list(texts))["input_ids"]
    model = T5EncoderModel.from_pretrained(TEACHER, dtype=torch.bfloat16)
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
    """The tables' file. `texts` must be written `plainly`, and hold both words and phrases."""
    _, rows = np.unique(text_keys(texts), return_index=True)
    wanted = PCA(width, random_state=0).fit_transform(taught[rows])
    # Half-way to whitening, so that the few largest directions do not decide every likeness.
    wanted /= np.sqrt(wanted.std(axis=0))
    wanted /= np.linalg.norm(wanted, axis=1).mean()
    ordered = np.array(texts)[rows]
    is_phrase = np.char.count(ordered, " ") > 0
    words, phrases = ordered[~is_phrase].tolist(), ordered[is_phrase].tolist()
    by_word = _fit_table(words, load_span_encoder().embed(words), wanted[~is_phrase])
    by_phrase = _fit_table(phrases, phrase_inputs(phrases, by_word), wanted[is_phrase])
    arrays = {
        f"{kind} {name}": array
        for kind, table in (("word", by_word), ("phrase", by_phrase))
        for name, array in vars(table).items()
    }
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return lzma.compress(archive.getvalue(), filters=_PACKING)


def _fit_table(texts: Sequence[str], inputs: Floats, wanted: Floats) -> Table:
    fitted = Ridge(alpha=0.3).fit(inputs, wanted)
    missed = wanted - fitted.predict(inputs)
    step = missed.std() * _STEP
    corrections = np.round(missed / step).astype(np.int8)
    weights = fitted.coef_.T.astype(np.float16)
    return Table(weights, fitted.intercept_, text_keys(texts), corrections, step)
