"""tridic dialogue print, read and score."""

import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tridic.cli.options import (
    Cluster,
    Data,
    Dialect,
    Dialogue,
    Encoding,
    Json,
    Output,
    Seed,
    Separator,
    Sheet,
    Speaker,
    named,
)
from tridic.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Read transcripts and scans, print dialogues, and score a reading.")

ActColumn = Annotated[str | None, Option("--label", metavar="COL", help="The column of acts.")]


@app.command("print")
def print_(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", callback=named, help="The folder to print into.")],
    text: Annotated[str, Option(metavar="COL", help="The column of utterances.")] = "text",
    dialogue: Dialogue = None,
    speaker: Speaker = None,
    label: ActColumn = None,
    names: Annotated[bool | None, Option(help="Print 'Name:' before each turn. Default: with --speaker.")] = None,
    font: Annotated[str | None, Option(help="A font file or an installed family. Default: Kaushan Script.")] = None,
    size: Annotated[float, Option(help="The font size in points.")] = 14.0,
    one_page: Annotated[bool, Option("--one-page", help="Shrink the type until each dialogue fits a page.")] = False,
    interview: Annotated[
        bool, Option("--interview", help="Add running heads, page and line numbers; turns run over page breaks.")
    ] = False,
    dpi: Annotated[int, Option(help="The resolution of the images.")] = 200,
    image_format: Annotated[str, Option("--format", metavar="jpg|png", help="The format of the images.")] = "jpg",
    paper: Annotated[
        list[str] | None, Option(help="white, shadowed, creased, aged, or an image file. Several take turns.")
    ] = None,
    blur: Annotated[float, Option(help="The deviation of Gaussian blur, in pixels.")] = 0.0,
    rotation: Annotated[float, Option(help="The largest random turn, in degrees.")] = 0.0,
    salt_and_pepper: Annotated[float, Option(help="The share of pixels made black or white.")] = 0.0,
    poisson: Annotated[float, Option(help="Poisson noise: its deviation on white, as a share of white.")] = 0.0,
    preset: Annotated[
        str | None, Option(metavar="thesis", help="Eight sets: white and three papers, each clean and blurred.")
    ] = None,
    seed: Seed = 0,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
) -> None:
    """Print transcripts as docx, PDF and worn page images, with truth.csv."""
    from tridic.dialogue import print_dialogues
    from tridic.tables import ReadOptions

    print_dialogues(
        data,
        output,
        text=text,
        dialogue=dialogue,
        speaker=speaker,
        label=label,
        names=names,
        font=font,
        size=size,
        one_page=one_page,
        interview=interview,
        dpi=dpi,
        image_format=image_format,
        paper=paper or (),
        blur=blur,
        rotation=rotation,
        salt_and_pepper=salt_and_pepper,
        poisson=poisson,
        preset=preset,
        seed=seed,
        options=ReadOptions(encoding, separator, sheet),
    )


@app.command()
def read(
    scans: Annotated[
        list[str],
        Argument(
            metavar="FILE...", help="Scans, photos, PDF, Word, VTT, SRT, Whisper's JSON, text, tables or folders."
        ),
    ],
    output: Output,
    lang: Annotated[
        str | None, Option(help="en, cs, de or any Tesseract language; cs+de for several. Default: found.")
    ] = None,
    model: Annotated[
        str | None,
        Option("--model", metavar="MODEL|starter", help="A model that predicts the acts; `starter` needs no training."),
    ] = None,
    dialogue_per: Annotated[str, Option(metavar="page|file|folder", help="What makes one dialogue.")] = "file",
    split: Annotated[str, Option(metavar="turn|sentence", help="What makes one row.")] = "turn",
    overlay: Annotated[Path | None, Option(metavar="DIR", help="Draw the boxes and acts on the pages.")] = None,
    raw: Annotated[bool, Option("--raw", help="Give Tesseract the page as it is, with its defaults.")] = False,
    whitelist: Annotated[
        str, Option(metavar="CHARACTERS", help="Allow only these; with --raw, also take the page as one block.")
    ] = "",
    mend: Annotated[
        bool, Option(help="Replace a doubtful word with a far more common one that its letters may spell.")
    ] = True,
    force_ocr: Annotated[bool, Option("--force-ocr", help="Ignore a PDF's text layer.")] = False,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The time limit for a page.")] = 60.0,
    cluster: Cluster = None,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
    dialect: Dialect = None,
) -> None:
    """Read transcripts and scans into one row per utterance, with its speaker, time or box, and act."""
    from tridic.dialogue import read_dialogues
    from tridic.tables import ReadOptions

    # Pillow warns of sizes well below tridic's own limit, and of odd tags, which do no harm.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    reading = read_dialogues(
        scans,
        output,
        lang=lang,
        model=model,
        dialogue_per=dialogue_per,
        split=split,
        overlay=overlay,
        raw=raw,
        whitelist=whitelist,
        mend=mend,
        force_ocr=force_ocr,
        timeout=timeout,
        cluster=cluster,
        options=ReadOptions(encoding, separator, sheet),
    )
    if failed := len(reading.failures):
        raise InputError(
            "pages-unread",
            "{failed:,} of {total:page|pages} could not be read; the rest were written",
            failed=failed,
            total=failed + reading.pages,
        )


@app.command()
def score(
    out: Annotated[str, Argument(metavar="OUT", help="What `dialogue read` wrote.")],
    truth: Annotated[str, Argument(metavar="TRUTH", help="The true rows: text, and page and act if known.")],
    label: ActColumn = None,
    as_json: Json = False,
    encoding: Encoding = None,
    separator: Separator = None,
    sheet: Sheet = None,
) -> None:
    """Score a reading: CER, WER, utterance boundaries and act accuracy."""
    from tridic.dialogue import score_dialogues
    from tridic.tables import ReadOptions

    result = score_dialogues(out, truth, label=label, options=ReadOptions(encoding, separator, sheet))
    print(json.dumps(asdict(result)) if as_json else result)
