"""The teacher, the small encoder and the judge, each built as cached stages."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deadpan.models.sarcasm.batch import SARCASM, Integers
from deadpan.models.training.sarcasm import fine_tuning, teaching
from deadpan.models.training.sarcasm.examples import Example, as_batch, capped, targets_of
from deadpan.models.training.sarcasm.export import export_encoder
from deadpan.models.training.sarcasm.fine_tuning import Lessons
from deadpan.models.training.sarcasm.recipe import Encoder, Judge, Recipe, Teacher
from deadpan.models.training.sarcasm.stages import Stages, digest
from deadpan.models.training.sarcasm.transformer import Tokens, load_tokenizer, window_of

#: Encoded to find the ranges of the activations.
_RANGES_PER_SET = 12
_PLAINLY_SINCERE = 0.1


class Encoders:
    """A teacher learns from the labels. Its students learn from it too."""

    def __init__(self, recipe: Recipe, examples: Sequence[Example], stages: Stages) -> None:
        self._recipe, self._examples, self._stages = recipe, examples, stages
        #: Names the posts and their labels.
        self.key = digest(examples)
        self._plans = [(each.name, each.passes, each.start, each.enriched) for each in recipe.data]

    @cached_property
    def taught_key(self) -> str:
        """Names `taught`."""
        teacher = self._recipe.teacher
        return digest(self._scores(teacher).name, teacher) if teacher else self.key

    @cached_property
    def taught(self) -> list[Example]:
        """The examples with the teacher's targets, at even odds, if there is a teacher."""
        if not (teacher := self._recipe.teacher):
            return list(self._examples)
        outputs = fine_tuning.predictions(self._scores(teacher))
        targets = teaching.blended(
            teacher, targets_of(self._examples), self._read(teacher), outputs
        )
        return [
            example._replace(targets=tuple(row))
            for example, row in zip(self._examples, targets.tolist(), strict=True)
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
        student = bool(self._recipe.teacher) and not isinstance(settings, Teacher)
        # These have no part in its training, so a change to them must not repeat it.
        if isinstance(settings, Judge):
            settings = replace(settings, unsettled=(0.0, 1.0))
        if isinstance(settings, Teacher):
            settings = replace(settings, prevalence=0.5, label_share=0.0, reads=None)

        def build(folder: Path) -> None:
            lessons = self.lessons(settings, student)
            fine_tuning.fine_tune(settings, Tokens.load(self.tokens(settings)), lessons, folder)

        inputs = [settings, self.taught_key if student else self.key, self._plans]
        return self._stages.run(f"{name}-tuned", inputs, build)

    def tokens(self, settings: Encoder) -> Path:
        """The folder of the examples' `Tokens`."""
        return self._stages.run(
            "tokens",
            [settings.name, window_of(settings), self.key],
            lambda folder: Tokens.of(self._examples, settings).save(folder),
        )

    def _scores(self, teacher: Teacher) -> Path:
        tuned, rows = self.tuned("teacher", teacher), self._read(teacher)
        return self._stages.run(
            "teacher-scores",
            [tuned.name, rows.tolist()],
            lambda folder: fine_tuning.predict(
                teacher, tuned, Tokens.load(self.tokens(teacher)), rows, folder
            ),
        )

    def _read(self, teacher: Teacher) -> Integers:
        """The examples that the teacher scores."""
        if not teacher.reads or teacher.reads >= len(self._examples):
            return np.arange(len(self._examples))
        folder = self._stages.run(
            "interest",
            [self.key, self._plans],
            lambda folder: teaching.write_order(self._recipe, self._examples, folder),
        )
        return teaching.read_order(folder)[: teacher.reads]

    def lessons(self, settings: Encoder, student: bool) -> Lessons:
        """What an encoder learns, from the labels or as a `student`."""
        targets, data = targets_of(self.taught if student else self._examples), self._recipe.data
        numbers = {data_set.name: number for number, data_set in enumerate(data)}
        sets = np.array([numbers[example.data_set] for example in self._examples])
        labelled = np.array([example.labelled for example in self._examples])
        passes = np.where(labelled, settings.passes, settings.other_passes).astype(float)
        passes *= np.isfinite(targets).any(axis=1) * np.take([each.passes for each in data], sets)
        enriched = np.take([each.enriched for each in data], sets)
        if isinstance(settings, Teacher):
            passes[targets[:, SARCASM] < _PLAINLY_SINCERE] *= settings.sincere_passes
        if student:
            passes *= teaching.interest(targets[:, SARCASM])
            enriched &= labelled  # The teacher's scores leave the sets' intercepts out.
        starts = np.take([each.start for each in data], sets)
        return Lessons(targets, passes, starts, (sets + 1) * enriched)
