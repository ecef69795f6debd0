"""The commands that change the lexicon, each as a revision."""

from typing import TYPE_CHECKING, Any

import click

from deadpan.cli.lexicon.opening import reviewing
from deadpan.terminal import printable

if TYPE_CHECKING:
    from deadpan.lexicon_updater.review.decisions import Review

_phrase = click.argument("words", nargs=-1, required=True, metavar="PHRASE")
_topic = click.option("--topic", help="Only under this topic.")
_force = click.option("--force", is_flag=True, help="Go on despite a warning of a likely slip.")
_TONE = click.FloatRange(1, 5)
_TONE_HELP = "From 1 (harsh) to 5 (soft)."


@click.command()
@_phrase
@click.option("--topic", required=True, help="An existing topic, or a new one.")
@click.option("--meaning", required=True, help="What it means, in plain words.")
@click.option("--tone", required=True, type=_TONE, help=_TONE_HELP)
@_force
@reviewing(changes=True)
def add(review: "Review", phrase: str, topic: str, meaning: str, tone: float, force: bool) -> None:
    """Add a phrase in its dictionary form, or correct one.

    \b
    Example:
        deadpan lexicon add "sunset one's role" --topic firing --meaning "dismiss" --tone 4.5
    """
    _report(review, review.add(phrase, topic, meaning, tone, force=force))


@click.command()
@_phrase
@click.option("--topic", help="Where it waits under several. Without it, the likeliest.")
@click.option("--spelling", help="Store it in these words.")
@click.option("--new-topic", help="Store it under this topic.")
@click.option("--meaning", help="Store it with this meaning.")
@click.option("--tone", type=_TONE, help=_TONE_HELP)
@_force
@reviewing(changes=False)
def accept(review: "Review", phrase: str, topic: str | None, **corrections: Any) -> None:
    """Move a waiting candidate into the lexicon."""
    _report(review, review.accept(phrase, topic, **corrections))


@click.command()
@_phrase
@_topic
@reviewing(changes=False)
def reject(review: "Review", phrase: str, topic: str | None) -> None:
    """Drop a waiting candidate, and remember not to propose it."""
    _report(review, review.reject(phrase, topic))


@click.command()
@_phrase
@_topic
@reviewing(changes=True)
def mute(review: "Review", phrase: str, topic: str | None) -> None:
    """Stop tagging a phrase, or proposing it for any topic."""
    before = review.database.revision()
    if (revision := review.mute(phrase, topic)) == before:
        click.echo(f'"{printable(phrase)}" is muted.')
    else:
        _report(review, revision)


@click.command()
@_phrase
@_topic
@reviewing(changes=False)
def unmute(review: "Review", phrase: str, topic: str | None) -> None:
    """Undo mute or reject."""
    _report(review, review.unmute(phrase, topic))


@click.command()
@click.argument("revision", type=int)
@reviewing(changes=False)
def undo(review: "Review", revision: int) -> None:
    """Take back one REVISION of `history`, and leave the others."""
    _report(review, review.undo(revision))


@click.command()
@click.argument("revision", required=False, type=int)
@reviewing(changes=False)
def rollback(review: "Review", revision: int | None) -> None:
    """Undo the last decision, or go back to a REVISION of `history`; 0 is before any."""
    _report(review, review.rollback(revision))


def _report(review: "Review", revision: int) -> None:
    change = review.history()[revision - 1]
    version = review.database.lexicon().version
    where = f"revision {revision}, version {version}, in {review.database.path}"
    click.echo(printable(f"{change.description}: {where}."))
