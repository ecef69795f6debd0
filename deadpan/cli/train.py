"""`deadpan train`: labelled posts in, a model folder out."""

import importlib.util
import logging
from pathlib import Path

import click

from deadpan.errors import DeadpanError

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--output", "-o", required=True, type=_FOLDER, help="A new folder for the model.")
@click.option(
    "--recipe",
    "recipe_name",
    default="default",
    show_default=True,
    metavar="NAME|FILE",
    help="default, fast, paper or a TOML file. All but fast need the train extra.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of the public sets that the recipe names. Without it, only FILES are used.",
)
@click.option("--encoder", metavar="NAME|FOLDER", help="A Hugging Face encoder to start from.")
@click.option("--base", metavar="NAME|FOLDER", help="A model whose fine-tuned encoder to keep.")
@click.option(
    "--work",
    type=_FOLDER,
    help="Keep finished stages here for later runs. By default they lie in OUTPUT.work until the "
    "model is whole.",
)
def train(
    files: tuple[Path, ...],
    output: Path,
    recipe_name: str,
    data: Path | None,
    encoder: str | None,
    base: str | None,
    work: Path | None,
) -> None:
    """Train a sarcasm model on labelled FILES, on public data, or on both.

    If it is interrupted, the same command resumes it.

    \b
    deadpan train labels.csv --base default --output my-model
    deadpan train --recipe paper --data data --output paper-model
    """
    if not files and not data:
        raise click.UsageError("Give labelled FILES, --data, or both.")
    output = output.resolve()
    if output.exists() and any(output.iterdir()):
        raise DeadpanError(f"{output} is not empty. Name a new folder, or remove that one.")
    if work and work.resolve().is_relative_to(output):
        raise click.UsageError("--work must lie outside --output.")

    from deadpan.models.sarcasm.model import load_model, model_folder
    from deadpan.models.training.sarcasm import pipeline, plan, report
    from deadpan.models.training.sarcasm.recipe import load_recipe
    from deadpan.models.training.sarcasm.stages import Stages

    lender = model_folder(base) if base else None
    recipe = plan.adapt(
        load_recipe(recipe_name), public=bool(data), own=bool(files), encoder=encoder, base=lender
    )
    if recipe.ensemble and not all(
        map(importlib.util.find_spec, ("torch", "transformers", "onnx"))
    ):
        raise DeadpanError(
            "This recipe needs the train extra: pip install 'deadpan[train]'. "
            "--recipe fast does not."
        )
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger(pipeline.__package__).setLevel(logging.INFO)
    own = []
    if files:
        from deadpan.streams.sources.labelled import read_labelled

        own = read_labelled(files)
    examples = plan.gather_examples(recipe, data or Path(), own)
    samples = plan.gather_samples(recipe, data or Path())
    stages = Stages(work or output.with_name(f"{output.name}.work"))
    trained = pipeline.train(recipe, examples, output, stages, samples, lender)
    if not work:
        stages.clear()

    model = load_model(str(output))
    click.echo(report.unseen_table(recipe, trained, model))
    if data and recipe.tests:
        click.echo("\n" + report.tests_table(recipe.tests, data, model))
    calibration = model.calibration
    click.echo(
        f"\nAt a threshold of {calibration.threshold:.3f} it flags "
        f"{calibration.true_positive_rate:.0%} of sarcastic posts and "
        f"{calibration.false_positive_rate:.1%} of others.\nUse it with --model {output}"
    )
