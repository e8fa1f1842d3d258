"""Weeks of work on a changing catalogue, in workbooks and on the page, against a plain record of what people did."""

import random

import polars as pl
import pytest

from tridic.books import classify_file
from tridic.books.schema.labels import LEVELS, SUBJECTS
from tridic.tables import read_table

LABELS = ("textbook", "subject", "level")
TITLES = ["Čítanka pro 3. ročník", "Fyzika 67", "Matematika 12", "Chemie pro gymnázia", "Dějepis pro 8. ročník ZŠ"]
ISBNS = ["9788020003584", "9780306406157", None, None, None]


class Shop:
    def __init__(self, seed, folder):
        self.draw, self.folder = random.Random(seed), folder
        self.books, self.checked, self.notes = {}, {}, {}
        self.workbook, self.database = None, folder / "corrections.sqlite"
        for _ in range(10):
            self.add_book()

    def add_book(self):
        """Most have namesakes, and many are copies of one ISBN."""
        kind = self.draw.randrange(len(TITLES))
        code = f"{len(self.books):03}"
        self.books[code] = {"Kód": code, "Název": TITLES[kind], "ISBN": ISBNS[kind]}

    def catalogue(self, week):
        self.add_book()
        present = self.draw.sample(list(self.books.values()), len(self.books) - 3)
        rows = [
            book | {"Cena": self.draw.randrange(500), "Anotace": f"učebnice {self.draw.random()}"} for book in present
        ]
        path = self.folder / f"katalog-{week}.csv"
        pl.DataFrame(rows).write_csv(path)
        return path

    def change(self, code, shown):
        """One label gets another value. A book that is no textbook is left alone."""
        if shown["textbook"] != "ano":
            return {}
        label = self.draw.choice(["subject", "subject", "level", "level", "textbook"])
        others = [
            one for one in {"subject": SUBJECTS, "level": LEVELS, "textbook": ["ne"]}[label] if one != shown[label]
        ]
        change = {label: self.draw.choice(others)}
        self.checked[code] = change if label == "textbook" else self.checked.get(code, {}) | change
        return change

    def confirm(self, code, shown):
        self.checked[code] = {label: value for label, value in shown.items() if value}

    def in_a_workbook(self, week, spreadsheet):
        known = [path for path in (self.workbook, self.database) if path and path.exists()]
        self.workbook = self.folder / f"week-{week}.xlsx"
        self.draw.shuffle(known)
        classify_file(self.catalogue(week), self.workbook, known=known or None)
        for row in read_table(self.workbook).to_dicts():
            sure = [label for label in LABELS if row.get("known") == "true" and row[f"{label}_confidence"] == "1"]
            assert {label: row[f"{label}_predicted"] for label in sure} == self.checked.get(row["Kód"], {})
            assert row.get("Poznámka") == self.notes.get(row["Kód"])
        with spreadsheet(self.workbook) as rows:
            for row in self.draw.sample(rows, 4):
                code, shown = row["Kód"], {label: row[f"{label}_predicted"] for label in LABELS}
                if row["review"] and self.draw.random() < 0.4:
                    row["review"] = self.draw.choice([None, False])
                    self.confirm(code, shown)
                else:
                    row |= {f"{label}_predicted": value for label, value in self.change(code, shown).items()}
            rows[0]["Poznámka"] = self.notes[rows[0]["Kód"]] = f"týden {week}"
            self.draw.shuffle(rows)

    def on_the_page(self, week, page):
        if self.workbook:
            self.expect_on_the_page(page(self.workbook))
        catalogue = self.catalogue(week)
        people = {"Jana": page(catalogue), "Petr": page(catalogue)}
        for _ in range(5):
            name, review = self.draw.choice(list(people.items()))
            (row,) = review.rows(pl.Series([self.draw.randrange(review.table.height)]))
            code, luck = row.ids["id"], self.draw.random()
            if luck < 0.15:
                review.correct(row.number, None, name)
                self.checked.pop(code, None)
            elif luck < 0.35:
                review.correct(row.number, {}, name)
                self.confirm(code, row.labels)
            elif change := self.change(code, row.labels):
                review.correct(row.number, change, name)
        for review in people.values():
            self.expect_on_the_page(review)

    def expect_on_the_page(self, review):
        for row in review.rows(review.find({})):
            assert {label: row.labels[label] for label in row.checked_labels} == self.checked.get(row.ids["id"], {})


@pytest.mark.parametrize("seed", range(4))
def test_no_checked_label_is_lost_invented_or_moved(seed, tmp_path, spreadsheet, page):
    shop = Shop(seed, tmp_path)
    for week in range(7):
        if shop.draw.random() < 0.55:
            shop.in_a_workbook(week, spreadsheet)
        else:
            shop.on_the_page(week, page)
    shop.in_a_workbook(7, spreadsheet)
    assert len(shop.checked) > 4
