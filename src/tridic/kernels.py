"""The one way in which hot loops are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from inspect import isfunction
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from tridic.compiling import announce_compiling

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk. Kernels release the GIL and run on plain threads.

    numba's own `parallel=True` is not used: it dies in a forked child, or under two calling threads.
    """
    return _compiled(function, nogil=True)


def kernel_in_place(function: Function) -> Function:
    """A kernel that only writes into arrays that it is given. It compiles sooner, and counts no references."""
    return _compiled(function, nogil=True, _nrt=False)


def kernel_with_gil(function: Callable[..., Any]) -> Any:
    """For work of microseconds: a thread that gives the GIL away may wait milliseconds to get it back."""
    return _compiled(function, nogil=False)


def inlined(function: Function) -> Function:
    """A step of a kernel, which allocates nothing. Called from Python, it runs as plain Python."""
    _source_hash(function.__module__)
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


def _compiled(function: Function, **options: bool) -> Function:
    _source_hash(function.__module__)  # Now, since the file may change before the kernel is first called.
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # No folder can be written to, as in a read-only container.
        compiled._cache = _KernelCache(function)
    return compiled


class _StoredKernel(CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> Any:
        # Loading imports the module of each callee's environment. One that holds no constants is never read.
        *code, environments = super().reduce(compiled)
        return (*code, tuple(environment for environment in environments if environment.consts))


class _KernelCache(FunctionCache):
    """numba's cache, made quicker to load from, and aware of the other files that a kernel calls into."""

    _impl_class = _StoredKernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports everything that compiling needs, SciPy included, which takes 0.3 s.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if compiled := self._load_overload(signature, context):
                return compiled
        announce_compiling()
        return None

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        sources = sorted(_modules_used(self._py_func))
        return super()._index_key(signature, codegen), tuple(map(_source_hash, sources))


def _modules_used(function: Any) -> set[str]:
    """The function's own module, those of the functions and types of tridic's that it names, and so on."""
    modules = {function.__module__}
    for name in function.__code__.co_names:
        named = function.__globals__.get(name)
        if getattr(named, "__module__", "").startswith("tridic."):
            callee = getattr(named, "py_func", named)
            modules |= _modules_used(callee) if isfunction(callee) else {named.__module__}
    return modules


@cache
def _source_hash(module: str) -> str:
    return sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()
