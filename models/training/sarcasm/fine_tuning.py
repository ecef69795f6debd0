"""Fine-tunes a Hugging Face encoder to tell sarcasm, resuming where it was interrupted."""

import logging
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoConfig, AutoModel, AutoTokenizer

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm.encoder import padded
from deadpan.models.text.preparation import clip, spell_out
from deadpan.models.training.sarcasm.examples import Example
from deadpan.models.training.sarcasm.recipe import DataSet, Encoder

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 120.0
_BATCHES_SORTED_TOGETHER = 40


def device() -> torch.device:
    """The GPU, if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision() -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if torch.cuda.is_available():
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported())
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def load_pretrained(name: str) -> tuple[Any, Any]:
    """An encoder and its tokenizer. Dropout is off: a pass or two does not overfit."""
    try:
        config = AutoConfig.from_pretrained(name)
        for key, value in config.to_dict().items():
            if "dropout" in key and isinstance(value, float):
                setattr(config, key, 0.0)
        # On short texts and a CPU, plain attention trains half as fast again as the fused kernel.
        model = AutoModel.from_pretrained(
            name, config=config, dtype=torch.float32, attn_implementation="eager"
        )
        return model, AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise DeadpanError(
            f"Cannot load the encoder {name}: {str(error).splitlines()[0]} "
            "Give a Hugging Face name, or a folder written by save_pretrained."
        ) from error


def mean_states(model: Any, ids: Tensor, mask: Tensor) -> Tensor:
    """One vector for each row of token ids."""
    states: Tensor = model(input_ids=ids, attention_mask=mask).last_hidden_state
    weights = mask[..., None].to(states.dtype)
    return (states * weights).sum(1) / weights.sum(1)


def schedule(
    examples: Sequence[Example], lengths: Sequence[int], sets: Sequence[DataSet], batch_size: int
) -> list[list[int]]:
    """All batches in order: each set's passes are spread evenly from its start to the end."""
    chance = random.Random(0)
    by_name = {data_set.name: data_set for data_set in sets}
    timed = []
    for index, example in enumerate(examples):
        data_set = by_name[example.data_set]
        passes = int(data_set.passes + chance.random())
        for number in range(passes):
            progress = (number + chance.random()) / passes
            timed.append((data_set.start + (1 - data_set.start) * progress, index))
    return like_lengths([index for _, index in sorted(timed)], lengths, batch_size, chance)


def like_lengths(
    order: list[int], lengths: Sequence[int], batch_size: int, chance: random.Random
) -> list[list[int]]:
    """Batches that need little padding, and keep roughly to the order given."""
    batches = []
    window = batch_size * _BATCHES_SORTED_TOGETHER
    for start in range(0, len(order), window):
        alike = sorted(order[start : start + window], key=lengths.__getitem__)
        group = [alike[at : at + batch_size] for at in range(0, len(alike), batch_size)]
        chance.shuffle(group)
        batches += group
    return batches


def fine_tune(
    settings: Encoder, sets: Sequence[DataSet], examples: Sequence[Example], folder: Path
) -> None:
    """Train on the responses, and save the encoder and its tokenizer in `folder`.

    One output is shared by all sets and each set has another of its own, so that the sets need not
    agree on what sarcasm is. The outputs are then thrown away. Word embeddings stay frozen, which
    halves the optimiser's work and keeps rare words where pre-training put them.
    """
    torch.manual_seed(0)
    model, tokenizer = load_pretrained(settings.name)
    model.get_input_embeddings().requires_grad_(False)
    outputs = nn.Linear(model.config.hidden_size, 1 + len(sets))
    network = nn.ModuleList([model, outputs]).to(device()).train()
    texts = [spell_out(example.response) for example in examples]
    rows = [clip(ids, settings.max_tokens) for ids in tokenizer(texts, verbose=False)["input_ids"]]
    batches = schedule(examples, [len(row) for row in rows], sets, settings.batch_size)
    column = {data_set.name: 1 + number for number, data_set in enumerate(sets)}
    columns = torch.tensor([[0, column[example.data_set]] for example in examples], device=device())
    labels = torch.tensor([[float(example.label)] * 2 for example in examples], device=device())
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, betas=(0.9, 0.98), weight_decay=0.05, fused=True)

    checkpoint = folder / "checkpoint.pt"
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device(), weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
        log.info("Resuming the encoder at step %d of %d", done, len(batches))
    saved, losses = time.monotonic(), []
    for step, batch in enumerate(batches[done:], done + 1):
        share = min(step / (0.03 * len(batches)), 1 - (step - 1) / len(batches))
        optimiser.param_groups[0]["lr"] = settings.learning_rate * share
        chosen = [rows[index] for index in batch]
        arrays = padded(chosen, max(map(len, chosen))).values()
        with mixed_precision():
            pooled = mean_states(model, *[torch.from_numpy(each).to(device()) for each in arrays])
        logits = outputs(pooled.float()).gather(1, columns[batch])
        loss = binary_cross_entropy_with_logits(logits, labels[batch])
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if time.monotonic() - saved >= CHECKPOINT_SECONDS:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save(state | {"done": step}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            log.info(
                "Encoder step %d of %d, loss %.4f", step, len(batches), sum(losses) / len(losses)
            )
            saved, losses = time.monotonic(), []
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    checkpoint.unlink(missing_ok=True)
