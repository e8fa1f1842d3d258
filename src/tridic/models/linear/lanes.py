"""Sixteen floats as one value in a kernel, so that sixteen classes cost about as much as one.

numba does not vectorise loops this short. LLVM maps the type to whatever vector registers the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


def aligned_zeros(size: int) -> np.ndarray:
    """float32 zeros that start on a cache line, so that no vector of sixteen straddles two."""
    room = np.zeros(size + WIDTH, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[skip : skip + size]


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _LANES(number), lambda context, builder, signature, values: _as_lanes(context, builder, number, values[0])


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """`array[at:at + 16]` of a flat float32 or int16 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, array, *values), align=1)
        return loaded if array.dtype == types.float32 else builder.sitofp(loaded, _VECTOR)

    return _LANES(array, types.int64), generate


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Set `array[at:at + 16]` of a flat float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.int64, lanes), generate


@intrinsic
def positive_part(_: Any, lanes: Any) -> Any:
    """Each lane, or 0 where it is negative."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], _VECTOR(None)), values[0], _VECTOR(None))

    return _LANES(lanes), generate


@intrinsic
def any_above(_: Any, lanes: Any, limit: Any) -> Any:
    """Whether some lane is greater than `limit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _as_lanes(context, builder, limit, values[1]))
        return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(lanes, limit), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    fields = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, at, fields.nitems)
        cgutils.do_boundscheck(context, builder, builder.add(at, at.type(WIDTH - 1)), fields.nitems)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), WIDTH)
    return builder.bitcast(builder.gep(fields.data, [at]), vector.as_pointer())


def _as_lanes(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    if value_type == _LANES:
        return value
    number = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Let `operation` take lanes, or lanes and a number."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [_as_lanes(context, builder, *typed) for typed in zip(signature.args, values, strict=True)]
            return getattr(builder, instruction)(*operands)

        return _LANES(left, right), generate

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the lambda's very signature.
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None


for _operation, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(_operation, _instruction)
