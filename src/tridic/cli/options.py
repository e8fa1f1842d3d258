"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from tridic.errors import UsageError


def named(output: Path) -> Path:
    """A callback that refuses `-` before any work is done."""
    from tridic.files import check_file_name

    check_file_name(output)
    return output


def _use_dialect(context: typer.Context, name: str | None) -> None:
    if name:
        from tridic.tables import csv_dialect

        context.with_resource(csv_dialect(name))


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A table, a folder or glob of tables, or - for stdin.")]
DataFiles = Annotated[list[str], typer.Argument(metavar="DATA...", help="Tables, or - for standard input.")]
Output = Annotated[
    str, typer.Option("--output", "-o", metavar="OUT", help="The extension picks the format; - is CSV on stdout.")
]
Dialect = Annotated[
    str | None,
    typer.Option(
        "--dialect",
        metavar="plain|excel|excel-cs",
        callback=_use_dialect,  # It holds for every table that the command writes, so commands need not pass it on.
        help="How CSV is written; excel-cs opens in Czech Excel. Default: as the input is.",
    ),
]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", callback=named, help="The model file to write.")
]

Labels = Annotated[list[str], typer.Option("--label", metavar="COL", help="A column of labels. Repeatable.")]
OptionalLabels = Annotated[
    list[str] | None, typer.Option("--label", metavar="COL", help="A column of labels. Repeatable.")
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tags", metavar="COL", help="A column with several labels to a cell, apart by ;. Repeatable."),
]
Text = Annotated[list[str] | None, typer.Option("--text", metavar="COL", help="A column of text. Repeatable.")]
Names = Annotated[
    list[str] | None, typer.Option("--names", metavar="COL", help="A column of authors or a publisher. Repeatable.")
]
Pairs = Annotated[
    list[tuple[str, str]] | None, typer.Option("--pair", metavar="COL COL", help="The two sides of a pair. Repeatable.")
]
Dialogue = Annotated[str | None, typer.Option("--dialogue", metavar="COL", help="Which dialogue a turn belongs to.")]
Speaker = Annotated[str | None, typer.Option("--speaker", metavar="COL", help="Who says a turn.")]
Group = Annotated[
    str | None, typer.Option("--group", metavar="COL", help="Rows that share a value stay on one side of every split.")
]

Kind = Annotated[str, typer.Option("--model", metavar="KIND", help="The kind of model, such as fast or bayes.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the model. Repeatable.")
]
ColumnMap = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="MODEL_COL=FILE_COL",
        help="Read a column under another name; FILE:MODEL_COL=FILE_COL for one file only. Repeatable.",
    ),
]
ExactLabels = Annotated[
    bool, typer.Option("--exact-labels", help="Keep apart labels that differ only in case or spacing, and cells whole.")
]
Classes = Annotated[
    str | None,
    typer.Option("--classes", metavar="FILE", help="Start with no labels, from the columns class and description."),
]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="The same data and seed give the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, typer.Option("--report", metavar="FILE.html", help="Write an HTML report.")]
Suffix = Annotated[str, typer.Option("--suffix", help="Added to the names of new columns, to avoid a clash.")]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Run on a Ray cluster; 'local' starts one here.")
]

Encoding = Annotated[str | None, typer.Option("--encoding", help="The encoding of a text file. Default: detected.")]
Separator = Annotated[str | None, typer.Option("--separator", help="The separator of a CSV file. Default: detected.")]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The sheet of a workbook. Default: the one with the table.")]


def assignments(option: str, values: list[str] | None) -> dict[str, str]:
    """The repeated KEY=VALUE values of `option` as a dictionary."""
    parsed = {}
    for value in values or ():
        key, equals, assigned = value.partition("=")
        if not equals or not key.strip():
            raise UsageError(
                "not-an-assignment", "{option} {value}: write it as NAME=VALUE", option=option, value=value
            )
        parsed[key.strip()] = assigned
    return parsed
