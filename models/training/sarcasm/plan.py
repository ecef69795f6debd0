"""Fits a recipe to what the user brings: the public sets, their own labels, or both."""

import random
from pathlib import Path

from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm.manifest import Manifest
from deadpan.models.text.preparation import has_marker, prepare
from deadpan.models.training.sarcasm.examples import (
    Example,
    Labelled,
    Samples,
    read_rows,
    read_set,
    split,
)
from deadpan.models.training.sarcasm.recipe import DataSet, Recipe
from deadpan.records import Exchange

#: A user's labels are the best guide to their stream, so they come late, often, and count most.
OWN_SET = DataSet(
    "own", hold_out=0.25, passes=3, start=0.3, weight=2, stacker_weight=4, calibrates=True
)
_OWN_FOLDS, _OWN_BATCH = 5, 16
_ORDINARY_POSTS, _FORUM_POSTS = 5000, 8000


def adapt(
    recipe: Recipe, *, public: bool, own: bool, encoder: str | None, base: Path | None
) -> Recipe:
    """The recipe to follow, given which examples there are and where the encoder comes from."""
    settings = replace(recipe.encoder, name=encoder or recipe.encoder.name)
    if base:
        if not recipe.ensemble or not (lent := Manifest.load(base).ensemble):
            raise DeadpanError(
                "--base needs a model and a recipe with an encoder, such as default."
            )
        settings = replace(settings, fine_tune=False, max_tokens=lent.max_tokens)
    if not public:
        settings = replace(settings, batch_size=min(settings.batch_size, _OWN_BATCH))
        # Labels are dear. Folds hold none out, but a fine-tuned encoder cannot be folded.
        can_fold = not (recipe.ensemble and settings.fine_tune)
        folds = max(recipe.folds, _OWN_FOLDS) if can_fold else recipe.folds
        recipe = replace(recipe, data=(), exclude=(), tests=(), forum_posts=(), folds=folds)
    if own:
        others = [replace(data_set, calibrates=False) for data_set in recipe.data]
        recipe = replace(
            recipe, data=(OWN_SET, *others), ordinary_stream=None, ordinary_replies=None
        )
    return replace(recipe, encoder=settings)


def gather_examples(recipe: Recipe, data: Path, own: Labelled) -> list[Example]:
    """Every example of an adapted recipe."""
    shuffled = random.Random(0).sample(own, len(own))
    sets = [(each, shuffled if each == OWN_SET else read_set(each, data)) for each in recipe.data]
    return split(
        sets, [post.response for name in recipe.exclude for post, _ in read_rows(data / name)]
    )


def gather_samples(recipe: Recipe, data: Path) -> Samples:
    """The recipe's other posts."""

    def sample(name: str | None, size: int) -> list[str]:
        texts = [post.response for post, _ in read_rows(data / name)] if name else []
        return random.Random(1).sample(texts, min(len(texts), size))

    stream = sample(recipe.ordinary_stream, _ORDINARY_POSTS)
    forum = []
    for name in recipe.forum_posts:
        texts = [prepare(text) for text in sample(name, _FORUM_POSTS)]
        for at, text in enumerate(texts):
            # The files have no threads, so two in three posts borrow their neighbours as context.
            turns = (texts[at - 1], texts[at - 2]) if at % 3 else ("", "")
            forum.append(Example(text, *turns, "reddit", False, name, False))
    ordinary = [Exchange(text, source="reddit") for text in stream if not has_marker(text)]
    rows = read_rows(data / recipe.ordinary_replies) if recipe.ordinary_replies else []
    replies = [post._replace(source="twitter") for post, label in rows if post.parent and not label]
    return Samples(ordinary, replies, forum)
