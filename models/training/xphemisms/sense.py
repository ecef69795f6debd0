"""Trains the tagger: `python -m deadpan.models.training.xphemisms.sense DATA THREADS`.

THREADS is what `deadpan replay` prints for the threads in DATA. The reader and a first regression
learn from the labelled uses. Together they are better than either, so they act as the teacher of
the regression that ships, by labelling many more uses.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from deadpan.models.text.vectors import load_vectors
from deadpan.models.training.xphemisms.data import read_texts
from deadpan.models.training.xphemisms.regression import Case, fit
from deadpan.models.training.xphemisms.uses import (
    Labelled,
    Use,
    bare,
    draw_unlabelled,
    find_uses,
    read_labelled,
)
from deadpan.models.xphemisms.evidence import Evidence, EvidenceGatherer
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.reading import READER_FILE, CloseReader, reading_row
from deadpan.models.xphemisms.sense import SENSE_FILE, SenseModel
from deadpan.models.xphemisms.tagger import together
from deadpan.models.xphemisms.weights import Arrays, save_arrays

#: What a label counts for in the regression, beside one of the teacher's.
LABEL_WEIGHT = 2.0
#: Each entry's first few uses stand for a bare one's: a new phrase is a rare one, not like "die".
TYPICAL_USES = 12
#: How often the reader sees a label of FigLang's, and one of the project's own.
PUBLIC_PASSES, OWN_PASSES = 3.0, 2.0


def train_sense(labelled: Labelled, taught: Sequence[Use], lexicon: Lexicon) -> Arrays:
    """The model of the cheap evidence, for entries with their rules and without them."""
    informed = EvidenceGatherer(lexicon.entries, load_vectors())
    uninformed = EvidenceGatherer(map(bare, lexicon.entries), load_vectors())
    uses = labelled.public + labelled.own
    return fit(
        [
            *_cases(uses, informed, LABEL_WEIGHT),
            *_cases(taught, informed),
            *_cases(map(_stripped, [*uses, *_typical(taught)]), uninformed),
        ]
    )


def train_reader(labelled: Labelled) -> bytes:
    """The close reader's patch."""
    # Only this needs the `train` extra.
    from deadpan.models.training.xphemisms.network import fine_tune
    from deadpan.models.training.xphemisms.reader import export_reader

    uses = labelled.public + labelled.own
    passes = [PUBLIC_PASSES] * len(labelled.public) + [OWN_PASSES] * len(labelled.own)
    rows = [reading_row(use.span, use.match.entry) for use in uses]
    return export_reader(fine_tune(rows, [use.label for use in uses], passes), rows)


def teach(
    labelled: Labelled, unlabelled: Iterable[Use], lexicon: Lexicon, reader: CloseReader
) -> list[Use]:
    """The uses, as the reader and a regression that learned only from `labelled` judge them."""
    model = SenseModel(train_sense(labelled, [], lexicon))
    gatherer = EvidenceGatherer(lexicon.entries, load_vectors())
    taught = []
    for use in unlabelled:
        evidence, entry = gatherer.examine(use.tokens, use.match), use.match.entry
        label = model.confidence(evidence)
        if isinstance(evidence, Evidence):
            label = together(entry, label, *reader.read([(use.span, entry)]))
        taught.append(use._replace(label=label))
    return taught


def train(data: Path, threads: Path, lexicon: Lexicon) -> tuple[Arrays, bytes]:
    """The regression, and the reader's patch."""
    texts = read_texts(data, threads)
    labelled, aside = read_labelled(data, texts, lexicon)
    patch = train_reader(labelled)
    drawn = draw_unlabelled(texts, chain(*labelled, *aside), lexicon)
    taught = teach(labelled, find_uses(drawn, lexicon), lexicon, CloseReader(patch))
    return train_sense(labelled, taught, lexicon), patch


def _typical(uses: Iterable[Use]) -> Iterator[Use]:
    counts: Counter[Entry] = Counter()
    for use in uses:
        counts[use.match.entry] += 1
        if counts[use.match.entry] <= TYPICAL_USES:
            yield use


def _stripped(use: Use) -> Use:
    return use._replace(match=use.match._replace(entry=bare(use.match.entry)))


def _cases(uses: Iterable[Use], gatherer: EvidenceGatherer, weight: float = 1.0) -> Iterator[Case]:
    for tokens, match, label in uses:
        if isinstance(evidence := gatherer.examine(tokens, match), Evidence):
            yield Case(evidence, label, weight)


def main(data: Path, threads: Path) -> None:
    """Replace the shipped models."""
    from deadpan.models.training.spans import pack

    arrays, patch = train(data, threads, Lexicon.builtin())
    save_arrays(SENSE_FILE, arrays)
    READER_FILE.write_bytes(pack(patch))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
