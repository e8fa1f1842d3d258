"""One step of learning: run as it is, or replayed from a CUDA graph."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from tridic.messages import notify
from tridic.models.neural.training.hardware import Hardware

_MOST_GRAPHS = 48


class Step:
    """The network's output has the classes of all labels side by side, `sizes` of them for each."""

    def __init__(
        self,
        network: nn.Module,
        optimizers: Sequence[Any],
        sizes: Sequence[int],
        clip: float,
        smoothing: float,
        hardware: Hardware,
    ) -> None:
        self._network, self._optimizers, self._hardware = network, optimizers, hardware
        self._sizes, self._clip, self._smoothing = list(sizes), clip, smoothing
        self._weights = [weights for weights in network.parameters() if weights.requires_grad]
        self._groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        self.loss_sum = torch.zeros((), device=hardware.device)

    def __call__(self, pieces: Sequence[Mapping[str, np.ndarray]], rate_share: float) -> None:
        """Each piece of the batch has the network's inputs, and its output's `targets`, `weights` and any `tags N`."""
        for group in self._groups:
            group["lr"] = group["full_rate"] * rate_share
        self._learn(*map(self._tensors, pieces))

    def _tensors(self, arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array).to(self._hardware.device) for name, array in arrays.items()}

    def _learn(self, *pieces: Mapping[str, torch.Tensor]) -> None:
        for weights in self._weights:
            weights.grad = None
        for tensors in pieces:
            self._add_gradients(tensors)
        if self._clip:
            nn.utils.clip_grad_norm_(self._weights, self._clip, foreach=True)
        for optimizer in self._optimizers:
            optimizer.step()

    def _add_gradients(self, tensors: Mapping[str, torch.Tensor]) -> None:
        inputs = dict(tensors)
        targets, row_weights = inputs.pop("targets"), inputs.pop("weights")
        tags = [inputs.pop(f"tags {label}", None) for label in range(len(self._sizes))]
        with self._hardware.autocast():
            outputs = self._network(**inputs)
        losses = list(map(self._losses, outputs.float().split(self._sizes, dim=1), targets, tags))
        loss = sum(losses[1:], losses[0]) @ row_weights
        loss.backward()
        self.loss_sum += loss.detach()

    def _losses(self, scores: torch.Tensor, targets: torch.Tensor, tags: torch.Tensor | None) -> torch.Tensor:
        if tags is None:
            return nn.functional.cross_entropy(
                scores, targets, ignore_index=-1, reduction="none", label_smoothing=self._smoothing
            )
        return nn.functional.binary_cross_entropy_with_logits(scores, tags, reduction="none").sum(dim=1) * (
            targets >= 0
        )


class GraphedStep(Step):
    """A small batch keeps a GPU waiting for Python, so the step of each shape is recorded once and replayed."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._graphs: dict[tuple[Any, ...], tuple[Any, dict[str, torch.Tensor]]] = {}
        self._seen: set[tuple[Any, ...]] = set()
        self._recordable = True
        self._stream, self._memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        for group in self._groups:
            group["lr"], group["capturable"] = torch.zeros((), device="cuda"), True

    def __call__(self, pieces: Sequence[Mapping[str, np.ndarray]], rate_share: float) -> None:
        (arrays,) = pieces
        for group in self._groups:
            group["lr"].fill_(group["full_rate"] * rate_share)
        shape = tuple(array.shape for array in arrays.values())
        if shape not in self._graphs:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                # The first step of a shape is an ordinary one: it sets up what cannot be made while recording.
                if shape in self._seen and self._recordable and len(self._graphs) < _MOST_GRAPHS:
                    self._record(shape, self._tensors(arrays))
                if shape not in self._graphs:
                    self._learn(self._tensors(arrays))
            torch.cuda.current_stream().wait_stream(self._stream)
            self._seen.add(shape)
        if shape in self._graphs:
            graph, tensors = self._graphs[shape]
            for name, array in arrays.items():
                tensors[name].copy_(torch.from_numpy(array), non_blocking=True)
            graph.replay()

    def _record(self, shape: tuple[Any, ...], tensors: dict[str, torch.Tensor]) -> None:
        graph = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        graph.capture_begin(self._memory)
        try:
            # Reading a value back would spoil the recording beyond repair; this way it only raises.
            with warnings.catch_warnings(action="ignore"):
                torch.cuda.set_sync_debug_mode("error")
            self._learn(tensors)
            self._graphs[shape] = graph, tensors
        except RuntimeError as failure:
            if isinstance(failure, torch.OutOfMemoryError):
                raise
            notify("cuda-graphs-unusable", "This encoder cannot run from CUDA graphs, so it trains more slowly.")
            self._recordable = False
        finally:
            torch.cuda.set_sync_debug_mode("default")
            graph.capture_end()
