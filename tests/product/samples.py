"""Small files of every kind that tridic reads, under the names that the docs use."""

import shutil
from itertools import cycle, product
from pathlib import Path

import polars as pl
import pymarc

import tridic
from tridic.tables import SheetStyle

EXAMPLES = Path(__file__).parents[2] / "examples"
TOPICS = {"Chemie": ["kyseliny", "roztoky", "prvky"], "Dějepis": ["pravěk", "husité", "válka"]}
ANIMALS = {"dog": "pes", "cat": "kočka", "horse": "kůň", "mouse": "myš", "cow": "kráva", "goat": "koza"}
PLACES = {"park": "parku", "house": "domě", "garden": "zahradě", "field": "poli", "barn": "stodole"}


def write_samples(folder):
    shutil.copytree(EXAMPLES, folder / "examples")
    for write in (_books, _feeds, _pairs, _dialogues, _texts):
        write(folder)


def _write(table, folder, names):
    for name in names.split():
        tridic.write_table(table, folder / name)


def _books(folder):
    rows = [
        (f"{subject} {part}: {topic}", f"Učebnice o tom, co jsou {topic}.", f"Jan Novák{part}", topic, subject)
        for subject, topics in TOPICS.items()
        for topic, part in product(topics, range(8))
    ]
    books = pl.DataFrame(rows, ["title", "description", "authors", "series", "subject"], orient="row")
    _write(books, folder, "books.csv catalogue.csv shards/1.csv shards/2.csv parts/1.csv.gz")
    _write(books.with_columns(title="Nová " + pl.col("title")), folder, "test.csv")
    tridic.write_table(books, folder / "books.xlsx", style=SheetStyle(name="2024"))
    number = pl.int_range(pl.len()).cast(pl.String)
    labelled = books.with_columns(key=number, isbn=number, textbook=pl.lit("ano"), level=pl.lit("Střední škola"))
    _write(labelled, folder, "anna.xlsx oznaceno.xlsx")
    _write(labelled.with_columns(pl.col("subject").shift(2, fill_value="Dějepis")), folder, "petr.xlsx")
    _write(tridic.read_table(EXAMPLES / "katalog.csv"), folder, "katalog.xlsx")
    (folder / "kategorie.csv").write_text("textbook,category\nano,Učebnice\nne,Ostatní\n", "utf-8")
    for name, kind in (("books.tridic", "fast"), ("model.tridic", "bayes")):
        tridic.train(books, "subject", text="title", model=kind).save(folder / name)
    for language in ("cs", "en"):
        (folder / f"wiki.multi.{language}.vec").write_text("2 2\nchemie 0.1 0.9\ndějepis 0.9 0.1\n", "utf-8")


def _feeds(folder):
    titles = [f"Fyzika pro {grade}. ročník" for grade in range(6, 10)]
    item = "<SHOPITEM><PRODUCTNAME>{}</PRODUCTNAME><CATEGORYTEXT>Knihy | {}</CATEGORYTEXT></SHOPITEM>"
    items = "".join(map(item.format, titles, "AABB"))
    for name in ("feed.xml", "heureka.xml", "nove.xml"):
        (folder / name).write_text(f"<SHOP>{items}</SHOP>", "utf-8")
    onix = "<ONIXMessage><Product><Title><TitleText>Babička</TitleText></Title></Product></ONIXMessage>"
    (folder / "onix.xml").write_text(onix, "utf-8")
    title = pymarc.Field("245", pymarc.Indicators("1", "0"), [pymarc.Subfield("a", "Kytice")])
    (folder / "library.mrc").write_bytes(pymarc.Record(fields=[title], force_utf8=True).as_marc())
    for part in ("pages", "shop/kniha"):
        (folder / part).mkdir(parents=True)
        for number, title in enumerate(titles):
            page = f'<html><meta charset="utf-8"><h1>{title}</h1><p>ISBN: 80-200-0358-4</p></html>'
            (folder / part / f"{number}.html").write_text(page, "utf-8")


def _pairs(folder):
    rows = [
        (f"A {animal} runs in the {place}.", hypothesis, f"{zvire} běží v {miste}.", czech, label)
        for (animal, zvire), (place, miste) in product(ANIMALS.items(), PLACES.items())
        for hypothesis, czech, label in (
            (f"A {animal} moves.", f"{zvire} se hýbe.", "entailment"),
            (f"No {animal} runs.", f"{zvire} neběží.", "contradiction"),
        )
    ]
    pairs = pl.DataFrame(rows, ["premise", "hypothesis", "premise_cs", "hypothesis_cs", "label"], orient="row")
    english, learnt = pairs.select("premise", "hypothesis", "label"), pairs.head(30)
    _write(english.head(20), folder, "train.csv.gz")
    _write(english.slice(20, 30), folder, "dev.csv.gz")
    _write(english.tail(10), folder, "test.csv.gz")
    _write(pairs.tail(30), folder, "dev.csv pairs.csv snli_cs.csv sick_cs.csv")
    _write(english.tail(30), folder, "snli.csv")
    snli = english.rename({"premise": "sentence1", "hypothesis": "sentence2", "label": "gold_label"})
    _write(snli, folder, "snli.jsonl snli_1.0_train.jsonl")
    sick = english.select(sentence_A="hypothesis", sentence_B="premise", entailment_judgment="label")
    _write(sick, folder, "SICK_train.txt")
    for name, ending in (("en", ""), ("multilingual", ""), ("cs", "_cs")):
        tridic.train(learnt, "label", pair=["premise" + ending, "hypothesis" + ending]).save(folder / f"{name}.tridic")


def _dialogues(folder):
    script = [("A", "Where is the {}?", "ask"), ("B", "The {} is in the garden.", "tell"), ("A", "Thank you.", "thank")]
    rows = [(animal, speaker, text.format(animal), act) for animal in ("dog", "cat") for speaker, text, act in script]
    _write(pl.DataFrame(rows, ["dialogue", "speaker", "text", "act"], orient="row"), folder, "oasis.csv")
    tridic.dialogue.print_dialogues(folder / "oasis.csv", folder / "scans", names=True, dpi=100)
    (folder / "rozhovory").mkdir()
    shutil.copy(folder / "scans/page-0001.jpg", folder / "rozhovory")


def _texts(folder):
    questions = tridic.read_table(EXAMPLES / "dotazy.csv")
    _write(questions.select(text="dotaz", sentiment="oddělení"), folder, "reviews.csv")
    tickets = [{"subject": subject, "body": body} for subject, body in zip(cycle(ANIMALS), questions["dotaz"][:20])]
    _write(tridic.read_table(tickets), folder, "tickets.csv")
