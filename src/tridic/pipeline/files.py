"""A whole file through the pipeline, batch by batch, so that memory does not grow with the rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from tridic.classifier import Classifier
from tridic.examples import Sources, optional_sources
from tridic.files import PathLike, check_output
from tridic.messages import Message, warn
from tridic.pipeline.answers import Answered, Pipeline
from tridic.pipeline.memory.carried import carried_table
from tridic.pipeline.memory.recall import warn_of_overruled
from tridic.pipeline.output import guarded_output, write_answers
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import Origin, ReadOptions, Source, refuse_clash, shard_paths
from tridic.tables.frames import add_to_pandas
from tridic.tables.roles import Renames, check_renames, renames_for, source_name


class Run:
    """Iterate over it once, or call `write` or `table`. `count` is told of each batch's answers."""

    def __init__(
        self,
        pipeline: Pipeline,
        data: Source,
        options: ReadOptions | None = None,
        known: Sequence[Source] = (),
        cluster: str | None = None,
        count: Callable[[pl.DataFrame], object] = lambda answers: None,
    ) -> None:
        check_renames(pipeline.renames, pipeline.profile.mappable)
        renames = renames_for(data, pipeline.renames)
        self.pipeline = replace(pipeline, renames=renames, where=source_name(data))
        self.runner, self._data, self._count = Runner(cluster), data, count
        self._origin = Origin(partial(pipeline.profile.columns_read, renames=renames))
        tables = pipeline.profile.stream(data, options, renames, origin=self._origin)
        first = next(tables)
        self.pipeline.read(first.clear())  # A missing column is named before the checked files are read.
        self._headers, self._tables = first.columns, chain([first], tables)
        self.memory = None
        if known:
            from tridic.pipeline.memory.known import read_known

            self.memory = read_known(known, pipeline, self._headers)
        if self.memory:
            self.pipeline = self.pipeline.also_giving(self.memory.labels)
        self._used = [pl.Series(dtype=pl.UInt32)]

    def __iter__(self) -> Iterator[Answered]:
        answer = partial(self.pipeline.answer, memory=self.memory)
        batches = self.pipeline.classifier.batches(self._tables, self.pipeline.renames)
        overruled, rows = [], 0
        with progress(Message("bar-predicting", "Predicting")) as advance:
            for answered in self.runner.map(lambda: answer, batches):
                self._count(answered.answers)
                if not rows:
                    self.pipeline.warn_if_unlike(answered.inputs)
                if answered.recalled:
                    self._used.append(answered.recalled.used)
                    overruled.append(answered.recalled.overruled)
                yield answered
                advance(answered.batch.height)
                rows += answered.batch.height
        if self.memory and overruled:
            warn_of_overruled(pl.concat(overruled))
            if rows and self.memory.entries["holds"].any() and not any(map(len, self._used)):
                warn("known-no-match", "No row matches the --known file; is it a checked copy of this table?")

    def write(self, output: PathLike) -> None:
        """Write every row with its answers, and carry along what was checked of rows that are not among them."""
        memory = self.memory
        with guarded_output(output, self.pipeline, memory, self._headers) as look_again:

            def carried() -> pl.DataFrame | None:
                look_again()
                return carried_table(memory, pl.concat(self._used)) if memory else None

            write_answers(output, self.pipeline, self, carried, known=memory is not None, origin=self._origin)

    def table(self) -> Any:
        """Every row with its answers: a pandas frame if the data is one, else a polars frame."""
        parts = [(part.batch, self.pipeline.columns(part.answers, self.memory is not None)) for part in self]
        batches, added = zip(*parts, strict=True)
        refuse_clash(self._headers, added[0].columns)
        if hasattr(self._data, "iloc"):
            return add_to_pandas(self._data, pl.concat(added))
        return pl.concat(batches, how="diagonal_relaxed").hstack(pl.concat(added))


@dataclass
class Predicted:
    rows: int = 0
    to_review: Counter[str] = field(default_factory=Counter)  # By label, when a precision was asked for.
    unlike: Counter[str] = field(default_factory=Counter)  # Those of them that are unlike the training rows.
    where: str = ""


def predict_file(
    classifier: Classifier,
    data: Source,
    output: PathLike,
    *,
    top: int = 1,
    explain: bool = False,
    precision: float | None = None,
    known: Sources | None = None,
    renames: Renames | None = None,
    suffix: str = "",
    options: ReadOptions | None = None,
    cluster: str | None = None,
) -> Predicted:
    """Write `data` to `output` with the prediction columns added, one row out for each row in.

    Args:
        classifier: What `train` or `load` gave.
        data: A table, or a feed.
        output: The file to write; its extension chooses the format. `-` is standard output.
        top: Give so many of the likeliest classes.
        explain: Add the words that decided.
        precision: Mark rows for review, so that this share of the others is right.
        known: Corrected outputs, tables of labels or label databases. What people checked there holds.
        renames: From a column's name in the model to its header in the table.
        suffix: Added to the names of the new columns.
        options: How to read `data`.
        cluster: A Ray address, or "local", to spread the batches over workers.
    """
    checked, done = optional_sources(known), Predicted()
    check_output(output, [*shard_paths(data), *checked])
    pipeline = Pipeline(classifier, top, explain, precision, renames=renames, suffix=suffix)

    def count(answers: pl.DataFrame) -> None:
        done.rows += answers.height
        for label in classifier.labels if precision is not None else ():
            done.to_review[label] += int((answers[f"{label}_review"] | answers["doubt"].is_not_null()).sum())
            done.unlike[label] += int((answers[f"{label}_review"] & answers[f"{label}_unlike"]).sum())

    run = Run(pipeline, data, options, checked, cluster, count)
    run.write(output)
    done.where = run.runner.where
    return done
