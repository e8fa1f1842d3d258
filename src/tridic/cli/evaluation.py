"""evaluate, compare, matrix, ensemble, tune and agree."""

import json
from collections.abc import Callable
from typing import Any

import typer

from tridic.cli import options as opt

app = typer.Typer()


@app.command()
def evaluate(
    model: opt.ModelFile,
    data: opt.Data,
    as_json: opt.Json = False,
    column_map: opt.ColumnMap = None,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Score a model on a labelled table."""
    from tridic.evaluation import terminal, testing
    from tridic.tables import ReadOptions

    result = testing.evaluate(
        model, data, renames=opt.assignments("--map", column_map), options=ReadOptions(encoding, separator, sheet)
    )
    _show(result, terminal.evaluation_text, as_json)


def _show(result: dict[str, Any], as_text: Callable[[dict[str, Any]], str], as_json: bool) -> None:
    print(json.dumps(result, ensure_ascii=False, indent=2, allow_nan=False) if as_json else as_text(result))
