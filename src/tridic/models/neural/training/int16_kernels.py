"""Matrix products in 16-bit integers, of which AVX2 multiplies sixteen where it has room for eight floats.

Each line of an operand is scaled to one length and rounded. A product of two such lines cannot overflow, and is
typically off by 1/40,000 of the product of their lengths.

Lines are packed sixteen to a panel, one in each lane. A panel starts with the size of each line's step and with its
`_own_products`. Then come the numbers, two in the bits of each float.
"""

import numpy as np

from tridic.kernels import inlined, kernel
from tridic.kernels.lanes import (
    WIDTH,
    Lanes,
    add_pair_products,
    add_pairs,
    join_halves,
    lane,
    load,
    spread,
    store,
    sums_less,
)

BLOCK = 2 * WIDTH  # A line's numbers are paired within blocks of so many: the first half with the second.

_STEPS, _OWN_PRODUCTS, _NUMBERS = 0, WIDTH, 2 * WIDTH  # Where they start in a panel.
_LENGTH = np.float32(16383)  # So that the sum of two numbers fits in 16 bits.
_LEAST_SQUARE = np.float32(1e-30)  # Far above what is lost when tiny numbers are squared.
_ROUNDER = np.float32(1.5 * 2**23)  # A small float plus this has the nearest integer in its lowest bits.
_PANELS_AT_ONCE = 8  # Of columns, so that half a kilobyte of each row is read in one go.


def panels_shape(lines: int, depth: int) -> tuple[int, int]:
    """Of the floats that hold so many lines of `depth` numbers."""
    return -(-lines // WIDTH), _NUMBERS + -(-depth // BLOCK) * WIDTH * WIDTH


@kernel
def pack_rows(part: tuple[int, int], matrix: np.ndarray, panels: np.ndarray) -> None:
    """Fill some panels with the rows of a matrix, whose width is a multiple of `BLOCK`."""
    height, width = matrix.shape
    for number in range(part[0], part[1]):
        panel = panels[number]
        for line in range(WIDTH):
            row = matrix[min(number * WIDTH + line, height - 1)]
            panel[_STEPS + line] = _step(_sum_of_squares(row))
            factors = spread(1 / panel[_STEPS + line])
            for at in range(0, width, BLOCK):
                pairs = _rounded_pairs(load(row, at), load(row, at + WIDTH), factors)
                for place in range(WIDTH):
                    panel[np.uint64(_NUMBERS + (at // 2 + place) * WIDTH + line)] = lane(pairs, place)
        store(panel, _OWN_PRODUCTS, _own_products(panel))


@kernel
def pack_columns(part: tuple[int, int], matrix: np.ndarray, panels: np.ndarray) -> None:
    """Fill some panels with the columns of a matrix, whose width is a multiple of `BLOCK`."""
    for first in range(part[0], part[1], _PANELS_AT_ONCE):
        end = min(first + _PANELS_AT_ONCE, part[1])
        _set_column_steps(matrix, panels, first, end)
        for number in range(first, end):
            panel, left = panels[number], number * WIDTH
            factors = 1 / load(panel, _STEPS)
            for place in range((len(panel) - _NUMBERS) // WIDTH):
                row = place // WIDTH * BLOCK + place % WIDTH
                low = load(matrix[row], left) if row < len(matrix) else spread(0)
                high = load(matrix[row + WIDTH], left) if row + WIDTH < len(matrix) else spread(0)
                store(panel, _NUMBERS + place * WIDTH, _rounded_pairs(low, high, factors))
            store(panel, _OWN_PRODUCTS, _own_products(panel))


@kernel
def multiply(
    part: tuple[int, int], lefts: np.ndarray, rights: np.ndarray, biases: np.ndarray, products: np.ndarray
) -> None:
    """Fill some squares of `products`: each left line times each right one, plus the right one's bias."""
    for square in range(part[0], part[1]):
        down, across = divmod(square, len(rights))
        left, right, lines = lefts[down], rights[across], min(WIDTH, len(products) - down * WIDTH)
        for top in range(0, lines, 4):  # The sums of four lines fill half of AVX2's registers.
            first = second = third = fourth = spread(0)
            for at in range(_NUMBERS, len(right), BLOCK):
                even, odd = load(right, at), load(right, at + WIDTH)
                first = _add_crossed(first, left, at + top, even, odd)
                second = _add_crossed(second, left, at + top + 1, even, odd)
                third = _add_crossed(third, left, at + top + 2, even, odd)
                fourth = _add_crossed(fourth, left, at + top + 3, even, odd)
            for line, sums in ((top, first), (top + 1, second), (top + 2, third), (top + 3, fourth)):
                if line < lines:
                    steps = sums_less(sums, spread(left[_OWN_PRODUCTS + line]), load(right, _OWN_PRODUCTS))
                    values = steps * left[_STEPS + line] * load(right, _STEPS) + load(biases, across * WIDTH)
                    store(products[down * WIDTH + line], across * WIDTH, values)


@inlined
def _add_crossed(sums: Lanes, left: np.ndarray, at: int, even: Lanes, odd: Lanes) -> Lanes:
    """Winograd's inner product: (a + d)(b + c) is ac + bd, but for the lines' own ab and cd.

    It trades half of the multiplications for additions, for which a core has more units.
    """
    own_even, own_odd = spread(left[np.uint64(at)]), spread(left[np.uint64(at + WIDTH)])
    return add_pair_products(sums, add_pairs(own_even, odd), add_pairs(own_odd, even))


@inlined
def _own_products(panel: np.ndarray) -> Lanes:
    sums = spread(0)
    for at in range(_NUMBERS, len(panel), BLOCK):
        sums = add_pair_products(sums, load(panel, at), load(panel, at + WIDTH))
    return sums


@inlined
def _sum_of_squares(row: np.ndarray) -> np.float32:
    squares, total = spread(0), np.float32(0)
    for at in range(0, len(row), BLOCK):
        low, high = load(row, at), load(row, at + WIDTH)
        squares = squares + (low * low + high * high)
    for place in range(WIDTH):
        total += lane(squares, place)
    return total


@inlined
def _set_column_steps(matrix: np.ndarray, panels: np.ndarray, first: int, end: int) -> None:
    for number in range(first, end):
        store(panels[number], _STEPS, spread(0))
    for row in range(len(matrix)):
        for number in range(first, end):
            values = load(matrix[row], number * WIDTH)
            store(panels[number], _STEPS, load(panels[number], _STEPS) + values * values)
    for number in range(first, end):
        for at in range(_STEPS, _STEPS + WIDTH):
            panels[number, at] = _step(panels[number, at])


@inlined
def _step(sum_of_squares: np.float32) -> np.float32:
    return np.sqrt(sum_of_squares + _LEAST_SQUARE) / _LENGTH


@inlined
def _rounded_pairs(low: Lanes, high: Lanes, factors: Lanes) -> Lanes:
    return join_halves(low * factors + _ROUNDER, high * factors + _ROUNDER)
