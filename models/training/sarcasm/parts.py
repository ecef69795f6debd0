"""Builds each part of a model as a cached stage, and reads its opinions as serving would."""

import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from deadpan.models.sarcasm import first_stage, svm
from deadpan.models.sarcasm.batch import SARCASM, Batch, Floats
from deadpan.models.sarcasm.encoder import ENCODER, JUDGE, Encoder
from deadpan.models.sarcasm.manifest import Window
from deadpan.models.sarcasm.members import LargeEncoder, read_sentences
from deadpan.models.sarcasm.networks import (
    VOCABULARY_FILE,
    Inputs,
    Network,
    gather_inputs,
    read_vocabulary,
)
from deadpan.models.training.sarcasm import bags, linear, neural, vectors
from deadpan.models.training.sarcasm.encoders import Encoders
from deadpan.models.training.sarcasm.examples import (
    Example,
    as_batch,
    capped,
    labels_of,
    targets_of,
    without_some_context,
)
from deadpan.models.training.sarcasm.recipe import Recipe
from deadpan.models.training.sarcasm.stages import Stages
from deadpan.models.training.sarcasm.transformer import window_of

#: Tagged to distil the table of shapes, and read for the word vectors.
_TAGGED_PER_SET, _WORDS_PER_SET = 1500, 20_000
_POSTS_PER_READING = 2048


class Parts:
    """The trainable parts of one recipe, each known by its member's name."""

    def __init__(self, recipe: Recipe, examples: Sequence[Example], stages: Stages) -> None:
        """`examples` are all that any part may learn from."""
        self._recipe, self._examples, self._stages = recipe, examples, stages
        self.encoders = Encoders(recipe, examples, stages)
        self._sentence_of: dict[tuple[str, str, str], Floats] = {}
        self._set_weights = {data_set.name: data_set.weight for data_set in recipe.data}

    def window(self, name: str) -> Window:
        """What the encoder or the judge reads."""
        return window_of(getattr(self._recipe, name))

    def train(self, name: str, rows: Sequence[int] | None = None) -> Path:
        """The folder that holds a part. A fold trains on only some `rows` of the examples."""
        settings = getattr(self._recipe, "first_stage" if name == first_stage.NAME else name)
        if name in (ENCODER, JUDGE):
            return self.encoders.exported(name, settings)

        def build(folder: Path) -> None:
            taught = self.encoders.taught
            chosen = taught if rows is None else [taught[row] for row in rows]
            examples = capped([each for each in chosen if each.labelled], settings.per_set)
            weights = np.array([self._set_weights[example.data_set] for example in examples])
            if name == "svm":
                shutil.copy(self._shapes / svm.SHAPES_FILE, folder)
                batch = as_batch(examples, self._recipe.reading.by_source)
                linear.train_svm(
                    settings, batch, labels_of(examples), weights, self._shaper, folder
                )
                return
            examples = without_some_context(examples, settings.context_dropout)
            if name == first_stage.NAME:
                bags.train_first_stage(settings, examples, weights, folder)
            else:
                self._train_network(name, examples, weights, folder)

        inputs = [settings, self.encoders.taught_key, rows, self._set_weights]
        if name != first_stage.NAME:
            inputs += [self._recipe.reading, (self._shapes if name == "svm" else self.vectors).name]
        if name == "mlp":
            inputs += [self.train(ENCODER).name]
        return self._stages.run(name, inputs, build)

    def logits(self, name: str, part: Path, batch: Batch) -> dict[str, Floats]:
        """What the part in that folder says of a batch, under one name or two."""

        def build(folder: Path) -> None:
            read = self._reader(name, part)
            pieces = [
                read(batch.take(np.arange(start, min(start + _POSTS_PER_READING, batch.size))))
                for start in range(0, batch.size, _POSTS_PER_READING)
            ]
            for key in pieces[0]:
                np.save(folder / f"{key}.npy", np.concatenate([piece[key] for piece in pieces]))

        inputs = [part.name, batch[:3], batch.tweet.tolist()]
        folder = self._stages.run(f"{name}-opinions", inputs, build)
        return {path.stem: np.load(path) for path in sorted(folder.glob("*.npy"))}

    def _reader(self, name: str, part: Path) -> Callable[[Batch], dict[str, Floats]]:
        reading = self._recipe.reading
        if name == first_stage.NAME:
            first = first_stage.FirstStage(part, reading.by_source)
            return lambda batch: first.read(batch)[1].logits
        if name == JUDGE:
            judge = LargeEncoder(part, reading, self.window(JUDGE))
            return lambda batch: judge.read(batch).logits
        if name == ENCODER:
            return self._encode
        if name == "svm":
            machine = svm.Svm(part, reading.exact)
            return lambda batch: {name: machine.logits(batch)}
        network = Network(part / f"{name}.onnx")
        return lambda batch: {name: network.logits(self._inputs(name, batch))}

    def _train_network(
        self, name: str, examples: Sequence[Example], weights: Floats, folder: Path
    ) -> None:
        settings = getattr(self._recipe, name)
        shutil.copy(self.vectors / VOCABULARY_FILE, folder)
        inputs = self._inputs(name, as_batch(examples, self._recipe.reading.by_source))
        table = np.load(self.vectors / vectors.VECTORS_FILE)
        network = neural.build_network(name, settings, read_vocabulary(folder), table, inputs)
        targets = targets_of(examples)[:, SARCASM]
        neural.train_network(network, settings, inputs, targets, weights, folder / f"{name}.onnx")

    def _inputs(self, name: str, batch: Batch) -> Inputs:
        sentence = self._sentences(batch) if name == "mlp" else np.empty(0)
        return gather_inputs(
            batch, read_vocabulary(self.vectors), sentence, self._recipe.reading.exact
        )

    def _sentences(self, batch: Batch) -> Floats:
        """Every fold reads the same posts, so each is encoded once."""
        posts = list(zip(*batch[:3], strict=True))
        if new := [at for at, post in enumerate(posts) if post not in self._sentence_of]:
            self._encode(batch.take(np.array(new)))
        return np.array([self._sentence_of[post] for post in posts])

    def _encode(self, batch: Batch) -> dict[str, Floats]:
        sentences, opinions = read_sentences(self._encoder, batch, self._recipe.reading)
        self._sentence_of.update(zip(zip(*batch[:3], strict=True), sentences, strict=True))
        return opinions.logits

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.train(ENCODER), ENCODER, self.window(ENCODER))

    @cached_property
    def vectors(self) -> Path:
        """The folder of the recurrent members' words, and their first vectors."""
        size, encoder = self._recipe.vocabulary_size, self._recipe.encoder.name
        texts = [turn for each in capped(self._examples, _WORDS_PER_SET) for turn in each[:3]]
        return self._stages.run(
            "vectors",
            [self.encoders.key, size, encoder],
            lambda folder: vectors.write_vectors(texts, size, encoder, folder),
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
