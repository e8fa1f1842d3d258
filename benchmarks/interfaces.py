"""Every command through the command line, the library and HTTP: on a small input, a usual one and ten times that.

The inputs are generated. The shop and the translation service are stand-ins on loopback that answer at once.
"""

import argparse
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import polars as pl
from generated import labelled_texts, write_catalogue
from http_calls import peak_megabytes, time_served, upload
from PIL import Image
from tasks import TRIDIC, print_table, quickest, run_command

import tridic
from tridic.books.schema.labels import CHOICES, SUBJECTS
from tridic.books.starter.records import check_records
from tridic.pipeline.memory.store import Answer, LabelStore, Row

ROWS = (100, 20_000, 200_000)  # Small, usual and tenfold.
ROWS_TO_A_PAGE, TURNS_TO_A_PAGE, BOOKS_TO_A_CRAWLED_PAGE = 2000, 14, 100
ROLES = {"label": "label", "text": "text"}
# The command, and the same through the library. `t` gives a file's table as a pandas frame, read beforehand.
JOBS = {
    "train": ("train texts.csv --label label --text text -o out.tridic", lambda t: tridic.train(t("texts"), **ROLES)),
    "predict": ("predict fast.tridic new.csv -o out.csv", lambda t: tridic.load("fast.tridic").predict(t("new"))),
    "train --tags": (
        "train tagged.csv --tags tags --text text -o out.tridic",
        lambda t: tridic.train(t("tagged"), tags="tags", text="text"),
    ),
    "predict, tags": ("predict tags.tridic new.csv -o out.csv", lambda t: tridic.load("tags.tridic").predict(t("new"))),
    "train --classes": (
        "train books.csv --label subject --text title --classes subjects.txt -o out.tridic",
        lambda t: tridic.train(t("books"), "subject", text="title", classes="subjects.txt"),
    ),
    "predict --precision": (
        "predict fast.tridic new.csv --precision 0.9 -o out.csv",
        lambda t: tridic.load("fast.tridic").predict(t("new"), precision=0.9),
    ),
    "predict, xlsx to xlsx": (
        "predict fast.tridic new.xlsx -o out.xlsx",
        lambda t: tridic.predict_file(tridic.load("fast.tridic"), "new.xlsx", "out.xlsx"),
    ),
    "evaluate": (
        "evaluate fast.tridic new.csv --report out.html",
        lambda t: tridic.evaluate("fast.tridic", t("new"), report="out.html"),
    ),
    "info": ("info fast.tridic", lambda t: tridic.load("fast.tridic").info()),
    "split": ("split texts.csv --label label -o out", lambda t: tridic.split(t("texts"), label="label")),
    "compare": (
        "compare texts.csv --label label --text text --repeats 1",
        lambda t: tridic.compare(t("texts"), **ROLES, repeats=1),
    ),
    "matrix": (
        "matrix --model fast.tridic --model bayes.tridic --data new.csv",
        lambda t: tridic.matrix(["fast.tridic", "bayes.tridic"], t("new")),
    ),
    "ensemble": (
        "ensemble fast.tridic bayes.tridic --dev new.csv -o out.tridic",
        lambda t: tridic.ensemble(["fast.tridic", "bayes.tridic"], t("new")),
    ),
    "tune": (
        "tune texts.csv --label label --text text --minutes 9 --trials 2 -o out.tridic",
        lambda t: tridic.tune(t("texts"), **ROLES, minutes=9, trials=2),
    ),
    "agree": (
        "agree texts.csv new.csv --key id --label label",
        lambda t: tridic.agree(t("texts"), t("new"), "id", "label"),
    ),
    "embed": (
        "embed texts.csv --text text --epochs 1 -o out.vec",
        lambda t: tridic.embed(t("texts"), "out.vec", text="text", epochs=1),
    ),
    "export": ("export labels.sqlite -o out.csv", lambda t: tridic.export_labels("labels.sqlite")),
    "books import": ("books import feed.xml -o out.csv", lambda t: tridic.books.import_books("feed.xml")),
    "books crawl": ("books crawl shop.toml -o out", lambda t: tridic.books.crawl_site("shop.toml", "out")),
    "books clean": ("books clean books.csv -o out.csv", lambda t: tridic.books.clean_books(t("books"))),
    "books sheet": ("books sheet books.csv -o out.xlsx", lambda t: tridic.books.make_sheet(t("books"))),
    "books train": ("books train checked.csv -o out.tridic", lambda t: tridic.books.train_books(t("checked"))),
    "books classify": ("books classify books.csv -o out.csv", lambda t: tridic.books.classify_books(t("books"))),
    "books classify, a book feed to a workbook": (
        "books classify feed.xml -o out.xlsx",
        lambda t: tridic.books.classify_file("feed.xml", "out.xlsx"),
    ),
    "books classify --known": (
        "books classify books.csv --known checked.csv -o out.csv",
        lambda t: tridic.books.classify_books(t("books"), known=t("checked")),
    ),
    "translate": (
        "translate texts.csv --column text --from cs --to en --engine libre --url {url} --cache out/db -o out.csv",
        lambda t: tridic.translate(
            t("texts"), "text", source="cs", target="en", engine="libre", url=os.environ["SERVICE"], cache="out/db"
        ),
    ),
    "dialogue print": ("dialogue print turns.csv -o out", lambda t: tridic.dialogue.print_dialogues(t("turns"), "out")),
    "dialogue read": (
        "dialogue read scans.pdf --force-ocr --lang cs -o out.csv",
        lambda t: tridic.dialogue.read_dialogues("scans.pdf", lang="cs", force_ocr=True),
    ),
    "dialogue score": (
        "dialogue score turns.csv pages/truth.csv",
        lambda t: tridic.dialogue.score_dialogues(t("turns"), "pages/truth.csv"),
    ),
}


def write_inputs(rows, shop):
    """Into the current folder."""
    both, titles = labelled_texts(2 * rows).with_row_index("id"), check_records()["title"]
    both.head(rows).write_csv("texts.csv")
    both.tail(rows).with_columns(pl.col("id") - rows).write_csv("new.csv")
    for kind in ("fast", "bayes"):
        tridic.train("texts.csv", **ROLES, model=kind).save(f"{kind}.tridic")
    two_tags = pl.format("tag {}; tag {}", "label", pl.col("text").str.head(1))
    both.head(rows).select("text", tags=two_tags).write_csv("tagged.csv")
    tridic.train("tagged.csv", tags="tags", text="text").save("tags.tridic")
    tridic.write_table(tridic.read_table("new.csv"), "new.xlsx")
    pl.DataFrame({"class": SUBJECTS}).write_csv("subjects.txt")
    stored = {f"r{row}": {"text": text} for row, text in enumerate(both["text"].head(rows))}
    LabelStore("labels.sqlite").add(
        [Answer(key, {"label": "a"}, "", "file") for key in stored], {key: Row(cells) for key, cells in stored.items()}
    )

    write_catalogue(Path("books.csv"), rows, titles)
    books = tridic.read_table("books.csv")
    some = books.head(max(100, rows // 10))
    labels = tridic.books.classify_books(some).select(**{label: f"{label}_predicted" for label in CHOICES})
    some.hstack(labels).write_csv("checked.csv")
    corrected = {f"r{row}": Row(cells) for row, cells in enumerate(books.head(rows // 100).drop("source").to_dicts())}
    answers = [Answer(key, {"textbook": "ne"}, "", "correction") for key in corrected]
    LabelStore("corrections.sqlite").add(answers, corrected)
    tags = {"isbn": "EAN", "title": "PRODUCTNAME", "publisher": "MANUFACTURER", "description": "DESCRIPTION"}
    cells = (f"<{tag}><![CDATA[" + pl.col(name) + f"]]></{tag}>" for name, tag in tags.items())
    items = books.select(("<SHOPITEM>" + pl.concat_str(cells, ignore_nulls=True) + "</SHOPITEM>\n").str.join("")).item()
    Path("feed.xml").write_text(f"<SHOP>{items}</SHOP>", "utf-8")
    Path("kniha").mkdir()
    for number, title in enumerate(books["title"].head(rows // BOOKS_TO_A_CRAWLED_PAGE)):
        Path(f"kniha/{number}.html").write_text(f"<html><h1>{title}</h1></html>", "utf-8")
    Path("shop.toml").write_text(f"start = '{shop}/{rows}/kniha/'\nbooks = 'html$'\ndelay = 0\n")

    count = max(1, rows // ROWS_TO_A_PAGE) * TURNS_TO_A_PAGE
    turns = titles.sample(count, with_replacement=True, seed=0).str.head(60).alias("text").to_frame()
    turns.with_columns(dialogue=pl.int_range(pl.len()) // TURNS_TO_A_PAGE).write_csv("turns.csv")
    tridic.dialogue.print_dialogues("turns.csv", "pages", font="DejaVu Sans")
    first, *rest = map(Image.open, sorted(Path("pages").glob("*.jpg")))
    first.save("scans.pdf", save_all=True, append_images=rest, resolution=200)


def clear():
    shutil.rmtree("out", ignore_errors=True)
    for earlier in Path().glob("out.*"):
        earlier.unlink()


def sizes(root):
    return [rows for rows in ROWS if (root / str(rows)).exists()]


def time_library(job, root):
    """In a process of its own: print the seconds for each size, after a first call that loads what it needs."""
    import pandas

    names = [word.removesuffix(".csv") for word in JOBS[job][0].split() if word.endswith(".csv") and word != "out.csv"]
    for rows in (ROWS[0], *sizes(root)):
        with chdir(root / str(rows)):
            frames = {name: pandas.read_csv(f"{name}.csv", dtype=str) for name in names}
            clear()
            print(quickest(partial(JOBS[job][1], frames.get), 1)[1])
    print(peak_megabytes(os.getpid()))


def command_and_library(job, root):
    figures = []
    for rows in sizes(root):
        with chdir(root / str(rows)):
            clear()
            figures.append(run_command(TRIDIC, *JOBS[job][0].format(url=os.environ["SERVICE"]).split()))
    _, *seconds, megabytes = subprocess.check_output([sys.executable, __file__, "--library", job, root]).split()
    cells = [*(f"{spent:.1f}" for spent, _ in figures), f"{figures[-1][1]:,.0f}"]
    return [f"`{job}`", *cells, *(f"{float(spent):.2f}" for spent in seconds), f"{float(megabytes):,.0f}"]


def send_rows(client):
    for rows in tridic.read_table("new.csv").iter_slices(1000):
        client.post("/v1/predict", content=f'{{"rows": {rows.write_json()}}}').raise_for_status()


def answer_50(client):
    state = client.post("/v1/question", json={"labeller": "a"}).json()
    for turn in range(50):
        reply = {"labeller": "a", "key": state["question"]["key"], "labels": {"topic": "ab"[turn % 2]}}
        state = client.post("/v1/answer", json=reply).raise_for_status().json()


CALLS = {
    "`/v1/predict`, 1,000 rows at a time": ("serve fast.tridic", send_rows),
    "`/v1/predict/file`, a table": ("serve fast.tridic", partial(upload, "new.csv")),
    "`/v1/predict/file`, a book feed to a workbook": ("serve", partial(upload, "feed.xml", output="xlsx")),
    "`/v1/predict/file`, a book feed to a workbook, 1% corrected": (
        "serve --db corrections.sqlite",
        partial(upload, "feed.xml", output="xlsx"),
    ),
    "`/v1/predict/file`, scans": ("serve fast.tridic", partial(upload, "scans.pdf")),
    "`label`, 50 answers": ("label texts.csv --label topic --text text --db out.sqlite", answer_50),
}


def over_http(name, root):
    figures = []
    for rows in sizes(root):
        with chdir(root / str(rows)):
            figures.append(time_served(*CALLS[name]))
    return [name, *(f"{seconds:.2f}" for seconds, _ in figures), f"{figures[-1][1]:,.0f}"]


@contextmanager
def stand_ins(root):
    """Yields the shop's address. That of the translation service goes to the environment."""
    loopback = runpy.run_path(str(Path(__file__).parents[1] / "tests/product/loopback.py"))
    with loopback["shop"](root) as shop, loopback["translation_service"]() as service:
        os.environ |= {
            "SERVICE": service,
            "no_proxy": "127.0.0.1",
            "TRIDIC_CACHE": str(root / "cache"),
            "TRIDIC_HOME": str(root / "home"),
        }
        yield shop


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="rows whose name has this text; repeatable")
    parser.add_argument("--quick", action="store_true", help="leave out the tenfold size")
    parser.add_argument("--library", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.library:
        time_library(options.library[0], Path(options.library[1]))
        return
    jobs, calls = ([one for one in each if any(part in one for part in options.only or [""])] for each in (JOBS, CALLS))
    with tempfile.TemporaryDirectory() as name, stand_ins(root := Path(name)) as shop:
        names = ["small", "usual"] if options.quick else ["small", "usual", "tenfold"]
        for rows in ROWS[: len(names)]:
            (root / str(rows)).mkdir()
            with chdir(root / str(rows)):
                write_inputs(rows, shop)
        header = ["Job", *(f"{way}, {size}" for way in ("Command", "Library") for size in (*names, "MB"))]
        print_table(header, (command_and_library(job, root) for job in jobs))
        print_table(["Over HTTP", *map(str.capitalize, names), "MB"], (over_http(call, root) for call in calls))


if __name__ == "__main__":
    main()
