"""Trains the SVM, on the sparse features that serving computes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

from deadpan.models.sarcasm import svm
from deadpan.models.sarcasm.batch import SETTINGS, Batch, Floats
from deadpan.models.sarcasm.ngrams import LinearModel, View, featurise
from deadpan.models.training.sarcasm.recipe import Linear

_CHUNK = 4096
#: How freely a setting's weights may leave the shared ones (Daumé 2007).
_OWN_SCALE = 0.7
#: About what turns a squared-hinge margin into log-odds. The stacker makes it exact.
_MARGIN_SCALE = 2.5


def train_svm(
    settings: Linear,
    batch: Batch,
    labels: Floats,
    weights: Floats,
    shaper: svm.Shaper,
    folder: Path,
) -> None:
    """Write the SVM into `folder`."""
    matrix = sum(matrices_of(svm.views(batch.responses, shaper(batch.responses)), settings.bits))
    classifier = LinearSVC(C=settings.cost, dual=True, tol=0.1, random_state=0)
    table = _by_setting(classifier, matrix, batch.settings(), labels, weights)
    table *= _MARGIN_SCALE
    LinearModel.quantised(table[:-1], table[-1]).save(folder / svm.FILE_NAME)


def write_shapes(texts: Sequence[str], folder: Path) -> None:
    """Distil spaCy's tagger into a table of each word's commonest shape."""
    counts = Counter[tuple[str, str]]()
    for text, shapes in zip(texts, svm.tagged_shapes(texts), strict=True):
        counts.update(zip(text.lower().split(), shapes.split(), strict=True))
    table = {word: shape for (word, shape), _ in reversed(counts.most_common())}
    table = {word: shape for word, shape in table.items() if shape != svm.UNKNOWN_SHAPE}
    (folder / svm.SHAPES_FILE).write_bytes(msgspec.json.encode(table, order="sorted"))


def matrices_of(views: Sequence[View], bits: int) -> list[Any]:
    """The features that serving computes, a sparse matrix for each view."""
    matrices = []
    for salt, view in enumerate(views):
        blocks = []
        for start in range(0, len(view.texts), _CHUNK):
            texts = view.texts[start : start + _CHUNK]
            rows, buckets, values = featurise(view._replace(texts=texts), salt, bits)
            blocks.append(sparse.csr_matrix((values, (rows, buckets)), (len(texts), 2**bits)))
        matrices.append(sparse.vstack(blocks, format="csr"))
    return matrices


def _by_setting(
    classifier: Any, matrix: Any, settings: Floats, labels: Floats, weights: Floats
) -> Floats:
    """Fit shared weights plus each setting's own. Returns a column a setting, the bias last."""
    matrix = sparse.hstack([matrix, sparse.csr_matrix(np.ones((len(labels), 1)))], format="csr")
    own = [sparse.diags(_OWN_SCALE * column, format="csr") @ matrix for column in settings.T]
    classifier.set_params(fit_intercept=False)
    classifier.fit(sparse.hstack([matrix, *own], format="csr"), labels, sample_weight=weights)
    fitted = classifier.coef_.reshape(1 + len(SETTINGS), -1)
    table: Floats = (fitted[0] + _OWN_SCALE * fitted[1:]).T
    return table
