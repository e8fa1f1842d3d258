import random

import openpyxl
import polars as pl
import pytest

import tridic
from tridic.books import classify_books, classify_file, import_books, train_books
from tridic.errors import InputError, UsageError

WORDS = {
    "Beletrie | Detektivky": "vražda komisař stopa",
    "Beletrie | Fantasy": "drak meč kouzlo",
    "Naučná | Kuchařky": "recepty pečení polévky",
    "Naučná | Zahrada; Dárky": "záhony růže sazenice",
}


def feed_of(path, books):
    def item(code, title, categories):
        paths = "".join(f"<CATEGORYTEXT>{one}</CATEGORYTEXT>" for one in categories.split("; ") if one)
        return f"<SHOPITEM><ITEM_ID>{path.stem}{code}</ITEM_ID><PRODUCTNAME>{title}</PRODUCTNAME>{paths}</SHOPITEM>\n"

    items = "".join(item(code, *book) for code, book in enumerate(books))
    path.write_text(f'<SHOP xmlns="http://www.zbozi.cz/ns/offer/1.0">{items}</SHOP>', "utf-8")
    return path


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    chance, books = random.Random(0), [("Kniha", "Nezařazeno")]
    for number in range(50):
        books += [(f"{' '.join(chance.sample(words.split(), 2))} {number}", path) for path, words in WORDS.items()]
        books.append((f"román příběh {number}", chance.choice(list(WORDS)[:2])))
    return feed_of(tmp_path_factory.mktemp("shop") / "feed.xml", books)


@pytest.fixture(scope="module")
def model(stock):
    return train_books(stock, label="category")


def test_new_books_get_the_shops_categories_or_a_sure_branch_or_none(cli, tmp_path, stock):
    expected = {
        ("Komisař a vražda", ""): "Beletrie | Detektivky",
        ("Růže a záhony", "Nezařazeno"): {"Naučná | Zahrada; Dárky", "Dárky; Naučná | Zahrada"},
        ("Drak a meč", "Beletrie"): "Beletrie | Fantasy",
        ("Román, příběh", ""): "Beletrie",
        ("Xylofon", "Od dodavatele"): "Od dodavatele",
        ("Drak a kouzlo", "Naučná | Kuchařky"): "Naučná | Kuchařky",
    }
    new, model = feed_of(tmp_path / "nove.xml", expected), tmp_path / "kategorie.tridic"
    assert cli("books", "train", stock, "--label", "category", "-o", model).code == 0
    assert "Changes in the feed: 4" in cli("books", "classify", new, "--model", model, "-o", tmp_path / "out.xml").out
    for found, wanted in zip(import_books(tmp_path / "out.xml")["category"], expected.values(), strict=True):
        assert found in (wanted if isinstance(wanted, set) else {wanted})


def test_a_correction_in_the_workbook_reaches_the_feed_and_the_next_model(tmp_path, stock, model):
    new = feed_of(tmp_path / "nove.xml", [("Xylofon", "Od dodavatele"), ("Ukulele", "Od dodavatele")])
    classify_file(new, tmp_path / "out.xlsx", model=model)
    workbook = openpyxl.load_workbook(tmp_path / "out.xlsx")
    headers = [cell.value for cell in workbook.active[1]]
    workbook.active.cell(2, headers.index("category_predicted") + 1, "Naučná | Hudba")
    workbook.save(tmp_path / "out.xlsx")
    classify_file(new, tmp_path / "out.xml", model=model, known=tmp_path / "out.xlsx")
    assert import_books(tmp_path / "out.xml")["category"].to_list() == ["Naučná | Hudba", "Od dodavatele"]
    classes = train_books([stock, tmp_path / "out.xlsx"], label="category").labels["category"].classes
    assert "Naučná | Hudba" in classes
    assert "Nezařazeno" not in classes


def test_a_table_with_czech_headers_and_any_column_as_the_label(stock):
    table = import_books(stock).select(Název="title", Regál=pl.col("category").str.extract(r"\| (\w+)"))
    found = classify_books(["Recepty na polévky"], model=train_books(table, label="Regál"))
    assert found["Regál_predicted"].to_list() == ["Kuchařky"]
    with pytest.raises(InputError, match="no book with a title has a 'category'"):
        train_books(table, label="category")


def test_plain_train_and_predict_read_feeds(stock):
    model = tridic.train(stock, tags="category", text="title")
    assert model.predict(stock)["category_predicted"][1] == "Beletrie | Detektivky"


def test_rules_need_the_starters_labels(model):
    with pytest.raises(UsageError, match="leave out --categories"):
        classify_books(["A"], model=model, categories=[{"textbook": "ano", "category": "B"}])


def test_the_root_of_the_whole_tree_replaces_no_category(tmp_path, stock):
    books = import_books(stock).select(
        "title", category="E-shop | " + pl.col("category").str.replace("; ", "; E-shop | ")
    )
    new = feed_of(tmp_path / "nove.xml", [("Xylofon", "Od dodavatele")])
    model = train_books(books, label="category")
    assert classify_books(new, model=model)["category_sure"].to_list() == ["E-shop"]
    assert classify_file(new, tmp_path / "out.xml", model=model).changes.is_empty()


def test_a_feed_given_without_label_names_the_option(stock):
    with pytest.raises(InputError, match="add --label category"):
        train_books(stock)
