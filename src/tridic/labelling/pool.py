"""The rows of a file joined with those of its database, and what is known of each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.labelling.assignment import Assignment
from tridic.pipeline.memory.identity import identify, inputs_of, record_of
from tridic.pipeline.memory.store import Answer, Cells, LabelStore, Row, labels_by_row, task_of
from tridic.pipeline.memory.stored import StoredChecks
from tridic.tables.splits import dialogue_numbers
from tridic.text.tokens import fingerprints


class Pool:
    """Rows are numbered as in the file. Duplicates form a group, of which only the first row is asked about."""

    def __init__(self, assignment: Assignment, store: LabelStore) -> None:
        self.assignment, profile, table = assignment, assignment.profile, assignment.table
        self._names, roles = list(profile.classes), profile.roles
        self.inputs = profile.read(table).inputs
        prints = pl.Series(fingerprints(self.inputs, roles.fields))
        if not prints.max():
            raise InputError(
                "nothing-to-label",
                "every row is empty in {columns:all}; name the right columns with --text",
                columns=list(roles.fields),
            )
        self.dialogues = dialogue_numbers(self.inputs[roles.dialogue]) if roles.dialogue else None
        record = record_of(profile.ids(table), self.inputs)
        identities = identify(profile, record, table)
        self._stored = stored = StoredChecks(store, profile, self._names)
        self.keys = stored.keys_for(record, identities)
        self._places = {key: row for row, key in enumerate(self.keys)}

        self._answers: dict[str, list[Answer]] = defaultdict(list)
        self.labels: dict[int, Cells] = {}
        self.open = np.ones(table.height, np.bool_)  # The askable rows that lack a label.
        self.askable = self.open.copy()
        answers = store.answers()
        # A copy joins the request of its original, so that Back withdraws both.
        requests = {(one.time, *label): one.request for one in answers for label in one.labels.items()}
        inherited = [
            replace(copy, request=requests.get((copy.time, *label), copy.request))
            for copy in stored.inherited(self.keys, stored.memory(identities).recall(identities))
            for label in copy.labels.items()
        ]
        self.add([*answers, *inherited])
        if news := [*inherited, *(of_file := self._file_answers())]:
            store.add(news, self.to_store({self._places[answer.key] for answer in news}))
            self.add(of_file)
        self._groups = self._duplicates(identities, prints)
        self.askable = (self._groups.is_first_distinct() & (prints != 0)).to_numpy()
        self.open &= self.askable
        self._gone = self._rows_gone()

    def find(self, key: str) -> int | None:
        return self._places.get(key)

    def add(self, answers: Iterable[Answer]) -> None:
        keys = set()
        for answer in answers:
            self._answers[answer.key].append(answer)
            keys.add(answer.key)
        self._settle(keys)

    def remove(self, request: str) -> None:
        keys = [key for key, answers in self._answers.items() if any(one.request == request for one in answers)]
        for key in keys:
            self._answers[key] = [answer for answer in self._answers[key] if answer.request != request]
        self._settle(keys)

    def duplicates_of(self, row: int) -> list[int]:
        return [other for other in (self._groups == self._groups[row]).arg_true() if other != row]

    def given(self, row: int) -> Cells:
        """The labels that a row has and that are not asked again. Of one that was answered, only the file's."""
        answers = [one for one in self._answers.get(self.keys[row], ()) if self.open[row] or one.origin == "file"]
        labels = labels_by_row(answers).get(self.keys[row], {})
        return {name: value for name, value in labels.items() if value and name in self._names}

    def to_store(self, rows: Iterable[int]) -> dict[str, Row]:
        """The content of `rows` by key; of a turn, the whole dialogue's, without which it cannot be learnt from."""
        numbers = self.with_context(rows)
        table = self.assignment.table if self.assignment.typed is None else self.assignment.typed
        return self._stored.rows_to_store(self.keys[numbers], table[numbers], self.inputs[numbers])

    def with_context(self, rows: Iterable[int]) -> np.ndarray:
        """`rows` in order, together with the other turns of their dialogues."""
        numbers = np.sort(np.fromiter(rows, np.int64))
        return numbers if self.dialogues is None else np.flatnonzero(np.isin(self.dialogues, self.dialogues[numbers]))

    def examples(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The inputs and labels of what has been labelled. Rows that have left the file go on teaching the model."""
        rows = self.with_context(row for row in self.labels if self.askable[row])
        labels = pl.DataFrame(
            [self.labels.get(row, {}) for row in rows.tolist()], dict.fromkeys(self._names, pl.String)
        )
        return pl.concat([self.inputs[rows], self._gone[0]]), pl.concat([labels, self._gone[1]])

    def _settle(self, keys: Iterable[str]) -> None:
        conditions = self.assignment.profile.conditions
        for key in keys:
            if (row := self._places.get(key)) is None:
                continue
            known = labels_by_row(self._answers[key]).get(key, {})
            self.labels[row] = labels = {name: known[name] for name in self._names if known.get(name) is not None}
            if not labels:
                del self.labels[row]
            needed = (
                name
                for name in self._names
                if name not in conditions or labels.get(conditions[name][0]) == conditions[name][1]
            )
            self.open[row] = self.askable[row] and any(name not in labels for name in needed)

    def _file_answers(self) -> list[Answer]:
        """The file's labels that are new. One that a person has since answered otherwise is not given again."""
        given, answers = self.assignment.given, []
        rows = pl.select(pl.any_horizontal(column.is_not_null() for column in given)).to_series().arg_true()
        for row, cells in zip(rows, given[rows].iter_rows(named=True), strict=True):
            key = self.keys[row]
            had = labels_by_row(one for one in self._answers.get(key, ()) if one.origin == "file").get(key, {})
            has = self.labels.get(row, {})
            if new := {
                name: value for name, value in cells.items() if value not in (None, had.get(name), has.get(name))
            }:
                answers.append(Answer(key, new, "", "file", task=task_of(self._names)))
        return answers

    def _duplicates(self, identities: pl.DataFrame, prints: pl.Series) -> pl.Series:
        """One number for the rows that one answer does for: the same text, and so far the same labels.

        Rows with ids must agree in their accents too, and where ids last, in the id. No turn stands for another.
        """
        if self.dialogues is not None:
            return pl.int_range(len(prints), eager=True)
        labels = [[self.labels.get(row, {}).get(name) for row in range(len(prints))] for name in self._names]
        lasting = self.assignment.profile.lasting_codes
        own = pl.coalesce("public_id", "code") if lasting else pl.when(pl.col("code").is_not_null()).then("title")
        columns: Sequence[pl.Series] = [
            prints,
            identities.select(own)[:, 0],
            *(pl.Series(one, dtype=pl.String) for one in labels),
        ]
        return pl.DataFrame({str(place): column for place, column in enumerate(columns)}).hash_rows()

    def _rows_gone(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        memory, profile = self._stored.memory(), self.assignment.profile
        gone = memory.unused(memory.entries["key"].is_in(self.keys.implode()).arg_true())
        labels = pl.DataFrame({name: gone[f"{name}_value"] for name in self._names})
        return inputs_of(gone, profile), labels
