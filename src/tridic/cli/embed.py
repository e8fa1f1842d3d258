"""embed and convert."""

from pathlib import Path
from typing import Annotated

import typer

from tridic.cli import options as opt
from tridic.cli.core import label_summary
from tridic.messages import notify

app = typer.Typer()


@app.command()
def embed(
    data: opt.Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="VECTORS", help="The .vec file to write.")],
    text: opt.Text = None,
    lemmas: Annotated[
        str | None, typer.Option("--lemmas", metavar="LANG", help="Learn lemmas of this language, not word forms.")
    ] = None,
    dimensions: Annotated[int, typer.Option("--dimensions", min=1, max=2048, help="The size of a vector.")] = 100,
    epochs: Annotated[
        int | None, typer.Option("--epochs", min=1, help="Default: 5, and up to 40 for little text.")
    ] = None,
    min_count: Annotated[int, typer.Option("--min-count", min=1, help="Rarer words get no vector.")] = 2,
    skip_gram: Annotated[bool, typer.Option("--skip-gram", help="Use skip-gram in place of CBOW.")] = False,
    threads: Annotated[int, typer.Option("--threads", min=1, help="More are faster, but not repeatable.")] = 1,
    seed: opt.Seed = 0,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Learn word vectors from unlabelled text, for the networks."""
    from tridic.models.neural import word_vectors
    from tridic.tables import ReadOptions

    done = word_vectors.embed(
        data,
        output,
        text=text,
        lemmas=lemmas,
        dimensions=dimensions,
        epochs=epochs,
        min_count=min_count,
        skip_gram=skip_gram,
        threads=threads,
        seed=seed,
        options=ReadOptions(encoding, separator, sheet),
    )
    use = f"--set word_vectors={output}" + (f" --set lemmas={lemmas}" if lemmas else "")
    notify(
        "embed-saved",
        "Saved vectors of {words:word|words}, from {tokens:token|tokens}. Train with {options}.",
        words=done.words,
        tokens=done.tokens,
        options=use,
    )


@app.command()
def convert(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A Hugging Face sequence classifier, or a folder with one.")
    ],
    output: opt.ModelOutput,
    label: Annotated[str, typer.Option("--label", metavar="COL", help="The name of what it answers.")] = "label",
    text: Annotated[
        str | None, typer.Option("--text", metavar="COL", help="The column that it reads. Default: text.")
    ] = None,
    pair: Annotated[
        tuple[str, str] | None,
        typer.Option(
            "--pair", metavar="COL COL", help="Read a pair. Default for an inference model: premise hypothesis."
        ),
    ] = None,
    dev: Annotated[
        list[str] | None, typer.Option("--dev", metavar="DATA", help="Calibrate, score and check int8 on these rows.")
    ] = None,
    settings: opt.Settings = None,
    column_map: opt.ColumnMap = None,
    encoding: opt.Encoding = None,
    separator: opt.Separator = None,
    sheet: opt.Sheet = None,
) -> None:
    """Make a model file of a Hugging Face classifier, with no training."""
    from tridic import conversion
    from tridic.tables import ReadOptions

    classifier = conversion.convert(
        name,
        output,
        label=label,
        text=text,
        pair=pair,
        dev=dev,
        settings=opt.assignments("--set", settings),
        renames=opt.assignments("--map", column_map),
        options=ReadOptions(encoding, separator, sheet),
    )
    if dev:
        print(label_summary(label, classifier.info()["labels"][label]))
    notify(
        "convert-saved",
        "Saved {output}, which reads {columns:all} and answers {classes}.",
        output=output,
        columns=classifier.roles.inputs,
        classes=classifier.labels[label].classes,
    )
