"""`tridic books import`, `crawl`, `clean` and `sheet`."""

from pathlib import Path
from typing import Annotated

import typer

from tridic.cli.options import Dialect, Encoding, Output, Seed, Separator, Sheet, Suffix

app = typer.Typer()

Records = Annotated[str, typer.Argument(metavar="RECORDS", help="A table or feed of books, or - for stdin.")]


@app.command("import")
def import_(
    sources: Annotated[list[str], typer.Argument(metavar="FILE_OR_DIR...", help="Files, or folders of them.")],
    output: Output,
    site: Annotated[
        Path | None, typer.Option("--site", metavar="SITE.toml", help="XPath or CSS rules for saved pages.")
    ] = None,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
    dialect: Dialect = None,
) -> None:
    """Gather feeds, MARC files, saved pages and tables into records.

    Reads Heureka, Zboží, Google and Shoptet feeds, other XML with titles and authors, ONIX 2.1 and 3, MARC 21,
    UNIMARC, tables, and pages with JSON-LD, microdata or OpenGraph.
    """
    from tridic.books import import_books
    from tridic.tables import ReadOptions

    import_books(sources, output, site=site, options=ReadOptions(encoding, separator, sheet))


@app.command()
def crawl(
    site: Annotated[Path, typer.Argument(metavar="SITE.toml", help="Where to start and which pages are books.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the saved pages.")],
    refresh: Annotated[bool, typer.Option("--refresh", help="Walk the categories again to find new books.")] = False,
    max_pages: Annotated[int | None, typer.Option("--max-pages", min=1, help="Stop after so many pages.")] = None,
) -> None:
    """Save the book pages of a web shop.

    Obeys robots.txt, fetches one page a second and stays on the site. Run it again to go on after a stop.
    """
    from tridic.books import crawl_site

    crawl_site(site, output, refresh=refresh, max_pages=max_pages)


@app.command()
def clean(
    records: Records,
    output: Output,
    register: Annotated[
        Path | None, typer.Option("--register", metavar="DIR", help="Keep the author and publisher registers here.")
    ] = None,
    dropped: Annotated[
        Path | None, typer.Option("--dropped", metavar="FILE", help="For dropped records. Default: OUT.dropped.EXT.")
    ] = None,
    require_isbn: Annotated[bool, typer.Option("--require-isbn", help="Drop records without a valid ISBN.")] = False,
    language: Annotated[bool, typer.Option(help="Detect the language of titles and descriptions.")] = True,
    suffix: Suffix = "",
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
    dialect: Dialect = None,
) -> None:
    """Check ISBNs, tidy text, and match authors and publishers."""
    from tridic.books import clean_books
    from tridic.tables import ReadOptions

    cleaned = clean_books(
        records,
        output,
        register=register,
        dropped=dropped,
        require_isbn=require_isbn,
        language=language,
        suffix=suffix,
        options=ReadOptions(encoding, separator, sheet),
    )
    typer.echo(cleaned.statistics, err=output == "-" or str(dropped) == "-")


@app.command("sheet")
def sheet_(
    records: Records,
    output: Annotated[str, typer.Option("--output", "-o", metavar="SHEET", help="The workbook (.xlsx) to write.")],
    sample: Annotated[
        int | None, typer.Option("--sample", metavar="N", min=1, help="Only N books, equally from each source.")
    ] = None,
    half_from: Annotated[
        list[str] | None,
        typer.Option("--half-from", metavar="SOURCE", help="Draw half of the sample from this source. Repeatable."),
    ] = None,
    seed: Seed = 0,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
    dialect: Dialect = None,
) -> None:
    """Make a workbook with one row per book, to be labelled."""
    from tridic.books import make_sheet
    from tridic.tables import ReadOptions

    options = ReadOptions(encoding, separator, sheet)
    make_sheet(records, output, sample=sample, half_from=half_from or (), seed=seed, options=options)
