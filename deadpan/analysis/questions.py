"""A researcher's questions of a verdict database: `deadpan.sample`, `estimate` and the rest.

Each takes a database or its folder. `since`, `until`, `community`, `source` and `track` narrow the
posts, as the commands' flags do. Mistakes raise `DeadpanError`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deadpan.analysis import comparing, estimates, samples, sheets
from deadpan.analysis.comparison import Comparison
from deadpan.analysis.estimates import Estimate
from deadpan.analysis.phrase_history import PhraseHistory
from deadpan.analysis.phrase_tracing import trace
from deadpan.analysis.posts import Posts
from deadpan.analysis.samples import Sample
from deadpan.analysis.scope import Scope, as_names, check_grouping
from deadpan.analysis.subjects import Subjects
from deadpan.errors import DeadpanError
from deadpan.paths import as_paths
from deadpan.store import Store
from deadpan.store.existing import database_at, open_existing

Place = Path | str


def sample(
    database: Place,
    size: int = 400,
    *,
    seed: int = 0,
    by: str | None = None,
    output: Place | None = None,
    **scope: Any,
) -> Sample:
    """Draw posts to be labelled blind, and write them to the CSV file `output`, if it is named.

    With `by`, each community, source or period gets about the same share of the sample.
    """
    path = None if output is None else Path(output)
    if path and path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DeadpanError(f"A sample is written as CSV. Name it {path.with_suffix('.csv')}.")
    if path and path.exists() and not sheets.is_blank(path):
        raise DeadpanError(f"{path} exists, and may hold labels. Choose another name.")
    with for_writing(database) as store:
        drawn = samples.draw(store, Scope.of(**scope), size, seed, by)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sheets.as_sheet(drawn, samples.passages(store, drawn.items)))
    return drawn


def estimate(
    database: Place,
    labels: Place | Iterable[Place] = (),
    *,
    by: str | None = None,
    sample: int | None = None,
) -> Estimate:
    """The rate of sarcasm, from a sample's labels: those in the files, the page's and a reader's.

    The files' labels are stored in place of any that came from files before.
    """
    if by:
        check_grouping(by)
    with labelled(database, labels, sample) as (_, drawn, given):
        return estimates.estimate(drawn, given, by)


def compare(
    database: Place,
    by: str | None = None,
    groups: str | Iterable[str] = (),
    *,
    periods: Iterable[str] = (),
    **scope: Any,
) -> Comparison:
    """Compare `groups` of the kind `by`, or `periods` such as "2021-01..2021-06", with the first.

    Without `groups`, the largest are compared.
    """
    with for_reading(database) as store:
        posts = Posts.read(store, Scope.of(**scope))
        chosen = comparing.choose_groups(posts, by, as_names(groups), as_names(periods))
        return comparing.compare(posts, posts.tags(store), *chosen)


def subjects(
    database: Place,
    of: str = "sarcasm",
    *,
    limit: int = 10,
    spikes: str | Iterable[str] = (),
    **scope: Any,
) -> Subjects:
    """What draws more sarcasm, dysphemism or euphemism than its share, and what is behind spikes.

    `spikes` names periods to explain. Without it, the largest are found.
    """
    from deadpan.analysis.finding import Finder

    with for_reading(database) as store:
        return Finder(store, Posts.read(store, Scope.of(**scope)), of).find(limit, as_names(spikes))


def phrases(
    database: Place,
    phrase: str | Iterable[str] = (),
    *,
    topic: str | Iterable[str] = (),
    earlier: str | None = None,
    later: str | None = None,
    every: str | None = None,
    limit: int = 15,
    **scope: Any,
) -> PhraseHistory:
    """Which phrases rose or faded from the `earlier` period to the `later`, and their series."""
    with for_reading(database) as store:
        store.query("BEGIN")
        chosen = as_names(phrase), as_names(topic)
        return trace(store, Scope.of(**scope), *chosen, earlier, later, every, limit)


def for_reading(database: Place) -> Store:
    """Open a database, or the one in a daemon's folder."""
    return open_existing(database_at(database), read_only=True)


def for_writing(database: Place) -> Store:
    """Open a database that must exist already."""
    return open_existing(database_at(database), read_only=False)


@contextmanager
def labelled(
    database: Place, files: Place | Iterable[Place], number: int | None
) -> Iterator[tuple[Store, Sample, dict[samples.Labeller, samples.Labels]]]:
    """A sample with all its labels. The files' are stored only if the block succeeds."""
    paths = as_paths(files)
    with for_writing(database) if paths else for_reading(database) as store:
        if not paths:
            drawn = samples.load(store, number)
            yield store, drawn, samples.labels_of(store, drawn.number)
            return
        drawn, fresh = sheets.read_sheets(store, paths, number)
        stored = samples.labels_of(store, drawn.number)
        others = {who: given for who, given in stored.items() if who.via != "file"}
        yield store, drawn, dict(sorted((others | fresh).items()))
        with store.transaction() as db:
            db.execute(
                "DELETE FROM sample_labels WHERE sample = ? AND via = 'file'", [drawn.number]
            )
            samples.add_labels(store, drawn.number, fresh)
