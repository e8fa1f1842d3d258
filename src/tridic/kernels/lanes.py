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
    return _aligned(np.zeros(size + WIDTH, np.float32), size)


def aligned_empty(size: int) -> np.ndarray:
    return _aligned(np.empty(size + WIDTH, np.float32), size)


def _aligned(room: np.ndarray, size: int) -> np.ndarray:
    """Floats that start on a cache line, so that no vector of sixteen straddles two."""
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


def copy_lanes(source: np.ndarray, at: Any, target: np.ndarray, to: Any) -> None:
    """Sixteen items, between flat arrays whose items have one size."""
    target[to : to + WIDTH] = source[at : at + WIDTH]


def positive_part(lanes: Lanes) -> Lanes:
    return np.maximum(lanes, 0)


def any_above(lanes: Lanes, limit: Any) -> bool:
    return bool(np.any(lanes > limit))


def lane(lanes: Lanes, place: int) -> np.float32:
    return lanes[place]


# These take the bits of a lane as a pair of int16, or as one int32.


def join_halves(low: Lanes, high: Lanes) -> Lanes:
    """Pairs of the lowest 16 bits of each."""
    return (low.view(np.int32) & 0xFFFF | high.view(np.int32) << 16).view(np.float32)


def add_pairs(left: Lanes, right: Lanes) -> Lanes:
    return (left.view(np.int16) + right.view(np.int16)).view(np.float32)


def add_pair_products(sums: Lanes, left: Lanes, right: Lanes) -> Lanes:
    """The int32 `sums`, each plus the dot product of two pairs."""
    products = left.view(np.int16).astype(np.int32) * right.view(np.int16)
    return (sums.view(np.int32) + products[::2] + products[1::2]).view(np.float32)


def sums_less(sums: Lanes, left: Lanes, right: Lanes) -> Lanes:
    """The int32 `sums - left - right`, as ordinary floats."""
    return (sums.view(np.int32) - left.view(np.int32) - right.view(np.int32)).astype(np.float32)
