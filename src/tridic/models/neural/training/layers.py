"""Layers that stand in for PyTorch's own."""

from typing import Any

import numpy as np
import torch
from torch import nn

_ROWS_AT_ONCE = 8192
_MASK_POOL = 1 << 20


class FrozenEmbedding(nn.Module):
    """A table of vectors that is not trained, in a byte for each number."""

    def __init__(self, table: torch.Tensor, padding_idx: int | None = None) -> None:
        super().__init__()
        self.padding_idx = padding_idx
        codes, steps = torch.empty(table.shape, dtype=torch.int8), torch.empty(len(table), 1)
        for first in range(0, len(table), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            vectors = table[rows].detach().float()
            steps[rows] = vectors.abs().amax(dim=1, keepdim=True).clamp_min(1e-12) / 127
            codes[rows] = (vectors / steps[rows]).round_()
        self.register_buffer("codes", codes, persistent=False)
        self.register_buffer("steps", steps, persistent=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return nn.functional.embedding(ids, self.codes).float() * nn.functional.embedding(ids, self.steps)


class PooledDropout(nn.Module):
    """Dropout whose mask is a random stretch of one long mask: on a CPU, drawing new ones takes a tenth of a step."""

    # transformers' attention reads `p` and would draw a mask of its own.
    p = 0.0

    def __init__(self, share: float, dtype: torch.dtype) -> None:
        super().__init__()
        kept = torch.rand(_MASK_POOL, generator=torch.Generator().manual_seed(0)) >= share
        self._pool = (kept / (1 - share)).to(dtype)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        size = values.numel()
        if len(self._pool) < size + _MASK_POOL:
            self._pool = self._pool[:_MASK_POOL].repeat(size // _MASK_POOL + 2)
        first = int(torch.randint(_MASK_POOL, ()))
        return values * self._pool[first : first + size].view(values.shape)


def pool_dropout(network: nn.Module, dtype: torch.dtype) -> None:
    """Put `PooledDropout` in the place of every `nn.Dropout`. Values of `dtype` need no cast of its mask."""
    pools: dict[float, PooledDropout] = {}
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Dropout) and child.p:
                if child.p not in pools:
                    pools[child.p] = PooledDropout(child.p, dtype)
                setattr(parent, name, pools[child.p])


def shift_biases(layer: Any, amounts: np.ndarray) -> None:
    layer.bias.data += torch.from_numpy(amounts).to(layer.bias.device)
