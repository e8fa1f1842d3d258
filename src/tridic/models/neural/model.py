"""What the kinds that train a network have in common."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
import polars as pl
from pydantic import Field, PlainSerializer

from tridic.errors import require_extra
from tridic.models.base import Model, Scores, Settings, State, Task
from tridic.models.neural.holdout import Holdout, split_outputs
from tridic.models.neural.runtime import Graph

# A model file names a local file or folder, but does not say where it was.
Location = Annotated[
    str, PlainSerializer(lambda name: Path(name).name if Path(name).is_absolute() else name, when_used="json")
]


class NeuralSettings(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where to train; auto takes a GPU if there is one."
    )
    int8: bool = Field(True, description="Store the weights in int8 if that loses under 0.5 points.")


KindSettings = TypeVar("KindSettings", bound=NeuralSettings)


class NeuralModel(Model[KindSettings]):
    """Trains in PyTorch, and keeps only an ONNX graph."""

    learns_tags = True

    graph: Graph
    precision: str  # Of the graph's weights: int8, mixed or fp32.
    sizes: dict[str, int]  # Each label's number of classes, in the order of the outputs.

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        require_extra("neural", "torch", "transformers", "onnx", "onnxruntime")
        from tridic.models.neural.training.hardware import exclusive_training

        self.sizes = {label: len(names) for label, names in task.classes.items()}
        with exclusive_training(task.seed):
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

    def _choose_graph(
        self, exported: bytes, holdout: Holdout, accuracy: float, outputs: Callable[[Graph, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Choose the graph's precision, and return its outputs for the held-out rows.

        `accuracy` is the network's on the validation rows; `outputs` scores the rows of a mask with a graph.
        """
        from tridic.models.neural.export import smallest_graph

        validated: list[np.ndarray] = []

        def measure(graph: Graph) -> float:
            validated[:] = [outputs(graph, holdout.validation)]
            return holdout.accuracy(validated[0])

        if self.settings.int8:
            self.graph, self.precision = smallest_graph(exported, accuracy, measure)
        else:
            self.graph, self.precision = Graph(exported), "fp32"
        if self.precision != "fp32" and np.array_equal(holdout.validation, holdout.held_out):
            return validated[0]
        return outputs(self.graph, holdout.held_out)
