"""`deadpan score`: one post, explained."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from deadpan.cli.options import with_settings
from deadpan.errors import DeadpanError
from deadpan.records import READER
from deadpan.settings.reader import SecondReader
from deadpan.settings.scoring import Scoring
from deadpan.terminal import printable

if TYPE_CHECKING:
    from deadpan.records import Polarity, Verdict

_MEMBERS = {
    "ngrams": "first stage",
    "lstm": "LSTM",
    "cnn_lstm": "CNN-LSTM",
    "svm": "SVM",
    "mlp": "MLP",
    "encoder": "encoder",
    "judge": "judge",
}
_QUOTED_CHARACTERS = 70


@click.command()
@click.argument("text")
@click.option(
    "--context",
    multiple=True,
    metavar="TEXT",
    help="A prior turn. Repeat it, oldest first; the last two are read.",
)
@click.option("--source", help="Where it was posted, such as reddit or twitter.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict, as replay would.")
@with_settings(Scoring, SecondReader)
def score(
    text: str,
    context: tuple[str, ...],
    source: str | None,
    as_json: bool,
    scoring: Scoring,
    second_reader: SecondReader,
) -> None:
    """Score one post and explain the verdict. A TEXT of - is read from standard input.

    \b
    deadpan score "Love waiting an hour for a bus" --context "How was the commute?"
    """
    from deadpan import Analyzer
    from deadpan.streams.replay.formats import json_lines

    if text == "-":
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise DeadpanError("Standard input is not UTF-8. Save the text as UTF-8.") from error
    analyzer = Analyzer(model=scoring.model, lexicon=scoring.lexicon, **asdict(second_reader))
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
        verdict = analyzer.score(text, context=context, source=source)
    for warning in raised:
        click.echo(f"Warning: {warning.message}", err=True)
    if as_json:
        click.echo(json_lines([verdict]), nl=False)
        return
    for title, line in _explain(verdict, context, analyzer.engine.model.calibration.threshold):
        click.echo(f"{title:<12}{printable(line)}")
    if second_reader.reader and verdict.sarcasm:
        click.echo(f"{'Reader':<12}{_explain_reader(verdict, second_reader)}")


def _explain_reader(verdict: Verdict, settings: SecondReader) -> str:
    from deadpan.reader.grading import grade_of

    if (grade := grade_of(verdict)) is not None:
        return f"grade {grade}, from 0 for sincere to 3 for clearly sarcastic"
    if verdict.sarcasm and verdict.sarcasm.marker:
        return "not asked, since the marker decides"
    if verdict.sarcasm and verdict.sarcasm.score < settings.reader_above:
        return f"not asked, since the score is below --reader-above {settings.reader_above:g}"
    return "no grade" if settings.reader_budget else "not asked, since --reader-budget is 0"


def _explain(
    verdict: Verdict, context: Sequence[str], threshold: float
) -> Iterator[tuple[str, str]]:
    sarcasm, polarity = verdict.sarcasm, verdict.polarity
    if sarcasm is None or polarity is None:
        yield "Not scored", verdict.status.replace("_", " ")
        return
    if sarcasm.marker:
        outcome = "flagged by its author's marker, which the score does not see"
    elif READER in sarcasm.members:
        outcome = f"{'flagged' if sarcasm.flagged else 'not flagged'}, by the reader's grade"
    else:
        outcome = f"{'flagged' if sarcasm.flagged else 'not flagged'} (threshold {threshold:.3f})"
    yield "Sarcasm", f"{sarcasm.score:.3f}, {outcome}"
    members = {name: value for name, value in sarcasm.members.items() if name != READER}
    opinions = [f"{_MEMBERS[name]} {value:.2f}" for name, value in members.items()]
    yield "Members", ", ".join(opinions) + (", which decided alone" if len(opinions) == 1 else "")
    if not verdict.context.ids:
        yield "Context", "none"
    else:
        for turn, said in zip(("Parent", "Grandparent"), reversed(context), strict=False):
            cut = "..." if len(said) > _QUOTED_CHARACTERS else ""
            yield turn, said[:_QUOTED_CHARACTERS] + cut
    yield from _explain_polarity(verdict.text, polarity)
    for tag in verdict.xphemisms:
        yield (
            tag.kind.capitalize(),
            f'"{tag.text}": {tag.meaning} ({tag.topic}, confidence {tag.confidence:.2f})',
        )


def _explain_polarity(text: str, polarity: Polarity) -> Iterator[tuple[str, str]]:
    from deadpan.models.sarcasm.features import contrast_of
    from deadpan.models.text.preparation import prepare

    yield (
        "Polarity",
        f"literal {polarity.literal:+.2f}, intended {polarity.intended:+.2f} "
        f"(divergence {polarity.divergence:.1f}, dimorphism {polarity.dimorphism:.1f})",
    )
    if sides := contrast_of(prepare(text)).sides:
        evaluation, situation = (f'"{cue.text}" ({cue.strength:+.1f})' for cue in sides)
        yield "Contrast", f"the evaluation {evaluation} against the situation {situation}"
    else:
        yield "Contrast", "none"
