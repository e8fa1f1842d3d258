"""BERT's layers over only the real tokens of a batch, for training on a CPU. Only attention sees any padding."""

from typing import Any

import torch
from torch import nn

_BERTS = {"bert", "camembert", "roberta", "xlm-roberta"}


def is_plain_bert(config: Any) -> bool:
    return config.model_type in _BERTS and not config.is_decoder


def unpadded_states(encoder: Any, attention_mask: torch.Tensor, **tokens: torch.Tensor) -> torch.Tensor:
    """What `encoder` itself gives for the real tokens, and zeros for the padding."""
    is_real, padded = attention_mask.bool(), encoder.embeddings(**tokens)
    attention, states = _Attention(is_real, encoder.config.num_attention_heads), padded[is_real]
    for layer in encoder.encoder.layer:
        states = layer.attention.output(attention(layer.attention.self, states), states)
        states = layer.output(layer.intermediate(states), states)
    return torch.zeros_like(padded).index_put((is_real,), states)


class _Attention:
    """Vectors go from the order (token, role, head) to (role, passage, head, place) and back."""

    def __init__(self, is_real: torch.Tensor, heads: int) -> None:
        (passages, width), each_head, each_role = is_real.shape, torch.arange(heads), torch.arange(3)
        self._shape = passages * heads, width
        is_used = is_real.repeat_interleave(heads, dim=0)
        self._is_used = is_used.view(-1, 1).float()
        self._bias = torch.where(is_used, 0.0, -torch.inf)[:, None, :]

        tokens = (is_real.flatten().cumsum(0) - 1).view(passages, 1, width)  # Padding repeats the token before it.
        self._to_heads = ((tokens * 3 + each_role.view(3, 1, 1, 1)) * heads + each_head[:, None]).flatten()
        self._to_heads_once = (tokens * heads + each_head[:, None]).flatten()

        passage, place = is_real.nonzero()[:, :, None, None].unbind(1)
        slots = (passage * heads + each_head) * width + place
        self._to_tokens = (slots + each_role[:, None] * is_used.numel()).flatten()
        self._to_tokens_once = slots.flatten()

    def __call__(self, layer: Any, states: torch.Tensor) -> torch.Tensor:
        roles, size = (layer.query, layer.key, layer.value), layer.attention_head_size
        weights, biases = torch.cat([each.weight for each in roles]), torch.cat([each.bias for each in roles])
        vectors = nn.functional.linear(states, weights, biases).view(-1, size)
        queries, keys, values = _Moved.apply(vectors, self._to_heads, self._to_tokens).view(3, *self._shape, size)
        shares = torch.baddbmm(self._bias, queries, keys.mT, alpha=size**-0.5).softmax(dim=-1)
        mixed = torch.bmm(shares, values).view(-1, size)  # On a CPU, attention has no dropout: see `PooledDropout`.
        return _Moved.apply(mixed, self._to_tokens_once, self._to_heads_once, self._is_used).view_as(states)


class _Moved(torch.autograd.Function):
    """Rows in another order. Knowing the way back spares the backward pass PyTorch's slow `index_add`."""

    @staticmethod
    def forward(
        context: Any, rows: torch.Tensor, there: torch.Tensor, back: torch.Tensor, is_used: torch.Tensor | None = None
    ) -> torch.Tensor:
        context.save_for_backward(back, is_used)
        return rows.index_select(0, there)

    @staticmethod
    def backward(context: Any, gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        back, is_used = context.saved_tensors
        gradients = gradients.index_select(0, back)
        return gradients if is_used is None else gradients.mul_(is_used), None, None, None
