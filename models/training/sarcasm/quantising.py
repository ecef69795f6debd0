"""Eight-bit matrix products whose activation ranges are fixed in advance.

ONNX Runtime's dynamic quantisation takes each range from the whole batch, so a post's score would
depend on its neighbours.
"""

from collections.abc import Iterable

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from deadpan.models.sarcasm.batch import Floats, Integers

#: With weights of seven bits, processors without VNNI cannot overflow, so all agree.
_WEIGHT_LIMIT = 63
#: The share of sample batches whose extremes a range must cover.
_COVERED = 0.9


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
        quantised, step, zero = (f"{source}.{part}" for part in ("bytes", "step", "zero"))
        if step not in constants:
            low, high = ranges[source]
            constant(step, np.array((high - low) / 255, np.float32))
            constant(zero, np.array(round(-255 * low / (high - low)), np.uint8))
            nodes.append(helper.make_node("QuantizeLinear", [source, step, zero], [quantised]))
        weights = numpy_helper.to_array(constants[node.input[1]])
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
    needed = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in constants.items() if name in needed]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _ranges(
    model: onnx.ModelProto, names: list[str], samples: Iterable[dict[str, Integers]]
) -> dict[str, tuple[float, float]]:
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options)
    extremes = [
        [(-values.min(), values.max()) for values in session.run(names, sample)]
        for sample in samples
    ]
    reach = np.maximum(np.quantile(extremes, _COVERED, axis=0), 1e-6)
    return {name: (-below, above) for name, (below, above) in zip(names, reach, strict=True)}
