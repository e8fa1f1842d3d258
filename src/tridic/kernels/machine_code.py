"""Keeping kernels' machine code on disk, and loading it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from inspect import isfunction, unwrap
from pathlib import Path
from typing import Any

import numpy as np

from tridic.files import cache_folder
from tridic.kernels.signatures import Described, Signature, Tuple, describe

_CHECKSUM_BYTES = 32
_SETTINGS = ("NUMBA_BOUNDSCHECK", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "NUMBA_OPT")

Compiler = Callable[[Any, Signature, str], bytes]  # From a function, its types and a name for its entry.


def entry_address(function: Any, signature: Signature, compile_object: Compiler) -> int:
    """Where `function`'s code for these types starts in memory. It is compiled unless some folder has it."""
    arguments = describe(signature)
    key = repr([_machine(), sorted({*_dependencies(function), *_tuple_sources(arguments)}), arguments])
    name = f"{function.__module__}.{function.__name__}.{sha256(key.encode()).hexdigest()[:16]}"
    if (code := _read(f"{name}.kernel")) is None:
        _write(f"{name}.kernel", code := compile_object(function, signature, name))
    return _link(code, name)


@cache
def source_hash(module: str) -> str:
    return sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()


@cache
def _dependencies(function: Any) -> frozenset[str]:
    """The function's source, the constants that it names, and the same for tridic's functions and types among those."""
    found = {source_hash(function.__module__)}
    for name in function.__code__.co_names:
        named = function.__globals__.get(name)
        if isinstance(named, int | float | np.number):
            found.add(f"{name} {named!r}")
        elif getattr(named, "__module__", "").startswith("tridic."):
            found |= _dependencies(unwrap(named)) if isfunction(unwrap(named)) else {source_hash(named.__module__)}
    return frozenset(found)


def _tuple_sources(arguments: Described) -> Iterator[str]:
    if isinstance(arguments, Tuple):
        yield repr((arguments.kind.__name__, getattr(arguments.kind, "_fields", ())))
        for item in arguments.items:
            yield from _tuple_sources(item)


@cache
def _machine() -> list[object]:
    """All that the code depends on besides its own source."""
    from llvmlite import binding

    compiler = sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).hexdigest()
    processor = binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return [compiler, processor, object.__basicsize__, *map(os.environ.get, _SETTINGS)]


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    else:
        yield Path(__file__).with_name("__pycache__")
        with suppress(OSError):
            yield cache_folder("kernels")


def _read(name: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if sha256(code).digest() == checksum:  # Damaged code would crash the process.
                return code
    return None


def _write(name: str, code: bytes) -> None:
    """To the first folder that takes it. With none, as in a read-only container, each run compiles."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(sha256(code).digest() + code)  # A half-written file fails its checksum.
            return


def _link(code: bytes, name: str) -> int:
    from llvmlite import binding

    if not (engine := _engine()).get_function_address(name):
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
    return engine.get_function_address(name)


@cache
def _engine() -> Any:
    """It owns the loaded code."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
