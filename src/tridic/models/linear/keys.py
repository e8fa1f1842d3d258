"""Hash tables over 64-bit keys that are already well mixed and odd: one to number keys, and one to look them up."""

import numpy as np

from tridic.errors import InputError
from tridic.kernels import inlined, kernel

_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_SCATTER = np.uint64(0x9E3779B1)
_MOST_KICKS = 500


def build_index(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A cuckoo table for `look_up`. A slot holds the low half of a key, and its value plus one."""
    for spare_bits in range(3):
        slots = np.zeros(1 << ((9 * len(keys) // 4 + 16).bit_length() + spare_bits), np.uint64)
        if _insert(slots, keys, values):
            return slots
    raise InputError("model-terms-damaged", "the model's terms are damaged; train it again")


@inlined
def look_up(slots: np.ndarray, key: np.uint64) -> np.int64:
    """The key's value plus one, or 0. It has no branch to mispredict, so the waits for memory overlap."""
    mask, mark = np.uint64(len(slots) - 1), key & _LOW_HALF
    place = (key >> _HALF) & mask
    first, second = slots[place], slots[_other_place(place, mark) & mask]
    found = first * np.uint64(first >> _HALF == mark) | second * np.uint64(second >> _HALF == mark)
    return np.int64(found & _LOW_HALF)


def look_up_all(slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
    found = np.empty(len(keys), np.uint32)
    _look_up_all(slots, keys, found)
    return found


@kernel
def _look_up_all(slots: np.ndarray, keys: np.ndarray, found: np.ndarray) -> None:
    for at in range(len(keys)):
        found[at] = look_up(slots, keys[at])


def number_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct keys in order of appearance: each key's number, and where each number first appears."""
    numbers, firsts = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
    distinct = np.empty(len(keys), np.uint64)
    # The table grows with the distinct keys, which are few beside all keys, so that it stays in the cache.
    done = count = 0
    while done < len(keys):
        room = max(4 * count, min(len(keys), 1 << 16) - 1, 1)
        slots = np.zeros(1 << (2 * room + 1).bit_length(), np.uint32)
        count = _number(keys, done, count, room, slots, distinct, numbers, firsts)
        done = len(keys) if count < room else int(firsts[count - 1]) + 1
    return numbers, firsts[:count]


@inlined
def _other_place(place: np.uint64, mark: np.uint64) -> np.uint64:
    return place ^ ((mark * _SCATTER) >> _HALF)


@kernel
def _insert(slots: np.ndarray, keys: np.ndarray, values: np.ndarray) -> bool:
    mask = np.uint64(len(slots) - 1)
    for at in range(len(keys)):
        if look_up(slots, keys[at]):  # Two values under one mark would be read as their bitwise or.
            continue
        entry, place = keys[at] << _HALF | np.uint64(values[at] + 1), (keys[at] >> _HALF) & mask
        for _ in range(_MOST_KICKS):
            entry, slots[place] = slots[place], entry
            if not entry:
                break
            place = _other_place(place, entry >> _HALF) & mask
        else:
            return False
    return True


@inlined
def _find_slot(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """By linear probing, the slot that holds the place of `key` in `keys` plus one, or the free one for it."""
    mask = np.uint64(len(slots) - 1)
    slot = (key >> _HALF) & mask
    while slots[slot] and keys[slots[slot] - np.uint64(1)] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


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
) -> int:
    """Go on from `start`, where `count` keys were distinct, until `room` are. Return how many there are."""
    for place in range(count):
        slots[_find_slot(slots, distinct, distinct[place])] = place + 1
    for at in range(start, len(keys)):
        slot = _find_slot(slots, distinct, keys[at])
        if not slots[slot]:
            distinct[count], firsts[count] = keys[at], at
            count += 1
            slots[slot] = count
        numbers[at] = slots[slot] - 1
        if count == room:
            break
    return count
