"""The commands that read the lexicon and its review, and change nothing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deadpan.cli.lexicon.opening import reviewing
from deadpan.cli.lexicon.showing import (
    json_option,
    show,
    show_candidates,
    topics_option,
    wanted_topics,
)
from deadpan.errors import DeadpanError
from deadpan.terminal import printable

if TYPE_CHECKING:
    from deadpan.lexicon_updater.review.decisions import Review


@click.command("list")
@topics_option
@json_option
@reviewing(changes=False)
def list_(review: "Review", topics: tuple[str, ...], as_json: bool) -> None:
    """List the lexicon's phrases."""
    wanted = wanted_topics(review, topics)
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
    show(rows, as_json, lambda row: [line.format(**row) + " (muted)" * row["muted"]])


@click.command("queue")
@topics_option
@json_option
@reviewing(changes=False)
def queue_(review: "Review", topics: tuple[str, ...], as_json: bool) -> None:
    """List the candidates that wait for review, with examples."""
    wanted = wanted_topics(review, topics)
    waiting = [candidate for candidate in review.queue() if wanted(candidate.topic)]
    show_candidates(waiting, as_json, "No candidate is waiting.")


@click.command()
@json_option
@reviewing(changes=False)
def refused(review: "Review", as_json: bool) -> None:
    """List the phrases that are muted or rejected."""
    show(
        review.refusals(),
        as_json,
        lambda each: [f"{each.state:9} {each.topic or 'any topic':14} {each.phrase}"],
        "No phrase is muted or rejected.",
    )


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@reviewing(changes=False)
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


@click.command()
@json_option
@reviewing(changes=False)
def history(review: "Review", as_json: bool) -> None:
    """List every decision, as a numbered revision."""
    show(
        review.history(),
        as_json,
        lambda change: [
            f"{change.revision:4}  {change.at}  {change.description}"
            + f" [{change.state}]" * (change.state in ("undone", "replaced"))
        ],
        "The lexicon has not been changed.",
    )


@click.command()
@topics_option
@json_option
@click.option(
    "--days", type=click.IntRange(1, 10_000), default=7, show_default=True, help="What is recent."
)
@reviewing(changes=False)
def trends(review: "Review", topics: tuple[str, ...], as_json: bool, days: int) -> None:
    """List the phrases that are rising, fading or turning harsher in the daemon's stream."""
    wanted, moved = wanted_topics(review, topics), review.trends(days)
    show(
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
