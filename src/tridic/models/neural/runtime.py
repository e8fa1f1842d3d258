"""Prediction with ONNX Runtime."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tridic.errors import InputError, require_extra
from tridic.models.neural.training.batches import NO_ROW, Batch, Feed
from tridic.runner import map_threads

_opening = threading.Lock()


class Graph:
    """An exported network. It can be pickled, and opens its session when first used."""

    def __init__(self, content: bytes) -> None:
        require_extra("runtime", "onnxruntime")
        self.content = content
        self._session: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.content,)

    def __call__(self, batch: Batch) -> np.ndarray:
        session = self._session or self._open()
        return session.run(None, {given.name: batch.inputs[given.name] for given in session.get_inputs()})[0]

    def _open(self) -> Any:
        import onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

        # A batch to each thread scales better than the runtime's own threads do, and survives a fork.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        with _opening:
            try:
                self._session = self._session or onnxruntime.InferenceSession(
                    self.content, options, providers=["CPUExecutionProvider"]
                )
            except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf) as cause:
                raise InputError(
                    "onnx-unreadable", "onnxruntime cannot open this model's network; upgrade it, or retrain"
                ) from cause
        return self._session


def run(
    network: Callable[[Batch], np.ndarray], feed: Feed, wanted: np.ndarray, threads: int | None = None
) -> np.ndarray:
    """The network's output for each row of the mask `wanted`, which has at least one."""

    def work(entry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        batch = feed.load(entry)
        real = (batch.rows != NO_ROW) & wanted[batch.rows]
        return batch.rows[real], network(batch)[real]

    places, outputs = np.cumsum(wanted) - 1, np.empty((0, 0), np.float32)
    for rows, lines in map_threads(work, feed.plan(wanted), threads):
        if not outputs.size:
            outputs = np.empty((places[-1] + 1, lines.shape[1]), np.float32)
        outputs[places[rows]] = lines
    return outputs
