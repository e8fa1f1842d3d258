"""Times reading and writing tables beside the libraries that a script would use. Prints docs/tables.md's table."""

import csv
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
from tasks import argument_parser

from tridic.tables import Origin, open_writer, read_table, stream_table, write_table


def best_seconds(work: Callable[[], object]) -> float:
    """The best of three runs, or of fewer once they have taken three seconds."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def repeated(books: pl.DataFrame, rows: int) -> pl.DataFrame:
    return pl.concat([books] * (rows // books.height + 1)).head(rows).rechunk()


def stream(source: Path, output: Path) -> None:
    with open_writer(output) as writer:
        for batch in stream_table(source, keep_types=True):
            writer.write(batch)


def add_columns(source: Path, output: Path) -> None:
    origin = Origin()
    table = read_table(source, origin=origin)
    write_table(table.with_columns(predicted=pl.lit("ano"), confidence=0.9731, review=False), output, origin=origin)


def stream_with_csv(source: Path, output: Path) -> None:
    with source.open(newline="", encoding="utf-8") as lines, output.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(csv.reader(lines))


def stream_with_json(source: Path, output: Path) -> None:
    with source.open(encoding="utf-8") as lines, output.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(json.loads(line)) + "\n" for line in lines)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="Run the jobs whose names hold this text.")
    arguments = parser.parse_args()
    books = read_table(arguments.data / "textbooks_it" / "train.csv.gz")
    rows = arguments.rows
    large, medium, small = repeated(books, rows), repeated(books, rows // 5), repeated(books, rows // 10)

    with tempfile.TemporaryDirectory() as folder:
        names = ("in.csv", "stray.csv", "czech.csv", "in.jsonl", "in.xlsx", "out.csv", "out.jsonl", "out.xlsx")
        clean, stray, czech, jsonl, xlsx, out_csv, out_jsonl, out_xlsx = (Path(folder, name) for name in names)
        write_table(large, clean)
        lines = clean.read_bytes().split(b"\n")
        lines[1:-1:10_000] = [b'5"' + line for line in lines[1:-1:10_000]]
        stray.write_bytes(b"\n".join(lines))
        czech.write_bytes(large.write_csv(separator=";", line_terminator="\r\n").encode("cp1250", "replace"))
        write_table(medium, jsonl)
        small.write_excel(xlsx)
        as_typed = {"dtype": str, "keep_default_na": False}

        jobs = [
            ("Read CSV", large, lambda: read_table(clean), {
                "polars": lambda: pl.read_csv(clean, infer_schema=False),
                "pandas": lambda: pd.read_csv(clean, **as_typed),
            }),
            ("Read CSV with a stray quote every 10,000 rows", large, lambda: read_table(stray), {
                "pandas": lambda: pd.read_csv(stray, **as_typed),
            }),
            ("Read CSV as Czech Excel saves it", large, lambda: read_table(czech), {
                "polars": lambda: pl.read_csv(czech, infer_schema=False, separator=";", encoding="cp1250"),
            }),
            ("Stream CSV to CSV", large, lambda: stream(clean, out_csv), {
                "polars": lambda: pl.scan_csv(clean, infer_schema=False).sink_csv(out_csv, sync_on_close="all"),
                "`csv` module": lambda: stream_with_csv(clean, out_csv),
            }),
            ("Stream JSON Lines to JSON Lines", medium, lambda: stream(jsonl, out_jsonl), {
                "polars": lambda: pl.scan_ndjson(jsonl).sink_ndjson(out_jsonl, sync_on_close="all"),
                "`json` module": lambda: stream_with_json(jsonl, out_jsonl),
            }),
            ("Read xlsx", small, lambda: read_table(xlsx), {
                "pandas with calamine": lambda: pd.read_excel(xlsx, engine="calamine", **as_typed),
            }),
            ("Write xlsx", small, lambda: write_table(small, out_xlsx), {
                "polars with xlsxwriter": lambda: small.write_excel(out_xlsx),
            }),
            ("Add three columns to an xlsx", small, lambda: add_columns(xlsx, out_xlsx), {
                "openpyxl, only loading and saving": lambda: openpyxl.load_workbook(xlsx).save(out_xlsx),
            }),
        ]  # fmt: skip
        print("| Job | Rows | tridic | Peers (their time over tridic's) |\n|---|---|---|---|")
        for job, table, ours, peers in (job for job in jobs if arguments.only in job[0]):
            seconds = best_seconds(ours)
            timed = {peer: best_seconds(work) for peer, work in peers.items()}
            others = ", ".join(f"{peer} {theirs:.2f} s ({theirs / seconds:.1f}x)" for peer, theirs in timed.items())
            print(f"| {job} | {table.height:,} | {seconds:.2f} s | {others} |", flush=True)


if __name__ == "__main__":
    main()
