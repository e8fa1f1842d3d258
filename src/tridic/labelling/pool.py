"""The rows of a file joined with those of its database, and what is known of each."""

import logging
from collections.abc import Iterable

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.labelling.assignment import Assignment
from tridic.labelling.keys import row_keys, stored_inputs
from tridic.labelling.store import Answer, Cells, LabelStore
from tridic.tables.splits import dialogue_numbers

log = logging.getLogger(__name__)


class Pool:
    """Rows are numbered: the file's, then those that only the database still has, which go on teaching the model."""

    def __init__(self, assignment: Assignment, store: LabelStore) -> None:
        self.assignment = assignment
        roles, stored = assignment.roles, store.rows()
        inputs = assignment.read(assignment.table)
        own_keys = row_keys(inputs, roles)
        if not own_keys.count():
            raise InputError(f"every row is empty in {', '.join(roles.fields)}; name the right columns with --text")
        # Stored rows are matched by their content, not their key: the roles may have been others last time.
        old_inputs = stored_inputs(stored, assignment.read, roles)
        old_keys = row_keys(old_inputs, roles)
        gone = (~old_keys.is_in(own_keys.implode())).fill_null(False)
        self._gone = [cells for cells, is_gone in zip(stored.values(), gone, strict=True) if is_gone]
        self.inputs = pl.concat([inputs, old_inputs.filter(gone)], rechunk=True)
        keys = pl.concat([own_keys, old_keys.filter(gone)])
        firsts = keys.to_frame().with_row_index("row").unique("key", keep="first")
        places = old_keys.to_frame().join(firsts, on="key", how="left", maintain_order="left")["row"]
        self._places = {key: row for key, row in zip(stored, places, strict=True) if row is not None}
        renamed = {keys[row]: key for key, row in self._places.items() if keys[row] != key}
        self.keys = keys.replace(renamed) if renamed else keys
        self.dialogues = dialogue_numbers(self.inputs[roles.dialogue]) if roles.dialogue else None

        self.askable = (keys.is_first_distinct() & keys.is_not_null()).to_numpy(writable=True)
        self.askable[inputs.height :] = False
        self.open = self.askable.copy()  # Rows that lack a label.
        self.labels: dict[int, Cells] = {}
        self._answers: dict[int, list[Answer]] = {}
        self._store_file_labels(store, keys.to_frame().join(firsts, on="key", how="left", maintain_order="left")["row"])
        for answer in store.answers():
            self.add(answer)

    def find(self, key: str) -> int | None:
        return self._places[key] if key in self._places else self.keys.index_of(key)

    def add(self, answer: Answer) -> None:
        if answer.labels and (row := self._places.get(answer.key)) is not None:
            self._answers.setdefault(row, []).append(answer)
            self._settle(row)

    def remove(self, answer: Answer) -> None:
        if answer in self._answers.get(row := self._places.get(answer.key, -1), ()):
            self._answers[row].remove(answer)
            self._settle(row)

    def to_store(self, rows: Iterable[int]) -> dict[str, Cells]:
        """The content of `rows` by key; of a turn, the whole dialogue's, without which it cannot be learnt from."""
        contents = {}
        for row in self.with_context(rows).tolist():
            if (key := self.keys[row]) is not None:
                self._places.setdefault(key, row)
                contents[key] = self.content(row)
        return contents

    def content(self, row: int) -> Cells:
        table = self.assignment.table
        return table.row(row, named=True) if row < table.height else self._gone[row - table.height]

    def with_context(self, rows: Iterable[int]) -> np.ndarray:
        """`rows` in order, together with the other turns of their dialogues."""
        numbers = np.sort(np.fromiter(rows, np.int64))
        return numbers if self.dialogues is None else np.flatnonzero(np.isin(self.dialogues, self.dialogues[numbers]))

    def examples(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The inputs and labels of what has been labelled."""
        rows = self.with_context(self.labels)
        schema = dict.fromkeys(self.assignment.choices, pl.String)
        return self.inputs[rows], pl.DataFrame([self.labels.get(row, {}) for row in rows.tolist()], schema)

    def _settle(self, row: int) -> None:
        names, conditions = self.assignment.choices, self.assignment.conditions
        labels = {name: value for one in self._answers[row] for name, value in one.labels.items() if name in names}
        self.labels[row] = labels
        if not any(labels.values()):
            del self.labels[row]
        needed = [
            name for name in names if name not in conditions or labels.get(conditions[name][0]) == conditions[name][1]
        ]
        self.open[row] = self.askable[row] and not all(labels.get(name) for name in needed)

    def _store_file_labels(self, store: LabelStore, firsts: pl.Series) -> None:
        given = self.assignment.given
        filled = np.array([column.is_not_null().to_numpy() for column in given])
        unconditional = [name not in self.assignment.conditions for name in given.columns]
        has_text = firsts.head(given.height).is_not_null().to_numpy()
        rows = np.flatnonzero(filled.any(axis=0) & has_text)
        if filled[unconditional][:, has_text].all():
            log.info("Every row has its labels already; they are hidden, and the rows are labelled afresh.")
            rows = rows[:0]
        answers = [
            Answer(self.keys[row], {name: value for name, value in cells.items() if value}, "", "file")
            for row, cells in zip(rows.tolist(), given[rows].iter_rows(named=True), strict=True)
        ]
        store.replace_file_labels(answers, self.to_store(firsts[rows]))
