"""From a kernel's Python to an object file that stands alone. Only this imports numba, and uses its private parts."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from tridic.kernels import lane_instructions  # noqa: F401  Teaches numba the lanes.
from tridic.kernels.signatures import (
    OUT_OF_BOUNDS,
    WORD_BYTES,
    Array,
    Described,
    Part,
    Signature,
    Tuple,
    describe,
)

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_BYTES, _WHOLE = ir.IntType(8).as_pointer(), ir.IntType(64)
# Where a numpy array keeps these, after the header of every Python object. This is part of numpy's stable C interface.
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ + word * WORD_BYTES for word in (0, 2, 3))
# Code may call LLVM's own functions and these of the C library, which every process has. Any other would abort loading.
_C_FUNCTIONS = {"memcpy", "memset", "exp", "expf", "log", "logf", "log1p", "log1pf", "sqrt", "sqrtf", "rint"}


class _CalleeLibrary(JITCodeLibrary):
    """numba would optimise each callee and make machine code of it, and then do both again in each caller."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def register(function: Any) -> None:
    """Let kernels call a kernel, or a plain function, which is inlined."""
    body = getattr(function, "__wrapped__", function)

    @cache
    def lowered(argument_types: tuple[Any, ...]) -> Any:
        library = _CalleeLibrary(cpu_target.target_context.codegen(), body.__name__)
        return _lower(body, argument_types, library, inline=body is function)

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, argument_types: tuple[Any, ...], _: Any) -> Any:
            return lowered(tuple(map(types.unliteral, argument_types))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = lowered(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)


def _lower(function: Any, argument_types: tuple[Any, ...], library: Any, inline: bool = False) -> Any:
    """Put the function into `library`, which stays open."""
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), _OPTIONS | {"nopython": True, "forceinline": inline})
    flags.no_compile = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, argument_types, None, flags, {}, library=library)


@global_compiler_lock
def compile_object(function: Callable[..., Any], signature: Signature, name: str) -> bytes:
    """The function of this `name` in the object takes a frame, and returns a whole number."""
    arguments = describe(signature)
    assert isinstance(arguments, Tuple)
    library = cpu_target.target_context.codegen().create_library(function.__name__)
    library.enable_object_caching()
    compiled = _lower(function, tuple(map(_type, arguments.items)), library)
    library.add_ir_module(_entry_module(compiled, arguments, name))
    library.get_function(compiled.fndesc.llvm_func_name).linkage = "internal"
    library.finalize()
    called = {one.name for one in library._final_module.functions if one.is_declaration}
    if unknown := {symbol for symbol in called - _C_FUNCTIONS if not symbol.startswith("llvm.")}:
        raise TypeError(f"the kernel {function.__name__} needs {sorted(unknown)}, which only numba has")
    return library._get_compiled_object()


def _type(described: Described) -> Any:
    if isinstance(described, Tuple):
        return types.BaseTuple.from_types([*map(_type, described.items)], described.kind)
    if isinstance(described, Array):
        layout = "C" if described.is_contiguous else "A"
        return types.Array(numba.from_dtype(described.dtype), described.dimensions, layout)
    return numba.from_dtype(described)


def _entry_module(compiled: Any, arguments: Tuple, name: str) -> ir.Module:
    """A function that reads the arguments from a frame, and calls the kernel."""
    context, kernel = compiled.target_context, compiled.fndesc
    module = compiled.library.create_ir_module(name)
    in_parts = any(isinstance(item, Tuple) and item.kind is Part for item in arguments.items[:1])
    entry = ir.Function(module, ir.FunctionType(_WHOLE, [_WHOLE, _WHOLE, _BYTES] if in_parts else [_BYTES]), name)
    *bounds, frame = entry.args
    builder, offsets = ir.IRBuilder(entry.append_basic_block()), count(0, WORD_BYTES)
    values = [_read_argument(context, builder, item, frame, offsets) for item in arguments.items]
    if in_parts:
        values[0] = context.make_tuple(builder, kernel.argtypes[0], bounds)
    callee = context.declare_function(module, kernel)
    status, result = context.call_conv.call_function(builder, callee, kernel.restype, kernel.argtypes, values)
    if kernel.restype == types.none:
        result = _WHOLE(0)
    elif isinstance(kernel.restype, types.Integer | types.Boolean):
        result = context.cast(builder, result, kernel.restype, types.int64)
    else:
        raise TypeError(f"the kernel {kernel.qualname} returns {kernel.restype}, not a whole number")
    builder.ret(builder.select(status.is_error, _WHOLE(OUT_OF_BOUNDS), result))
    return module


def _read_argument(context: Any, builder: Any, described: Described, frame: Any, offsets: Iterator[int]) -> Any:
    def read(start: Any, offset: int, llvm_type: Any) -> Any:
        return builder.load(cgutils.pointer_add(builder, start, offset, llvm_type.as_pointer()))

    numba_type = _type(described)
    if isinstance(described, Tuple):
        items = [_read_argument(context, builder, item, frame, offsets) for item in described.items]
        return context.make_tuple(builder, numba_type, items)
    if not isinstance(described, Array):
        stored = read(frame, next(offsets), context.get_data_type(numba_type))
        return context.data_model_manager[numba_type].from_data(builder, stored)
    address, array = read(frame, next(offsets), _BYTES), context.make_array(numba_type)(context, builder)
    shape, strides = (
        [read(read(address, field, _BYTES), axis * WORD_BYTES, _WHOLE) for axis in range(described.dimensions)]
        for field in (_SHAPE, _STRIDES)
    )
    data = read(address, _DATA, array.data.type)
    itemsize = described.dtype.itemsize
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return array._getvalue()
