"""An ONNX graph's large matrices in int8.

onnxruntime's own quantiser scales a whole batch alike, which makes a row's scores depend on the rows around it.
Here each token has its own scale.
"""

from collections import defaultdict
from math import prod

import numpy as np
import onnx
from onnx import helper, numpy_helper

_SMALLEST_MATRIX = 4096
_WEIGHT_STEPS = 63  # Seven bits: with eight, sums overflow on CPUs that lack VNNI, and model files travel.
_CONSTANTS = {
    "int8/last": np.array([-1]),
    "int8/step": np.array(1 / 127, np.float32),
    "int8/zero": np.array(128, np.uint8),
    "int8/least": np.array(1e-12, np.float32),
}


def quantize(content: bytes, spare_narrowing: bool = False) -> bytes:
    model = onnx.load_from_string(content)
    graph = model.graph
    uses = defaultdict(set)
    for node in graph.node:
        for place, name in enumerate(node.input):
            uses[name].add((node.op_type, place))
    chosen = set()
    for tensor in list(graph.initializer):
        if len(tensor.dims) != 2 or tensor.data_type != onnx.TensorProto.FLOAT or prod(tensor.dims) < _SMALLEST_MATRIX:
            continue
        if uses[tensor.name] == {("Gather", 0)}:
            graph.initializer.append(_shrink(tensor, axis=1, most=127))
        elif uses[tensor.name] == {("MatMul", 1)} and not (spare_narrowing and tensor.dims[0] > tensor.dims[1]):
            graph.initializer.append(_shrink(tensor, axis=0, most=_WEIGHT_STEPS))
        else:
            continue
        chosen.add(tensor.name)
    nodes, scaled = [], set()
    for node in graph.node:
        if chosen.isdisjoint(node.input):
            nodes.append(node)
        elif node.op_type == "Gather":
            nodes += _look_up(node.input[0], node.input[1], node.output[0])
        else:
            nodes += [] if node.input[0] in scaled else _scale_rows(node.input[0])
            nodes += _multiply(node.input[0], node.input[1], node.output[0])
            scaled.add(node.input[0])
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in _CONSTANTS.items())
    graph.ClearField("node")
    graph.node.extend(nodes)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def _shrink(matrix: onnx.TensorProto, axis: int, most: int) -> onnx.TensorProto:
    """Turn `matrix` into whole steps, and return the size of a step for each of its rows or columns."""
    weights = numpy_helper.to_array(matrix)
    steps = np.maximum(np.abs(weights).max(axis=axis, keepdims=axis == 1), np.float32(1e-12)) / most
    matrix.CopyFrom(numpy_helper.from_array(np.rint(weights / steps).astype(np.int8), matrix.name))
    return numpy_helper.from_array(steps, f"{matrix.name}/steps")


def _look_up(table: str, ids: str, vectors: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Gather", [table, ids], [f"{vectors}/bytes"]),
        helper.make_node("Gather", [f"{table}/steps", ids], [f"{vectors}/steps"]),
        helper.make_node("Cast", [f"{vectors}/bytes"], [f"{vectors}/unit"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [f"{vectors}/unit", f"{vectors}/steps"], [vectors]),
    ]


def _scale_rows(name: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("ReduceMax", [name, "int8/last"], [f"{name}/high"]),
        helper.make_node("ReduceMin", [name, "int8/last"], [f"{name}/low"]),
        helper.make_node("Neg", [f"{name}/low"], [f"{name}/depth"]),
        helper.make_node("Max", [f"{name}/high", f"{name}/depth", "int8/least"], [f"{name}/reach"]),
        helper.make_node("Reciprocal", [f"{name}/reach"], [f"{name}/factor"]),
        helper.make_node("Mul", [name, f"{name}/factor"], [f"{name}/unit"]),
        helper.make_node("QuantizeLinear", [f"{name}/unit", "int8/step", "int8/zero"], [f"{name}/bytes"]),
    ]


def _multiply(name: str, matrix: str, product: str) -> list[onnx.NodeProto]:
    operands = [f"{name}/bytes", matrix, "int8/step", f"{matrix}/steps", "int8/zero"]
    return [
        helper.make_node("MatMulIntegerToFloat", operands, [f"{product}/unit"], domain="com.microsoft"),
        helper.make_node("Mul", [f"{product}/unit", f"{name}/reach"], [product]),
    ]
