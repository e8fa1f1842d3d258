"""The one way in which hot loops are compiled.

A kernel takes arrays, numbers and tuples of those, and returns nothing or a whole number. It allocates nothing, so its
machine code needs no runtime, and a later process loads it without importing numba, which would take a quarter second.
"""

import ctypes
import struct
import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

from tridic.compiling import announce_compiling
from tridic.kernels import machine_code
from tridic.kernels.signatures import OUT_OF_BOUNDS, Part, Signature, flatten, frame_format

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

_WITHOUT_GIL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_WITH_GIL = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)

_unregistered: list[Callable[..., Any]] = []  # What kernels may call, and the compiler has not been told of.
_lock = threading.RLock()


class Kernel(Generic[Arguments, Result]):
    """Calls release the GIL, so kernels run on plain threads. numba's own `parallel=True` dies in a forked child."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        update_wrapper(self, function)
        self._entries: dict[Signature, tuple[Any, Callable[..., bytes]]] = {}

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        entry, frame = self._prepare(arguments)
        if (result := entry(frame)) == OUT_OF_BOUNDS:
            raise IndexError(self.__wrapped__.__name__)
        return result

    def bind(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Callable[[], Result]:
        """A call with these arguments that costs a fraction of a microsecond.

        It keeps the GIL: a thread that gives that away may wait milliseconds to get it back.
        """
        entry, frame = self._prepare(arguments)
        bound = partial(ctypes.cast(entry, _WITH_GIL), frame)
        vars(bound)["arguments"] = arguments  # The frame has only their addresses.
        return bound

    def in_parts(self, *arguments: Any) -> tuple[Any, bytes]:
        """For another library's threads: a C function of `(first, end, frame)`, and the frame of these arguments.

        The kernel gets `(first, end)` before them. Keep them alive while it runs: the frame has only their addresses.
        """
        return self._prepare((Part(0, 0), *arguments))

    def _prepare(self, arguments: tuple[Any, ...]) -> tuple[Any, bytes]:
        words: list[Any] = []
        signature = flatten(arguments, words)
        entry, pack = self._entries.get(signature) or self._load(signature)
        return entry, pack(*words)

    def _load(self, signature: Signature) -> tuple[Any, Callable[..., bytes]]:
        with _lock:
            if signature not in self._entries:
                address = machine_code.entry_address(self.__wrapped__, signature, _compile)
                self._entries[signature] = _WITHOUT_GIL(address), struct.Struct(frame_format(signature)).pack
            return self._entries[signature]


def kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Compile with numba when first called with arguments of some types, and keep the machine code on disk."""
    return _callable_in_kernels(Kernel(function))


def inlined(function: Function) -> Function:
    """A step of a kernel. Called from Python, it runs as plain Python."""
    return _callable_in_kernels(function)


def _callable_in_kernels(function: Function) -> Function:
    machine_code.source_hash(function.__module__)  # Now, since the file may change before the kernel is first called.
    _unregistered.append(function)
    return function


def _compile(function: Callable[..., Any], signature: Signature, name: str) -> bytes:
    announce_compiling()
    from tridic.kernels import compiler

    while _unregistered:
        compiler.register(_unregistered.pop())
    return compiler.compile_object(function, signature, name)
