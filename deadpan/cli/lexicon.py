"""`deadpan lexicon`."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deadpan.cli.options import with_settings
from deadpan.errors import DeadpanError, Unconfirmed
from deadpan.settings.daemon import Data
from deadpan.settings.discovery import Search
from deadpan.settings.reader import SecondReader
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import LexiconFiles
from deadpan.terminal import printable

if TYPE_CHECKING:
    from deadpan.lexicon_updater.records import Candidate
    from deadpan.lexicon_updater.review.decisions import Review

_phrase = click.argument("words", nargs=-1, required=True, metavar="PHRASE")
_topic = click.option("--topic", help="Only under this topic.")
_topics = click.option(
    "--topic", "topics", multiple=True, help="Only under this topic. Repeatable."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
_force = click.option("--force", is_flag=True, help="Go on despite a warning of a likely slip.")
#: Where `_reviewing` leaves the data folder, which need not be where its lexicon is.
_DATA_DIR = "deadpan.data_dir"
_TONE = click.FloatRange(1, 5)
_TONE_HELP = "From 1 (harsh) to 5 (soft)."


@click.group()
def lexicon() -> None:
    """Find new x-phemisms, review them and edit the lexicon.

    A change is stored in --data-dir, and reaches a daemon that runs there within seconds.
    """


def _reviewing(
    *groups: type, changes: bool
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Hand a command the data folder's `review`. One that only looks creates no file."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @with_settings(*groups, Data, LexiconFiles)
        @functools.wraps(command)
        def opened(data: Data, lexicon_files: LexiconFiles, **values: Any) -> None:
            import tempfile

            from deadpan.lexicon_updater.review.database import FILE_NAME, LexiconDatabase
            from deadpan.lexicon_updater.review.decisions import Review
            from deadpan.lexicon_updater.review.schema import LEXICON
            from deadpan.store.existing import refuse_early_upgrade

            context, path = click.get_current_context(), data.data_dir / FILE_NAME
            context.meta[_DATA_DIR] = data.data_dir
            refuse_early_upgrade(path, LEXICON)
            if path.exists() or changes or values.get("queue"):
                data.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            else:
                if data != Data() and not data.data_dir.is_dir():
                    raise DeadpanError(f"There is no folder {data.data_dir}. Check --data-dir.")
                path = Path(context.with_resource(tempfile.TemporaryDirectory()), FILE_NAME)
            if "words" in values:
                values["phrase"] = " ".join(values.pop("words"))
            try:
                command(Review(LexiconDatabase(path, lexicon_files.lexicon or None)), **values)
            except Unconfirmed as error:
                raise DeadpanError(f"{error} If you mean it, add --force.") from None

        return opened

    return decorate


@lexicon.command()
@click.argument(
    "paths", nargs=-1, required=True, metavar="FILE|FOLDER|-...", type=click.Path(path_type=Path)
)
@click.option(
    "--earlier",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Older posts, so that what was already common in them does not count as new.",
)
@_topics
@_json
@click.option("--queue", is_flag=True, help="Also put the likely ones in the review queue.")
@_reviewing(Search, Reading, SecondReader, changes=False)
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
    database, wanted = review.database, _wanted_topics(review, topics)
    data_dir = click.get_current_context().meta[_DATA_DIR]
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
    _show_candidates(found, as_json)
    if faults:
        raise faults[0]
    if not found:
        click.echo(
            f"No candidate in {len(documents):,} posts. A phrase needs {search.min_authors} "
            "authors and threads: --min-authors lowers that.",
            err=True,
        )


@lexicon.command("fetch-parser")
def fetch_parser() -> None:
    """Download spaCy's en_core_web_sm from conda-forge, for Basilisk's patterns."""
    from deadpan.models.text.spacy_model import fetch_english

    click.echo(f"The parser is in {fetch_english()}.")


@lexicon.command("list")
@_topics
@_json
@_reviewing(changes=False)
def list_(review: "Review", topics: tuple[str, ...], as_json: bool) -> None:
    """List the lexicon's phrases."""
    wanted = _wanted_topics(review, topics)
    rows = [
        {
            name: getattr(entry, name)
            for name in ("phrase", "topic", "kind", "tone", "meaning", "origin")
        }
        | {"muted": entry.prior == 0}
        for entry in review.database.lexicon().entries
        if wanted(entry.topic)
    ]
    line = "{topic:14} {phrase:34} {tone:.1f} {kind:11} {meaning}"
    _show(rows, as_json, lambda row: [line.format(**row) + " (muted)" * row["muted"]])


@lexicon.command("queue")
@_topics
@_json
@_reviewing(changes=False)
def queue_(review: "Review", topics: tuple[str, ...], as_json: bool) -> None:
    """List the candidates that wait for review, with examples."""
    wanted = _wanted_topics(review, topics)
    waiting = [candidate for candidate in review.queue() if wanted(candidate.topic)]
    _show_candidates(waiting, as_json, "No candidate is waiting.")


@lexicon.command()
@_phrase
@click.option("--topic", required=True, help="An existing topic, or a new one.")
@click.option("--meaning", required=True, help="What it means, in plain words.")
@click.option("--tone", required=True, type=_TONE, help=_TONE_HELP)
@_force
@_reviewing(changes=True)
def add(review: "Review", phrase: str, topic: str, meaning: str, tone: float, force: bool) -> None:
    """Add a phrase in its dictionary form, or correct one.

    \b
    Example:
        deadpan lexicon add "sunset one's role" --topic firing --meaning "dismiss" --tone 4.5
    """
    _report(review, review.add(phrase, topic, meaning, tone, force=force))


@lexicon.command()
@_phrase
@click.option("--topic", help="Where it waits under several. Without it, the likeliest.")
@click.option("--spelling", help="Store it in these words.")
@click.option("--new-topic", help="Store it under this topic.")
@click.option("--meaning", help="Store it with this meaning.")
@click.option("--tone", type=_TONE, help=_TONE_HELP)
@_force
@_reviewing(changes=False)
def accept(review: "Review", phrase: str, topic: str | None, **corrections: Any) -> None:
    """Move a waiting candidate into the lexicon."""
    _report(review, review.accept(phrase, topic, **corrections))


@lexicon.command()
@_phrase
@_topic
@_reviewing(changes=False)
def reject(review: "Review", phrase: str, topic: str | None) -> None:
    """Drop a waiting candidate, and remember not to propose it."""
    _report(review, review.reject(phrase, topic))


@lexicon.command()
@_phrase
@_topic
@_reviewing(changes=True)
def mute(review: "Review", phrase: str, topic: str | None) -> None:
    """Stop tagging a phrase, or proposing it for any topic."""
    before = review.database.revision()
    if (revision := review.mute(phrase, topic)) == before:
        click.echo(f'"{printable(phrase)}" is muted.')
    else:
        _report(review, revision)


@lexicon.command()
@_phrase
@_topic
@_reviewing(changes=False)
def unmute(review: "Review", phrase: str, topic: str | None) -> None:
    """Undo mute or reject."""
    _report(review, review.unmute(phrase, topic))


@lexicon.command()
@_json
@_reviewing(changes=False)
def refused(review: "Review", as_json: bool) -> None:
    """List the phrases that are muted or rejected."""
    _show(
        review.refusals(),
        as_json,
        lambda each: [f"{each.state:9} {each.topic or 'any topic':14} {each.phrase}"],
        "No phrase is muted or rejected.",
    )


@lexicon.command()
@click.argument("revision", type=int)
@_reviewing(changes=False)
def undo(review: "Review", revision: int) -> None:
    """Take back one REVISION of `history`, and leave the others."""
    _report(review, review.undo(revision))


@lexicon.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@_reviewing(changes=False)
def export(review: "Review", file: Path | None, overwrite: bool) -> None:
    """Write the reviewed lexicon as CSV, to FILE or standard output.

    \b
    Example:
        deadpan lexicon export reviewed.csv
        deadpan replay archive.zst --lexicon reviewed.csv
    """
    import io

    from deadpan.models.xphemisms.lexicon_file import write_entries

    current, text = review.database.lexicon(), io.StringIO(newline="")
    write_entries(current.entries, text)
    if file is None or file == Path("-"):
        sys.stdout.buffer.write(text.getvalue().encode())
        return
    if file.exists() and not overwrite:
        raise DeadpanError(f"{file} exists. Name another file, or add --overwrite.")
    file.write_bytes(text.getvalue().encode("utf-8-sig"))
    click.echo(f"Wrote {len(current):,} phrases, version {current.version}.", err=True)


@lexicon.command()
@click.argument("revision", required=False, type=int)
@_reviewing(changes=False)
def rollback(review: "Review", revision: int | None) -> None:
    """Undo the last decision, or go back to a REVISION of `history`; 0 is before any."""
    _report(review, review.rollback(revision))


@lexicon.command()
@_json
@_reviewing(changes=False)
def history(review: "Review", as_json: bool) -> None:
    """List every decision, as a numbered revision."""
    _show(
        review.history(),
        as_json,
        lambda change: [
            f"{change.revision:4}  {change.at}  {change.description}"
            + f" [{change.state}]" * (change.state in ("undone", "replaced"))
        ],
        "The lexicon has not been changed.",
    )


@lexicon.command()
@_topics
@_json
@click.option(
    "--days", type=click.IntRange(1, 10_000), default=7, show_default=True, help="What is recent."
)
@_reviewing(changes=False)
def trends(review: "Review", topics: tuple[str, ...], as_json: bool, days: int) -> None:
    """List the phrases that are rising, fading or turning harsher in the daemon's stream."""
    wanted, moved = _wanted_topics(review, topics), review.trends(days)
    _show(
        [trend for trend in moved.found if wanted(trend.topic)],
        as_json,
        lambda t: [
            f"{t.movement:8} {t.topic:14} {t.phrase:28} share {t.earlier_share:.1%} to "
            f"{t.share:.1%}, tone {t.earlier_tone:.1f} to {t.tone:.1f}, {t.uses:,} uses"
        ],
        "No phrase has moved by more than chance.",
    )
    if moved.mix:
        click.echo(printable(moved.mix), err=True)


def _wanted_topics(review: "Review", typed: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a topic is one of those named. With none named, every topic is."""
    named = [topic.strip().lower() for topic in typed]
    for topic in named:
        if topic not in (topics := review.topics()):
            raise DeadpanError(f"There is no topic {topic!r}. The topics are {', '.join(topics)}.")
    return lambda topic: not named or topic in named


def _report(review: "Review", revision: int) -> None:
    change = review.history()[revision - 1]
    version = review.database.lexicon().version
    where = f"revision {revision}, version {version}, in {review.database.path}"
    click.echo(printable(f"{change.description}: {where}."))


def _show(
    items: list[Any], as_json: bool, lines: Callable[[Any], Iterable[str]], empty: str = ""
) -> None:
    import json

    from msgspec import to_builtins

    for item in items:
        for line in [json.dumps(to_builtins(item))] if as_json else map(printable, lines(item)):
            click.echo(line)
    if empty and not items:
        click.echo(empty, err=True)


def _show_candidates(found: list["Candidate"], as_json: bool, empty: str = "") -> None:
    plain = [] if as_json else [each for each in found if each.plain]
    rest = [each for each in found if as_json or not each.plain]
    _show(rest, as_json, _candidate_lines, "" if plain else empty)
    if plain:
        click.echo("\nPlain synonyms:")
        _show(plain, as_json, _candidate_lines)


def _candidate_lines(candidate: "Candidate") -> Iterator[str]:
    evidence = candidate.evidence
    yield (
        f"{candidate.topic} {candidate.rank:2}. {candidate.phrase}  (score {candidate.score:.2f}, "
        f"{candidate.kind}, {evidence.uses:,} uses by {evidence.authors:,} authors)"
    )
    if evidence.listed_as:
        yield f"      A new meaning: it is listed under {', '.join(evidence.listed_as)}."
    if opinion := candidate.opinion:
        yield f"      The reader {'agrees' if opinion.agrees else 'disagrees'}: {opinion.meaning}"
    yield from (f"      {example.text}" for example in candidate.examples[:2])
