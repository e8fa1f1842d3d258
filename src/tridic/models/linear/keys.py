"""Open-addressing hash tables from 64-bit keys, which are never 0, to their places in a list."""

import numpy as np

from tridic.kernels import kernel

_HIGH_BITS = np.uint64(32)


def empty_slots(keys: int) -> np.ndarray:
    """A table with room for so many keys. A slot holds a key's place plus one, or 0 when free."""
    return np.zeros(1 << (2 * keys + 1).bit_length(), np.uint32)


@kernel
def find_slot(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that leads to `key` in `keys`, or the free one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = (key >> _HIGH_BITS) & mask
    while slots[slot] and keys[slots[slot] - np.uint64(1)] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


def index_keys(keys: np.ndarray) -> np.ndarray:
    """The table that finds each of the distinct `keys`."""
    slots = empty_slots(len(keys))
    _index(keys, slots)
    return slots


def number_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct keys in order of appearance: each key's number, and where each number first appears."""
    numbers, firsts = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
    distinct = np.empty(len(keys), np.uint64)
    # The table grows with the distinct keys, which are few beside all keys, so that it stays in the cache.
    done = count = 0
    while done < len(keys):
        room = max(4 * count, min(len(keys), 1 << 16) - 1, 1)
        slots = empty_slots(room)
        _index(distinct[:count], slots)
        done, count = _number(keys, done, count, room, slots, distinct, numbers, firsts)
    return numbers, firsts[:count]


@kernel
def _index(keys: np.ndarray, slots: np.ndarray) -> None:
    for place in range(len(keys)):
        slots[find_slot(slots, keys, keys[place])] = place + 1


@kernel
def _number(
    keys: np.ndarray,
    start: int,
    count: int,
    room: int,
    slots: np.ndarray,
    distinct: np.ndarray,
    numbers: np.ndarray,
    firsts: np.ndarray,
) -> tuple[int, int]:
    for at in range(start, len(keys)):
        slot = find_slot(slots, distinct, keys[at])
        if not slots[slot]:
            if count == room:
                return at, count
            distinct[count], firsts[count] = keys[at], at
            count += 1
            slots[slot] = count
        numbers[at] = slots[slot] - 1
    return len(keys), count
