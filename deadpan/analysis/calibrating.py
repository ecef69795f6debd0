"""A labelled sample as `calibrate` needs it: each post with its weight."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from deadpan.analysis import design, samples, sheets
from deadpan.analysis.estimates import Labelled, TooFewLabels, deciding
from deadpan.analysis.samples import Labeller, Labels, Sample
from deadpan.engine import exchange_of
from deadpan.errors import DeadpanError
from deadpan.records import Exchange
from deadpan.store import Store, rescoring


def sampled_database(files: Sequence[Path], labels: Path | None, db: Path | None) -> Path | None:
    """The database, if the labels are a sample's. Read as a plain file, they would mislead."""
    if database := next(filter(_is_database, files), None):
        return database
    given = [*files, *filter(None, [labels])]
    if not (sheet := next(filter(sheets.is_sheet, given), None)):
        return None
    if db is None or not all(map(sheets.is_sheet, files)):
        raise DeadpanError(
            f"{sheet} is a stratified sample, whose weights are in the database that it was drawn "
            f"from. Run: deadpan calibrate DATABASE --labels {sheet}"
        )
    return db


def weighted_examples(
    store: Store, sample: Sample, labels: Mapping[Labeller, Labels]
) -> tuple[list[Exchange], list[bool], list[float]]:
    """The posts that still have their text, and a label that is not a tie."""
    passages = samples.passages(store, sample.items)
    voted = Labelled.by(sample, deciding(sample, labels))
    usable = np.array([item.item in passages for item in sample.items]) & (voted.labels != 0.5)
    posts = voted._replace(labels=np.where(usable, voted.labels, np.nan))
    if lack := posts.lack():
        raise TooFewLabels(f"Sample {sample.number}, of the posts that still have text: {lack}")
    places = np.flatnonzero(posts.known)
    weights = design.weights_of(np.array(sample.design.populations), posts.strata[places])
    query = "SELECT seq, skips_parent FROM verdicts WHERE id = ? AND source = ?"
    stored = [
        rescoring.Stored(seq, verdict, skips_parent)
        for verdict in (passages[sample.items[n].item].verdict for n in places)
        for seq, skips_parent in store.query(query, (verdict.id, verdict.source))
    ]
    exchanges = list(map(exchange_of, rescoring.conversations(store, stored)))
    return exchanges, (posts.labels[places] == 1).tolist(), weights.tolist()


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
