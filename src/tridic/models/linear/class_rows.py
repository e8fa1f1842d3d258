"""A class's own name as evidence for it: one more training row, whose text is the name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tridic.models.base import UNLABELLED, Task
from tridic.tables.roles import Roles
from tridic.text.tokens import fingerprints

_NEVER_HELD_OUT = -1


def with_class_rows(task: Task, roles: Roles, labels: Sequence[str], weight: float = 1) -> Task:
    """The task with a row for each class of `labels` after its own rows. Names that are mere codes get none."""
    for label in labels if roles.text else ():
        names = pl.Series(task.classes[label]).str.replace_all(r"[_|>]", " ")
        classes = np.flatnonzero(names.str.contains(r"\p{L}{3}|\p{Han}"))
        table = pl.concat([task.table, names[classes].to_frame(roles.text[0])], how="diagonal")
        codes, tag_sets = classes, dict(task.tag_sets)
        if label in tag_sets:
            from scipy.sparse import eye_array, vstack

            codes = classes + tag_sets[label].shape[0]
            tag_sets[label] = vstack([tag_sets[label], eye_array(len(names), dtype=np.float32)], format="csr")
        task = replace(
            task,
            table=table,
            targets={
                name: np.append(own, codes if name == label else np.full(len(codes), UNLABELLED)).astype(own.dtype)
                for name, own in task.targets.items()
            },
            weights=np.append(task.weights, np.full(len(codes), weight * task.weights.mean(), np.float32)),
            fingerprints=np.append(task.fingerprints, fingerprints(table.slice(task.table.height), roles.fields)),
            groups=np.append(task.groups, np.full(len(codes), task.groups.max() + 1)),
            folds=np.append(task.folds, np.full(len(codes), _NEVER_HELD_OUT)),
            tag_sets=tag_sets,
        )
    return task
