"""A task's rows, split into those that a network learns from and those that validate it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tridic import __version__
from tridic.errors import InputError
from tridic.files import cache_folder
from tridic.models.base import UNLABELLED, Scores, Task
from tridic.models.calibration import logit

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FEWEST_ROWS, _MOST_ROWS = 400, 3000
_VALIDATION_SHARE = 0.08


class Holdout:
    """One fold is held out, or only as much of it as validation needs: a network is too dear to train again."""

    def __init__(self, task: Task, fold: int = 0, whole_fold: bool = False) -> None:
        self.task, self.fold = task, fold
        self.sizes = [len(names) for names in task.classes.values()]
        truth = np.stack(list(task.targets.values())).astype(np.int64)
        in_fold = task.folds == fold
        self.validation = _some_groups(task, in_fold, truth != UNLABELLED)
        self.held_out = in_fold if whole_fold or task.has_dev else self.validation
        self.targets = np.where(task.learnable & ~self.held_out & (task.weights > 0), truth, UNLABELLED)
        if (self.targets == UNLABELLED).all():
            raise InputError(
                "holdout-takes-all", "no labelled rows are left once some are held out; add rows, or use --model fast"
            )

    @property
    def learnt(self) -> np.ndarray:
        return (self.targets != UNLABELLED).any(axis=0)

    @property
    def tag_sets(self) -> list["csr_array | None"]:
        """For each label of tags, the sets that its targets stand for."""
        return [self.task.tag_sets.get(label) for label in self.task.classes]

    def first_biases(self) -> np.ndarray:
        """For a new output layer. A tag starts at its log odds, which would take most of a short training to learn."""
        biases = []
        for size, sets, targets in zip(self.sizes, self.tag_sets, self.targets, strict=True):
            known = targets[targets != UNLABELLED]
            biases.append(np.zeros(size) if sets is None else logit((sets[known].sum(axis=0) + 0.5) / (len(known) + 1)))
        return np.concatenate(biases, dtype=np.float32)

    def metrics(self, outputs: np.ndarray) -> dict[str, float]:
        """How often the first choice is right, and the loss, over all labels; from the validation rows' outputs."""
        from scipy.special import log_softmax

        right, losses, weights = [], [], []
        for label, scores in zip(self.task.classes, split_outputs(outputs, self.sizes), strict=True):
            rows = self.validation & self.task.labelled(label)
            scores, truth = scores[rows[self.validation]], self.task.memberships(label)[rows].toarray()
            if label in self.task.tag_sets:
                losses += (np.logaddexp(0, scores) - scores * truth).sum(axis=1).tolist()
            else:
                losses += (-log_softmax(scores, axis=1) * truth).sum(axis=1).tolist()
            right += truth[np.arange(len(truth)), scores.argmax(axis=1)].tolist()
            weights += self.task.weights[rows].tolist()
        if not any(weights):
            return {}
        accuracy, loss = np.average([right, losses], axis=1, weights=weights).tolist()
        return {"held_out_accuracy": accuracy, "held_out_loss": loss}

    def accuracy(self, outputs: np.ndarray) -> float:
        return self.metrics(outputs).get("held_out_accuracy", 0.0)

    def fill(self, scores: Scores, outputs: np.ndarray) -> Scores:
        """Put the output for each held-out row into `scores`."""
        for held, part in zip(scores.values(), split_outputs(outputs, self.sizes), strict=True):
            held[self.held_out] = part
        return scores

    def checkpoint_path(self, *recipe: object) -> Path:
        """The same for the same text, labels, seed and `recipe`."""
        digest = hashlib.sha256(repr((__version__, self.task.seed, self.task.classes, recipe)).encode())
        for array in (self.task.table.hash_rows().to_numpy(), self.targets, self.task.weights, self.validation):
            digest.update(np.ascontiguousarray(array).data)
        for sets in self.task.tag_sets.values():
            digest.update(sets.indices.tobytes() + sets.indptr.tobytes())
        return cache_folder("checkpoints") / f"{digest.hexdigest()[:24]}.pt"


def holdouts(task: Task, scored_folds: int | None) -> list[Holdout]:
    """One for each fold that is to be scored. The last holds out fold 0, and gives the model that is kept."""
    folds = range(min(scored_folds or 1, task.fold_count))
    return [Holdout(task, fold, whole_fold=scored_folds is not None) for fold in reversed(folds)]


def split_outputs(outputs: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    return np.split(outputs, np.cumsum(sizes)[:-1], axis=1)


def _some_groups(task: Task, rows: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Whole groups among `rows`, with enough rows for each label."""
    places = np.flatnonzero(rows)
    names, groups = np.unique(task.groups[places], return_inverse=True)
    order = np.random.default_rng(task.seed).permutation(len(names))[groups]
    last = 0
    for known in labelled:
        wanted = _MOST_ROWS if task.has_dev else _VALIDATION_SHARE * np.count_nonzero(known)
        first = np.sort(order[known[places]])[: int(np.clip(wanted, _FEWEST_ROWS, _MOST_ROWS))]
        last = max(last, first.max(initial=0))
    chosen = np.zeros(len(rows), np.bool_)
    chosen[places[order <= last]] = True
    return chosen
