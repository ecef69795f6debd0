"""Recipes: everything that decides what a trained model is."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm.manifest import Reading

RECIPES = Path(__file__).parent / "recipes"
SHIPPED_RECIPES = ("default", "fast", "paper")

_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[int, Meta(gt=0)]
_Amount = Annotated[float, Meta(gt=0)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a recipe."""


class DataSet(Section, frozen=True):
    """Labelled files, relative to the data folder, and how they are used."""

    name: str
    files: tuple[str, ...] = ()
    #: For files whose rows name none.
    source: str | None = None
    #: The share that no member sees, kept for the stacker and the threshold.
    hold_out: _Share = 0.0
    limit: _Count | None = None
    #: Label unlabelled posts by their authors' markers, with as many unmarked ones.
    label_by_marker: bool = False
    #: For sets in which a link or another language gives the label away.
    drop_links_and_foreign: bool = False
    #: How often the encoder sees each example, and how far through training it first does.
    passes: Annotated[float, Meta(ge=0)] = 1.0
    start: _Share = 0.0
    #: What an example counts for in the first stage and the members.
    weight: _Amount = 1.0
    #: What the whole set counts for in the stacker, beside the other sets of its setting.
    stacker_weight: _Amount = 1.0
    #: Whether its ordinary posts resemble a stream's, so that it can help choose the threshold.
    calibrates: bool = False


class Encoder(Section, frozen=True):
    """The sentence encoder, and its fine-tuning."""

    #: A Hugging Face name or a folder.
    name: str
    fine_tune: bool = True
    max_tokens: Annotated[int, Meta(ge=8)] = 64
    batch_size: _Count = 64
    learning_rate: _Amount = 1.2e-4


class Linear(Section, frozen=True):
    """The first stage or the SVM."""

    #: There are 2 ** bits hash buckets.
    bits: Annotated[int, Meta(ge=8, le=24)] = 19
    #: liblinear's C: lower is more regularised.
    cost: _Amount = 1.0
    #: The most examples to take from any one set.
    per_set: _Count | None = None


class Neural(Section, frozen=True):
    """The LSTM, the CNN-LSTM or the MLP."""

    width: _Count = 32
    epochs: _Count = 2
    dropout: _Share = 0.2
    learning_rate: _Amount = 3e-3
    batch_size: _Count = 64
    per_set: _Count | None = None
    #: The share of examples shown without their prior turns, so that none are needed.
    context_dropout: _Share = 0.0


class Stacking(Section, frozen=True):
    """How the members combine."""

    kind: Literal["logistic", "adaboost"] = "logistic"
    #: Whether the first stage is an input too.
    reads_first_stage: bool = True
    #: First-stage probabilities outside this range stand.
    unsettled: tuple[_Share, _Share] = (0.0, 1.0)


class Test(Section, frozen=True):
    """A file that the finished model is measured on, and that decides nothing."""

    name: str
    file: str
    source: str | None = None
    #: Macro-F1 by member, or `ensemble`, to print beside ours.
    published: dict[str, float] = {}


class Recipe(Section, frozen=True):
    """A whole recipe."""

    data: tuple[DataSet, ...]
    encoder: Encoder
    #: False for a model that is its first stage alone.
    ensemble: bool = True
    #: With two or more, the stacker learns from out-of-fold predictions, and nothing is held out.
    folds: Annotated[int, Meta(ge=1)] = 1
    #: Files whose posts are dropped from every set.
    exclude: tuple[str, ...] = ()
    tests: tuple[Test, ...] = ()
    #: The most that the threshold may flag of any calibrating set's ordinary posts.
    false_alarm_rate: _Share = 0.05
    #: Unlabelled Reddit posts, on which to measure the false alarms that estimated rates are
    #: corrected for. A labelled set's ordinary posts are far harder than a stream's.
    ordinary_stream: str | None = None
    #: A labelled file of tweet replies, whose ordinary ones must keep to the false-alarm rate too.
    ordinary_replies: str | None = None
    #: Unlabelled Reddit files, from which the first stage learns that a long post in a long
    #: conversation need not be a tweet. The labelled sets alone would suggest that it is.
    forum_posts: tuple[str, ...] = ()
    vocabulary_size: _Count = 20000
    reading: Reading = Reading()
    first_stage: Linear = Linear()
    svm: Linear = Linear()
    lstm: Neural = Neural()
    cnn_lstm: Neural = Neural()
    mlp: Neural = Neural()
    stacking: Stacking = Stacking()


def load_recipe(name: str) -> Recipe:
    """A shipped recipe or a TOML file. `extends = "default"` takes what it leaves out from that."""
    try:
        return msgspec.convert(_document(name), Recipe)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise DeadpanError(
            f"Cannot use the recipe {name}: {error}. Expected {', '.join(SHIPPED_RECIPES)}, or a "
            f"TOML file like those in {RECIPES}."
        ) from error


def _document(name: str) -> dict[str, Any]:
    path = RECIPES / f"{name}.toml" if name in SHIPPED_RECIPES else Path(name)
    document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if (parent := document.pop("extends", None)) is None:
        return document
    if parent not in SHIPPED_RECIPES:
        raise ValueError("only a shipped recipe can be extended")
    merged = _document(parent)
    for key, value in document.items():
        tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if tables else value
    return merged
