"""Reviewing a file on the page of `tridic serve`."""

import re
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect

import tridic
from tridic.labelling import export_labels
from tridic.web.serving_app import create_serving_app

KATALOG = Path(__file__).parents[2] / "examples" / "katalog.csv"
MARKUP = "<img src=x onerror=alert(1)><b>x</b>"
COPIES = "Kód;Název;Cena\nB1;Fyzika pro 7. ročník;{0}\nB2;Fyzika pro 7. ročník;{0}\nB1;Fyzika pro 7. ročník;{0}\n"


def rows_of(page):
    return page.locator("#rows tr")


def with_katalog(page):
    expect(page.locator("#drop")).to_be_visible()
    page.locator("#file").set_input_files(KATALOG)
    expect(rows_of(page)).to_have_count(50)
    return page


@pytest.mark.main_flow
def test_a_file_is_filtered_corrected_and_downloaded(visit, books, corrections):
    page, total = visit(books, name=None), tridic.read_table(KATALOG).height
    expect(page.locator("#tasks")).to_have_attribute("aria-label", "Úlohy")
    page.audit()
    rows = rows_of(with_katalog(page))
    expect(page.locator("#range")).to_have_text(f"1–50 z {total}")
    page.get_by_label("Jen ke kontrole").check()
    expect(page.locator("#rows tr:not(.review)")).to_have_count(0)
    page.audit()
    page.get_by_label("Jen ke kontrole").uncheck()
    page.locator("#counts").get_by_role("button", name="Fyzika a geologie").click()
    page.get_by_label("Hledat").fill("optika")
    expect(rows).to_have_count(1)
    expect(page.locator("#counts").get_by_role("button", name="ano")).to_have_text("ano 1")
    page.reload()
    expect(rows).to_have_count(1)

    rows.get_by_label("Předmět").select_option("Chemie")
    page.answer("Jana")
    expect(page.locator("#totals")).to_contain_text("1 zkontrolováno")
    assert export_labels(corrections).select("subject", "labeller_id").rows() == [("Chemie", "Jana")]
    download = page.download(page.button("Stáhnout sešit"))
    assert page.evaluate("document.activeElement.id") == "download"
    table = tridic.read_table(download)
    assert (download.name, table.height) == ("katalog-tridic.xlsx", total)
    assert table.filter(pl.col("Název").str.contains("Optika"))["subject_predicted"].item() == "Chemie"

    page.evaluate("history.back()")
    expect(page.locator("#drop")).to_be_visible()
    with_katalog(page).get_by_label("Jen zkontrolované").check()
    expect(rows.locator("strong")).to_have_text([re.compile("Optika")])


@pytest.mark.side_flow
def test_reviewing_by_keyboard_alone(visit, books, corrections):
    page = with_katalog(visit(books))
    rows, press = rows_of(page), page.keyboard.press
    rows.first.focus()
    press("Enter")
    expect(rows.first).to_have_class("checked")
    expect(rows.nth(1)).to_be_focused()
    press("ArrowUp")
    press("Backspace")
    expect(page.locator("#rows .checked")).to_have_count(0)
    press("/")
    page.keyboard.type("dejep")
    page.audit()
    press("Enter")
    expect(rows.first.get_by_label("Předmět")).to_have_value(re.compile("Dějepis"))
    expect(rows.first).to_be_focused()

    saves = []
    page.on("request", lambda request: request.method == "PUT" and saves.append(request.url))
    for key in ("Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowDown"):
        press(key)
    chosen = rows.first.get_by_label("Předmět").input_value()
    with page.expect_response(lambda response: response.request.method == "PUT"):
        press("Enter")
    assert len(saves) == 1 and export_labels(corrections)["subject"].to_list() == [chosen]

    for _ in range(6):
        press("Tab")
        if page.evaluate("document.activeElement.id") == "next":
            break
    press("Enter")
    expect(rows.first.locator(".number")).to_have_text("51")
    expect(rows.first).to_be_focused()


@pytest.mark.side_flow
def test_copies_follow_a_correction_and_other_codes_do_not(visit, books):
    page = visit(books)
    page.drop("knihy.csv", COPIES.format(100))
    rows, subjects = rows_of(page), page.locator("#rows td.label:nth-child(4) .chooser span")
    expect(rows.nth(1)).to_contain_text("Kód B2")
    rows.first.get_by_label("Předmět").select_option("Chemie")
    expect(subjects).to_have_text(["Chemie", "Fyzika a geologie", "Chemie"])
    rows.first.get_by_label("Učebnice").select_option("ne")
    expect(rows.first.get_by_label("Předmět")).to_be_hidden()
    rows.first.get_by_label("Učebnice").select_option("ano")
    expect(subjects).to_have_text(["Chemie", "Fyzika a geologie", "Chemie"])
    page.drop("nove.csv", COPIES.format(120))
    expect(page.locator("#file-name")).to_have_text("nove.csv")
    expect(subjects).to_have_text(["Chemie", "Fyzika a geologie", "Chemie"])


@pytest.mark.side_flow
def test_a_workbook_corrected_in_excel_is_taken_in(visit, books):
    page = visit(books)
    page.drop("knihy.csv", "Název\nFyzika pro 7. ročník\nZeměpis pro 8. ročník\n")
    saved = page.download(page.button("Stáhnout sešit"))
    workbook = openpyxl.load_workbook(saved)
    sheet = workbook.worksheets[0]
    sheet.cell(2, [cell.value for cell in sheet[1]].index("subject_predicted") + 1, "Chemie")
    workbook.save(saved)
    page.drop(saved.name, saved.read_bytes())
    expect(page.get_by_label("Předmět, 1")).to_have_value("Chemie")
    expect(page.locator("#totals")).to_contain_text("1 zkontrolováno")
    page.audit()


def test_the_later_of_two_people_sees_a_clash(visit, books, corrections):
    jana, petr = visit(books), visit(books, name="Petr")
    for page in (jana, petr):
        page.drop("knihy.csv", "Název\nFyzika pro 7. ročník\n")
        expect(rows_of(page)).to_have_count(1)
    rows_of(jana).get_by_label("Předmět").select_option("Chemie")
    expect(jana.locator("#totals")).to_contain_text("1 zkontrolováno")
    rows_of(petr).get_by_label("Předmět").select_option("Zeměpis")
    expect(petr.locator("#toast")).to_contain_text(re.compile("Neuloženo(?=.*Chemie).*Jana"))
    expect(rows_of(petr).get_by_label("Předmět")).to_have_value("Chemie")
    petr.audit()
    rows_of(jana).get_by_label("Úroveň").select_option("Střední škola")
    expect(rows_of(jana).get_by_text("Hotovo")).to_have_count(2)
    with petr.expect_response(lambda response: response.request.method == "PUT"):
        rows_of(petr).get_by_label("Předmět").select_option("Zeměpis")
    assert export_labels(corrections).select("subject", "level").rows() == [("Zeměpis", "Střední škola")]


def test_a_hanging_save_shows_and_the_download_waits_for_it(visit, books):
    page, held = visit(books), []
    page.drop("knihy.csv", "Název\nFyzika pro 7. ročník\n")
    page.route("**/rows/0", lambda route: held.append(route))
    rows_of(page).get_by_label("Předmět").select_option("Chemie")
    expect(page.locator("#saving")).to_be_visible()
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    page.button("Stáhnout sešit").click()
    expect(page.button("Stáhnout sešit")).to_have_attribute("aria-busy", "true")
    held[0].continue_()
    expect(page.locator("#saving")).to_be_hidden()
    assert tridic.read_table(page.download())["subject_predicted"].to_list() == ["Chemie"]


@pytest.mark.side_flow
def test_on_a_phone_text_stays_text_and_a_typed_record_has_its_answer_in_view(visit, books):
    page = visit(books, phone=True, color_scheme="dark")
    page.get_by_label("Název").evaluate("field => field.scrollIntoView({ block: 'center' })")
    page.get_by_label("Název").fill("Fyzika pro gymnázia")
    subject = page.locator(".answer", has_text="Předmět")
    expect(subject).to_contain_text(re.compile("Fyzika a geologie.*%"))
    expect(subject.locator("mark").first).to_have_text("Fyzika")
    assert page.get_by_label("Název").bounding_box()["y"] < 400  # Above a phone's keyboard.
    for part in (subject, page.get_by_label("Název")):
        expect(part).to_be_in_viewport(ratio=1)
    page.audit()

    page.drop("markup.csv", f"title,author\nFyzika pro gymnázia,\n{MARKUP},{'w' * 200}\n")
    expect(page.locator("#rows strong").last).to_have_text(MARKUP)
    expect(rows_of(page).first.get_by_text("Předmět", exact=True)).to_be_visible()
    assert page.locator("#rows img, #rows b").count() == 0
    page.audit()
    rows_of(page).first.get_by_label("Předmět").select_option("Chemie")
    page.button("Jiný soubor").click()
    expect(subject).to_contain_text("Chemie")
    page.button("English").click()
    expect(page.get_by_role("heading", name="Sort a book catalogue")).to_be_visible()


def test_a_scan_of_several_pages_is_searched_corrected_and_mended(visit, serve, acts, turns, tmp_path):
    tridic.dialogue.print_dialogues(turns.head(6), tmp_path / "printed", names=True, dpi=72)
    page = visit(serve(create_serving_app(acts, tmp_path / "db")))
    expect(page.locator("#drop")).to_be_visible()
    page.locator("#file").set_input_files(next((tmp_path / "printed").glob("*.pdf")))
    rows, boxes = rows_of(page), page.locator(".box")
    expect(boxes).to_have_text(["1 greet", "2 ask", "3 tell"])
    assert page.locator("#picture").evaluate("image => image.decode().then(() => image.naturalHeight)") > 500
    page.audit()
    page.get_by_label("Hledat").fill("meeting start")
    expect(rows.locator(".number")).to_have_text(["5", "6"])
    expect(page.locator("#scan-caption")).to_have_text("Strana 2 z 2")
    rows.first.get_by_label("Akt").select_option("tell")
    expect(boxes.nth(1)).to_have_text("5 tell")

    page.get_by_label("Hledat").fill("")
    expect(rows).to_have_count(6)
    rows.nth(3).get_by_role("button", name="Opravit text").click()
    page.locator("dialog textarea").fill("When does the film start?")
    page.audit()
    page.button("Uložit text").click()
    expect(rows.nth(3).get_by_label("Akt")).to_have_value("ask")
    rows.last.get_by_role("button", name="Opravit text").click()
    page.button("Odstranit repliku").click()
    expect(boxes).to_have_text(["4 ask", "5 tell"])
    table = tridic.read_table(page.download(page.button("Stáhnout sešit")))
    assert table["text"].to_list()[3:] == ["When does the film start?", "When does the meeting start?"]


def test_the_api_docs_work_offline(visit, books):
    page = visit(books, "/docs")
    page.get_by_text("Label rows", exact=True).click()
    page.button("Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Matematika a geometrie")
