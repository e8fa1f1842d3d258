"""The starter on real Czech records that it was not written from, `books train`, and the speed of `books classify`."""

import hashlib
import logging
import sys
import tempfile
from pathlib import Path

import fasttext_peer
import polars as pl
from lxml import etree
from tasks import argument_parser, print_table, run_command

from tridic.books import classify_books, train_books
from tridic.books.schema.labels import CHOICES
from tridic.books.starter.notation import labels_of
from tridic.books.starter.recipe import without_titles_of
from tridic.books.starter.records import starter_records
from tridic.tables import read_table

FIELDS = ["title", "authors", "publisher", "description"]
FOLDS = 3


def halves(books):
    """The half that was read while the knowledge files were written, and the half that was not."""
    hashes = (hashlib.sha256(f"tridic-starter:{title}".encode()).digest() for title in books["title"].fill_null(""))
    unread = pl.Series([digest[0] % 2 == 1 for digest in hashes])
    return books.filter(~unread), books.filter(unread)


def share(hits):
    return f"{hits.mean():.1%} of {hits.count():,}" if hits.count() else "-"


def accuracies(books):
    """Subject and level count on the textbooks that were found, where the label is given."""
    found = books.filter(textbook="ano", textbook_predicted="ano")
    return [
        share(rows[name] == rows[f"{name}_predicted"])
        for name, rows in zip(CHOICES, (books, found, found), strict=True)
    ]


def scores(books):
    right = pl.all_horizontal(
        pl.col(name).is_null() | pl.col(name).eq_missing(pl.col(f"{name}_predicted")) for name in CHOICES
    )
    return [
        *accuracies(books),
        f"{books['review'].mean():.1%}",
        share(books.filter(~pl.col("review")).select(right).to_series()),
    ]


def joined(books):
    return books.select(pl.concat_str(FIELDS, separator=" ", ignore_nulls=True)).to_series().to_list()


def fasttext_models(records, labels):
    """One for each label, from the starter's own records."""
    settings = fasttext_peer.SETTINGS["fastText words"]
    labelled = {name: records.drop_nulls(name) for name in labels}
    return {name: fasttext_peer.trainer(joined(rows), rows[name], 15, settings)() for name, rows in labelled.items()}


def report_accuracy(data, records, peers):
    studied, unread = halves(read_table(data / "textbooks_cs" / "books.csv"))
    text = pl.col(FIELDS)
    variants = {
        "Unread half": unread,
        "Its titles that the starter has not learnt": without_titles_of(records, unread),
        "Its records from shops": unread.filter(source="shop"),
        "Title only": unread.drop(FIELDS[1:]),
        "In capitals": unread.with_columns(text.str.to_uppercase()),
        "Without diacritics": unread.with_columns(text.str.normalize("NFKD").str.replace_all(r"\p{M}", "")),
        "Studied half": studied,
    }
    rows = [[name, *scores(classify_books(books))] for name, books in variants.items()]

    folds = pl.int_range(unread.height, eager=True) % FOLDS
    taught = [
        classify_books(unread.filter(folds == fold), model=train_books([studied, unread.filter(folds != fold)]))
        for fold in range(FOLDS)
    ]
    labels = studied.height + unread.height * (FOLDS - 1) // FOLDS
    rows.append([f"Unread half after `books train` on {labels} other rows", *scores(pl.concat(taught))])
    guesses = {
        f"{name}_predicted": pl.Series(fasttext_peer.predict(peer, joined(unread))[0]) for name, peer in peers.items()
    }
    rows.append(["Unread half, fastText on the starter's records", *accuracies(unread.with_columns(**guesses)), "", ""])
    print_table(["textbooks_cs", "Textbook", "Subject", "Level", "Marked", "Unmarked rows wholly right"], rows)

    studied, unread = (classify_books(half) for half in halves(read_table(data / "trade_books_cs" / "books.csv.gz")))
    rows = [
        [name, share(books["textbook_predicted"] == "ano"), f"{books['review'].mean():.1%}"]
        for name, books in (("Unread half", unread), ("Studied half", studied))
    ]
    print_table(["trade_books_cs", "Called textbooks", "Marked"], rows)


def shop_titles():
    """The records of shop_titles.txt. A kind that the title does not state is null, and a missing grade is ""."""
    rows, labels = [], {}
    for line in Path(__file__).with_name("shop_titles.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("=="):
            labels = labels_of(tuple(part.strip() for part in line[2:].split("/")))
        elif line and not line.startswith("#") and labels["textbook"] == "ne":
            rows += [{"title": title, **labels} for title in line.split("; ")]
        elif line and not line.startswith("#"):
            title, grade, kind = (part.strip() for part in line.split("|"))
            rows.append({"title": title, **labels, "grade": grade, "kind": None if kind == "?" else kind})
    return pl.DataFrame(rows)


def report_shop_titles(records):
    rows = []
    for name, titles in (("All", shop_titles()), ("Not learnt", without_titles_of(records, shop_titles()))):
        books = titles.hstack(classify_books(titles.select("title")).drop("title"))
        textbooks, others = books.filter(textbook="ano"), books.filter(textbook="ne")
        found = textbooks.filter(textbook_predicted="ano")
        stated, unstated = found.filter(pl.col("grade") != ""), found.filter(grade="")
        rows.append(
            [
                name,
                *accuracies(textbooks),
                share(others["textbook_predicted"] == "ano"),
                share(stated["grade"].eq_missing(stated["grade_predicted"])),
                share(unstated["grade_predicted"].is_null()),
                share(found["kind"] == found["kind_predicted"]),
            ]
        )
    headers = ["Textbooks found", "Subject", "Level", "Others called textbooks", "Grade", "No grade", "Kind"]
    print_table(["Shop titles", *headers], rows)


def report_categories(data, folder):
    """A shop's own categories, learnt from a feed of titles and authors."""

    def as_feed(name, with_categories):
        shop = etree.Element("SHOP")
        books = read_table(data / "books_cs_dk" / f"{name}.csv.gz")
        for book in books.iter_rows(named=True):
            item = etree.SubElement(shop, "SHOPITEM")
            etree.SubElement(item, "PRODUCTNAME").text = book["title"]
            author = etree.SubElement(item, "PARAM")
            etree.SubElement(author, "PARAM_NAME").text = "Autor"
            etree.SubElement(author, "VAL").text = book["authors"]
            for genre in book["genres"].split("; ") if with_categories else ():
                etree.SubElement(item, "CATEGORYTEXT").text = genre
        etree.ElementTree(shop).write(folder / f"{name}.xml", encoding="utf-8")
        return folder / f"{name}.xml", books["genres"].str.split("; ")

    model = train_books(as_feed("train", True)[0], label="category")
    feed, genres = as_feed("test", False)
    books = classify_books(feed, model=model)
    first, sure = (
        genres.list.contains(books[f"category_{part}"].str.split("; ").list.first()) for part in ("predicted", "sure")
    )
    is_sure = books["category_sure"].is_not_null()
    print_table(
        ["Own categories", "First is right", "Sure enough for a feed", "Right among those"],
        [["books_cs_dk", share(first.fill_null(False)), f"{is_sure.mean():.1%}", share(sure.filter(is_sure))]],
    )


def report_speed(data, peer, folder):
    """Real titles in turn, each with a number after it so that no two rows are the same."""
    sets = (data / "textbooks_cs" / "books.csv", data / "trade_books_cs" / "books.csv.gz")
    titles = pl.concat(read_table(path).select("title") for path in sets)
    peer.save_model(str(folder / "peer.bin"))
    rows = []
    for count, output in ((100, "out.csv"), (100, "out.xlsx"), (100_000, "out.xlsx"), (1_000_000, "out.csv")):
        books = titles.sample(count, with_replacement=True, seed=0).with_row_index("id")
        books.with_columns(pl.format("{} ({})", "title", "id")).write_csv(folder / "in.csv")
        repeats = 3 if count == 100 else 1
        ours = ["-m", "tridic", "books", "classify", folder / "in.csv", "-o", folder / output]
        theirs = [fasttext_peer.__file__, folder / "peer.bin", folder / "in.csv", folder / "peer.csv", "title"]
        seconds, megabytes = min(run_command(sys.executable, *ours) for _ in range(repeats))
        peer_seconds = (
            min(run_command(sys.executable, *theirs) for _ in range(repeats))[0] if output == "out.csv" else None
        )
        against = f"{peer_seconds:.1f} s" if peer_seconds else ""
        rows.append([f"{count:,}", Path(output).suffix, f"{seconds:.1f} s", f"{megabytes:.0f} MB", against])
    print_table(["Titles", "Output", "`books classify`", "Peak memory", "fastText script, one label"], rows)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    arguments = parser.parse_args()
    logging.getLogger("tridic").setLevel(logging.ERROR)
    records = starter_records()
    peers = fasttext_models(records, ["textbook"] if arguments.only == "speed" else CHOICES)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "speed":
            report_accuracy(arguments.data, records, peers)
            report_shop_titles(records)
            report_categories(arguments.data, Path(folder))
        if arguments.only != "accuracy":
            report_speed(arguments.data, peers["textbook"], Path(folder))


if __name__ == "__main__":
    main()
