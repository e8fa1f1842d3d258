"""What the kinds that train a network have in common."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Self, TypeVar

import numpy as np
import polars as pl

from tridic.errors import require_extra
from tridic.models.base import Model, Scores, State, Task
from tridic.models.neural.lessons import Lesson, NeuralSettings, split_outputs
from tridic.models.neural.runtime import Graph

KindSettings = TypeVar("KindSettings", bound=NeuralSettings)


class NeuralModel(Model[KindSettings]):
    """Trains in PyTorch, and keeps only an ONNX graph."""

    graph: Graph
    precision: str  # Of the graph's weights: int8, mixed or fp32.
    sizes: dict[str, int]  # Each label's number of classes, in the order of the outputs.

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        require_extra("neural", "torch", "transformers", "onnx", "onnxruntime")
        from tridic.models.neural.training.hardware import training_turn

        self.sizes = {label: len(names) for label, names in task.classes.items()}
        with training_turn(task.seed):
            return self._fit(task, scored_folds)

    def scores(self, batch: pl.DataFrame) -> Scores:
        return dict(zip(self.sizes, split_outputs(self._outputs(batch), list(self.sizes.values())), strict=True))

    def state(self) -> State:
        state = self._own_state()
        state.facts |= {"sizes": self.sizes, "precision": self.precision}
        state.files["network.onnx"] = self.graph.content
        return state

    def restore(self, state: State) -> Self:
        self.graph = Graph(state.files["network.onnx"])
        self.sizes, self.precision = state.facts["sizes"], state.facts["precision"]
        self._restore_own(state)
        return self

    @abstractmethod
    def _fit(self, task: Task, scored_folds: int | None) -> Scores: ...

    @abstractmethod
    def _outputs(self, batch: pl.DataFrame) -> np.ndarray:
        """The scores of all labels, side by side."""

    @abstractmethod
    def _own_state(self) -> State: ...

    @abstractmethod
    def _restore_own(self, state: State) -> None: ...

    def _keep(
        self, exported: bytes, lesson: Lesson, accuracy: float, outputs: Callable[[Graph, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Choose the graph's precision, and return its outputs for the held-out rows.

        `accuracy` is the network's on the lesson's judges; `outputs` scores the rows of a mask with a graph.
        """
        from tridic.models.neural.export import smallest_graph

        judged: list[np.ndarray] = []

        def measure(graph: Graph) -> float:
            judged[:] = [outputs(graph, lesson.judges)]
            return lesson.accuracy(judged[0])

        if self.settings.int8:
            self.graph, self.precision = smallest_graph(exported, accuracy, measure)
        else:
            self.graph, self.precision = Graph(exported), "fp32"
        if self.precision != "fp32" and np.array_equal(lesson.judges, lesson.held_out):
            return judged[0]
        return outputs(self.graph, lesson.held_out)
