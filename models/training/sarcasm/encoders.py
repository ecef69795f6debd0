"""The teacher, the small encoder and the judge, each built as cached stages."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deadpan.models.sarcasm.batch import SARCASM, Floats, Integers
from deadpan.models.sarcasm.encoder import ENCODER, JUDGE
from deadpan.models.training.sarcasm import fine_tuning, teaching
from deadpan.models.training.sarcasm.examples import Example, as_batch, capped, targets_of
from deadpan.models.training.sarcasm.export import export_encoder
from deadpan.models.training.sarcasm.fine_tuning import Lessons
from deadpan.models.training.sarcasm.recipe import Encoder, Judge, Recipe, Teacher
from deadpan.models.training.sarcasm.stages import Stages, digest
from deadpan.models.training.sarcasm.transformer import Tokens, load_tokenizer, window_of

_TEACHER = "teacher"
#: Encoded to find the ranges of the activations.
_RANGES_PER_SET = 12
_PLAINLY_SINCERE = 0.1


class Encoders:
    """A teacher learns from the labels. Each of its students learns from all that are larger."""

    def __init__(self, recipe: Recipe, examples: Sequence[Example], stages: Stages) -> None:
        self._recipe, self._examples, self._stages = recipe, examples, stages
        #: Names the posts and their labels.
        self.key = digest(examples)
        self._plans = [(each.name, each.passes, each.start, each.enriched) for each in recipe.data]

    @cached_property
    def taught_key(self) -> str:
        """Names `taught`."""
        return self._key_for(None)

    @cached_property
    def taught(self) -> list[Example]:
        """The examples with the targets of a part that is no encoder."""
        return [
            example._replace(targets=tuple(row))
            for example, row in zip(self._examples, self._targets_for(None).tolist(), strict=True)
        ]

    def exported(self, name: str, settings: Encoder) -> Path:
        """The folder of the encoder or the judge, as serving reads it."""
        source = self.tuned(name, settings) if settings.fine_tune else Path(settings.name)
        window = window_of(settings)
        samples = capped(self._examples, _RANGES_PER_SET)
        return self._stages.run(
            name,
            [source.name, window, self.key],
            lambda folder: export_encoder(
                str(source), load_tokenizer(settings.name), window, as_batch(samples), folder / name
            ),
        )

    def tuned(self, name: str, settings: Encoder) -> Path:
        """The folder of a fine-tuned `Transformer`."""
        # These have no part in its training, so a change to them must not repeat it.
        settings = replace(settings, reads=None)
        if isinstance(settings, Judge):
            settings = replace(settings, unsettled=(0.0, 1.0))
        if isinstance(settings, Teacher):
            settings = replace(settings, prevalence=0.5, label_share=0.0)

        def build(folder: Path) -> None:
            lessons = self.lessons(name, settings)
            fine_tuning.fine_tune(settings, Tokens.load(self.tokens(settings)), lessons, folder)

        inputs = [settings, self._key_for(name), self._plans]
        return self._stages.run(f"{name}-tuned", inputs, build)

    def tokens(self, settings: Encoder) -> Path:
        """The folder of the examples' `Tokens`."""
        return self._stages.run(
            "tokens",
            [settings.name, window_of(settings), self.key],
            lambda folder: Tokens.of(self._examples, settings).save(folder),
        )

    def lessons(self, name: str, settings: Encoder) -> Lessons:
        """What an encoder learns."""
        targets, data = self._targets_for(name), self._recipe.data
        numbers = {data_set.name: number for number, data_set in enumerate(data)}
        sets = np.array([numbers[example.data_set] for example in self._examples])
        labelled = np.array([example.labelled for example in self._examples])
        passes = np.where(labelled, settings.passes, settings.other_passes).astype(float)
        passes *= np.isfinite(targets).any(axis=1) * np.take([each.passes for each in data], sets)
        enriched = np.take([each.enriched for each in data], sets)
        if isinstance(settings, Teacher):
            passes[targets[:, SARCASM] < _PLAINLY_SINCERE] *= settings.sincere_passes
        elif self._recipe.teacher:
            passes *= teaching.interest(targets[:, SARCASM])
            enriched &= labelled  # The teacher's scores leave the sets' intercepts out.
        starts = np.take([each.start for each in data], sets)
        return Lessons(targets, passes, starts, (sets + 1) * enriched)

    def _key_for(self, student: str | None) -> str:
        if not (folders := self._scores_for(student)):
            return self.key
        return digest([folder.name for folder in folders], self._recipe.teacher)

    def _targets_for(self, student: str | None) -> Floats:
        """The labels, blended at even odds with any larger encoders' scores."""
        labels, folders = targets_of(self._examples), self._scores_for(student)
        if not (folders and (teacher := self._recipe.teacher)):
            return labels
        outputs = np.concatenate([fine_tuning.predictions(folder) for folder in folders])
        return teaching.blended(teacher, labels, self._order[: len(outputs)], outputs)

    def _scores_for(self, student: str | None) -> list[Path]:
        """The folders of the larger encoders' scores, which follow one another in `_order`."""
        folders: list[Path] = []
        if not self._recipe.teacher:
            return folders
        start = 0
        for name in _TEACHER, JUDGE, ENCODER:
            if name == student or start == len(self._examples):
                break
            if (settings := getattr(self._recipe, name)) and settings.fine_tune:
                rows = self._order[start:][: settings.reads]
                folders.append(self._scores(name, settings, rows))
                start += len(rows)
        return folders

    def _scores(self, name: str, settings: Encoder, rows: Integers) -> Path:
        tuned = self.tuned(name, settings)
        return self._stages.run(
            f"{name}-scores",
            [tuned.name, rows.tolist()],
            lambda folder: fine_tuning.predict(
                settings, tuned, Tokens.load(self.tokens(settings)), rows, folder
            ),
        )

    @cached_property
    def _order(self) -> Integers:
        """The examples' numbers, in the order in which they are scored."""
        teacher = self._recipe.teacher
        if not (teacher and teacher.reads) or teacher.reads >= len(self._examples):
            return np.arange(len(self._examples))
        folder = self._stages.run(
            "interest",
            [self.key, self._plans],
            lambda folder: teaching.write_order(self._recipe, self._examples, folder),
        )
        return teaching.read_order(folder)
