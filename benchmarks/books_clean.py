"""`books clean`: author lists against the gold ones, then time and memory on catalogues of the thesis's size."""

import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from tasks import argument_parser, print_table

from tridic.books import clean_books
from tridic.books.folding import fold
from tridic.books.isbn import normalise_isbn
from tridic.books.names import parse_authors
from tridic.books.names.words import GIVEN_NAMES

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
# A child's peak memory starts from its parent's size, so a small process starts the measured one.
STARTER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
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


def write_catalogue(path, records, titles):
    """Three records of a book, five of an author and sixty of a publisher, each spelt in several ways.

    As in the thesis, four records in five have a description of about 112 words. A third of those are HTML.
    """
    random = np.random.default_rng(0)
    words = titles.str.to_lowercase().str.extract_all(r"\p{L}+").explode().drop_nulls()
    stems = words.filter(words.str.len_chars() > 3).unique().sort().str.to_titlecase()

    def pick(values, count):
        return values.gather(random.integers(len(values), size=count))

    def spelt(*forms, count):
        choice = pl.Series(random.integers(len(forms), size=count))
        return pl.coalesce(pl.when(choice == number).then(pl.format(*form)) for number, form in enumerate(forms))

    books, people, firms = records // 3, records // 5, records // 60
    endings = pl.Series(["", "ák", "ová", "ek", "ský", "íček", "ec", "er"])
    given = pick(pl.Series(sorted(GIVEN_NAMES)).str.to_titlecase(), people)
    surname = pick(stems, people) + pick(endings, people)
    firm = pick(stems, firms) + pick(pl.Series(["", " Praha", "ex", " Media", "ia"]), firms)
    first, second = random.integers(people, size=(2, books))
    digits = random.integers(10, size=(books, 7))
    checks = -(9 + 21 + 8 + 24 + digits @ [3, 1, 3, 1, 3, 1, 3]) % 10
    catalogue = pl.DataFrame(
        {
            "code": pl.Series(digits @ 10 ** np.arange(7, 0, -1) + checks).cast(pl.String).str.zfill(8),
            "title": pick(titles, books) + " " + pick(words, books),
            "given": given.gather(first),
            "surname": surname.gather(first),
            "other": (given + " " + surname).gather(second),
            "firm": pick(firm, books),
        }
    )
    sentences = pl.select(pl.concat_str([pick(words, 200_000) for _ in range(14)], separator=" ") + ".").to_series()
    with path.open("wb") as file:
        for start in range(0, records, 25_000):
            count = min(25_000, records - start)
            parts = [pl.lit(pick(sentences, count)) for _ in range(8)]
            plain, marked = (
                ("{} " * 7 + "{}", *parts),
                ("<p>{} <b>{}</b>&nbsp;{}</p>\n<p>{} {}<br>{} {} {}</p>", *parts),
            )
            batch = catalogue[random.integers(books, size=count)].select(
                isbn=spelt(("97880{}", "code"), ("978-80-{}", "code"), count=count),
                title="title",
                authors=spelt(
                    ("{} {}", "given", "surname"),
                    ("{}, {}", "surname", "given"),
                    ("{}. {} a kol.", pl.col("given").str.head(1), "surname"),
                    ("Mgr. {} {}, {}", "given", "surname", "other"),
                    count=count,
                ),
                publisher=spelt(
                    ("{}", "firm"), ("Nakladatelství {}, s.r.o.", "firm"), ("{} Brno", "firm"), count=count
                ),
                description=pl.when(pl.Series(random.random(count) < 0.8)).then(
                    spelt(plain, plain, marked, count=count)
                ),
                source=pick(pl.Series([f"shop {number}" for number in range(10)]), count),
            )
            batch.write_csv(file, include_header=start == 0)


def measure(*arguments):
    """Seconds, processor seconds and peak megabytes of a Python process."""
    started = time.perf_counter()
    command = [sys.executable, "-c", STARTER, sys.executable, *map(str, arguments)]
    processor, kilobytes = subprocess.check_output(command, text=True).split()
    return f"{time.perf_counter() - started:.1f}", f"{float(processor):.1f}", f"{int(kilobytes) / 1024:,.0f}"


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
    print_table(["Records", "MB of CSV", "Way", "Seconds", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
