"""The kernels as PyTorch operations. They compute what the plain layers do, only faster on a CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tridic.models.neural.networks import kernels


class ConvolutionPeaks(torch.autograd.Function):
    """Convolution, ReLU and the maximum over each row. `words` come with a margin of zeros for the windows."""

    @staticmethod
    def forward(context: Any, words: Tensor, lengths: Tensor, filters: Tensor, biases: Tensor) -> Tensor:
        rows, width, size = words.shape
        flat, reach = words.view(-1, size), filters.shape[1] // size
        responses = words.new_empty(rows * width, len(filters))
        starts = len(flat) - reach + 1
        for shift, part in enumerate(filters.split(size, dim=1)):
            torch.addmm(
                responses[:starts] if shift else biases, flat[shift : shift + starts], part.T, out=responses[:starts]
            )
        peaks, places = np.zeros((rows, len(filters)), np.float32), np.zeros((rows, len(filters)), np.int32)
        kernels.find_peaks(responses.view(rows, width, -1).numpy(), lengths.numpy(), peaks, places)
        context.kept = words.detach().numpy(), filters.detach().numpy(), peaks > 0, places * size
        return torch.from_numpy(peaks)

    @staticmethod
    def backward(context: Any, peak_gradients: Tensor) -> tuple[Tensor | None, ...]:
        words, filters, fired, places = context.kept
        gradients, lines = np.ascontiguousarray(peak_gradients.numpy() * fired), words.reshape(len(words), -1)
        word_gradients, filter_gradients = np.zeros_like(lines), np.zeros_like(filters)
        kernels.spread_peaks(gradients, places, lines, filters, word_gradients, filter_gradients)
        return (
            torch.from_numpy(word_gradients.reshape(words.shape)),
            None,
            torch.from_numpy(filter_gradients),
            torch.from_numpy(gradients.sum(axis=0)),
        )


class GruPeaks(torch.autograd.Function):
    """One direction of a GRU, and each unit's highest state in each row."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, lengths: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
        (rows, width, _), units = inputs.shape, weights.shape[1]
        counts, matrix = lengths.numpy(), weights.detach().numpy()
        gates, states = np.empty((rows, width, 4 * units), np.float32), np.zeros((rows, width + 1, units), np.float32)
        sums = np.empty(3 * units, np.float32)
        kernels.run_gru(inputs.detach().numpy(), counts, matrix.T.copy(), biases.detach().numpy(), gates, states, sums)
        peaks, places = np.full((rows, units), -2, np.float32), np.zeros((rows, units), np.int32)
        kernels.find_peaks(states[:, 1:].copy(), counts, peaks, places)
        context.kept = counts, matrix, gates, states, places
        return torch.from_numpy(peaks)

    @staticmethod
    def backward(context: Any, peak_gradients: Tensor) -> tuple[Tensor | None, ...]:
        counts, matrix, gates, states, places = context.kept
        (rows, width, _), units = gates.shape, matrix.shape[1]
        state_gradients, gradients = np.zeros((rows, width, units), np.float32), np.zeros_like(gates)
        state_gradients[np.arange(rows)[:, None], places, np.arange(units)] = peak_gradients.numpy()
        kernels.unwind_gru(state_gradients, counts, matrix, gates, states, gradients, np.empty(units, np.float32))
        both = torch.from_numpy(gradients)
        recurrent = both.view(rows * width, -1)[:, : 3 * units]
        before = torch.from_numpy(states[:, :-1].reshape(rows * width, units))
        input_gradients = torch.cat([both[:, :, : 2 * units], both[:, :, 3 * units :]], dim=2)
        return input_gradients, None, recurrent.T @ before, recurrent.sum(dim=0)


class WordTable(nn.Module):
    """Word vectors. On a CPU, a step notes the words that it used, and `RowAdam` updates only those."""

    def __init__(self, vectors: Tensor, trainable: bool = True) -> None:
        super().__init__()
        self.vectors = nn.Parameter(vectors, requires_grad=trainable)
        self.uses: list[tuple[Tensor, Tensor]] = []

    def forward(self, ids: Tensor) -> Tensor:
        if not (self.training and self.vectors.requires_grad and ids.is_cpu):
            return nn.functional.embedding(ids, self.vectors, padding_idx=0 if self.training else None)
        found = nn.functional.embedding(ids, self.vectors.detach()).requires_grad_()
        self.uses.append((ids, found))
        return found


class RowAdam(torch.optim.Optimizer):
    def __init__(self, tables: Sequence[WordTable], rate: float) -> None:
        super().__init__([table.vectors for table in tables], {"full_rate": rate, "lr": rate})
        self._tables = [
            (table, np.zeros(table.vectors.shape, np.float32), np.zeros(len(table.vectors), np.bool_))
            for table in tables
        ]

    def step(self) -> None:
        for table, sums, touched in self._tables:
            if not (state := self.state[table.vectors]):
                state |= {"steps": 0, "means": torch.zeros(sums.shape), "squares": torch.zeros(sums.shape)}
            state["steps"] += 1
            rate = self.param_groups[0]["lr"] * (1 - 0.999 ** state["steps"]) ** 0.5 / (1 - 0.9 ** state["steps"])
            uses = [(ids.numpy().ravel(), found.grad.numpy().reshape(-1, sums.shape[1])) for ids, found in table.uses]
            table.uses.clear()
            for ids, gradients in uses:
                kernels.gather_gradients(ids, np.ascontiguousarray(gradients), sums, touched)
            arrays = table.vectors.detach().numpy(), state["means"].numpy(), state["squares"].numpy()
            for ids, _ in uses:
                kernels.adam_rows(ids, sums, touched, *arrays, np.float32(rate))
