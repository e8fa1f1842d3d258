"""evaluate, compare, matrix, ensemble, tune and agree."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import tridic
from tridic.cli import options as opt
from tridic.cli.core import count_classes, label_summary
from tridic.messages import notify

app = typer.Typer()

Suspects = Annotated[
    Path | None, typer.Option("--suspects", metavar="OUT", help="Write the rows that are probably mislabelled.")
]


@app.command()
def evaluate(
    model: opt.ModelFile,
    data: opt.Data,
    as_json: opt.Json = False,
    report: opt.Report = None,
    suspects: Suspects = None,
    column_map: opt.ColumnMap = None,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Score a model on a labelled table."""
    from tridic.evaluation.report import terminal

    reading = _reading(column_map, encoding, separator, sheet)
    _show(tridic.evaluate(model, data, report=report, suspects=suspects, **reading), terminal.evaluation_text, as_json)


@app.command()
def compare(
    data: opt.Data,
    label: Annotated[list[str] | None, typer.Option("--label", metavar="COL", help="The column of labels.")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tags", metavar="COL", help="Or one with several to a cell, apart by ;.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="KIND",
            help='A candidate: a kind, perhaps with settings and columns, as in "bayes fields=title words=lemmas". '
            "Repeatable. Default: fast and bayes.",
        ),
    ] = None,
    text: opt.Text = None,
    names: opt.Names = None,
    pair: opt.Pairs = None,
    dialogue: opt.Dialogue = None,
    speaker: opt.Speaker = None,
    group: opt.Group = None,
    settings: opt.Settings = None,
    folds: Annotated[int, typer.Option("--folds", help="Parts that are held out in turn.")] = 5,
    repeats: Annotated[int, typer.Option("--repeats", help="Times that the rows are dealt anew.")] = 5,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    report: opt.Report = None,
    suspects: Suspects = None,
    cluster: opt.Cluster = None,
    column_map: opt.ColumnMap = None,
    exact_labels: opt.ExactLabels = False,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Find which kind of model is better, by cross-validation."""
    from tridic.evaluation.compare import comparison
    from tridic.evaluation.report import terminal

    result = comparison.compare(
        data,
        label,
        models or None,
        tags=tags,
        **_roles(text, names, pair, dialogue, speaker, group),
        settings=opt.assignments("--set", settings),
        folds=folds,
        repeats=repeats,
        seed=seed,
        report=report,
        suspects=suspects,
        cluster=cluster,
        exact_labels=exact_labels,
        **_reading(column_map, encoding, separator, sheet),
    )
    _show(result, terminal.comparison_text, as_json)


@app.command()
def matrix(
    models: Annotated[list[str], typer.Option("--model", metavar="[NAME=]MODEL", help="A model file. Repeatable.")],
    data: Annotated[list[str], typer.Option("--data", metavar="[NAME=]DATA", help="A test set. Repeatable.")],
    as_json: opt.Json = False,
    report: opt.Report = None,
    column_map: opt.ColumnMap = None,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Score every model on every test set, and test the differences."""
    from tridic.evaluation.report import terminal

    reading = _reading(column_map, encoding, separator, sheet)
    _show(tridic.matrix(models, data, report=report, **reading), terminal.matrix_text, as_json)


@app.command()
def ensemble(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Two or more model files.")],
    output: opt.ModelOutput,
    dev: Annotated[
        list[str] | None, typer.Option("--dev", metavar="DATA", help="Fit the weights and calibrate on these rows.")
    ] = None,
    weights: Annotated[
        list[float] | None, typer.Option("--weight", metavar="W", help="Once for each model, in their order.")
    ] = None,
    column_map: opt.ColumnMap = None,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Join models into one that averages their probabilities."""

    reading = _reading(column_map, encoding, separator, sheet)
    joined = tridic.ensemble(models, dev, weights=weights, output=output, **reading)
    for name, facts in joined.info()["labels"].items():
        print(label_summary(name, facts) if facts["held_out_rows"] else count_classes(name, facts))
    notify("ensemble-saved", "Saved {output}, which reads {columns:all}.", output=output, columns=joined.roles.inputs)


@app.command()
def tune(
    data: opt.DataFiles,
    minutes: Annotated[float, typer.Option("--minutes", metavar="N", help="The time that the search may take.")],
    output: opt.ModelOutput,
    label: opt.OptionalLabels = None,
    tags: opt.Tags = None,
    text: opt.Text = None,
    names: opt.Names = None,
    pair: opt.Pairs = None,
    dialogue: opt.Dialogue = None,
    speaker: opt.Speaker = None,
    group: opt.Group = None,
    model: opt.Kind = "fast",
    settings: opt.Settings = None,
    dev: Annotated[
        list[str] | None, typer.Option("--dev", metavar="DATA", help="Judge the settings on these rows.")
    ] = None,
    trials: Annotated[int | None, typer.Option("--trials", metavar="N", help="Stop after so many trials.")] = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    cluster: opt.Cluster = None,
    column_map: opt.ColumnMap = None,
    exact_labels: opt.ExactLabels = False,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Search for a model's best settings, and save the winner."""
    from tridic.evaluation.report import terminal
    from tridic.evaluation.tune import tuning

    tuned = tuning.tune(
        data,
        label,
        minutes=minutes,
        tags=tags,
        **_roles(text, names, pair, dialogue, speaker, group),
        model=model,
        settings=opt.assignments("--set", settings),
        dev=dev,
        trials=trials,
        seed=seed,
        output=output,
        cluster=cluster,
        exact_labels=exact_labels,
        **_reading(column_map, encoding, separator, sheet),
    )
    _show({key: value for key, value in vars(tuned).items() if key != "classifier"}, terminal.tuning_text, as_json)
    notify("tune-saved", "Saved {output}.", output=output)


@app.command()
def agree(
    first: Annotated[str, typer.Argument(metavar="A", help="One labeller's table.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another's.")],
    key: Annotated[str, typer.Option("--key", metavar="COL", help="The column that names a row in both.")],
    label: opt.Labels,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Set this model's errors on A beside B's labels.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="Write the rows on which they differ.")
    ] = None,
    as_json: opt.Json = False,
    column_map: opt.ColumnMap = None,
    exact_labels: opt.ExactLabels = False,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
    dialect: opt.Dialect = None,
) -> None:
    """Measure how far two tables of labels agree."""
    from tridic.evaluation.report import terminal

    reading = _reading(column_map, encoding, separator, sheet)
    result = tridic.agree(first, second, key, label, model=model, output=output, exact_labels=exact_labels, **reading)
    _show(result, terminal.agreement_text, as_json)


def _roles(*columns: Any) -> dict[str, Any]:
    return dict(zip(("text", "names", "pair", "dialogue", "speaker", "group"), columns, strict=True))


def _reading(column_map: list[str] | None, *options: str | None) -> dict[str, Any]:
    from tridic.tables import ReadOptions

    return {"renames": opt.assignments("--map", column_map), "options": ReadOptions(*options)}


def _show(result: dict[str, Any], as_text: Callable[[dict[str, Any]], str], as_json: bool) -> None:
    print(json.dumps(result, ensure_ascii=False, indent=2, allow_nan=False) if as_json else as_text(result))
