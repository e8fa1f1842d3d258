"""serve, label and export."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from tridic.cli import options as opt
from tridic.errors import InputError, UsageError
from tridic.messages import notify

app = typer.Typer()

Host = Annotated[str, typer.Option("--host", help="The address to listen on; any but loopback needs a token.")]
Port = Annotated[int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes any free port.")]
Token = Annotated[str | None, typer.Option("--token", envvar="TRIDIC_TOKEN", help="What callers must know to get in.")]
AllowHost = Annotated[
    list[str] | None, typer.Option("--allow-host", metavar="NAME", help="A further name of this server. Repeatable.")
]
Open = Annotated[bool, typer.Option("--open", help="Open the page in the browser, on any free port.")]


@app.command()
def serve(
    model: Annotated[Path | None, typer.Argument(metavar="[MODEL]", help="Default: the Czech starter.")] = None,
    port: Port = 8000,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_host: AllowHost = None,
    database: Annotated[
        Path | None,
        typer.Option("--db", metavar="FILE", help="For corrections. Default: one in the data folder."),
    ] = None,
    precision: Annotated[
        float,
        typer.Option(
            "--precision", metavar="P", help="Mark rows so that P of the rest are right; not for book models."
        ),
    ] = 0.97,
    open_browser: Open = False,
) -> None:
    """Serve a model as a web page and an HTTP API."""
    from tridic.web.guard import Access
    from tridic.web.server import listen, run

    access = Access(host, token, tuple(allow_host or ()))
    with listen(access, port, or_any=open_browser) as listener:
        from tridic.books.starter import load_starter
        from tridic.classifier import load
        from tridic.web.home import corrections_of, data_folder, find_database
        from tridic.web.serving_app import create_serving_app

        classifier, name = (load(model), model.stem) if model else (load_starter(), "starter")
        database = find_database(database) if database else corrections_of(name)
        served = create_serving_app(
            classifier, database, name=name, precision=precision, access=access, teach=model is None, home=data_folder()
        )
        notify(
            "corrections-go-to",
            "Corrections made on the page go to {path}. The API is described at /docs.",
            path=database,
        )
        run(served, listener, open_browser)


@app.command()
def label(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A table or a feed, or a folder of them.")],
    labels: Annotated[
        list[str] | None, typer.Option("--label", metavar="COL", help="A column to fill. Repeatable.")
    ] = None,
    tags: opt.Tags = None,
    text: opt.Text = None,
    names: opt.Names = None,
    pair: opt.Pairs = None,
    dialogue: opt.Dialogue = None,
    speaker: opt.Speaker = None,
    group: opt.Group = None,
    choice: Annotated[
        list[str] | None, typer.Option("--choice", metavar="[COL=]CLASS", help="An answer to offer. Repeatable.")
    ] = None,
    classes: opt.Classes = None,
    guidelines: Annotated[
        Path | None, typer.Option("--guidelines", metavar="FILE", help="A UTF-8 text to show beside the rows.")
    ] = None,
    database: Annotated[
        Path | None, typer.Option("--db", metavar="FILE", help="For the answers. Default: DATA.labels.sqlite.")
    ] = None,
    overlap: Annotated[bool, typer.Option("--overlap", help="Give everybody the same random rows, for agree.")] = False,
    afresh: Annotated[bool, typer.Option("--afresh", help="Hide the labels that the file has, and ask again.")] = False,
    port: Port = 8000,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_host: AllowHost = None,
    open_browser: Open = False,
    seed: Annotated[int | None, typer.Option("--seed", min=0, help="For the random rows. Default: a new one.")] = None,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Label rows in the browser, the most useful ones first."""
    from tridic.web.guard import Access
    from tridic.web.server import listen, run

    access = Access(host, token, tuple(allow_host or ()))
    if not labels and not tags:
        raise UsageError("label-to-fill-missing", "name the column to fill with --label")
    if database is None and (data == "-" or (not Path(data).exists() and any(sign in data for sign in "*?"))):
        raise UsageError(
            "label-needs-db", "{data} is not one file; name the database for its labels with --db FILE", data=data
        )
    database = database or _database_beside(Path(data))
    with listen(access, port, or_any=open_browser) as listener:
        from tridic.labelling import open_session
        from tridic.tables import ReadOptions
        from tridic.tables.roles import Roles
        from tridic.web.labelling_app import create_labelling_app

        session = open_session(
            data,
            labels or [],
            database,
            Roles.of(text, names, pair, dialogue, speaker, group),
            tags=tags or [],
            choices=_choices(choice or [], [*(labels or ()), *(tags or ())]),
            classes=classes,
            guidelines=_lines(guidelines) if guidelines else (),
            overlap=overlap,
            afresh=afresh,
            seed=seed,
            options=ReadOptions(encoding, separator, sheet),
        )
        so_far = session.progress("")
        notify(
            "labelling-progress",
            "{labelled:,} rows are labelled and {left:,} are left. Answers go to {path}.",
            labelled=so_far.labelled,
            left=so_far.left,
            path=database,
        )
        if not so_far.left:
            notify("labelling-complete", "Every row has its labels; --afresh hides the file's and asks again.")
        run(create_labelling_app(session, name=Path(data).name, access=access), listener, open_browser)
    notify(
        "how-to-export",
        "To get the labels as a table: tridic export {path} -o labels.xlsx",
        path=shlex.quote(str(database)),
    )


@app.command()
def export(
    database: Annotated[Path, typer.Argument(metavar="DATABASE", help="The database of `label` or `serve`.")],
    output: opt.Output = "-",
    labeller: Annotated[
        str | None, typer.Option("--labeller", metavar="NAME", help="Only this person's labels.")
    ] = None,
    dialect: opt.Dialect = None,
) -> None:
    """Write the labels and corrections made in the browser as a table."""
    from tridic.labelling.export import export_labels
    from tridic.web.home import find_database

    notify(
        "exported", "Exported {n:row|rows}.", n=export_labels(find_database(database), output, labeller=labeller).height
    )


def _database_beside(data: Path) -> Path:
    """The same one for katalog.csv and katalog.xlsx, which is what sorting it in a spreadsheet may make of it."""
    data = data.resolve() if data.name in ("", "..") else data
    return data.with_name(f"{Path(data.name.removesuffix('.gz')).stem}.labels.sqlite")


def _choices(values: list[str], labels: list[str]) -> dict[str, list[str]]:
    choices: dict[str, list[str]] = {}
    for value in values:
        name, equals, rest = value.partition("=")
        if not equals or name not in labels:
            if len(labels) > 1:
                raise UsageError(
                    "choice-needs-label",
                    "--choice {value}: say which label it is for, as in --choice {label}=CLASS",
                    value=value,
                    label=labels[0],
                )
            name, rest = labels[0], value
        if not rest.strip():
            raise UsageError("choice-empty", "--choice needs the name of a class")
        choices.setdefault(name, []).append(rest.strip())
    return choices


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(
            "guidelines-not-utf8", "{path} is not UTF-8 text; save the guidelines as plain text in UTF-8", path=path
        ) from None
