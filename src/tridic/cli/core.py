"""train, predict, info and split."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from tridic.cli import options as opt
from tridic.errors import UsageError
from tridic.messages import Message, notify

app = typer.Typer()

_CLASSES_SHOWN = 30


@app.command()
def train(
    data: opt.DataFiles,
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
    minutes: Annotated[float | None, typer.Option("--minutes", help="The time that the kind `best` may take.")] = None,
    dev: Annotated[
        list[str] | None, typer.Option("--dev", metavar="DATA", help="Calibrate and score on these rows.")
    ] = None,
    noise: Annotated[
        float, typer.Option("--noise", metavar="SHARE", help="For scans: also learn from misread copies; try 0.15.")
    ] = 0,
    classes: opt.Classes = None,
    weight: Annotated[str | None, typer.Option("--weight", metavar="COL", help="How much each row counts.")] = None,
    balance: Annotated[bool, typer.Option("--balance", help="Let rare classes count as much as common ones.")] = False,
    seed: opt.Seed = 0,
    column_map: opt.ColumnMap = None,
    exact_labels: opt.ExactLabels = False,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Learn labels from a table, and save the model."""
    from tridic import training
    from tridic.files import check_output
    from tridic.tables import ReadOptions, shard_paths

    check_output(
        output, [path for source in (*data, *(dev or ()), *filter(None, [classes])) for path in shard_paths(source)]
    )
    started = time.perf_counter()
    classifier = training.train(
        data,
        label,
        tags=tags,
        text=text,
        names=names,
        pair=pair,
        dialogue=dialogue,
        speaker=speaker,
        group=group,
        model=model,
        settings=opt.assignments("--set", settings) | ({} if minutes is None else {"minutes": minutes}),
        dev=dev,
        noise=noise,
        classes=classes,
        weight=weight,
        balance=balance,
        seed=seed,
        renames=opt.assignments("--map", column_map),
        options=ReadOptions(encoding, separator, sheet),
        exact_labels=exact_labels,
    )
    classifier.save(output)
    for name, facts in classifier.info()["labels"].items():
        print(label_summary(name, facts))
    if guessed := classifier.training.guessed_rows:
        notify("rows-guessed", "The classes of {n:unlabelled row were|unlabelled rows were} guessed.", n=guessed)
    notify(
        "trained",
        "Learnt from {n:row|rows} in {seconds:.1f} s; saved {path}.",
        n=classifier.training.rows + (guessed or 0),
        seconds=time.perf_counter() - started,
        path=str(output),
    )


@app.command()
def predict(
    model: opt.ModelFile,
    data: opt.Data,
    output: opt.Output = "-",
    top: Annotated[int, typer.Option("--top", metavar="K", min=1, help="Give the K likeliest classes.")] = 1,
    explain: Annotated[bool, typer.Option("--explain", help="Name the words and fields that decided.")] = False,
    precision: Annotated[
        float | None,
        typer.Option("--precision", metavar="P", help="Mark rows to review, so that P of the rest are right."),
    ] = None,
    known: Annotated[
        list[str] | None,
        typer.Option("--known", metavar="CHECKED", help="A corrected output or a label database. Repeatable."),
    ] = None,
    column_map: opt.ColumnMap = None,
    suffix: opt.Suffix = "",
    cluster: opt.Cluster = None,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
    dialect: opt.Dialect = None,
) -> None:
    """Add a model's labels to every row of a table."""
    from tridic.classifier import load
    from tridic.files import check_output
    from tridic.pipeline.files import predict_file
    from tridic.pipeline.marks import describe_marks
    from tridic.tables import ReadOptions

    check_output(output, [model])
    classifier = load(model)
    done = predict_file(
        classifier,
        data,
        output,
        top=top,
        explain=explain,
        precision=precision,
        known=known,
        renames=opt.assignments("--map", column_map),
        suffix=suffix,
        options=ReadOptions(encoding, separator, sheet),
        cluster=cluster,
    )
    notify("predicted", "Predicted {n:row|rows}{where}.", n=done.rows, where=done.where)
    for name, marked in done.to_review.items():
        assert precision is not None
        for message in describe_marks(name, classifier.labels[name], precision, done.rows, marked, done.unlike[name]):
            notify(message)


@app.command()
def info(model: opt.ModelFile, as_json: opt.Json = False) -> None:
    """Show what a model reads, what it answers, and how well."""
    from tridic.classifier import load

    facts = load(model).info()
    if as_json:
        print(json.dumps(facts, ensure_ascii=False, indent=2))
        return
    about = {"kinds": _kinds(facts), "version": facts["format_version"], "n": facts["training"]["rows"]}
    print(Message("info-model", "Model: {kinds}, format {version}, learnt from {n:,} rows", **about))
    if (guessed := facts["training"]["guessed_rows"]) is not None:
        print(Message("info-guessed", "  and from the classes' names and {n:guessed row|guessed rows}", n=guessed))
    for role in ("text", "names", "pairs", "dialogue", "speaker", "group", "optional"):
        if columns := facts["roles"].get(role):
            listed = [columns] if isinstance(columns, str) else columns
            print(f"  {role}: {', '.join(name if isinstance(name, str) else ' and '.join(name) for name in listed)}")
    for name, label in facts["labels"].items():
        print(f"\n{label_summary(name, label)}")
        if label["applies_when"]:
            other, value = label["applies_when"]
            print(Message("info-condition", "  only where {label} is {value}", label=other, value=value))
        commonest = sorted(label["classes"].items(), key=lambda item: -item[1])
        for class_name, rows in commonest[:_CLASSES_SHOWN]:
            print(f"{rows:>10,}  {class_name}")
        if len(commonest) > _CLASSES_SHOWN:
            print(" " * 11, Message("info-more", "and {n} more; --json lists all", n=len(commonest) - _CLASSES_SHOWN))


@app.command()
def split(
    data: opt.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", callback=opt.named, help="The folder for train and test.")
    ],
    group: opt.Group = None,
    label: Annotated[
        list[str] | None, typer.Option("--label", metavar="COL", help="Keep the shares of this column's classes.")
    ] = None,
    tags: opt.Tags = None,
    test: Annotated[float, typer.Option("--test", metavar="FRACTION", help="The share of rows to put aside.")] = 0.2,
    text: opt.Text = None,
    pair: opt.Pairs = None,
    dialogue: opt.Dialogue = None,
    seed: opt.Seed = 0,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
    dialect: opt.Dialect = None,
) -> None:
    """Put test rows aside, keeping groups and duplicates on one side."""
    from tridic import splitting
    from tridic.tables import ReadOptions

    if output.is_file():
        raise UsageError(
            "split-output-is-file",
            "the output {path} is a file; give a folder, which will hold train and test",
            path=str(output),
        )
    options = ReadOptions(encoding, separator, sheet)
    parts = splitting.split(
        data,
        label=label,
        tags=tags,
        text=text,
        pair=pair,
        dialogue=dialogue,
        group=group,
        test=test,
        seed=seed,
        output=output,
        options=options,
    )
    notify(
        "split-written",
        "Wrote {train:,} training rows and {test:,} test rows to {path}.",
        train=parts[0].height,
        test=parts[1].height,
        path=str(output),
    )


def label_summary(name: str, label: dict[str, Any]) -> Message:
    """One line for a label of `Classifier.info`."""
    classes, rows = count_classes(name, label), label["held_out_rows"]
    if label["held_out_accuracy"] is None:
        return Message(
            "label-unmeasured",
            "{classes}, accuracy cannot be measured: too few labelled rows to hold any out",
            classes=classes,
        )
    if label.get("tags"):
        return Message(
            "label-f1",
            "{classes}, held-out micro F1 {score:.1%} on {n:,} rows",
            classes=classes,
            score=label["held_out_f1"],
            n=rows,
        )
    return Message(
        "label-accuracy",
        "{classes}, held-out accuracy {score:.1%} on {n:,} rows",
        classes=classes,
        score=label["held_out_accuracy"],
        n=rows,
    )


def count_classes(name: str, label: dict[str, Any]) -> Message:
    if label.get("tags"):
        return Message("label-tags", "{name}: {n:,} tags", name=name, n=len(label["classes"]))
    return Message("label-classes", "{name}: {n:,} classes", name=name, n=len(label["classes"]))


def _kinds(node: dict[str, Any]) -> str | Message:
    if not node["children"]:
        return node["kind"]
    return Message(
        "kind-over", "{kind} over {children:all}", kind=node["kind"], children=[*map(_kinds, node["children"])]
    )
