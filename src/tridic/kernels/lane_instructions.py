"""`lanes` for the compiler. numba does not vectorise loops this short; LLVM maps the type to the machine's vectors."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import lower_builtin, models, register_model, type_callable

from tridic.kernels.lanes import (
    WIDTH,
    add_pair_products,
    add_pairs,
    any_above,
    copy_lanes,
    join_halves,
    lane,
    load,
    positive_part,
    spread,
    store,
    sums_less,
)

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_WORDS, _HALVES = ir.VectorType(ir.IntType(32), WIDTH), ir.VectorType(ir.IntType(16), 2 * WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


type_callable(spread)(lambda _: lambda number: _LANES)
type_callable(load)(lambda _: lambda array, at: _LANES(array, types.int64))
type_callable(store)(lambda _: lambda array, at, lanes: types.void(array, types.int64, lanes))
type_callable(copy_lanes)(lambda _: lambda source, at, target, to: types.void(source, types.int64, target, types.int64))
type_callable(positive_part)(lambda _: lambda lanes: _LANES)
type_callable(any_above)(lambda _: lambda lanes, limit: types.boolean)
type_callable(lane)(lambda _: lambda lanes, place: types.float32)
type_callable(join_halves)(lambda _: lambda low, high: _LANES)
type_callable(add_pairs)(lambda _: lambda left, right: _LANES)
type_callable(add_pair_products)(lambda _: lambda sums, left, right: _LANES)
type_callable(sums_less)(lambda _: lambda sums, left, right: _LANES)


@lower_builtin(spread, types.Number)
def _spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _as_lanes(context, builder, signature, values)[0]


@lower_builtin(load, types.Array, types.int64)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    loaded = builder.load(_address(context, builder, signature.args[0], *values), align=1)
    return loaded if signature.args[0].dtype == types.float32 else builder.sitofp(loaded, _VECTOR)


@lower_builtin(store, types.Array, types.int64, _Lanes)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature.args[0], *values[:2]), align=1)
    return context.get_dummy_value()


@lower_builtin(copy_lanes, types.Array, types.int64, types.Array, types.int64)
def _copy_lanes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source, target = (_address(context, builder, signature.args[at], *values[at : at + 2]) for at in (0, 2))
    builder.store(builder.load(source, align=1), target, align=1)
    return context.get_dummy_value()


@lower_builtin(positive_part, _Lanes)
def _positive_part(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", values[0], _VECTOR(None)), values[0], _VECTOR(None))


@lower_builtin(any_above, _Lanes, types.Any)
def _any_above(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    above = builder.fcmp_ordered(">", *_as_lanes(context, builder, signature, values))
    return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


@lower_builtin(lane, _Lanes, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_element(*values)


@lower_builtin(join_halves, _Lanes, _Lanes)
def _join_halves(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    low, high = (builder.bitcast(value, _WORDS) for value in values)
    return builder.bitcast(builder.or_(builder.and_(low, _WORDS(0xFFFF)), builder.shl(high, _WORDS(16))), _VECTOR)


@lower_builtin(add_pairs, _Lanes, _Lanes)
def _add_pairs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(builder.add(*(builder.bitcast(value, _HALVES) for value in values)), _VECTOR)


@lower_builtin(add_pair_products, _Lanes, _Lanes, _Lanes)
def _add_pair_products(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """In the form that LLVM knows as x86's `vpmaddwd`."""
    wide = ir.VectorType(_WORDS.element, _HALVES.count)
    products = builder.mul(*(builder.sext(builder.bitcast(value, _HALVES), wide) for value in values[1:]))
    sides = (builder.shuffle_vector(products, products, _WORDS([*range(side, wide.count, 2)])) for side in (0, 1))
    return builder.bitcast(builder.add(builder.bitcast(values[0], _WORDS), builder.add(*sides)), _VECTOR)


@lower_builtin(sums_less, _Lanes, _Lanes, _Lanes)
def _sums_less(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sums, left, right = (builder.bitcast(value, _WORDS) for value in values)
    return builder.sitofp(builder.sub(builder.sub(sums, left), right), _VECTOR)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    fields = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, at, fields.nitems)
        cgutils.do_boundscheck(context, builder, builder.add(at, at.type(WIDTH - 1)), fields.nitems)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), WIDTH)
    return builder.bitcast(builder.gep(fields.data, [at]), vector.as_pointer())


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each number in every lane."""

    def as_lanes(value_type: Any, value: Any) -> Any:
        if value_type == _LANES:
            return value
        number = context.cast(builder, value, value_type, types.float32)
        first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _WORDS(None))

    return list(map(as_lanes, signature.args, values))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Let `operation` take lanes, or lanes and a number."""
    type_callable(operation)(lambda _: lambda left, right: _LANES if _LANES in (left, right) else None)

    @lower_builtin(operation, _Lanes, _Lanes)
    @lower_builtin(operation, _Lanes, types.Number)
    @lower_builtin(operation, types.Number, _Lanes)
    def apply(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_as_lanes(context, builder, signature, values))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
