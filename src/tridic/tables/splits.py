"""Which rows must stay together, and how they are dealt to folds."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from tridic.kernels import kernel

_ORDER_SENSITIVE = np.uint64(0x9E3779B97F4A7C15)


def comparable_values(column: pl.Series) -> pl.Series:
    """Cells without their case and outer spaces. An empty one is null."""
    return column.str.strip_chars().str.to_lowercase().replace("", None)


def value_codes(column: pl.Series) -> np.ndarray:
    """Equal numbers for cells that are equal but for case and outer spaces; 0 for an empty cell."""
    distinct = column.drop_nulls().unique()
    codes = np.append(comparable_values(distinct).rank("dense").fill_null(0), np.uint32(0))
    return codes[column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()]


def dialogue_numbers(dialogue: pl.Series) -> np.ndarray:
    """Number the dialogues from 0. A dialogue is a run of rows with one name; an empty cell continues the run."""
    return dialogue.str.strip_chars().replace("", None).forward_fill().rle_id().to_numpy().astype(np.int64)


def whole_dialogue_prints(prints: np.ndarray, dialogues: np.ndarray) -> np.ndarray:
    """For each row, one fingerprint of all the turns of its dialogue."""
    starts = np.flatnonzero(np.diff(dialogues, prepend=-1))
    position = (np.arange(len(prints)) - starts[dialogues]).astype(np.uint64)
    return np.add.reduceat(prints * (position * _ORDER_SENSITIVE + np.uint64(1)), starts)[dialogues]


def link_rows(keys: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """Group numbers, such that rows which share any key other than 0, even through other rows, are in one group."""
    leaders = np.arange(rows)
    for key in keys:
        order = np.argsort(key)
        ordered = key[order]
        same = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != 0))
        _join(order[same], order[same + 1], leaders)
    return (np.cumsum(leaders == np.arange(rows)) - 1)[leaders]


@kernel
def _join(ones: np.ndarray, others: np.ndarray, leaders: np.ndarray) -> None:
    """Put these pairs of rows in one group, so that each row's leader is the first row of its group."""
    for pair in range(len(ones)):
        one, other = ones[pair], others[pair]
        while leaders[one] != leaders[other]:  # Rem's union-find: the side with the later leader moves up.
            if leaders[one] < leaders[other]:
                one, other = other, one
            leaders[one], one = leaders[other], leaders[one]
    for row in range(len(leaders)):
        leaders[row] = leaders[leaders[row]]


def deal(groups: np.ndarray, strata: np.ndarray, shares: Sequence[float], seed: int) -> np.ndarray:
    """Each row's part, such that groups stay whole and each stratum is divided about as `shares` say.

    scikit-learn's StratifiedGroupKFold does the same job, but takes longer than training does.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    stratum = np.empty(len(sizes), np.int64)
    stratum[groups] = strata
    order = np.random.default_rng(seed).permutation(len(sizes))
    # Large groups go first, so that the small ones can even out what they leave.
    large = sizes[order] > max(1, len(groups) // 200)
    order = order[np.lexsort((stratum[order], ~large))]
    parts = np.empty(len(sizes), np.int64)
    _fill_neediest(order, sizes, np.asarray(shares) / sum(shares), np.zeros(len(shares)), parts)
    return parts[groups]


@kernel
def _fill_neediest(
    order: np.ndarray, sizes: np.ndarray, shares: np.ndarray, owed: np.ndarray, parts: np.ndarray
) -> None:
    for group in order:
        neediest = 0
        for part in range(len(shares)):
            owed[part] += shares[part] * sizes[group]
            if owed[part] >= owed[neediest]:  # The largest group goes last, away from the first fold.
                neediest = part
        owed[neediest] -= sizes[group]
        parts[group] = neediest


def whole_dialogues(
    batches: Iterable[pl.DataFrame], names_of: Callable[[pl.DataFrame], pl.Series]
) -> Iterator[pl.DataFrame]:
    """The same rows, with each batch's last dialogue moved on to the next batch, where it may continue."""
    waiting = None
    for batch in batches:
        if waiting is not None:
            numbers = dialogue_numbers(names_of(waiting))
            last = int(np.searchsorted(numbers, numbers[-1])) if len(numbers) else 0
            if last:
                yield waiting.head(last)
            batch = pl.concat([waiting.slice(last), batch], how="diagonal_relaxed")
        waiting = batch
    if waiting is not None:
        yield waiting
