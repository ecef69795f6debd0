"""How the commands narrow their results to topics, and print them."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from deadpan.errors import DeadpanError
from deadpan.terminal import printable

if TYPE_CHECKING:
    from deadpan.lexicon_updater.records import Candidate
    from deadpan.lexicon_updater.review.decisions import Review

topics_option = click.option(
    "--topic", "topics", multiple=True, help="Only under this topic. Repeatable."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


def wanted_topics(review: "Review", typed: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a topic is one of those named. With none named, every topic is."""
    named = [topic.strip().lower() for topic in typed]
    for topic in named:
        if topic not in (topics := review.topics()):
            raise DeadpanError(f"There is no topic {topic!r}. The topics are {', '.join(topics)}.")
    return lambda topic: not named or topic in named


def show(
    items: list[Any], as_json: bool, lines: Callable[[Any], Iterable[str]], empty: str = ""
) -> None:
    import json

    from msgspec import to_builtins

    for item in items:
        for line in [json.dumps(to_builtins(item))] if as_json else map(printable, lines(item)):
            click.echo(line)
    if empty and not items:
        click.echo(empty, err=True)


def show_candidates(found: list["Candidate"], as_json: bool, empty: str = "") -> None:
    plain = [] if as_json else [each for each in found if each.plain]
    rest = [each for each in found if as_json or not each.plain]
    show(rest, as_json, _candidate_lines, "" if plain else empty)
    if plain:
        click.echo("\nPlain synonyms:")
        show(plain, as_json, _candidate_lines)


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
