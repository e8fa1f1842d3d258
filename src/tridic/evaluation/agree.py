"""`agree`: how far two labellers agree, and whether a model goes wrong where they differ."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tridic.classifier import ModelSource, as_classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation.answers import inputs_in, spelt_like
from tridic.evaluation.arguments import Named, check_owners, checked_outputs
from tridic.evaluation.scores import Z_95, confusions
from tridic.files import PathLike
from tridic.messages import Message
from tridic.tables import ReadOptions, Source, find_column, read_table, refuse_clash, shard_paths
from tridic.tables.labels import clean_labels
from tridic.tables.roles import Renames, Roles, as_names, check_renames, source_name
from tridic.tables.tags import clean_tags, holds_tags

_CONFUSIONS_KEPT = 20


def agree(
    first: Source,
    second: Source,
    key: str,
    label: str | Sequence[str],
    *,
    model: ModelSource | None = None,
    output: PathLike | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
    exact_labels: bool = False,
) -> dict[str, dict[str, Any]]:
    """Measure how far two labellers agree. Returns, by label, what `tridic agree --json` prints.

    Args:
        first: One labeller's table.
        second: The other's.
        key: The column that names a row in both tables.
        label: The columns of labels to compare.
        model: A model to score against `first`. Without it, a column `<label>_predicted` of `first` is scored.
        output: A table to write, with the rows of `first` on which the two differ.
        renames: The tables' own names for columns. `A:COLUMN` and `B:COLUMN` hold for one table only.
        options: The encoding, separator or sheet to read.
        exact_labels: Keep apart labels that differ only in case or spacing.
    """
    labels, sides = as_names(label), [Named("A", first), Named("B", second)]
    if find_column(labels, key):
        raise UsageError("agree-key-is-label", "the column '{key}' cannot be both the --key and a --label", key=key)
    classifier = None if model is None else as_classifier(model)
    if classifier and not any(find_column(classifier.labels, name) for name in labels):
        raise UsageError(
            "agree-model-other-labels",
            "the model answers {labels:all}, and no --label names any of them",
            labels=list(classifier.labels),
        )
    known = [key, *labels, *(classifier.profile.mappable if classifier else ())]
    check_renames(renames, known)
    check_owners(renames, sides, known)
    with checked_outputs(None, output, [model, *shard_paths(first), *shard_paths(second)], "Differences") as writer:
        (table, ours), (_, theirs) = (_read(side, key, labels, side.renames(renames), options) for side in sides)
        if not ours[key].is_in(theirs[key].drop_nulls().implode()).any():
            raise InputError(
                "agree-no-shared-key",
                "no '{key}' is in both {first} (which starts with {first_key!r}) and {second} ({second_key!r}); "
                "write the keys alike, or choose another --key",
                key=key,
                first=source_name(first),
                first_key=ours[key].first(),
                second=source_name(second),
                second_key=theirs[key].first(),
            )
        predictions = table
        if classifier:
            inputs = inputs_in(classifier, table, sides[0].renames(renames), source_name(first))
            predictions = classifier.prediction_columns(inputs)
        result, differing = {}, []
        for name in labels:
            cells = pl.concat([ours[name], theirs[name]])
            is_tags = not exact_labels and holds_tags(cells)
            cells = clean_tags(cells) if is_tags else clean_labels(cells, is_pair=False, exact=exact_labels)
            a = _one_label_a_key(ours[key], cells.head(ours.height), name, source_name(first))
            b = _one_label_a_key(theirs[key], cells.slice(ours.height), name, source_name(second))
            both = a.join(b.drop("row"), on="key", maintain_order="left").rename({"label": "a", "label_right": "b"})
            if both.is_empty():
                continue
            differing.append(both.filter(pl.col("a") != pl.col("b")).with_columns(column=pl.lit(name)))
            result[name] = _figures(both) | {
                "only_in_a": a.height - both.height,
                "only_in_b": b.height - both.height,
                "rows_without_key": ours[key].null_count() + theirs[key].null_count(),
                "model": _shared_errors(both, predictions, name, cells, is_tags),
                "differences": differing[-1].select("key", "a", "b").to_dicts(),
            }
        if missing := [name for name in labels if name not in result]:
            raise InputError(
                "agree-no-shared-label",
                "no row has a label for '{label}' in both tables; fill some in, or drop that --label",
                label=missing[0],
            )
        if writer:
            rows = pl.concat(differing)
            added = rows.select(differing_column="column", label_a="a", label_b="b")
            refuse_clash(table.columns, added.columns)
            writer.write(table[rows["row"]].hstack(added))
    return result


def cohens_kappa(first: pl.Series, second: pl.Series) -> tuple[float | None, list[float] | None]:
    """Kappa with its 95% interval (Fleiss, Cohen and Everitt); nothing where both only ever give one label."""
    a, b = pl.concat([first, second]).rank("dense").to_numpy().reshape(2, -1)
    shares_a, shares_b = (np.bincount(codes, minlength=max(a.max(), b.max()) + 1) / len(a) for codes in (a, b))
    if (chance := float(shares_a @ shares_b)) == 1:
        return None, None
    kappa = (float(np.mean(a == b)) - chance) / (1 - chance)
    influence = (a == b) - (shares_b[a] + shares_a[b]) * (1 - kappa)
    reach = Z_95 * math.sqrt(influence.var() / len(a)) / (1 - chance)
    return kappa, [max(-1.0, kappa - reach), min(1.0, kappa + reach)]


def _read(
    side: Named, key: str, labels: Sequence[str], renames: Renames, options: ReadOptions | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table, and its key and labels."""
    table = read_table(side.source, options, expect=Roles().headers([key, *labels], renames))
    cells = Roles().select(table, renames, source_name(side.source), [key, *labels])
    return table, cells.with_columns(cells[key].str.normalize("NFKC").str.strip_chars().replace("", None))


def _one_label_a_key(keys: pl.Series, cells: pl.Series, name: str, where: str | Message) -> pl.DataFrame:
    rows = pl.DataFrame({"key": keys, "label": cells}).with_row_index("row").drop_nulls()
    rows = rows.unique(["key", "label"], keep="first", maintain_order=True)
    if (ambiguous := rows.filter(pl.col("key").is_duplicated())).height:
        raise InputError(
            "agree-key-ambiguous",
            "{where} gives {key} {value!r} more than one '{label}'; keep one, or choose a --key that tells the "
            "rows apart",
            where=where,
            key=keys.name,
            value=ambiguous["key"][0],
            label=name,
        )
    return rows


def _figures(both: pl.DataFrame) -> dict[str, Any]:
    kappa, interval = cohens_kappa(both["a"], both["b"])
    commonest = confusions(both.select(truth="a", predicted="b")).head(_CONFUSIONS_KEPT)
    return {
        "agreement": (both["a"] == both["b"]).mean(),
        "kappa": kappa,
        "kappa_interval": interval,
        "rows": both.height,
        "confusions": commonest.rename({"truth": "a", "predicted": "b"}).to_dicts(),
    }


def _shared_errors(
    both: pl.DataFrame, predictions: pl.DataFrame, label: str, cells: pl.Series, is_tags: bool
) -> dict[str, Any] | None:
    if (column := find_column(predictions.columns, f"{label}_predicted")) is None:
        return None
    answered = both.with_columns(predicted=spelt_like(predictions[column][both["row"]], cells, is_tags))
    errors = answered.filter(pl.col("predicted").ne_missing(pl.col("a")))
    return {
        "accuracy": 1 - errors.height / both.height,
        "errors": errors.height,
        "errors_where_b_differs": int((errors["a"] != errors["b"]).sum()),
        "errors_where_b_sides_with_model": int((errors["predicted"] == errors["b"]).sum()),
    }
