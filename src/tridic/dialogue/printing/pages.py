"""`dialogue print`: transcripts to a Word document, a PDF and worn page images, with the truth beside them."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl
import pypdfium2
from PIL import Image

from tridic.dialogue.documents.images import MAX_PIXELS, grey_pixels, open_image
from tridic.dialogue.documents.pdf import PDFIUM_LOCK, render_page
from tridic.dialogue.printing.typesetting import (
    PAGE_HEIGHT,
    PAGE_WIDTH,
    Style,
    Transcript,
    find_font,
    write_docx,
    write_pdf,
)
from tridic.dialogue.printing.wear import PAPER_KINDS, Wear, wear_page
from tridic.errors import InputError, UsageError
from tridic.files import PathLike, check_output
from tridic.messages import Message, notify
from tridic.progress import progress
from tridic.runner import map_threads
from tridic.tables import ReadOptions, Source, find_column, read_table, require_column, write_table

MANIFEST, MANIFEST_FORMAT = "print.json", 1
THESIS_BLUR, THESIS_ROTATION = 1.8, 3.0


def print_dialogues(
    data: Source,
    output: PathLike,
    *,
    text: str = "text",
    dialogue: str | None = None,
    speaker: str | None = None,
    label: str | None = None,
    names: bool | None = None,
    font: str | Path | None = None,
    size: float = 14.0,
    one_page: bool = False,
    interview: bool = False,
    dpi: int = 200,
    image_format: str = "jpg",
    paper: str | Path | Sequence[str | Path] = (),
    blur: float = 0.0,
    rotation: float = 0.0,
    salt_and_pepper: float = 0.0,
    poisson: float = 0.0,
    preset: str | None = None,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> pl.DataFrame:
    """Print the turns of `data` into the folder `output`, and return the truth: one row per printed turn.

    Args:
        data: A table with a row for each turn.
        output: The folder. Only the files of an earlier print are replaced.
        text: The column of utterances.
        dialogue: The column that names the dialogue; by default `dialogue`, if there is one.
        speaker: The column of speakers; by default `speaker`.
        label: The column of acts, which is copied to the truth; by default `act`, if there is one.
        names: Print "Name:" before each turn. By default, if `speaker` is given.
        font: A font file or an installed family. By default Kaushan Script.
        size: The font size in points.
        one_page: Shrink the type until each dialogue fits one page.
        interview: Add running heads, page and line numbers, and let turns run over page breaks.
        dpi: The resolution of the images.
        image_format: "jpg" or "png".
        paper: "white", "shadowed", "creased", "aged" or an image file. Several take turns, page by page.
        blur: The deviation of Gaussian blur, in pixels.
        rotation: The largest random turn, in degrees.
        salt_and_pepper: The share of pixels made black or white.
        poisson: Poisson noise: its deviation on white, as a share of white.
        preset: "thesis" prints eight sets: white and three papers, each clean and blurred.
        seed: Fixes the random wear.
        options: How the table's file is read.
    """
    _check_numbers(size, dpi, image_format, blur, rotation, salt_and_pepper, poisson)
    papers = [str(kind) for kind in ([paper] if isinstance(paper, str | Path) else paper)]
    names = speaker is not None if names is None else names
    sets = _wear_sets(preset, papers, Wear("white", blur, rotation, salt_and_pepper, poisson))
    backgrounds = {kind: _load_paper(kind) for kind in papers if kind not in ("white", *PAPER_KINDS)}
    style = Style(find_font(font), size, one_page, interview)
    truth = _turns(read_table(data, options, expect=[text]), text, dialogue, speaker, label, names)
    printed = pl.concat_str("speaker", "text", separator=": ", ignore_nulls=True) if names else pl.col("text")
    grouped = truth.group_by("dialogue", maintain_order=True).agg(printed)
    transcripts = [Transcript(name, turns) for name, turns in grouped.iter_rows()]

    folder = Path(output)
    earlier = _earlier_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".print.", suffix=".partial", dir=folder) as temporary:
        stage = Path(temporary)
        typeset = write_pdf(transcripts, style, stage / "dialogues.pdf")
        write_docx(transcripts, style, typeset.sizes, stage / "dialogues.docx")
        page_names = _write_pages(stage, sets, backgrounds, dpi, image_format, seed)
        begins = pl.Series("page", [page_names[page - 1] for pages in typeset.pages for page in pages])
        truth = truth.insert_column(0, begins)
        for name in {"", *sets}:
            write_table(truth, stage / name / "truth.csv")
        settings = {
            "font": style.font.name,
            "size": size,
            "dpi": dpi,
            "seed": seed,
            "sets": {name: [asdict(wear) | {"paper": Path(wear.paper).name} for wear in sets[name]] for name in sets},
        }
        _publish(stage, folder, earlier, settings, data)
    notify(
        "dialogues-printed",
        "Printed {utterances:utterance|utterances} on {pages:page|pages}{sets}, into {folder}",
        utterances=truth.height,
        pages=len(page_names),
        sets=Message("in-sets", ", in {n} sets", n=len(sets)) if len(sets) > 1 else "",
        folder=folder,
    )
    return truth


def _check_numbers(
    size: float, dpi: int, image_format: str, blur: float, rotation: float, salt_and_pepper: float, poisson: float
) -> None:
    if image_format not in ("jpg", "png"):
        raise UsageError("bad-image-format", "--format {value}: choose jpg or png", value=image_format)
    highest_dpi = int(72 * (MAX_PIXELS / PAGE_WIDTH / PAGE_HEIGHT) ** 0.5) // 100 * 100
    for option, value, low, high in (
        ("size", size, 4, 48),
        ("dpi", dpi, 50, highest_dpi),
        ("blur", blur, 0, 50),
        ("rotation", rotation, 0, 180),
        ("salt-and-pepper", salt_and_pepper, 0, 1),
        ("poisson", poisson, 0, 1),
    ):
        if not low <= value <= high:
            raise UsageError(
                "print-option-range",
                "--{option} {value:g}: give a number from {low} to {high}",
                option=option,
                value=value,
                low=low,
                high=high,
            )


def _wear_sets(preset: str | None, papers: list[str], wear: Wear) -> dict[str, list[Wear]]:
    """The folder of each set of images, and the kinds of wear that its pages take in turn."""
    if preset is None:
        return {"": [replace(wear, paper=paper) for paper in papers or ["white"]]}
    if preset != "thesis":
        raise UsageError("bad-print-preset", "--preset {value}: the only preset is thesis", value=preset)
    if len(papers) > len(PAPER_KINDS):
        raise UsageError("too-many-papers", "--preset thesis has three backgrounds; give --paper at most three times")
    sets = {}
    for number, paper in enumerate(["white", *papers, *PAPER_KINDS[len(papers) :]]):
        noise = wear.salt_and_pepper, wear.poisson
        sets[f"{number}"] = [Wear(paper, 0, 0, *noise)]
        sets[f"{number}_aug"] = [Wear(paper, wear.blur or THESIS_BLUR, wear.rotation or THESIS_ROTATION, *noise)]
    return sets


def _load_paper(path: str) -> np.ndarray:
    if not Path(path).is_file():
        raise UsageError(
            "bad-paper",
            "--paper {path}: give an image file, or one of {kinds}",
            path=path,
            kinds=["white", *PAPER_KINDS],
        )
    try:
        with open_image(Path(path)) as image:
            return grey_pixels(image)
    except InputError as failure:
        raise InputError("paper-unread", "{path}: {cause}", path=path, cause=failure.message) from None


def _turns(
    table: pl.DataFrame, text: str, dialogue: str | None, speaker: str | None, label: str | None, names: bool
) -> pl.DataFrame:
    def column(given: str | None, usual: str) -> str | None:
        return require_column(table.columns, given) if given else find_column(table.columns, usual)

    def printable(name: str) -> pl.Expr:
        visible = pl.col(name).str.normalize("NFC").str.replace_all(r"[\s\p{Cc}]+", " ").str.replace_all(r"\p{Cf}", "")
        return visible.str.strip_chars().replace("", None)

    dialogue, label = column(dialogue, "dialogue"), column(label, "act")
    turns = table.select(
        # People write a dialogue's name only on its first row.
        (printable(dialogue).forward_fill().fill_null("1") if dialogue else pl.lit("1")).alias("dialogue"),
        *([printable(require_column(table.columns, speaker or "speaker")).alias("speaker")] if names else []),
        printable(require_column(table.columns, text)).alias("text"),
        *([pl.col(label)] if label else []),
    ).drop_nulls("text")
    if turns.is_empty():
        raise InputError("nothing-to-print", "the column {name} holds no text to print", name=text)
    turns = turns.sort(pl.int_range(pl.len()).min().over("dialogue"), maintain_order=True)
    return turns.insert_column(1, pl.int_range(1, pl.len() + 1).over("dialogue").alias("utterance"))


def _write_pages(
    stage: Path, sets: dict[str, list[Wear]], backgrounds: dict[str, np.ndarray], dpi: int, extension: str, seed: int
) -> list[str]:
    with PDFIUM_LOCK:
        document = pypdfium2.PdfDocument(stage / "dialogues.pdf")
        names = [f"page-{number + 1:04}.{extension}" for number in range(len(document))]

    def rendered() -> Iterator[tuple[int, np.ndarray]]:
        for number in range(len(names)):
            with PDFIUM_LOCK:
                page = document[number]
                pixels = render_page(page, dpi)
                page.close()
            yield number, pixels

    def save(numbered: tuple[int, np.ndarray]) -> None:
        number, pixels = numbered
        for index, (name, wears) in enumerate(sets.items()):
            wear = wears[number % len(wears)]
            worn = wear_page(pixels, wear, backgrounds.get(wear.paper), np.random.default_rng([seed, index, number]))
            (stage / name).mkdir(exist_ok=True)
            Image.fromarray(worn).save(stage / name / names[number], dpi=(dpi, dpi), quality=85, compress_level=3)

    try:
        with progress(Message("bar-printing", "Printing"), len(names)) as advance:
            for _ in map_threads(save, rendered()):
                advance(1)
    finally:
        with PDFIUM_LOCK:
            document.close()
    return names


def _earlier_files(folder: Path) -> set[Path]:
    """The files of an earlier print into this folder: the only ones that may be replaced."""
    if folder.is_file():
        raise UsageError("print-folder-is-file", "the output {folder} is a file; give a folder", folder=folder)
    if not (folder / MANIFEST).exists():
        return set()
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, listed = int(manifest["format"]), {*map(Path, manifest["files"]), Path(MANIFEST)}
    except (ValueError, KeyError, TypeError):
        raise UsageError(
            "print-manifest-foreign",
            "{path} was not written by tridic; print into another folder",
            path=folder / MANIFEST,
        ) from None
    if version > MANIFEST_FORMAT:
        raise InputError(
            "print-manifest-newer",
            "{folder} was printed by a newer tridic; upgrade, or print into another folder",
            folder=folder,
        )
    return listed & {path.relative_to(folder) for path in folder.rglob("*")}


def _publish(stage: Path, folder: Path, earlier: set[Path], settings: dict[str, object], data: Source) -> None:
    """Move the staged files in. The truth goes out first and comes in last, so a half-moved set has none."""
    files = sorted((path.relative_to(stage) for path in stage.rglob("*.*")), key=lambda p: (p.name == "truth.csv", p))
    for file in {*files, *earlier}:
        check_output(folder / file, [data])
        if file not in earlier and (folder / file).exists():
            raise UsageError(
                "print-would-overwrite",
                "{path} exists and is not from an earlier print; print into another folder",
                path=folder / file,
            )
    manifest = {"format": MANIFEST_FORMAT, **settings, "files": [file.as_posix() for file in files]}
    (stage / MANIFEST).write_text(json.dumps(manifest, indent=1))
    for file in sorted(earlier - {Path(MANIFEST)}, key=lambda path: path.name != "truth.csv"):
        (folder / file).unlink()
    for file in (Path(MANIFEST), *files):
        (folder / file).parent.mkdir(exist_ok=True)
        (stage / file).replace(folder / file)
