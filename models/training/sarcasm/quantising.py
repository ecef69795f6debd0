"""Eight-bit matrix products whose activation ranges are fixed in advance.

ONNX Runtime's dynamic quantisation takes each range from the whole batch, so a post's score would
depend on its neighbours. A few channels of a transformer's states are far larger than the rest, so
part of their size is first moved into the weights (SmoothQuant: Xiao et al. 2023).
"""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from deadpan.models.sarcasm.batch import Floats, Integers
from deadpan.models.text.sessions import open_session

#: With weights of seven bits, processors without VNNI cannot overflow, so all agree.
_WEIGHT_LIMIT = 63
#: The share of sample batches whose extremes a range must cover.
_COVERED = 0.9
#: The power of a large channel's excess that moves into the weights.
_MOVED = 0.5
_LARGE = 10_000


def quantise_products(model: onnx.ModelProto, samples: Iterable[dict[str, Integers]]) -> None:
    """Rewrite every product with a weight matrix, and take in the bias that follows it."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    products = {
        node.output[0]: node
        for node in graph.node
        if node.op_type == "MatMul" and node.input[1] in constants
    }
    ranges = _ranges(model, sorted({node.input[0] for node in products.values()}), samples)
    uses = [name for node in graph.node for name in node.input]
    biases = {
        product: node
        for node in graph.node
        if node.op_type == "Add"
        for product, bias in (node.input, node.input[::-1])
        if product in products and bias in constants and uses.count(product) == 1
    }
    absorbed = {node.output[0] for node in biases.values()}

    def constant(name: str, value: Floats | Integers) -> str:
        constants[name] = numpy_helper.from_array(value, name)
        return name

    nodes = []
    for node in graph.node:
        if (product := node.output[0]) not in products:
            if product not in absorbed:
                nodes.append(node)
            continue
        source = node.input[0]
        evened, factors, quantised, step, zero = (
            f"{source}.{part}" for part in ("evened", "factors", "bytes", "step", "zero")
        )
        sizes, low, high = ranges[source]
        if step not in constants:
            constant(step, np.array((high - low) / 255, np.float32))
            constant(zero, np.array(round(-255 * low / (high - low)), np.uint8))
            nodes += [
                helper.make_node("Mul", [source, constant(factors, 1 / sizes)], [evened]),
                helper.make_node("QuantizeLinear", [evened, step, zero], [quantised]),
            ]
        weights = numpy_helper.to_array(constants[node.input[1]]) * sizes[:, None]
        steps = np.maximum(np.abs(weights).max(axis=0), 1e-9) / _WEIGHT_LIMIT
        inputs = [
            quantised,
            constant(f"{product}.weights", np.rint(weights / steps).astype(np.int8)),
            step,
            constant(f"{product}.steps", steps),
            zero,
        ]
        if addition := biases.get(product):
            inputs += ["", *[name for name in addition.input if name != product]]
        outputs = (addition or node).output
        nodes.append(
            helper.make_node("MatMulIntegerToFloat", inputs, outputs, domain="com.microsoft")
        )
    _rebuild(graph, nodes, constants.values())
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _ranges(
    model: onnx.ModelProto, names: list[str], samples: Iterable[dict[str, Integers]]
) -> dict[str, tuple[Floats, float, float]]:
    """For each input of a product: what to divide its channels by, and its range after that."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probe.SerializeToString())
    extremes = [
        [
            (-values.min(axis=(0, 1)), values.max(axis=(0, 1)))
            for values in session.run(names, sample)
        ]
        for sample in samples
    ]
    ranges = {}
    for name, found in zip(names, zip(*extremes, strict=True), strict=True):
        reach = np.maximum(np.array(found), 1e-3)  # By sample, side and channel.
        usual = np.quantile(reach.max(axis=1), _COVERED, axis=0)
        sizes = (np.maximum(usual / np.median(usual), 1) ** _MOVED).astype(np.float32)
        below, above = np.quantile((reach / sizes).max(axis=2), _COVERED, axis=0)
        ranges[name] = sizes, -below, above
    return ranges


def quantise_tables(model: onnx.ModelProto, limit: int = _WEIGHT_LIMIT) -> None:
    """Store each large table of embeddings in a byte a value, with a step for each row."""
    graph = model.graph
    tables = {tensor.name: tensor for tensor in graph.initializer if np.prod(tensor.dims) > _LARGE}
    nodes = []
    added: dict[str, Floats | Integers] = {}
    for node in graph.node:
        table = tables.get(node.input[0]) if node.op_type == "Gather" else None
        if table is None or table.data_type != onnx.TensorProto.FLOAT:
            nodes.append(node)
            continue
        values, (name, ids), (output,) = numpy_helper.to_array(table), node.input, node.output
        steps = np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-9) / limit
        added |= {f"{name}.bytes": np.rint(values / steps).astype(np.int8), f"{name}.steps": steps}
        rounded, widened, step = (f"{output}.{part}" for part in ("rounded", "widened", "row"))
        nodes += [
            helper.make_node("Gather", [f"{name}.bytes", ids], [rounded]),
            helper.make_node("Gather", [f"{name}.steps", ids], [step]),
            helper.make_node("Cast", [rounded], [widened], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", [widened, step], [output]),
        ]
    new = [numpy_helper.from_array(values, name) for name, values in added.items()]
    _rebuild(graph, nodes, [*graph.initializer, *new])


def _rebuild(
    graph: onnx.GraphProto, nodes: list[onnx.NodeProto], constants: Iterable[onnx.TensorProto]
) -> None:
    needed = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in constants if tensor.name in needed]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
