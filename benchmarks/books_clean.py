"""`books clean`: author lists against the gold ones, then time and memory on catalogues of the thesis's size."""

import csv
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import polars as pl
from generated import write_catalogue
from tasks import argument_parser, print_table, run_command

from tridic.books import clean_books
from tridic.books.clean.names.lists import parse_authors
from tridic.books.schema.isbn import normalise_isbn
from tridic.text.accents import fold

# What a user's own script does: ISBNs and HTML, row by row, with no registers.
SCRIPT = """
import csv, sys
import lxml.html
from stdnum import isbn
with open(sys.argv[1], newline="") as source, open(sys.argv[2], "w", newline="") as target:
    rows, writer = csv.reader(source), csv.writer(target)
    writer.writerow(next(rows))
    for code, *texts in rows:
        code = isbn.compact(code, convert=True) if isbn.is_valid(code) else ""
        texts = [lxml.html.fromstring(text).text_content() if "<" in text else text for text in texts]
        writer.writerow([code, *(" ".join(text.split()) for text in texts)])
"""


def surnames(names):
    return tuple(sorted(fold(name).split()[-1] for name in names))


def gold_books_right(folder):
    """For how many gold books the commonest list has exactly the gold surnames: as parsed, and after `books clean`."""
    with (folder / "gold_authors.txt").open() as file:
        gold = [row for row in csv.reader(file, delimiter="\t") if len(row) == 2]
    codes = normalise_isbn(pl.Series([isbn for isbn, _ in gold]))
    wanted = [surnames(one.split(",")[0] for one in names.split(";") if one.strip()) for _, names in gold]
    records = clean_books(folder / "listings.csv.gz", language=False).records
    for way, column in (("Each record parsed alone", "authors"), ("`author_names` of `books clean`", "author_names")):
        lists = defaultdict(Counter)
        for isbn, authors in records["isbn", column].iter_rows():
            if names := parse_authors(authors):
                lists[isbn][surnames(name.surname for name in names)] += 1
        right = sum(lists[isbn].most_common(1)[0][0] == names for isbn, names in zip(codes, wanted, strict=True))
        yield way, f"{right} of {len(gold)}"


def measure(*arguments):
    seconds, megabytes = run_command(sys.executable, *arguments)
    return f"{seconds:.1f}", f"{megabytes:,.0f}"


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--records", type=int, default=750_000)
    arguments = parser.parse_args()
    print_table(["Author lists", "Gold books right"], gold_books_right(arguments.data / "listings_en"))
    titles = pl.read_csv(arguments.data / "trade_books_cs/books.csv.gz", infer_schema=False)["title"].drop_nulls()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for records in (arguments.records // 10, arguments.records):
            source, output = Path(folder, "records.csv"), Path(folder, "clean.csv")
            write_catalogue(source, records, titles)
            clean = ("-m", "tridic", "books", "clean", source, "-o", output)
            ways = {
                "`books clean --no-language --register`": (*clean, "--no-language", "--register", f"{source}{records}"),
                "`books clean`": clean,
                "A script: stdnum and lxml, no registers": ("-c", SCRIPT, source, output),
            }
            size = f"{source.stat().st_size / 1e6:.0f}"
            rows += [[f"{records:,}", size, way, *measure(*command)] for way, command in ways.items()]
    print_table(["Records", "MB of CSV", "Way", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
