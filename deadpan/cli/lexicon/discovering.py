"""The commands that look for new phrases."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from deadpan.cli.lexicon.opening import DATA_DIR, reviewing
from deadpan.cli.lexicon.showing import json_option, show_candidates, topics_option, wanted_topics
from deadpan.errors import DeadpanError
from deadpan.settings.discovery import Search
from deadpan.settings.reader import SecondReader
from deadpan.settings.reading import Reading

if TYPE_CHECKING:
    from deadpan.lexicon_updater.review.decisions import Review


@click.command()
@click.argument(
    "paths", nargs=-1, required=True, metavar="FILE|FOLDER|-...", type=click.Path(path_type=Path)
)
@click.option(
    "--earlier",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Older posts, so that what was already common in them does not count as new.",
)
@topics_option
@json_option
@click.option("--queue", is_flag=True, help="Also put the likely ones in the review queue.")
@reviewing(Search, Reading, SecondReader, changes=False)
def discover(
    review: "Review",
    paths: tuple[Path, ...],
    earlier: tuple[Path, ...],
    topics: tuple[str, ...],
    as_json: bool,
    queue: bool,
    search: Search,
    reading: Reading,
    second_reader: SecondReader,
) -> None:
    """Search archives for phrases that the lexicon lacks.

    \b
    Example:
        deadpan lexicon discover RC_2023-07.zst --topic death --queue
    """
    import time

    from deadpan.cli.documents import read_documents
    from deadpan.lexicon_updater import removals
    from deadpan.lexicon_updater.discovery import search as searching
    from deadpan.lexicon_updater.discovery.baseline import Baseline
    from deadpan.lexicon_updater.discovery.corpus import Corpus
    from deadpan.lexicon_updater.discovery.opinions import with_opinions, worth_review
    from deadpan.lexicon_updater.discovery.parsing import NO_PARSER, Parser
    from deadpan.lexicon_updater.review.database import set_state
    from deadpan.lexicon_updater.review.queueing import enqueue
    from deadpan.lexicon_updater.review.waiting import rejections
    from deadpan.reader.calls import Allowance, Caller

    # Made first, so that a wrong address or key does not cost a whole search.
    allowance = Allowance(second_reader.reader_budget)
    caller = Caller(second_reader, allowance) if second_reader.reader else None
    database, wanted = review.database, wanted_topics(review, topics)
    data_dir = click.get_current_context().meta[DATA_DIR]
    with database.reading() as db:
        rejected, followed = rejections(db), removals.positions(db)
    verdicts = database.verdicts_path() or data_dir / "verdicts.db"
    faults: list[DeadpanError] = []
    before = None
    if earlier:
        before = Baseline.count(Corpus(read_documents(earlier, reading, faults, verdicts)))
    documents = read_documents(paths, reading, faults, verdicts)
    found = searching.discover(
        documents, database.lexicon(), search, earlier=before, rejected=rejected
    )
    found = [candidate for candidate in found if wanted(candidate.topic)]
    if found and not Parser(search.spacy_model).is_ready:
        click.echo(NO_PARSER, err=True)
    if caller:
        found = with_opinions(found, database.lexicon(), search.queue_above, caller, {})
        if caller.is_out and caller.last_failure:
            faults.append(DeadpanError(f"The reader gave out: {caller.last_failure.reason}"))
    if queue:
        likely = worth_review(found, search.queue_above)
        with database.writing() as db:
            enqueue(database, db, likely, time.time(), search.candidates)
            set_state(db, **followed)
        click.echo(
            f"{len(likely)} of {len(found)} candidates are likely enough to queue.", err=True
        )
    show_candidates(found, as_json)
    if faults:
        raise faults[0]
    if not found:
        click.echo(
            f"No candidate in {len(documents):,} posts. A phrase needs {search.min_authors} "
            "authors and threads: --min-authors lowers that.",
            err=True,
        )


@click.command("fetch-parser")
def fetch_parser() -> None:
    """Download spaCy's en_core_web_sm from conda-forge, for Basilisk's patterns."""
    from deadpan.models.text.spacy_model import fetch_english

    click.echo(f"The parser is in {fetch_english()}.")
