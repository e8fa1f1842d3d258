"""`books classify` and `books train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tridic.cli import options
from tridic.messages import Message

app = typer.Typer()

Catalogue = Annotated[str, typer.Argument(metavar="DATA", help="A table, a feed, a MARC file or saved pages.")]
FieldMap = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=COL", help="A column with an unusual header, as in title=Jméno. Repeatable."),
]


@app.command()
def classify(
    data: Catalogue,
    output: options.Output,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="A model from `books train`. Default: the starter.")
    ] = None,
    known: Annotated[
        list[str] | None,
        typer.Option("--known", metavar="CHECKED", help="A corrected output or a label database. Repeatable."),
    ] = None,
    categories: Annotated[
        str | None,
        typer.Option("--categories", metavar="MAP", help="A table of subject, level and the shop's category."),
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter", metavar="LABEL[=NAME]", help="Write grade, kind or another label into the feed. Repeatable."
        ),
    ] = None,
    review_below: Annotated[
        float | None,
        typer.Option("--review-below", metavar="P", help="Mark rows less likely than this to be right. Default: 0.95."),
    ] = None,
    column_map: FieldMap = None,
    suffix: options.Suffix = "",
    cluster: options.Cluster = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    sheet: options.Sheet = None,
    dialect: options.Dialect = None,
) -> None:
    """Sort a Czech catalogue into textbooks, subjects and levels, or your categories, and mark rows to check."""
    from tridic.books.classify.sorting import classify_file
    from tridic.tables import ReadOptions

    summary = classify_file(
        data,
        output,
        model=model,
        known=known,
        categories=categories,
        parameters=options.assignments("--parameter", [one if "=" in one else f"{one}=" for one in parameters or ()]),
        review_below=review_below,
        renames=options.assignments("--map", column_map),
        suffix=suffix,
        options=ReadOptions(encoding, separator, sheet),
        cluster=cluster,
    )
    print(summary, file=sys.stderr if output == "-" else sys.stdout)


@app.command()
def train(
    labelled: Annotated[list[str], typer.Argument(metavar="LABELLED...", help="Sheets, corrected workbooks or feeds.")],
    output: options.ModelOutput,
    label: Annotated[
        str | None,
        typer.Option("--label", metavar="COL", help="Learn this column of a feed or table, such as category."),
    ] = None,
    kind: options.Kind = "fast",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    column_map: FieldMap = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    sheet: options.Sheet = None,
) -> None:
    """Train a model for `books classify --model`: the starter with your labels, or your own categories."""
    from tridic.books.classify.training import train_books
    from tridic.files import check_output
    from tridic.tables import ReadOptions, shard_paths

    check_output(output, [path for source in labelled for path in shard_paths(source)])
    classifier = train_books(
        labelled,
        label=label,
        model=kind,
        settings=options.assignments("--set", settings),
        seed=seed,
        renames=options.assignments("--map", column_map),
        options=ReadOptions(encoding, separator, sheet),
    )
    classifier.save(output)
    print(
        Message(
            "book-model-saved",
            "Saved {path}. Use it with: tridic books classify DATA --model {path} -o OUT",
            path=output,
        )
    )
