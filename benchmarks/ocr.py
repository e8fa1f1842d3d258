"""`dialogue read` beside pytesseract on the evaluation scans: errors, boundaries, acts and pages per second."""

import logging
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import polars as pl
import pytesseract
from rapidfuzz.distance import Levenshtein
from tasks import argument_parser

import tridic
from tridic.dialogue import print_dialogues, read_dialogues, score_dialogues

LANGUAGES = {"en": "eng", "cs": "ces"}


def tesseract_rows(scans: list[Path], language: str) -> pl.DataFrame:
    """Tesseract's defaults, with each of its paragraphs as an utterance."""
    rows = [
        (scan.name, paragraph)
        for scan in scans
        for paragraph in pytesseract.image_to_string(str(scan), lang=LANGUAGES[language]).split("\n\n")
    ]
    return pl.DataFrame(rows, ["page", "text"], orient="row")


def tesseract_rows_on_one_thread(scans: list[Path], language: str) -> pl.DataFrame:
    """The same text, without the threads that crawl on a machine with few or busy cores."""
    with mock.patch.dict(os.environ, OMP_THREAD_LIMIT="1"):
        return tesseract_rows(scans, language)


def dialogue_scans(data: Path) -> dict[str, list[Path]]:
    return {language: sorted((data / "scans/dialogues").glob(f"{language}-*.jpg")) for language in LANGUAGES}


def speed(data: Path) -> None:
    scans = dialogue_scans(data)
    pages = sum(map(len, scans.values()))

    def command(files: list[Path], language: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["dialogue", "read", *files, "--lang", language, "-o", Path(folder, "out.csv")]
            subprocess.run([sys.executable, "-m", "tridic", *arguments], check=True, capture_output=True)

    ways = {
        "`pytesseract.image_to_string` in a loop, with `OMP_THREAD_LIMIT=1`": tesseract_rows_on_one_thread,
        "`read_dialogues`, first call": lambda files, language: read_dialogues(files, lang=language),
        "`read_dialogues`, engines loaded": lambda files, language: read_dialogues(files, lang=language),
        "The same, finding the language": lambda files, _: read_dialogues(files),
        "`tridic dialogue read`, two runs with their start-up": command,
    }
    print(f"| {pages} pages | Pages/s | Ratio |\n|---|---|---|")
    rates = []
    for name, read in ways.items():
        started = time.perf_counter()
        for language, files in scans.items():
            read(files, language)
        rates.append(pages / (time.perf_counter() - started))
        print(f"| {name} | {rates[-1]:.1f} | {rates[-1] / rates[0]:.1f} |")


def dialogues(data: Path) -> None:
    scans, truth = dialogue_scans(data), pl.read_csv(data / "scans/dialogues/truth.csv", infer_schema=False)
    theirs = pl.concat(tesseract_rows_on_one_thread(files, language) for language, files in scans.items())
    ours = pl.concat(read_dialogues(files, lang=language).table for language, files in scans.items())
    unmended = pl.concat(read_dialogues(files, lang=language, mend=False).table for language, files in scans.items())
    print("| Pages | Tesseract CER % | CER % | With `--no-mend` | WER % | Boundary F1 |\n|---|---|---|---|---|---|")
    for pattern in (
        "clean",
        "blurred",
        *(f"{font}-{wear}" for font in ("serif", "script", "hand") for wear in ("clean", "blurred")),
    ):
        chosen = pl.col("page").str.contains(pattern)
        peer, score, plain = (
            score_dialogues(rows.filter(chosen), truth.filter(chosen)) for rows in (theirs, ours, unmended)
        )
        errors = f"{100 * peer.cer:.1f} | {100 * score.cer:.2f} | {100 * plain.cer:.2f} | {100 * score.wer:.1f}"
        print(f"| {pattern} | {errors} | {score.boundary_f1:.3f} |")
    print(f"\nThe thesis's own page gives {read_dialogues(data / 'scans/verbmobil_page.jpg').utterances} utterances.\n")

    english = truth.filter(pl.col("page").str.starts_with("en-"))
    context = {"dialogue": "dialogue", "speaker": "speaker"}
    print("| Act accuracy %, English pages | True text | Scans |\n|---|---|---|")
    for name, roles in (
        ("each utterance alone", {}),
        ("with its neighbours", context),
        ("with its neighbours and `--noise 0.15`", context | {"noise": 0.15}),
    ):
        model = tridic.train(data / "oasis/train.csv.gz", label="act", text="text", **roles)
        on_truth = model.predict(english.with_columns(dialogue="page", speaker=pl.lit(None, pl.String)))
        scanned = score_dialogues(read_dialogues(scans["en"], model=model).table, english).act_accuracy
        print(f"| {name} | {100 * (on_truth['act'] == on_truth['act_predicted']).mean():.1f} | {100 * scanned:.1f} |")


def mending(data: Path) -> None:
    """How many words mending puts right, and how many that were read right it breaks."""
    print("| Pages | Words | Put right | Broken |\n|---|---|---|---|")

    def count(name: str, scans: list[Path], truth: pl.DataFrame) -> None:
        tables = truth, read_dialogues(scans, mend=False).table, read_dialogues(scans).table
        true, read, mended = (" ".join(table.sort("page", maintain_order=True)["text"]).split() for table in tables)

        def right(words: list[str]) -> set[int]:
            blocks = Levenshtein.editops(words, true).as_matching_blocks()
            return {block.a + offset for block in blocks for offset in range(block.size)}

        changed = {at for at, (before, after) in enumerate(zip(read, mended, strict=True)) if before != after}
        print(f"| {name} | {len(true):,} | {len(changed & right(mended))} | {len(changed & right(read))} |")

    folder = data / "scans/dialogues"
    count("the 20 dialogue pages", sorted(folder.glob("*.jpg")), pl.read_csv(folder / "truth.csv", infer_schema=False))
    for name, rows in (("sib200_cs", 100), ("swda", 250)):
        texts = pl.read_csv(data / name / "test.csv.gz", infer_schema=False).head(rows).select("text")
        with tempfile.TemporaryDirectory() as pages:
            truth = print_dialogues(texts, pages, paper="shadowed", blur=2)
            count(f"{name}, printed with `--blur 2`", sorted(Path(pages).glob("*.jpg")), truth)


def real_scans(data: Path) -> None:
    """CER as the texts stand, and with the words that line ends break made whole on every side."""
    print("| Scans | Tesseract CER % | CER % | Tesseract, words joined | Words joined |\n|---|---|---|---|---|")
    for folder in ("old_books", "magazine"):
        scans = sorted(path for path in (data / "scans" / folder).iterdir() if path.suffix != ".txt")
        truth = pl.DataFrame({"page": scan.name, "text": scan.with_suffix(".txt").read_text("utf-8")} for scan in scans)
        readings = tesseract_rows_on_one_thread(scans, "en"), read_dialogues(scans, lang="en").table

        def joined(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(text=pl.Series(re.sub(r"(?<=\w)-\n(?=[a-z])", "", text) for text in rows["text"]))

        scores = [score_dialogues(rows, truth) for rows in readings]
        scores += [score_dialogues(joined(rows), joined(truth)) for rows in readings]
        print(f"| {folder} |", " | ".join(f"{100 * score.cer:.2f}" for score in scores), "|")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, dialogues, mending, real_scans)}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data)
        print()
