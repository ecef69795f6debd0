"""Fits a recipe to what the user brings: the public sets, their own labels, or both."""

import random
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from deadpan.models.training.sarcasm.examples import Example, split
from deadpan.models.training.sarcasm.grades import shipped_grades
from deadpan.models.training.sarcasm.reading import ArchiveReader, Row, read_rows, read_set
from deadpan.models.training.sarcasm.recipe import DataSet, Recipe
from deadpan.records import Exchange

#: A user's labels are the best guide to their stream, so they come late, often, and count most.
OWN_SET = DataSet("own", hold_out=0.25, passes=3, start=0.3, weight=2, stacker_weight=4)
_OWN_BATCH = 16


def fit(recipe: Recipe, *, public: bool, own: bool, encoder: str | None) -> Recipe:
    """The recipe to follow, given which examples there are and where the encoder comes from."""
    settings = replace(recipe.encoder, name=encoder or recipe.encoder.name)
    if encoder:
        settings = replace(settings, layers=None)
    if not public:
        # With no unlabelled posts to read, a teacher has nothing to pass on.
        settings = replace(settings, batch_size=min(settings.batch_size, _OWN_BATCH), focus=0.0)
        recipe = replace(recipe, data=(), exclude=(), tests=(), grades=False, precision=None)
        if recipe.teacher:
            stacking = replace(recipe.stacking, unsettled=(0.0, 1.0))
            settings = replace(settings, passes=1.0)
            recipe = replace(recipe, teacher=None, stages=("ensemble",), stacking=stacking)
    if own:
        recipe = replace(recipe, data=(OWN_SET, *recipe.data))
    return replace(recipe, encoder=settings)


def gather_examples(
    recipe: Recipe, data: Path, own: Sequence[tuple[Exchange, bool]], read_archive: ArchiveReader
) -> list[Example]:
    """Every example of a fitted recipe."""
    shuffled = [Row(*pair) for pair in random.Random(0).sample(own, len(own))]
    sets = [
        (each, shuffled if each == OWN_SET else read_set(each, data, read_archive))
        for each in recipe.data
    ]
    excluded = [row for name in recipe.exclude for row in read_rows(data / name)]
    return split(sets, excluded, shipped_grades() if recipe.grades else {})
