"""How arguments reach a kernel: as a frame with one word for each number, and for each array its object's address."""

from typing import Any, NamedTuple

import numpy as np

OUT_OF_BOUNDS = -(1 << 63)  # What a kernel returns if it was compiled with NUMBA_BOUNDSCHECK, and a check fails.
WORD_BYTES = 8

# An array is (dtype, dimensions, is contiguous), a number is its type, and a tuple is (its type, its items).
Signature = Any


def flatten(values: tuple[Any, ...], words: list[Any]) -> Signature:
    """The signature of a tuple, whose words are added to `words`."""
    items: list[Signature] = []
    for value in values:
        if isinstance(value, np.ndarray):
            words.append(id(value))
            items.append((value.dtype, value.ndim, value.flags.c_contiguous))
        elif isinstance(value, tuple):
            items.append(flatten(value, words))
        else:
            words.append(value)
            items.append(type(value))
    return type(values), tuple(items)


class Part(NamedTuple):
    """As a first argument, it makes the entry take these two numbers before the frame, in place of the frame's."""

    first: int
    end: int


class Array(NamedTuple):
    dtype: np.dtype
    dimensions: int
    is_contiguous: bool


class Tuple(NamedTuple):
    kind: type
    items: tuple["Described", ...]


Described = Array | Tuple | np.dtype


def describe(signature: Signature) -> Described:
    """In a form that is slower to make, but easier to read, and the same for `int` as for `np.int64`."""
    if isinstance(signature, type):
        if (dtype := np.dtype(signature)).kind not in "biuf":
            raise TypeError(f"a kernel takes no {signature.__name__}")
        return dtype
    if len(signature) == len(Array._fields):
        return Array(*signature)
    return Tuple(signature[0], tuple(map(describe, signature[1])))


def frame_format(signature: Signature) -> str:
    """For `struct`. `0q` pads to the end of a word."""

    def format_of(described: Described) -> str:
        if isinstance(described, Tuple):
            return "".join(map(format_of, described.items))
        return ("P" if isinstance(described, Array) else described.char) + "0q"

    return format_of(describe(signature))
