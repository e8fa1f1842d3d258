"""Siblings learn from their parent: a tree's branches are learnt as further tags, and add to the classes under them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tridic.kernels import kernel
from tridic.kernels.lanes import WIDTH
from tridic.models.base import Task
from tridic.models.linear.one_vs_rest import Learnt
from tridic.models.trees import Tree

# The share of a branch's score that goes to a class. Tags are ranked across branches, which more of it would upset.
_INHERITED_BY_ONE_CLASS, _INHERITED_BY_TAGS = 0.17, 0.03


class Lineage(NamedTuple):
    """For each class of each label, the columns that add up to its score, its own first, and the share of each."""

    columns: np.ndarray
    shares: np.ndarray


def with_branches(task: Task) -> tuple[Task, Lineage | None]:
    """The task with one more label, of branches, for each label that is a tree."""
    trees = {
        label: Tree(classes, separator)
        for label, classes in task.classes.items()
        if (separator := task.separator(label))
    }
    if not trees:
        return task, None
    sizes = [len(classes) for classes in task.classes.values()]
    starts, next_column = dict(zip(task.classes, np.cumsum([0, *sizes]), strict=False)), sum(sizes)
    shape = sum(sizes), 1 + max(tree.nodes.shape[1] for tree in trees.values())
    lineage = Lineage(np.zeros(shape, np.uint32), np.zeros(shape, np.float32))
    lineage.columns[:, 0], lineage.shares[:, 0] = np.arange(sum(sizes)), 1
    for label, tree in trees.items():
        branches, name = tree.branches(), f"branches of {label}\0"
        classes, depths = np.nonzero(np.isin(tree.nodes, branches))
        cells = starts[label] + classes, 1 + depths
        lineage.columns[cells] = next_column + np.searchsorted(branches, tree.nodes[classes, depths])
        lineage.shares[cells] = _INHERITED_BY_TAGS if label in task.tag_sets else _INHERITED_BY_ONE_CLASS
        next_column += len(branches)
        task = replace(
            task,
            classes=task.classes | {name: tuple(tree.names[node] for node in branches)},
            targets=task.targets | {name: task.targets[label]},
            tag_sets=task.tag_sets | {name: (task.target_classes(label) @ tree.memberships()[:, branches]).sign()},
        )
    return task, lineage


def hand_down(learnt: Learnt, lineage: Lineage) -> Learnt:
    """A model of the classes alone, with their branches' weights added in. It takes over `learnt`'s memory."""
    class_count, scored = len(lineage.columns), learnt.held_out[~np.isnan(learnt.held_out[:, 0])]
    # A branch adds only how far it is above its usual score, so a class gains nothing from a large or a deep one.
    usual = scored.sum(axis=0) / max(len(scored), 1)
    usual[:class_count] = 0
    held_out = np.zeros((len(learnt.held_out), class_count), np.float32)
    for columns, shares in zip(lineage.columns.T, lineage.shares.T, strict=True):
        held_out += (learnt.held_out[:, columns] - usual[columns]) * shares
    worth = learnt.steps[lineage.columns] * lineage.shares
    steps = worth.sum(axis=1)
    size = _add_columns(learnt.weights, np.empty_like(learnt.steps), lineage.columns, worth / steps[:, None])
    biases = ((learnt.biases - usual)[lineage.columns] * lineage.shares).sum(axis=1, dtype=np.float32)
    return learnt._replace(weights=learnt.weights[: size + WIDTH], steps=steps, biases=biases, held_out=held_out)


@kernel
def _add_columns(weights: np.ndarray, old: np.ndarray, columns: np.ndarray, shares: np.ndarray) -> int:
    """Rewrite rows of weights as shorter rows of sums, in place; count the new weights. `old` is room for one row."""
    width, size = len(old), 0
    for start in range(0, len(weights) - WIDTH, width):
        for column in range(width):
            old[column] = weights[start + column]
        for place in range(len(columns)):
            total = np.float32(0)
            for part in range(columns.shape[1]):
                total += old[columns[place, part]] * shares[place, part]
            weights[size + place] = np.rint(total)
        size += len(columns)
    return size
