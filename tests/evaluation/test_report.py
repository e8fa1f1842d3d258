import shutil

import polars as pl
import pytest
from lxml import html

import tridic

MARKUP = '<b x="1">$a_{{ 7 }}$</b><script>'


def page(path):
    tree = html.parse(path).getroot()
    assert not tree.xpath("//script | //*[@src] | //link | //*[@x='1']")
    assert all(link.startswith("#") for link in tree.xpath("//@href"))
    return tree


def text_of(element):
    return " ".join(element.text_content().split())


@pytest.fixture(scope="module")
def reports(make_books, tmp_path_factory):
    """Every kind of report, with markup in the texts, classes, columns and names."""

    def marked(seed):
        return make_books(seed=seed).select(
            (pl.col("title") + MARKUP).alias(MARKUP), "blurb", label=pl.col("subject") + MARKUP
        )

    folder, model = tmp_path_factory.mktemp("reports"), tridic.train(marked(0), "label", text=[MARKUP, "blurb"])
    model.model.history = [{"epoch": epoch, "loss": 1 / epoch} for epoch in (1, 2, 3)]
    tridic.evaluate(model, marked(1), report=folder / "evaluate.html")
    tridic.compare(
        marked(0), "label", [f"fast 'name={MARKUP}'", "bayes"], text=MARKUP, repeats=1, report=folder / "compare.html"
    )
    other = tridic.train(marked(0), "label", text="blurb")
    tridic.matrix(
        {MARKUP: model, "other": other}, {MARKUP: marked(1), "seen": marked(0)}, report=folder / "matrix.html"
    )
    return folder


@pytest.mark.parametrize("name", ["evaluate", "compare", "matrix"])
def test_a_report_opens_with_its_finding_and_keeps_text_as_text(reports, name):
    tree = page(reports / f"{name}.html")
    assert "%" in text_of(tree.xpath("//main/*")[0])
    assert f"history{MARKUP}" in text_of(tree)
    assert "Because of" in text_of(tree)
    assert len(tree.xpath("//svg")) >= 2
    assert ("How training went" in text_of(tree)) == (name != "compare")


def test_reports_fit_a_phone(reports):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 360, "height": 700})
        for report in reports.iterdir():
            tab.goto(report.as_uri())
            tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
            assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_with_many_classes_the_confused_ones_come_first_and_every_row_is_counted(tmp_path):
    rows = pl.DataFrame(
        [(f"word{n} x{copy}", f"c{n}") for n in range(77) for copy in range(4)], ["text", "label"], orient="row"
    )
    test = pl.DataFrame(
        [*((f"word{n}", f"c{n}") for n in range(77)), *[("word70", "c12")] * 9, (None, "c12")],
        rows.schema,
        orient="row",
    )
    tridic.evaluate(tridic.train(rows, "label", text="text"), test, report=tmp_path / "report.html")
    close_up, whole = page(tmp_path / "report.html").xpath("//table[contains(@class, 'grid')]")
    names = close_up.xpath("tbody/tr/th/@title")
    assert (len(names), abs(names.index("c12") - names.index("c70"))) == (20, 1)
    assert sum(map(int, whole.xpath(".//td/text()"))) == test.height


@pytest.mark.parametrize("row", [("kings", "history"), (None, "history"), ("kings", "poetry")])
def test_one_row_makes_a_report(title_model, tmp_path, row):
    table = pl.DataFrame([row], {"title": pl.String, "subject": pl.String}, orient="row")
    result = tridic.evaluate(title_model, table, report=tmp_path / "one.html", suspects=tmp_path / "none.xlsx")
    assert f"{result['subject']['accuracy']:.1%}" in text_of(page(tmp_path / "one.html").find(".//h1"))


def test_the_finding_owns_up_to_training_rows(title_model, make_books, tmp_path):
    tridic.evaluate(title_model, make_books(), report=tmp_path / "seen.html")
    assert text_of(page(tmp_path / "seen.html").find(".//h1")).endswith("but it was trained on them.")


def test_a_class_with_no_test_rows_is_not_among_the_weakest(title_model, make_books, tmp_path):
    tridic.evaluate(
        title_model, make_books(seed=1).filter(pl.col("subject") != "botany").drop("level"), report=tmp_path / "r.html"
    )
    tree = page(tmp_path / "r.html")
    assert set(tree.xpath("//table[thead/tr/th='Class']/tbody/tr/td[1]/text()")) == {"algebra", "history"}
    assert "no row here has that label: botany." in text_of(tree)


def test_a_mistaken_turn_is_shown_among_the_turns_of_its_dialogue(tmp_path):
    talks = pl.DataFrame(
        [
            (f"d{n}", *turn)
            for n in range(20)
            for turn in (("A", f"where is {n}", "ask"), ("B", f"over there {n}", "tell"))
        ],
        ["talk", "who", "text", "act"],
        orient="row",
    )
    model = tridic.train(talks, "act", text="text", dialogue="talk", speaker="who")
    test = talks.with_columns(pl.col("text") + " now", talks["act"].clone().scatter(3, "ask"))
    tridic.evaluate(model, test, report=tmp_path / "r.html")
    turns = page(tmp_path / "r.html").xpath("(//ul[@class='rows'])[1]/li/div[1]/div")
    assert [(turn.get("class"), text_of(turn)) for turn in turns] == [
        ("neighbour", "A: where is 1 now"),
        ("turn", "B: over there 1 now"),
    ]
