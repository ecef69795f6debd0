"""Builds each part of a model as a cached stage, and reads its predictions as serving would."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from deadpan.models.sarcasm import first_stage, svm
from deadpan.models.sarcasm.batch import Batch, Floats
from deadpan.models.sarcasm.encoder import (
    ENCODER_FILE,
    TOKENIZER_FILE,
    SentenceEncoder,
    sentence_vectors,
)
from deadpan.models.sarcasm.networks import (
    VOCABULARY_FILE,
    Inputs,
    Network,
    gather_inputs,
    read_vocabulary,
)
from deadpan.models.training.sarcasm import linear
from deadpan.models.training.sarcasm.examples import (
    Example,
    as_batch,
    balanced_weights,
    capped,
    labels_of,
)
from deadpan.models.training.sarcasm.recipe import Recipe
from deadpan.models.training.sarcasm.stages import Stages, digest

#: Tagged to distil the table of shapes.
_TAGGED_PER_SET = 4000
#: Encoded to find the ranges of the activations.
_RANGES_PER_SET = 40


class Parts:
    """The trainable parts of one recipe. Torch is imported only by those that need it."""

    def __init__(
        self,
        recipe: Recipe,
        examples: Sequence[Example],
        forum: Sequence[Example],
        stages: Stages,
        base: Path | None,
    ) -> None:
        """`examples` are all that any member may learn from. `base` lends its encoder."""
        self._recipe, self._examples, self._stages, self._base = recipe, examples, stages, base
        self._forum = forum
        self._encoded: dict[str, Floats] = {}
        self._key = digest(examples)
        self._set_weights = {data_set.name: data_set.weight for data_set in recipe.data}

    def train(self, name: str, examples: Sequence[Example]) -> Path:
        """The folder that holds the first stage or a member, trained on these examples."""
        settings = getattr(self._recipe, "first_stage" if name == first_stage.NAME else name)
        examples = capped(examples, settings.per_set)
        weights = balanced_weights(examples, self._set_weights)

        def build(folder: Path) -> None:
            if name == first_stage.NAME:
                linear.train_first_stage(settings, examples, weights, self._forum, folder)
            elif name == "svm":
                shutil.copy(self._shapes / svm.SHAPES_FILE, folder)
                linear.train_svm(settings, examples, weights, self._shaper, folder)
            else:
                self._train_network(name, examples, weights, folder)

        inputs = [settings, examples, self._set_weights]
        if name == first_stage.NAME:
            inputs += [self._forum]
        else:
            inputs += [
                self._recipe.reading,
                (self._shapes if name == "svm" else self._vectors).name,
            ]
        if name == "mlp":
            inputs += [self._encoder.name, self._recipe.encoder.max_tokens]
        return self._stages.run(name, inputs, build)

    def logits(self, name: str, folder: Path, batch: Batch) -> Floats:
        """What the member in `folder` says of a batch."""
        if name == "svm":
            return svm.Svm(folder, self._recipe.reading.exact).logits(batch)
        return Network(folder / f"{name}.onnx").logits(self._inputs(name, batch))

    def shared_files(self) -> list[Path]:
        """What the members need beside their own files."""
        return [
            self._encoder / ENCODER_FILE,
            self._encoder / TOKENIZER_FILE,
            self._vectors / VOCABULARY_FILE,
        ]

    def _train_network(
        self, name: str, examples: Sequence[Example], weights: Floats, folder: Path
    ) -> None:
        from deadpan.models.training.sarcasm import neural, vectors

        settings = getattr(self._recipe, name)
        shown = neural.without_some_context(examples, settings.context_dropout)
        inputs = self._inputs(name, as_batch(shown))
        table = np.load(self._vectors / vectors.VECTORS_FILE)
        network = neural.build_network(
            name, settings, read_vocabulary(self._vectors), table, inputs
        )
        path = folder / f"{name}.onnx"
        neural.train_network(network, settings, inputs, labels_of(examples), weights, path)

    def _inputs(self, name: str, batch: Batch) -> Inputs:
        reading = self._recipe.reading
        sentence = sentence_vectors(self._encode, batch, reading) if name == "mlp" else np.empty(0)
        return gather_inputs(batch, read_vocabulary(self._vectors), sentence, reading.exact)

    def _encode(self, texts: Sequence[str]) -> Floats:
        """Every fold reads the same texts, so each is encoded once."""
        new = [text for text in dict.fromkeys(texts) if text not in self._encoded]
        self._encoded.update(zip(new, self._sentences.vectors(new), strict=True))
        return np.array([self._encoded[text] for text in texts])

    @cached_property
    def _sentences(self) -> SentenceEncoder:
        return SentenceEncoder(self._encoder, self._recipe.encoder.max_tokens)

    @cached_property
    def _encoder(self) -> Path:
        from deadpan.models.training.sarcasm.export import export_encoder
        from deadpan.models.training.sarcasm.fine_tuning import fine_tune

        if base := self._base:
            files = {name: (base / name).read_bytes() for name in (ENCODER_FILE, TOKENIZER_FILE)}

            def borrow(folder: Path) -> None:
                for name, content in files.items():
                    (folder / name).write_bytes(content)

            return self._stages.run("encoder", files, borrow)
        settings, sets = self._recipe.encoder, self._recipe.data
        source = key = settings.name
        if settings.fine_tune:
            tuned = self._stages.run(
                "fine-tuned",
                [settings, self._key, [(each.name, each.passes, each.start) for each in sets]],
                lambda folder: fine_tune(settings, sets, self._examples, folder),
            )
            source, key = str(tuned), tuned.name
        samples = [example.response for example in capped(self._examples, _RANGES_PER_SET)]
        return self._stages.run(
            "encoder",
            [key, samples, settings.max_tokens],
            lambda folder: export_encoder(source, samples, settings.max_tokens, folder),
        )

    @cached_property
    def _vectors(self) -> Path:
        from deadpan.models.training.sarcasm.vectors import write_vectors

        size, encoder = self._recipe.vocabulary_size, self._recipe.encoder.name
        texts = [turn for example in self._examples for turn in example[:3]]
        return self._stages.run(
            "vectors",
            [self._key, size, encoder],
            lambda folder: write_vectors(texts, size, encoder, folder),
        )

    @cached_property
    def _shapes(self) -> Path:
        exact = self._recipe.reading.exact
        texts = [] if exact else [each.response for each in capped(self._examples, _TAGGED_PER_SET)]
        return self._stages.run("shapes", texts, lambda folder: linear.write_shapes(texts, folder))

    @cached_property
    def _shaper(self) -> svm.Shaper:
        if not self._recipe.reading.exact:
            return svm.table_shaper(
                msgspec.json.decode((self._shapes / svm.SHAPES_FILE).read_bytes())
            )
        responses = [example.response for example in self._examples]
        shapes = dict(zip(responses, svm.tagged_shapes(responses), strict=True))
        return lambda texts: [shapes[text] for text in texts]
