"""Fine-tuning that a processor can afford: frozen eight-bit products, with small corrections.

Only a low-rank correction to each weight matrix is learned (LoRA: Hu et al. 2022). The matrix then
needs no gradient, and both of its remaining products can run in eight bits (SwitchBack: Wortsman et
al. 2023).
"""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

_LIMIT, _ZERO = 127, 128
#: A correction is multiplied by this over its rank, so that one learning rate suits every rank.
_GAIN = 32
_PRODUCT_TYPE = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class _Packed:
    """A matrix in oneDNN's own layout, which compiled code can know only by a number."""

    known: ClassVar[weakref.WeakValueDictionary[int, "_Packed"]] = weakref.WeakValueDictionary()
    _numbers = itertools.count()

    def __init__(self, weights: Tensor) -> None:
        # Without VNNI, pairs of products are added in 16 bits, which seven-bit weights cannot fill.
        limit = _LIMIT if torch.cpu._is_vnni_supported() else _LIMIT // 2
        self.steps = weights.abs().amax(1).clamp_min(1e-9) / limit
        rounded = (weights / self.steps[:, None]).round().to(torch.int8).contiguous()
        self.weights = torch.ops.onednn.qlinear_prepack(rounded, None)
        self.zeros = torch.zeros(len(weights), dtype=torch.long)
        self.number = torch.tensor(next(self._numbers))
        self.known[int(self.number)] = self


@torch.library.custom_op("deadpan::bytes_product", mutates_args=())
def _bytes_product(rows: Tensor, number: Tensor, width: int) -> Tensor:
    matrix = _Packed.known[int(number)]
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        *(rows, 1.0, _ZERO),
        *(matrix.weights, matrix.steps, matrix.zeros),
        *(None, 1.0, 0, _PRODUCT_TYPE, "none", [], ""),
    )
    return product


@_bytes_product.register_fake
def _(rows: Tensor, number: Tensor, width: int) -> Tensor:
    return rows.new_empty((rows.shape[0], width), dtype=_PRODUCT_TYPE)


def _product(rows: Tensor, number: Tensor, width: int) -> Tensor:
    """Each row is rounded to a range of its own."""
    steps = rows.abs().amax(1, keepdim=True).clamp_min(1e-20) / _LIMIT
    rounded = (rows * (1 / steps) + (_ZERO + 0.5)).to(torch.uint8)
    product: Tensor = _bytes_product(rounded, number, width) * steps
    return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, there: Tensor, back: Tensor, width: int) -> Tensor:
        context.save_for_backward(back)
        context.width = rows.shape[1]
        return _product(rows, there, width)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _product(gradient, context.saved_tensors[0], context.width), None, None, None


class _Frozen(nn.Module):
    """A product with a matrix, in eight bits where the processor is quicker so."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self._width = len(weights)
        if weights.is_cpu and torch.cpu._is_avx2_supported():
            self._weights, self._there, self._back = None, _Packed(weights), _Packed(weights.T)
        else:
            self._weights = weights

    def forward(self, rows: Tensor) -> Tensor:
        if self._weights is not None:
            return rows @ self._weights.T
        product: Tensor = _Product.apply(rows, self._there.number, self._back.number, self._width)
        return product


class _Corrected(nn.Module):
    """Stands in for a linear layer, of whose inputs `samples` are typical.

    A few channels are far larger than the rest, so inputs are first centred and evened out.
    """

    def __init__(self, linear: nn.Linear, samples: Tensor, rank: int) -> None:
        super().__init__()
        self._centre = samples.mean(0)
        reach = (samples - self._centre).abs().amax(0)
        self._factors = (reach / reach.median()).clamp_min(1).rsqrt()
        self._frozen = _Frozen(linear.weight / self._factors)
        self._bias = linear(self._centre)
        self._rank = rank
        down = torch.randn(len(reach), rank) / (3 * len(reach)) ** 0.5
        self.down = nn.Parameter(down.to(samples), rank > 0)
        self.up = nn.Parameter(samples.new_zeros(rank, linear.out_features), rank > 0)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = (inputs.flatten(0, -2) - self._centre) * self._factors
        outputs: Tensor = self._frozen(rows)
        if self._rank:
            outputs = outputs + rows @ self.down * (_GAIN / self._rank) @ self.up
        return torch.unflatten(outputs + self._bias, 0, inputs.shape[:-1])

    @torch.no_grad()
    def add_to(self, linear: nn.Linear) -> None:
        """Give the layer that this stood in for what has been learned."""
        if self._rank:
            change = (self.down @ self.up).T * self._factors * (_GAIN / self._rank)
            linear.weight.add_(change)
            linear.bias.sub_(change @ self._centre)


class Corrections:
    """Puts a stand-in for each linear layer in `layers`. One of rank 0 learns nothing."""

    def __init__(self, layers: nn.ModuleList, ranks: list[int], run: Callable[[], object]) -> None:
        """`run` passes some typical posts through the layers."""
        self._replaced: list[tuple[nn.Module, str, nn.Linear, _Corrected]] = []
        for layer, rank in zip(layers, ranks, strict=True):
            for name, linear in layer.named_modules():
                if isinstance(linear, nn.Linear):
                    self._watch(layer, name, linear, rank)
        with torch.no_grad():
            run()
        for layer, name, _, corrected in self._replaced:
            layer.set_submodule(name, corrected)

    def _watch(self, layer: nn.Module, name: str, linear: nn.Linear, rank: int) -> None:
        def measure(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            hook.remove()
            corrected = _Corrected(linear, inputs[0].flatten(0, -2), rank)
            self._replaced.append((layer, name, linear, corrected))

        hook = linear.register_forward_pre_hook(measure)

    def merge(self) -> None:
        """Put the linear layers back, corrected."""
        for layer, name, linear, corrected in self._replaced:
            corrected.add_to(linear)
            layer.set_submodule(name, linear)
