"""Sixteen floats as one value in a kernel, so that sixteen classes cost about as much as one.

Lanes also take `+`, `-`, `*` and `/`, with each other or with a number. These functions say in numpy what a kernel does
with the vector instructions of `lane_instructions`.
"""

from typing import Any

import numpy as np

WIDTH = 16
_CACHE_LINE = 64

Lanes = Any


def aligned_zeros(size: int) -> np.ndarray:
    """float32 zeros that start on a cache line, so that no vector of sixteen straddles two."""
    room = np.zeros(size + WIDTH, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[skip : skip + size]


def spread(number: Any) -> Lanes:
    return np.full(WIDTH, number, np.float32)


def load(array: np.ndarray, at: Any) -> Lanes:
    """From a flat float32 or int16 array."""
    return array[at : at + WIDTH].astype(np.float32)


def store(array: np.ndarray, at: Any, lanes: Lanes) -> None:
    """Into a flat float32 array."""
    array[at : at + WIDTH] = lanes


def positive_part(lanes: Lanes) -> Lanes:
    return np.maximum(lanes, 0)


def any_above(lanes: Lanes, limit: Any) -> bool:
    return bool(np.any(lanes > limit))
