"""The blocks of the seven networks. No result depends on how far a row is padded."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tridic.models.neural.networks.acts import NOBODY, OTHER_SPEAKER
from tridic.models.neural.networks.shape import POOL, NetworkSettings, Shape
from tridic.models.neural.networks.shortcuts import ConvolutionPeaks, GruPeaks, RowAdam, WordTable
from tridic.models.neural.networks.words import PADDING, vocabulary_places
from tridic.models.neural.training.loop import adam
from tridic.tables.roles import Roles

_LONG_FIELD = 20  # Words, on average: a description rather than a title.
_TABLE_RATE = 5  # Times the other weights' rate: a line of a table is used only now and then.


class Convolution(nn.Module):
    def __init__(self, size: int, filters: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.filters = _dense(size * width, filters)

    def forward(self, words: Tensor, lengths: Tensor) -> Tensor:
        """Each filter's highest response."""
        if self.training and words.is_cpu:
            return ConvolutionPeaks.apply(self._with_margin(words), lengths, self.filters.weight, self.filters.bias)
        return self.responses(words, lengths).amax(dim=1)

    def responses(self, words: Tensor, lengths: Tensor) -> Tensor:
        wider = self._with_margin(words)
        windows = torch.cat([wider[:, shift : shift + 1 - self.width or None] for shift in range(self.width)], dim=2)
        return self.filters(windows).relu() * _inside(words, lengths)

    def _with_margin(self, words: Tensor) -> Tensor:
        return nn.functional.pad(words, (0, 0, (self.width - 1) // 2, self.width // 2))


class Recurrent(nn.Module):
    """Both directions, and each unit's highest state. The second reads each row turned round, padding last."""

    def __init__(self, size: int, units: int, cell: str) -> None:
        super().__init__()
        layer = nn.GRU if cell == "gru" else nn.LSTM
        self.directions = nn.ModuleList(layer(size, units, batch_first=True) for _ in range(2))

    def forward(self, words: Tensor, lengths: Tensor) -> Tensor:
        rows, width, size = words.shape
        mirrored = (lengths[:, None] - 1 - torch.arange(width, device=words.device)).clamp_min(0)
        mirrored = mirrored + torch.arange(rows, device=words.device)[:, None] * width
        backwards = words.flatten(0, 1).index_select(0, mirrored.flatten()).view(rows, width, size)
        both = zip(self.directions, (words, backwards), strict=True)
        return torch.cat([self._peaks(layer, given, lengths) for layer, given in both], dim=1)

    def _peaks(self, layer: Any, words: Tensor, lengths: Tensor) -> Tensor:
        if self.training and words.is_cpu and isinstance(layer, nn.GRU):
            inputs = nn.functional.linear(words, layer.weight_ih_l0, layer.bias_ih_l0)
            return GruPeaks.apply(inputs, lengths, layer.weight_hh_l0, layer.bias_hh_l0)
        return ((layer(words)[0] + 1) * _inside(words, lengths)).max(dim=1).values - 1


class TextBranch(nn.Module):
    def __init__(self, shape: Shape, size: int, filters: int, units: int) -> None:
        super().__init__()
        self._stacked = shape.stacked
        self.convolutions = nn.ModuleList(Convolution(size, filters, width) for width in shape.widths)
        self.recurrent = Recurrent(filters if shape.stacked else size, units, shape.cell) if shape.cell else None
        self.outputs = (0 if shape.stacked else filters * len(shape.widths)) + (2 * units if shape.cell else 0)

    def forward(self, ids: Tensor, words: Tensor) -> Tensor:
        lengths = (ids != PADDING).sum(dim=1).clamp_min(1)
        found = [] if self._stacked else [convolution(words, lengths) for convolution in self.convolutions]
        if self._stacked:
            responses = self.convolutions[0].responses(words, lengths)
            words = responses.view(ids.shape[0], -1, POOL, responses.shape[2]).max(dim=2).values
            lengths = torch.div(lengths + POOL - 1, POOL, rounding_mode="trunc")
        if self.recurrent is not None:
            found.append(self.recurrent(words, lengths))
        return torch.cat(found, dim=1) if len(found) > 1 else found[0]


class NamesBranch(nn.Module):
    """A dense layer over a row's names: the sum of their words' vectors is just that."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.biases, self.outputs = nn.Parameter(torch.zeros(units)), units

    def forward(self, ids: Tensor, words: Tensor) -> Tensor:
        return (words.sum(dim=1) + self.biases).relu()


class PreviousAct(nn.Module):
    """The output layer's weights for the previous act. Training reads the act last predicted for that turn."""

    def __init__(self, sizes: Sequence[int], rows: int) -> None:
        super().__init__()
        self._sizes = list(sizes)
        self.transitions = nn.Parameter(torch.zeros(OTHER_SPEAKER + 1, sum(sizes), sum(sizes)))
        self.register_buffer("firsts", torch.tensor([0, *sizes[:-1]]).cumsum(0))
        self.register_buffer("guesses", self.firsts.repeat(rows, 1))

    def forward(self, scores: Tensor, rows: Tensor, follows: Tensor) -> Tensor:
        previous = torch.where(follows[:, None] == NOBODY, self.firsts, self.guesses[rows - 1])
        scores = scores + self.transitions[follows[:, None], previous].sum(dim=1)
        picks = [part.argmax(dim=1) for part in scores.detach().split(self._sizes, dim=1)]
        self.guesses[rows] = torch.stack(picks, dim=1) + self.firsts
        return scores


class WordNetwork(nn.Module):
    """A branch for each field, then a dense layer, dropout and the output. A pair's sides share a branch."""

    def __init__(
        self,
        shape: Shape,
        settings: NetworkSettings,
        roles: Roles,
        tables: Sequence[WordTable],
        mean_lengths: Sequence[float],
        classes: int,
        previous_act: PreviousAct | None = None,
    ) -> None:
        super().__init__()
        self._places, self._has_pair = vocabulary_places(roles), bool(roles.pair)
        self.tables, self.branches, self.previous_act = nn.ModuleList(tables), nn.ModuleList(), previous_act
        for place, length in zip(self._places, mean_lengths[: -1 if roles.pair else None], strict=False):
            size, units = tables[place].vectors.shape[1], settings.units or (64 if length > _LONG_FIELD else 32)
            self.branches.append(NamesBranch(size) if place else TextBranch(shape, size, settings.filters, units))
        size = sum(branch.outputs for branch in self.branches) + 3 * self._has_pair * self.branches[-1].outputs
        dense = [_dense(size, settings.hidden), nn.ReLU()] if settings.hidden else []
        self.top = nn.Sequential(*dense, nn.Dropout(settings.dropout), nn.Linear(settings.hidden or size, classes))

    def forward(self, rows: Tensor | None = None, follows: Tensor | None = None, **fields: Tensor) -> Tensor:
        branches = list(self.branches)
        used = zip(fields.values(), self._places, branches + branches[-1:], strict=False)
        found = [branch(ids, self.tables[place](ids)) for ids, place, branch in used]
        if self._has_pair:
            found += [(found[-2] - found[-1]).abs(), found[-2] * found[-1]]
        scores = self.top(torch.cat(found, dim=1))
        return scores if self.previous_act is None or rows is None else self.previous_act(scores, rows, follows)

    def optimizers(self, rate: float) -> list[Any]:
        tables = [table for table in self.tables if table.vectors.requires_grad]
        groups = [([*self.branches.parameters(), *self.top.parameters()], rate, 0.0)]
        if self.previous_act is not None:
            groups.append(([self.previous_act.transitions], rate * _TABLE_RATE, 0.0))
        if tables and tables[0].vectors.is_cpu:
            return [adam(groups), RowAdam(tables, rate * _TABLE_RATE)]
        return [adam([*groups, ([table.vectors for table in tables], rate * _TABLE_RATE, 0.0)])]


def _dense(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
    nn.init.zeros_(layer.bias)
    return layer


def _inside(words: Tensor, lengths: Tensor) -> Tensor:
    return (torch.arange(words.shape[1], device=words.device) < lengths[:, None])[:, :, None].float()
