"""`deadpan train`: labelled posts in, a model folder out."""

from __future__ import annotations

import importlib.util
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from deadpan.errors import DeadpanError
from deadpan.settings.scoring import SHIPPED_NAMES

if TYPE_CHECKING:
    from deadpan.models.training.sarcasm.reading import Row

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
    help="default, fast, full, paper, figlang or a TOML file.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of the public sets that the recipe names. Without it, only FILES are used.",
)
@click.option("--encoder", metavar="NAME|FOLDER", help="A Hugging Face encoder to start from.")
@click.option("--base", metavar="NAME|FOLDER", help="The model to adapt, if not the recipe's.")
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
    """Adapt a sarcasm model to labelled FILES, or train one afresh.

    With FILES alone it adapts the shipped model, in seconds and without torch. With --data,
    --encoder or another recipe it trains afresh, and the same command resumes it if it is
    interrupted. Either way it compares the result with the shipped model on held-out labels.

    \b
    deadpan train labels.csv --output my-model
    deadpan train --recipe paper --data data --output paper-model
    """
    if not files and not data:
        raise click.UsageError("Give labelled FILES, --data, or both.")
    if base and (data or encoder):
        raise click.UsageError("--base adapts a model to FILES, and takes no --data or --encoder.")
    output = output.resolve()
    if output.exists() and any(output.iterdir()):
        raise DeadpanError(f"{output} is not empty. Name a new folder, or remove that one.")
    if work and work.resolve().is_relative_to(output):
        raise click.UsageError("--work must lie outside --output.")

    if base or (recipe_name in SHIPPED_NAMES and not data and not encoder):
        _adapt(files, base or recipe_name, output)
    else:
        _train_afresh(files, recipe_name, data, encoder, output, work)


def _adapt(files: Sequence[Path], base: str, output: Path) -> None:
    from threadpoolctl import threadpool_limits

    from deadpan.models.sarcasm import load_model
    from deadpan.models.training.sarcasm.adapting import adapt
    from deadpan.streams.sources.labelled import read_labelled

    # Its many small fits gain nothing from threads, which on a busy machine wait on each other.
    with threadpool_limits(1):
        comparison = adapt(load_model(base), read_labelled(files), output)
    click.echo(comparison.table(base) + "\n")
    if comparison.better:
        click.echo(
            f"The adapted model is better. Use it with --model {output}\n"
            f"It keeps the threshold and error rates of {base}; `deadpan calibrate` refits them "
            "on a random sample of other posts."
        )
    else:
        click.echo(
            f"Adapting is not clearly better, so keep using {base}. {output} is an unchanged copy "
            "of it. More labels may help."
        )


def _train_afresh(
    files: Sequence[Path],
    recipe_name: str,
    data: Path | None,
    encoder: str | None,
    output: Path,
    work: Path | None,
) -> None:
    from deadpan.models.sarcasm import load_model
    from deadpan.models.training.sarcasm import plan
    from deadpan.models.training.sarcasm.recipe import load_recipe
    from deadpan.models.training.sarcasm.stages import Stages

    recipe = plan.fit(load_recipe(recipe_name), public=bool(data), own=bool(files), encoder=encoder)
    own = []
    if files:
        from deadpan.streams.sources.labelled import read_labelled

        own = read_labelled(files)
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "onnx"))):
        raise DeadpanError(
            "Training afresh needs the train extra: pip install 'deadpan[train]'. Adapting the "
            "shipped model to FILES does not."
        )

    from deadpan.models.training.sarcasm import pipeline, report

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger(pipeline.__package__).setLevel(logging.INFO)
    examples = plan.gather_examples(recipe, data or Path(), own, read_archive)
    stages = Stages(work or output.with_name(f"{output.name}.work"))
    trained = pipeline.train(recipe, examples, output, stages)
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
        f"{calibration.false_positive_rate:.1%} of others."
    )
    comparison = report.against(load_model(), trained, plan.OWN_SET.name)
    if comparison:
        click.echo(f"\n{comparison.table('default')}\n")
    if comparison and not comparison.better:
        click.echo(f"{output} is not clearly better on your labels, so keep using default.")
    else:
        click.echo(f"Use it with --model {output}")


def read_archive(path: Path) -> Iterator[Row]:
    """The posts of an archive that a recipe names, each with its prior turns."""
    from deadpan.engine import exchange_of, status_of
    from deadpan.models.training.sarcasm.reading import Row
    from deadpan.settings.reading import Reading
    from deadpan.streams.replay.linking import read_conversations
    from deadpan.streams.sources.account import Account
    from deadpan.streams.sources.files import list_files

    rows = [
        (each.post.id, Row(exchange_of(each), thread=each.thread_id))
        for batch in read_conversations(list_files([path]), Reading(), Account())
        for each in batch
        if status_of(each.post) == "scored"
    ]
    return (row for _, row in sorted(rows, key=lambda pair: pair[0]))
