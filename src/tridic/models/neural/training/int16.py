"""Linear layers whose products are made in int16, forward and backward, for CPUs that have only AVX2."""

import ctypes
import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from tridic.kernels import Kernel
from tridic.kernels.lanes import aligned_empty
from tridic.models.neural.training.int16_kernels import BLOCK, multiply, pack_columns, pack_rows, panels_shape

_NARROWEST = 128  # In a narrower layer, packing costs more than the product saves.


class Int16Products(TorchFunctionMode):
    """Like `torch.autocast`, a context in which large linear layers run in int16. They take and give fp32."""

    def __torch_function__(self, function: Callable[..., Any], _: Any, given: Any = (), named: Any = None) -> Any:
        if function is nn.functional.linear and not named and _is_suitable(*given):
            return _linear(*given)
        return function(*given, **named or {})


def load_kernels() -> None:
    square = torch.zeros(BLOCK, BLOCK)
    _product(_rows(square), _columns(square), (BLOCK, BLOCK))


def _is_suitable(inputs: torch.Tensor, weights: torch.Tensor, biases: torch.Tensor | None = None) -> bool:
    return (
        all(each is None or each.dtype == torch.float32 for each in (inputs, weights, biases))
        and weights.shape[1:] == inputs.shape[-1:]
        and all(size >= _NARROWEST and size % BLOCK == 0 for size in weights.shape)
        and (biases is None or biases.shape == weights.shape[:1])
    )


def _linear(inputs: torch.Tensor, weights: torch.Tensor, biases: torch.Tensor | None = None) -> torch.Tensor:
    rows, learns = inputs.reshape(-1, inputs.shape[-1]), torch.is_grad_enabled() and weights.requires_grad
    return _Linear.apply(rows, weights, biases, learns).view(*inputs.shape[:-1], len(weights))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: torch.Tensor, weights: torch.Tensor, biases: torch.Tensor | None, learns: bool
    ) -> torch.Tensor:
        # Packed now, the inputs are still in the cache, and take half of the memory until the backward pass.
        context.save_for_backward(weights, _columns(inputs) if learns else None)
        return _product(_rows(inputs), _rows(weights), (len(inputs), len(weights)), biases)

    @staticmethod
    def backward(context: Any, gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (weights, inputs), (of_inputs, of_weights, of_biases, _) = context.saved_tensors, context.needs_input_grad
        return (
            _product(_rows(gradients), _columns(weights), (len(gradients), weights.shape[1])) if of_inputs else None,
            _product(_columns(gradients), inputs, weights.shape) if of_weights else None,
            gradients.sum(dim=0) if of_biases else None,
            None,
        )


def _rows(matrix: torch.Tensor) -> torch.Tensor:
    panels = _empty(panels_shape(*matrix.shape))
    _share_out(pack_rows, len(panels), matrix, panels)
    return panels


def _columns(matrix: torch.Tensor) -> torch.Tensor:
    panels = _empty(panels_shape(*reversed(matrix.shape)))
    _share_out(pack_columns, len(panels), matrix, panels)
    return panels


def _product(
    lefts: torch.Tensor, rights: torch.Tensor, shape: tuple[int, int], biases: torch.Tensor | None = None
) -> torch.Tensor:
    products, biases = _empty(shape), torch.zeros(shape[1]) if biases is None else biases
    _share_out(multiply, len(lefts) * len(rights), lefts, rights, biases, products)
    return products


def _empty(shape: tuple[int, int]) -> torch.Tensor:
    """From numpy, which asks Linux for huge pages. PyTorch's own arrays make a short training 6% slower."""
    return torch.from_numpy(aligned_empty(math.prod(shape)).reshape(shape))


def _share_out(work: Kernel[..., None], parts: int, *tensors: torch.Tensor) -> None:
    arrays = [tensor.detach().contiguous().numpy() for tensor in tensors]
    _parallel_for()(0, parts, 1, *work.in_parts(*arrays))


@cache
def _parallel_for() -> Callable[..., int]:
    """From PyTorch's stable C interface. Threads of our own would compete with PyTorch's, which spin as they wait."""
    function = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__).torch_parallel_for
    function.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
    return function
