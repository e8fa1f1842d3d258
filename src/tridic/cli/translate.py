"""`tridic translate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from tridic.cli.options import Cluster, Data, Dialect, Encoding, Json, Separator, Sheet, Suffix
from tridic.errors import UsageError

app = typer.Typer()


@app.command()
def translate(
    data: Data,
    column: Annotated[list[str], typer.Option("--column", metavar="COL", help="A column to translate. Repeatable.")],
    source: Annotated[str, typer.Option("--from", metavar="LANG", help="The language of the text, such as en.")],
    target: Annotated[str, typer.Option("--to", metavar="LANG", help="The language wanted, such as cs.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT", help="The extension picks the format; - is CSV on stdout."),
    ] = None,
    engine: Annotated[
        str,
        typer.Option(
            "--engine", metavar="ENGINE", help="local[:NAME] runs here; lindat, google, deepl and libre get your text."
        ),
    ] = "local",
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Another address for the service.")] = None,
    together: Annotated[bool, typer.Option("--together", help="Send a row's columns as one passage.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the characters to be sent.")] = False,
    label: Annotated[
        str | None,
        typer.Option("--label", metavar="COL", help="Labels, to flag conflicts. Default: label or gold_label."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option("--reference", metavar="COL", help="A known translation, for chrF and BLEU. One per --column."),
    ] = None,
    skip_failed: Annotated[
        bool, typer.Option("--skip-failed", help="Leave a cell empty if the service keeps failing on it.")
    ] = False,
    cache: Annotated[
        Path | None, typer.Option("--cache", metavar="FILE", help="The cache. Default: in your cache folder.")
    ] = None,
    connections: Annotated[
        int | None, typer.Option("--connections", metavar="N", help="Requests at once. Default: 2 or 4, by service.")
    ] = None,
    beam: Annotated[int | None, typer.Option("--beam", metavar="N", help="A local model's beam. Default: 2.")] = None,
    prompt: Annotated[
        str | None, typer.Option("--prompt", metavar="TEXT", help="What a local model reads before each sentence.")
    ] = None,
    cluster: Cluster = None,
    suffix: Suffix = "",
    as_json: Json = False,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
    dialect: Dialect = None,
) -> None:
    """Translate columns of a table. Each distinct text is translated once, and a stopped run goes on."""
    if output is None and not dry_run:
        raise UsageError(
            "translate-output-missing", "name the output with -o, or only count the characters with --dry-run"
        )
    from tridic import translation
    from tridic.tables import ReadOptions

    summary = translation.translate(
        data,
        column,
        source=source,
        target=target,
        engine=engine,
        output=output,
        together=together,
        dry_run=dry_run,
        label=label,
        reference=reference or (),
        suffix=suffix,
        skip_failed=skip_failed,
        cache=cache,
        url=url,
        connections=connections,
        beam=beam,
        prompt=prompt,
        cluster=cluster,
        options=ReadOptions(encoding, separator, sheet),
    ).summary
    rows_on_stdout = output == "-" and not dry_run
    print(
        json.dumps(vars(summary), indent=2) if as_json else summary, file=sys.stderr if rows_on_stdout else sys.stdout
    )
