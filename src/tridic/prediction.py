"""Predicting from file to file, batch by batch, so that memory does not grow with the rows."""

from dataclasses import dataclass, field

import polars as pl

from tridic.classifier import Classifier
from tridic.files import PathLike, check_output
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import ReadOptions, Source, open_writer, refuse_clash, shard_paths, stream_table
from tridic.tables.roles import Renames, check_renames, renames_for, source_name


@dataclass
class Predicted:
    rows: int = 0
    to_review: dict[str, int] = field(default_factory=dict)  # By label, when a precision was asked for.
    where: str = ""


def predict_file(
    classifier: Classifier,
    data: Source,
    output: PathLike,
    *,
    top: int = 1,
    explain: bool = False,
    precision: float | None = None,
    renames: Renames | None = None,
    suffix: str = "",
    options: ReadOptions | None = None,
    cluster: str | None = None,
) -> Predicted:
    """Write `data` to `output` with the prediction columns added, one row out for each row in."""
    check_output(output, shard_paths(data))
    check_renames(renames, classifier.roles.inputs)
    renames, runner, done = renames_for(data, renames), Runner(cluster), Predicted()
    reviews = {name: f"{name}_review{suffix}" for name in classifier.labels if precision is not None}
    where = source_name(data)

    def predict(batch: pl.DataFrame) -> pl.DataFrame:
        inputs = classifier.roles.select(batch, renames, where)
        added = classifier.prediction_columns(inputs, top, explain, precision, suffix)
        refuse_clash(batch.columns, added.columns)
        return batch.hstack(added)

    with open_writer(output, style=classifier.sheet_style(suffix)) as writer, progress("Predicting") as advance:
        tables = stream_table(data, options, expect=classifier.roles.headers(renames=renames), keep_types=True)
        for batch in runner.map(lambda: predict, classifier.batches(tables, renames)):
            writer.write(batch)
            advance(batch.height)
            done.rows += batch.height
            for name, column in reviews.items():
                done.to_review[name] = done.to_review.get(name, 0) + int(batch[column].sum())
    done.where = runner.where
    return done
