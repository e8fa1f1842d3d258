"""Classes that are paths in a tree, and label columns of which one lies within another."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tridic.models.scores import dense
from tridic.tables.labels import spelling_key

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SEPARATORS = ("|", ">", "»", "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}", "→", " / ")
_MOST_DEPTH = 12
_NO_NODE = -1
_LEAST_NESTED_SHARE = 0.98
_OUTER_WEIGHT = 0.5


def find_separator(classes: Sequence[str]) -> str | None:
    """What stands between the parts of the classes' names, if they are paths of which some share a parent."""
    best, most = None, 0
    for separator in _SEPARATORS:
        paths = [name for name in classes if separator in name.strip(separator + " ")]
        if len(paths) <= most:
            continue
        roots = {name.partition(separator)[0].strip() for name in paths}
        members = len(paths) + len(roots.intersection(classes))
        if len(roots) < members and 4 * members >= len(classes):
            best, most = separator, len(paths)
    return best


class Tree:
    """The branches that classes lie on. Without a separator, every class is a branch of its own."""

    def __init__(self, classes: Sequence[str], separator: str | None) -> None:
        numbers: dict[tuple[str, ...], int] = {}
        self.names: list[str] = []  # By node, spelt as in the first class that lies on it.
        lines = []
        for name in classes:
            key, line, start = tuple[str, ...](), [], 0
            for part_end, next_start in _cuts(name, separator):
                key, start = (*key, spelling_key(name[start:part_end])), next_start
                if key not in numbers:
                    numbers[key] = len(self.names)
                    self.names.append(name[:part_end])
                line.append(numbers[key])
            lines.append(line)
        self.depths = np.array([len(line) for line in lines])
        depth = int(self.depths.max())
        # Classes by depths: the nodes from the root down to the class itself, and then -1.
        self.nodes = np.array([line + [_NO_NODE] * (depth - len(line)) for line in lines], np.int32)

    def memberships(self) -> "csr_array":
        """Classes by nodes, with 1 where the class is the node or lies under it."""
        from scipy.sparse import csr_array

        classes, depths = np.nonzero(self.nodes != _NO_NODE)
        ones = np.ones(len(classes), np.float32)
        return csr_array((ones, (classes, self.nodes[classes, depths])), shape=(len(self.nodes), len(self.names)))

    def branches(self) -> np.ndarray:
        """The nodes that have several classes at or under them. A parent comes before its children."""
        return np.flatnonzero(np.bincount(self.nodes[self.nodes != _NO_NODE]) > 1)

    def along(self, picks: np.ndarray, classes: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Rows by depths: the sum of a row's `amounts` over those of its `classes` that lie under its pick's node."""
        sums = [(amounts * (level[classes] == level[picks, None])).sum(axis=1) for level in self.nodes.T]
        return np.stack(sums, axis=1) * (self.nodes[picks] != _NO_NODE)


def _cuts(name: str, separator: str | None) -> list[tuple[int, int]]:
    """Where each part of a path ends, and where the next starts."""
    gaps = re.finditer(rf"(?<=\S)\s*(?:{re.escape(separator)})+\s*(?=\S)", name) if separator else ()
    return [*[gap.span() for gap in gaps][: _MOST_DEPTH - 1], (len(name), len(name))]


class Nesting(BaseModel):
    """Labels that are answered together, so that their classes only ever meet as they did in the training rows."""

    model_config = ConfigDict(frozen=True)

    labels: tuple[str, ...]
    sizes: tuple[int, ...]  # How many classes each has.
    weights: tuple[float, ...]  # What each one's scores count for.
    combinations: tuple[tuple[int, ...], ...]  # A class of each label; -1 leaves the choice free.

    @classmethod
    def of(cls, targets: Mapping[str, np.ndarray], sizes: Mapping[str, int], sharpness: Mapping[str, float]) -> Self:
        """From the training rows' classes. The label with the most classes has the greatest say."""
        rows = np.unique(np.stack(list(targets.values()), axis=1), axis=0)
        seen = whole = rows[(rows >= 0).all(axis=1)]
        for column in range(len(targets)):  # A class that never met the other labels must still be possible.
            strays = (rows[:, column] >= 0) & ~np.isin(rows[:, column], whole[:, column])
            seen = np.concatenate([seen, rows[strays]])
        finest = max(targets, key=sizes.__getitem__)
        return cls(
            labels=tuple(targets),
            sizes=tuple(sizes[name] for name in targets),
            weights=tuple(sharpness[name] * (1 if name == finest else _OUTER_WEIGHT) for name in targets),
            combinations=np.unique(seen, axis=0).tolist(),
        )

    def apply(self, scores: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Dense scores for the labels: each class gets the score of the best combination that has it."""
        combined = np.array(self.combinations)
        joint = np.zeros((len(scores[self.labels[0]]), len(combined)), np.float32)
        for name, size, weight, classes in zip(self.labels, self.sizes, self.weights, combined.T, strict=True):
            own = dense(scores[name], size)
            joint += np.float32(weight) * np.hstack([own, own.max(axis=1, keepdims=True)])[:, classes]
        # Of combinations that tie, every label must take the same one.
        joint[np.arange(len(joint)), joint.argmax(axis=1)] += np.float32(1e-3)
        joined = {}
        for name, size, classes in zip(self.labels, self.sizes, combined.T, strict=True):
            order = np.argsort(classes, kind="stable")
            starts = np.searchsorted(classes[order], np.arange(size))
            joined[name] = np.maximum.reduceat(joint[:, order], starts, axis=1)
        return joined


def nested_labels(targets: Mapping[str, np.ndarray]) -> list[list[str]]:
    """The sets of labels that are linked by lying within one another. `targets` are class numbers, or -1."""
    families = {name: [name] for name in targets}
    for one, other in combinations(targets, 2):
        nested = _lies_within(targets[one], targets[other]) or _lies_within(targets[other], targets[one])
        if nested and families[one] is not families[other]:
            family = families[one] + families[other]
            families |= dict.fromkeys(family, family)
    return [family for name, family in families.items() if len(family) > 1 and name == family[0]]


def _lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether a row's `inner` class tells its `outer` one, but for a few slips."""
    both = (inner >= 0) & (outer >= 0)
    if not both.any():
        return False
    width = int(outer.max()) + 1
    pairs, counts = np.unique(inner[both].astype(np.int64) * width + outer[both], return_counts=True)
    inners, starts = np.unique(pairs // width, return_index=True)
    commonest = np.maximum.reduceat(counts, starts)
    # A class's first row agrees with itself whatever the truth is, so only its other rows are evidence.
    repeats, agreeing = counts.sum() - len(inners), commonest.sum() - len(inners)
    by_chance = np.bincount(outer[both]).max() / both.sum()
    return bool(repeats >= len(inners) and agreeing >= _LEAST_NESTED_SHARE * repeats and by_chance < 0.9)
