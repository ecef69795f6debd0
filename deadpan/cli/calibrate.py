"""`deadpan calibrate`."""

from pathlib import Path

import click

from deadpan.cli.label_options import with_labelled_files
from deadpan.cli.options import with_settings
from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import ModelChoice


@click.command()
@with_labelled_files
@click.option(
    "--output",
    "-o",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for the recalibrated model. Without it, the figures are only printed.",
)
@click.option(
    "--false-alarms",
    type=click.FloatRange(0, 0.5),
    default=0.05,
    show_default=True,
    help="The share of ordinary posts that may be flagged.",
)
@click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="DEADPAN_DB",
    help="The database that a sample was drawn from, if FILES are the sample's spreadsheets.",
)
@click.option("--sample", type=int, metavar="NUMBER", help="Which sample, if there are several.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_settings(ModelChoice, Reading)
def calibrate(
    files: tuple[Path, ...],
    labels: Path | None,
    marker_labels: bool,
    output: Path | None,
    false_alarms: float,
    db: Path | None,
    sample: int | None,
    as_json: bool,
    model_choice: ModelChoice,
    reading: Reading,
) -> None:
    """Refit the flagging threshold and the error rates on your own labels.

    \b
        deadpan calibrate labelled.csv --output our-model
        deadpan run --model our-model ...

    It also takes a sample from `deadpan sample`, and weights each post as it was drawn.

    \b
        deadpan calibrate verdicts.db --labels sample.csv --output our-model
    """
    import msgspec

    from deadpan.analysis.calibrating import sampled_database, weighted_examples
    from deadpan.analysis.questions import labelled
    from deadpan.models.rates import Calibration
    from deadpan.models.sarcasm import load_model
    from deadpan.models.sarcasm.folders import drafted
    from deadpan.store.feedback import SAMPLED
    from deadpan.streams.sources.labelled import read_examples

    if output and output.exists() and any(output.iterdir()):
        raise DeadpanError(f"{output} is not empty. Name a new folder with --output.")
    model = load_model(model_choice.model)
    if output and output.resolve().is_relative_to(model.folder.resolve()):
        raise DeadpanError(f"{output} is inside the model's own folder. Name one outside it.")
    scores: list[float] = []
    truth: list[bool] = []
    if database := sampled_database(files, labels, db):
        sheets = [path for path in (*files, labels) if path and path != database]
        with labelled(database, sheets, sample) as (store, drawn, given):
            exchanges, truth, weights = weighted_examples(store, drawn, given)
            scores = [found.score for found, *_ in model.judge(exchanges)]
            fitted = Calibration.fit(scores, truth, false_alarms, weights)
    else:
        for batch in read_examples(files, reading, labels, marker_labels):
            if where := next(filter(None, (each.sampled_in for each in batch)), None):
                raise DeadpanError(
                    f"There are labels of a stratified sample in {where}, and their weights are in "
                    "the database that it was drawn from. Run: deadpan calibrate DATABASE\n"
                    "For a sample's spreadsheet, add --labels FILE. To use only the other labels "
                    f"of a feedback file, take out the lines that have {SAMPLED}."
                )
            scores += [found.score for found, *_ in model.judge([each.exchange for each in batch])]
            truth += [each.label for each in batch]
        fitted = Calibration.fit(scores, truth, false_alarms)

    if output:
        with drafted(output, filter(Path.is_file, model.folder.iterdir())) as draft:
            fitted.save(draft)
    if as_json:
        click.echo(msgspec.json.encode(fitted))
        return
    rate = 0.05 * fitted.true_positive_rate + 0.95 * fitted.false_positive_rate
    _, low, high = fitted.estimate({"": rate * 1e9}, 1e9)
    click.echo(
        f"Threshold {fitted.threshold:.4f} (was {model.calibration.threshold:.4f}) flags "
        f"{fitted.true_positive_rate:.1%} of {sum(truth)} sarcastic posts and "
        f"{fitted.false_positive_rate:.1%} of {len(truth) - sum(truth)} ordinary ones.\n"
        f"With this many labels, a rate of 5% can be narrowed to {low:.1%} to {high:.1%}.\n"
        + (f"Use it with --model {output}" if output else "Keep it with --output FOLDER.")
    )
