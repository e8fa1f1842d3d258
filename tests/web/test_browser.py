"""The pages in Chromium. A script error, a blocked resource or a request to another host fails a test."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import tridic
from tridic.labelling import export_labels, open_session
from tridic.web.guard import Access
from tridic.web.labelling_app import create_labelling_app
from tridic.web.serving_app import create_serving_app

KATALOG = Path(__file__).parents[2] / "examples" / "katalog.csv"
MARKUP = "<img src=x onerror=alert(1)><b>x</b>"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
DROP = """async ([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    faults = []

    def open_page(client, path="/", locale="en-US", **device):
        context = stack.enter_context(browser.new_context(locale=locale, **device))
        context.set_default_timeout(60_000)
        page, own = context.new_page(), (str(client.base_url), "blob:", "data:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(str(client.base_url.join(path)))
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []


def give(page, text):
    page.locator("dialog input").fill(text)
    page.keyboard.press("Enter")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_a_typed_record_shows_labels_confidence_and_deciding_words(visit, books):
    page = visit(books, locale="cs-CZ", **PHONE)
    page.get_by_label("Název").fill("Fyzika pro gymnázia")
    subject = page.locator(".answer", has_text="Předmět")
    expect(subject).to_contain_text("Fyzika a geologie")
    expect(subject).to_contain_text("%")
    expect(subject.locator("mark").first).to_have_text("Fyzika")
    assert fits(page)
    page.get_by_role("button", name="English").click()
    expect(page.get_by_role("heading", name="Sort a book catalogue")).to_be_visible()


def test_a_file_is_filtered_corrected_and_downloaded(visit, books, corrections):
    page = visit(books)
    expect(page.locator("#drop")).to_be_visible()
    page.locator("#file").set_input_files(KATALOG)
    rows, total = page.locator("#rows tr"), tridic.read_table(KATALOG).height
    expect(page.locator("#range")).to_have_text(f"1–50 of {total}")
    page.get_by_role("button", name="Next").click()
    expect(rows.first.locator(".number")).to_have_text("51")
    page.get_by_label("Only to review").check()
    expect(page.locator("#rows tr:not(.review)")).to_have_count(0)
    page.get_by_label("Only to review").uncheck()
    page.get_by_label("Subject: all").select_option("Fyzika a geologie")
    page.get_by_label("Search").fill("optika")
    expect(rows).to_have_count(1)

    rows.get_by_label("Subject").select_option("Chemie")
    give(page, "Jana")
    expect(rows).to_have_class("checked")
    assert export_labels(corrections).select("subject", "labeller_id").rows() == [("Chemie", "Jana")]
    page.reload()
    expect(page.locator("#totals")).to_contain_text("1 checked")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the workbook").click()
    table = tridic.read_table(download.value.path())
    assert (download.value.suggested_filename, table.height) == ("katalog-tridic.xlsx", total)
    assert table.filter(pl.col("Název").str.contains("Optika"))["subject_predicted"].item() == "Chemie"


def test_a_dropped_file_s_text_stays_text_and_a_bad_file_is_explained(visit, books):
    page = visit(books, **PHONE)
    expect(page.locator("#drop")).to_be_visible()
    page.evaluate(DROP, ["prices.csv", "cena,kusy\n1,2\n"])
    expect(page.get_by_role("alert").first).to_contain_text("prices.csv has no column of titles")
    page.evaluate(DROP, ["markup.csv", f"title,author\n{MARKUP},{'w' * 200}\n"])
    expect(page.locator("#rows strong")).to_have_text(MARKUP)
    assert page.locator("#rows img, #rows b").count() == 0 and fits(page)


def test_a_scan_is_shown_with_its_acts(visit, serve, acts, turns, tmp_path, cli):
    assert cli("dialogue", "print", _saved(turns.head(3), tmp_path), "-o", tmp_path / "printed").code == 0
    scan = min(path for path in (tmp_path / "printed").rglob("*") if path.suffix in (".png", ".jpg"))
    page = visit(serve(create_serving_app(acts, tmp_path / "db")))
    expect(page.get_by_label("Language of the scan")).to_have_value("en")
    page.locator("#file").set_input_files(scan)
    expect(page.locator("#scan img")).to_be_visible()
    assert page.locator("#scan img").evaluate("image => image.decode().then(() => image.naturalHeight)") > 500
    assert [select.input_value() for select in page.locator("#rows select").all()] == ["greet", "ask", "tell"]
    page.locator("#rows select").nth(1).select_option("tell")
    give(page, "Jana")
    expect(page.locator("#rows tr.checked")).to_have_count(1)
    assert export_labels(tmp_path / "db")["act"].to_list() == [None, "tell", None]


def _saved(table, folder):
    table.write_csv(folder / "table.csv")
    return folder / "table.csv"


def test_books_are_labelled_by_keyboard_alone(visit, serve, tmp_path):
    session = open_session(KATALOG, ["textbook", "subject", "level"], tmp_path / "db", seed=0)
    page = visit(serve(create_labelling_app(session, name="katalog.csv")), locale="cs-CZ")
    give(page, "Jana")
    expect(page.locator("#guidelines")).to_contain_text("CO JE UČEBNICE")
    title, saved = page.locator("#row h1"), page.locator("#saved")
    first = title.text_content()

    def press(keys, outcome):
        for key in keys:
            page.keyboard.press(key)
        expect(saved).to_contain_text(outcome)

    press(["a", "b", "Backspace", "m", "2"], "ano · Matematika a geometrie · 2. stupeň ZŠ")
    assert export_labels(tmp_path / "db").select("Název", "level").rows() == [(first, "2. stupeň ZŠ")]
    press(["ArrowLeft"], "zrušena")
    expect(title).to_have_text(first)
    press(["n"], "Uloženo: ne")
    press(["ArrowRight"], "Přeskočeno")
    suggested = session.question("Jana").suggestions["subject"][0].value
    press(["a", "Enter", "s"], f"ano · {suggested} · Střední škola")
    press(["a", "/", *"zemep", "Enter", "1"], "Zeměpis · 1. stupeň ZŠ")
    expect(page.locator("#suggestions")).to_contain_text("Náhodný řádek")
    expect(page.locator("#suggestions button")).to_have_count(0)
    expect(page.locator("#labelled")).to_have_text("3")


def test_labelling_on_a_phone_with_a_token_new_classes_and_a_lost_connection(visit, serve, tmp_path):
    session = open_session(pl.DataFrame({"text": [MARKUP + " one", MARKUP + " two"]}), "topic", tmp_path / "db")
    page = visit(serve(create_labelling_app(session, access=Access(token="a-long-test-token"))), **PHONE)
    give(page, "a-wrong-token")
    expect(page.locator("dialog")).to_contain_text("wrong")
    give(page, "a-long-test-token")
    expect(page.locator("dialog")).to_contain_text("your name")
    give(page, "Petr")
    expect(page.locator("#row h1")).to_contain_text(MARKUP)
    page.locator("#find").fill("<i>new</i>")
    page.get_by_role("button", name="New class").tap()
    expect(page.locator("#labelled")).to_have_text("1")
    assert page.locator("main img, main b, main i").count() == 0 and fits(page)

    page.context.set_offline(True)
    page.locator("#choices button").tap()
    expect(page.locator("#toast")).to_contain_text("does not answer")
    expect(page.locator("#labelled")).to_have_text("1")
    page.context.set_offline(False)
    page.locator("#choices button").tap()
    expect(page.locator("#row h1")).to_have_text("Every row is labelled")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the labels").tap()
    assert tridic.read_table(download.value.path())["topic"].to_list() == ["<i>new</i>"] * 2


def test_the_api_docs_work_offline(visit, books):
    page = visit(books, "/docs")
    page.get_by_text("Label rows", exact=True).click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Matematika a geometrie")
