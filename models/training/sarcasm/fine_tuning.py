"""Fine-tunes an encoder and has it read posts, either of which resumes where it was interrupted."""

import logging
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from deadpan.models.sarcasm.batch import MARKER, OUTPUTS, Floats, Integers
from deadpan.models.training.sarcasm.learning import device, like_lengths, losses, mixed_precision
from deadpan.models.training.sarcasm.low_rank import Corrections
from deadpan.models.training.sarcasm.recipe import Encoder
from deadpan.models.training.sarcasm.transformer import Tokens, Transformer

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 120.0
_WARM_UP = 0.04
#: The sets' intercepts must settle before the encoder learns to stand in for them.
_INTERCEPT_RATE = 0.03
_TYPICAL_POSTS = 48
_BATCHES_WORTH_COMPILING = 1000
_POSTS_PER_CHECKPOINT = 10_000


class Lessons(NamedTuple):
    """For each example: what to learn, and when."""

    targets: Floats
    #: How often it is seen, on average, and how far through training that begins.
    passes: Floats
    starts: Floats
    #: The number of its set's own intercept, or 0 for none.
    intercepts: Integers


def schedule(passes: Floats, starts: Floats) -> Integers:
    """Examples' numbers in the order of training. Each one's passes are spread to the end."""
    chance = np.random.default_rng(0)
    counts = (passes + chance.random(len(passes))).astype(int)
    rows = np.repeat(np.arange(len(counts)), counts)
    numbers = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    progress = (numbers + chance.random(len(rows))) / counts[rows]
    starts = starts[rows]
    order: Integers = rows[np.argsort(starts + (1 - starts) * progress, kind="stable")]
    return order


def fine_tune(settings: Encoder, tokens: Tokens, lessons: Lessons, folder: Path) -> None:
    """Train a `Transformer`, and save it in `folder`.

    Word embeddings stay frozen, which halves the optimiser's work and keeps rare words where
    pre-training put them.
    """
    torch.manual_seed(0)
    # On short texts and a CPU, plain attention trains half as fast again as the fused kernel.
    network = Transformer(settings.name, settings.dropout, fused=torch.cuda.is_available())
    if settings.layers:
        network.keep_layers(settings.layers)
    network.to(device()).model.get_input_embeddings().requires_grad_(False)
    ranks = [settings.rank * (at >= settings.frozen_layers) for at in range(len(network.layers))]
    corrections = _corrections(network, ranks, tokens) if settings.rank else None
    intercepts = nn.Embedding(int(lessons.intercepts.max()) + 1, MARKER + 1, padding_idx=0)
    nn.init.zeros_(intercepts.weight)
    whole = nn.ModuleList([network, intercepts]).to(device()).train()
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    rates = settings.learning_rate, _INTERCEPT_RATE
    groups: list[dict[str, object]] = [
        {"params": trained},
        {"params": [intercepts.weight], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05, fused=True)

    order = schedule(lessons.passes, lessons.starts)
    bare = np.random.default_rng(0).random(len(order)) < settings.context_dropout
    lengths = np.where(bare, tokens.own[order], tokens.whole[order])
    batches = like_lengths(np.arange(len(order)), lengths, settings.batch_size)
    _compile(network, len(batches))

    learned = {name: each for name, each in whole.named_parameters() if each.requires_grad}
    checkpoint = folder / "checkpoint.pt"
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device(), weights_only=True)
        whole.load_state_dict(state["network"], strict=False)
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
        log.info("Resuming at step %d of %d", done, len(batches))
    saved, recent = time.monotonic(), []
    for step, places in enumerate(batches[done:], done + 1):
        torch.manual_seed(step)  # For dropout, so that a resumed run is the same run.
        warm, left = step / (_WARM_UP * len(batches)), 1 - (step - 1) / len(batches)
        for group, rate, share in zip(
            optimiser.param_groups, rates, (min(warm, left), left), strict=True
        ):
            group["lr"] = rate * share
        rows = order[places]
        targets, sets = (
            torch.from_numpy(column[rows]).to(device(), non_blocking=True)
            for column in (lessons.targets, lessons.intercepts)
        )
        with mixed_precision():
            _, outputs = network(*tokens.inputs(rows, lengths[places]))
        outputs = outputs + nn.functional.pad(intercepts(sets), (0, len(OUTPUTS) - MARKER - 1))
        loss = losses(outputs, targets, settings.focus).mean()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        recent.append(loss.detach())
        if time.monotonic() - saved >= CHECKPOINT_SECONDS:
            state = {"network": learned, "optimiser": optimiser.state_dict()}
            torch.save(state | {"done": step}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            log.info("Step %d of %d, loss %.4f", step, len(batches), torch.stack(recent).mean())
            saved, recent = time.monotonic(), []
    if corrections:
        corrections.merge()
    network.save(folder)
    checkpoint.unlink(missing_ok=True)


def predict(
    settings: Encoder, trained: Path, tokens: Tokens, wanted: Integers, folder: Path
) -> None:
    """Write a trained encoder's `OUTPUTS` for the `wanted` rows, for `predictions` to read."""
    network = Transformer(str(trained), fused=torch.cuda.is_available()).to(device()).eval()
    if settings.rank:
        _corrections(network, [0] * len(network.layers), tokens)
    size = settings.batch_size
    _compile(network, len(wanted) // size)
    for start in range(0, len(wanted), _POSTS_PER_CHECKPOINT):
        if (path := folder / f"{start:09}.npy").exists():
            continue
        chunk = wanted[start : start + _POSTS_PER_CHECKPOINT]
        order = np.argsort(tokens.whole[chunk], kind="stable")
        with torch.no_grad(), mixed_precision():
            outputs = [
                network(*tokens.inputs(rows, tokens.whole[rows]))[1]
                for rows in np.split(chunk[order], range(size, len(chunk), size))
            ]
        with path.with_suffix(".part").open("wb") as file:
            np.save(file, torch.cat(outputs).half().cpu().numpy()[np.argsort(order)])
        path.with_suffix(".part").replace(path)
        log.info("Read %d posts of %d", start + len(chunk), len(wanted))


def predictions(folder: Path) -> Floats:
    """What `predict` wrote."""
    return np.concatenate([np.load(path) for path in sorted(folder.glob("*.npy"))]).astype(float)


def _corrections(network: Transformer, ranks: list[int], tokens: Tokens) -> Corrections:
    network.model.requires_grad_(False)
    rows = np.linspace(0, len(tokens.ids) - 1, _TYPICAL_POSTS).astype(int)
    typical = tokens.inputs(rows, tokens.whole[rows])
    return Corrections(network.layers, ranks, lambda: network(*typical))


def _compile(network: Transformer, batches: int) -> None:
    """This takes minutes, and then saves a processor a third of its time."""
    if batches >= _BATCHES_WORTH_COMPILING and device().type == "cpu" and shutil.which("g++"):
        for layer in network.layers:
            layer.compile(dynamic=True)
