"""`deadpan evaluate`."""

from pathlib import Path

import click

from deadpan.cli.label_options import with_labelled_files
from deadpan.cli.options import with_settings
from deadpan.settings.reader import SecondReader
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import ModelChoice


@click.command()
@with_labelled_files
@click.option(
    "--against", metavar="NAME|FOLDER", help="A second model, to compare on the same posts."
)
@click.option(
    "--prevalence",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="The share of sarcastic posts at which to state the precision of flags.",
)
@click.option(
    "--members/--no-members",
    default=True,
    show_default=True,
    help="Also measure each member, which runs them all on every post.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for the ROC, calibration and precision plots.",
)
@with_settings(ModelChoice, SecondReader, Reading)
def evaluate(
    files: tuple[Path, ...],
    labels: Path | None,
    marker_labels: bool,
    against: str | None,
    prevalence: float,
    members: bool,
    as_json: bool,
    plots: Path | None,
    model_choice: ModelChoice,
    second_reader: SecondReader,
    reading: Reading,
) -> None:
    """Measure a sarcasm model against labelled posts.

    \b
        deadpan evaluate labelled.csv --plots plots
        deadpan evaluate RC_2021.zst --marker-labels --against fast
        deadpan evaluate labelled.csv --reader http://localhost:8080/v1
    """
    import msgspec

    from deadpan.models.evaluation.report import Readings, build_report
    from deadpan.models.evaluation.table import as_table
    from deadpan.models.sarcasm import load_model
    from deadpan.reader.trial import Trial
    from deadpan.streams.sources.labelled import read_examples

    trial = Trial(second_reader) if second_reader.reader else None
    names = [model_choice.model, *([against] if against else [])]
    models = [load_model(name) for name in names]
    readings = [
        Readings(name, model.calibration.threshold)
        for name, model in zip(names, models, strict=True)
    ]
    truth: list[bool] = []
    sources: list[str] = []
    sampled = 0
    for batch in read_examples(files, reading, labels, marker_labels):
        truth += [example.label for example in batch]
        sources += [example.group for example in batch]
        sampled += sum(example.sampled_in is not None for example in batch)
        exchanges = [example.exchange for example in batch]
        for model, found in zip(models, readings, strict=True):
            found.read(model, exchanges, members)
        if trial:
            trial.offer([example.sendable for example in batch], readings[0].scores[-len(batch) :])

    report = build_report(truth, sources, readings, prevalence)
    if sampled:
        click.echo(
            f"Warning: {sampled:,} of these {len(truth):,} posts are from a stratified sample, "
            "which favours high scores. They are not weighted here, so precision, recall, false "
            "alarms and the other measures are biased. `deadpan calibrate DATABASE` weights them.",
            err=True,
        )
    if trial:
        with_reader = trial.run(truth, sources, readings[0], prevalence)
        report = msgspec.structs.replace(report, reader=with_reader)
        if problem := trial.grader.problem():
            click.echo(f"Warning: {problem}", err=True)
    click.echo(msgspec.json.format(msgspec.json.encode(report)) if as_json else as_table(report))
    if plots:
        from deadpan.models.evaluation.plots import draw_plots

        draw_plots(truth, sources, readings, plots)
