"""An ONNX graph's large matrix products in int8.

onnxruntime's own quantiser scales a whole batch alike, which makes a row's scores depend on the rows around it.
Here each token has its own scale.
"""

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
    matrices = {
        tensor.name: tensor
        for tensor in graph.initializer
        if len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT and _is_chosen(tensor, spare_narrowing)
    }
    for node in graph.node:  # A matrix with any other use stays as it is.
        for place, name in enumerate(node.input):
            if (node.op_type, place) != ("MatMul", 1):
                matrices.pop(name, None)
    nodes, scaled = [], set()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        if node.input[0] not in scaled:
            scaled.add(node.input[0])
            nodes += _scale_rows(node.input[0])
        nodes += _multiply(*node.input, node.output[0])
    if not scaled:
        return content
    for name, tensor in matrices.items():
        weights = numpy_helper.to_array(tensor)
        steps = np.maximum(np.abs(weights).max(axis=0), np.float32(1e-12)) / _WEIGHT_STEPS
        tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / steps).astype(np.int8), name))
        graph.initializer.append(numpy_helper.from_array(steps, f"{name}/steps"))
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in _CONSTANTS.items())
    graph.ClearField("node")
    graph.node.extend(nodes)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def _is_chosen(matrix: onnx.TensorProto, spare_narrowing: bool) -> bool:
    inputs, outputs = matrix.dims
    return inputs * outputs >= _SMALLEST_MATRIX and not (spare_narrowing and inputs > outputs)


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
