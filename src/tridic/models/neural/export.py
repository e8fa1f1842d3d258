"""From PyTorch to the smallest ONNX graph that is as good on held-out rows."""

import io
import warnings
from collections.abc import Callable

import torch
from torch import nn

from tridic.messages import notify
from tridic.models.neural.quantize import quantize
from tridic.models.neural.runtime import Graph
from tridic.models.neural.training.batches import Batch

MOST_LOSS = 0.005


def export(network: nn.Module, example: Batch) -> bytes:
    """The network in fp32, for inputs of any shape. It is left on the CPU."""
    tensors = {name: torch.from_numpy(array) for name, array in example.inputs.items()}
    axes = {name: {axis: f"{name}_{axis}" for axis in range(tensor.ndim)} for name, tensor in tensors.items()}
    written = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Tracing takes a second or two; the exporter that builds on torch.export takes many times that.
        torch.onnx.export(
            _Positional(network.cpu(), list(tensors)).eval(),
            tuple(tensors.values()),
            written,
            input_names=list(tensors),
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    return written.getvalue()


def smallest_graph(content: bytes, accuracy: float, measure: Callable[[Graph], float]) -> tuple[Graph, str]:
    """The graph to keep, and its precision. `accuracy` is what `measure` found for the network before export."""
    # The layers that narrow a transformer's feed-forward block get its wildest inputs, so they are spared first.
    for precision, spare_narrowing in (("int8", False), ("mixed", True)):
        graph = Graph(quantize(content, spare_narrowing))
        if (loss := accuracy - measure(graph)) < MOST_LOSS:
            return graph, precision
    notify(
        "int8-refused",
        "int8 loses {points:.1f} points on held-out rows, so the weights stay in fp32.",
        points=100 * loss,
    )
    return Graph(content), "fp32"


class _Positional(nn.Module):
    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.network(**dict(zip(self._names, inputs, strict=True)))
