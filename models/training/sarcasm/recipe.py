"""Recipes: everything that decides what a trained model is."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm.manifest import MemberOptions

RECIPES = Path(__file__).parent / "recipes"
SHIPPED_RECIPES = ("default", "fast", "figlang", "full", "paper")

_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[int, Meta(gt=0)]
_Amount = Annotated[float, Meta(gt=0)]
_Passes = Annotated[float, Meta(ge=0)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a recipe."""


class DataSet(Section, frozen=True):
    """Files of posts, relative to the data folder, and how they are used."""

    name: str
    files: tuple[str, ...] = ()
    #: `rows` are JSON Lines in the shared task's shape, and `contexts` their prior turns. An
    #: `archive` is whatever `replay` reads. `written` rows come with Deadpan.
    kind: Literal["rows", "contexts", "archive", "written"] = "rows"
    #: For files whose rows name none.
    source: str | None = None
    #: A community whose threads are kept from training altogether.
    without: str | None = None
    #: What the rows' own sarcasm labels teach: what readers see, what authors mark, or nothing.
    #: Grades always teach the first.
    labels: Literal["sarcasm", "marker", "ignored"] = "sarcasm"
    #: Whether its posts were gathered for being sarcastic. It then gets an intercept of its own
    #: in training, so that its wording does not pass for sarcasm.
    enriched: bool = False
    #: The share of threads that no network sees, kept for the stackers and the threshold.
    hold_out: _Share = 0.0
    limit: _Count | None = None
    #: For sets in which a link or another language gives the label away.
    drop_links_and_foreign: bool = False
    #: What multiplies an encoder's `passes` over these posts, and how far through training they
    #: begin.
    passes: _Passes = 1.0
    start: _Share = 0.0
    #: What an example counts for in the first stage and the members, and in the stackers.
    weight: _Amount = 1.0
    stacker_weight: _Amount = 1.0


class Encoder(Section, frozen=True):
    """A transformer, and its fine-tuning."""

    #: A Hugging Face name or a folder.
    name: str
    fine_tune: bool = True
    #: Keep only so many of its layers, from the lowest. The top ones serve pre-training most.
    layers: _Count | None = None
    #: With a rank, only a correction of that rank to each matrix is learned, which takes a
    #: processor half the time. The lowest `frozen_layers` then get none.
    rank: Annotated[int, Meta(ge=0)] = 0
    frozen_layers: Annotated[int, Meta(ge=0)] = 0
    #: The tokens that it reads of the response, the parent and the grandparent.
    max_tokens: Annotated[int, Meta(ge=8)] = 64
    parent_tokens: Annotated[int, Meta(ge=0)] = 0
    grandparent_tokens: Annotated[int, Meta(ge=0)] = 0
    batch_size: _Count = 64
    learning_rate: _Amount = 1.2e-4
    dropout: _Share = 0.0
    #: How often it sees a post with a sarcasm label, and any other with something to learn from. A
    #: student sees a post the less, the more plainly sincere its teacher finds it.
    passes: _Passes = 1.0
    other_passes: _Passes = 1.0
    #: The score, as log-odds, around which a student should be most exact. A later stage reads
    #: only high scores.
    focus: float = 0.0
    #: The share of readings without the prior turns, so that none are needed.
    context_dropout: _Share = 0.0
    #: The most posts that it scores for the smaller parts to learn from. A teacher takes the first
    #: pick, favouring likely sarcasm. What it leaves goes to the judge, and then to the encoder.
    reads: _Count | None = None


class Teacher(Encoder, frozen=True):
    """The encoder that learns from the labels, and then scores posts for all the others."""

    #: The share of sarcasm that its scores assume, which is taken out to put them at even odds.
    prevalence: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    #: What multiplies its `passes` over the posts labelled plainly sincere, which are most.
    sincere_passes: _Amount = 1.0
    #: What a post's own label counts for in a student's target. The teacher's score is the rest.
    label_share: _Share = 0.0


class Judge(Encoder, frozen=True):
    """The last stage."""

    #: Scores outside this range stand without it.
    unsettled: tuple[_Share, _Share] = (0.0, 1.0)


class Bags(Section, frozen=True):
    """The first stage."""

    #: There are 2 ** bits hash buckets, each with a vector of `width`.
    bits: Annotated[int, Meta(ge=8, le=24)] = 19
    width: _Count = 8
    hidden: _Count = 64
    epochs: _Count = 2
    learning_rate: _Amount = 0.1
    batch_size: _Count = 256
    #: The most examples to take from any one set.
    per_set: _Count | None = None
    context_dropout: _Share = 0.0


class Linear(Section, frozen=True):
    """The SVM."""

    bits: Annotated[int, Meta(ge=8, le=24)] = 19
    #: liblinear's C: lower is more regularised.
    cost: _Amount = 1.0
    per_set: _Count | None = None


class Neural(Section, frozen=True):
    """The LSTM, the CNN-LSTM or the MLP."""

    width: _Count = 32
    epochs: _Count = 2
    dropout: _Share = 0.2
    learning_rate: _Amount = 3e-3
    batch_size: _Count = 64
    per_set: _Count | None = None
    context_dropout: _Share = 0.0


class Stacking(Section, frozen=True):
    """How the members combine."""

    kind: Literal["logistic", "adaboost"] = "logistic"
    #: Whether the first stage is an input too.
    reads_first_stage: bool = True
    #: First-stage scores outside this range stand without the ensemble.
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
    #: Without one, every network learns from the labels themselves.
    teacher: Teacher | None = None
    judge: Judge | None = None
    #: The stages after the first.
    stages: tuple[Literal["ensemble", "judge"], ...] = ("ensemble",)
    #: Whether to look each post up in the grades that come with Deadpan.
    grades: bool = False
    #: With two or more, the stacker learns from out-of-fold predictions, and nothing is held out.
    folds: Annotated[int, Meta(ge=1)] = 1
    #: Files whose posts and threads are dropped from every set.
    exclude: tuple[str, ...] = ()
    tests: tuple[Test, ...] = ()
    #: The threshold is the lowest at which this share of the held-out flags is right. With none,
    #: it is the lowest that flags at most `false_alarm_rate` of the ordinary posts.
    precision: _Share | None = None
    false_alarm_rate: _Share = 0.05
    vocabulary_size: _Count = 20000
    reading: MemberOptions = MemberOptions()
    first_stage: Bags = Bags()
    svm: Linear = Linear()
    lstm: Neural = Neural()
    cnn_lstm: Neural = Neural()
    mlp: Neural = Neural()
    stacking: Stacking = Stacking()

    def __post_init__(self) -> None:
        if "judge" in self.stages and not (self.judge and self.judge.fine_tune):
            raise ValueError("the judge stage needs a [judge] table, and must be fine-tuned")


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
