"""The page of `tridic serve` beyond one file's rows: reading, teaching, feeds, tasks of one's own, other servers."""

import asyncio
import re
import ssl
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect

import tridic
from tridic.books.starter import load_starter
from tridic.web.guard import Access
from tridic.web.serving_app import create_serving_app

EXAMPLES = Path(__file__).parents[2] / "examples"
FOREIGN = "Gestern wollten wir zusammen schwimmen gehen."
FEED = """<SHOP>
<SHOPITEM><ITEM_ID>1</ITEM_ID><PRODUCTNAME>Fyzika pro 7. ročník</PRODUCTNAME><PRICE>99</PRICE></SHOPITEM>
<SHOPITEM><ITEM_ID>2</ITEM_ID><PRODUCTNAME>Zeměpis pro 8. ročník</PRODUCTNAME></SHOPITEM>
</SHOP>"""


@pytest.fixture
def app(serve, tmp_path):
    """As `tridic serve` starts it."""
    return serve(create_serving_app(load_starter(), tmp_path / "db", name="starter", teach=True, home=tmp_path))


def test_a_wrong_file_is_explained_leaves_the_open_one_and_can_be_read_differently(visit, books, tmp_path):
    page = visit(books)
    rows, problem = page.locator("#rows strong"), page.locator("#file-problem")
    page.drop("prazdny.csv", "Název;Autor\n")
    expect(page.locator("#notes")).to_contain_text("prazdny.csv")
    page.drop("knihy.csv", "Název\nBabička\n")
    expect(rows).to_have_text(["Babička"])
    page.drop("sklad.csv", "Kusů;Co\n3;Fyzika pro 7. ročník\n")
    expect(problem).to_contain_text("Soubor nelze použít")
    expect(rows).to_have_text(["Babička"])
    page.audit()
    page.locator("#reread").click()
    expect(page.get_by_role("combobox", name="Název").locator("option")).to_have_text(["(automaticky)", "Název"])
    page.keyboard.press("Escape")
    problem.get_by_role("button", name="Načíst jinak").click()
    page.get_by_role("combobox", name="Název").select_option("Co")
    page.audit()
    page.button("Načíst znovu").click()
    expect(rows).to_have_text(["Fyzika pro 7. ročník"])
    page.drop("sklad.csv", "Kusů;Co\n5;Kytice\n")
    expect(rows).to_have_text(["Kytice"])

    workbook = openpyxl.Workbook()
    for name, title in (("Leden", "Máj"), ("Únor", "Krakatit")):
        for row in (["Název", "Cena"], [title, 100]):
            (workbook[name] if name in workbook else workbook.create_sheet(name)).append(row)
    workbook.save(tmp_path / "rok.xlsx")
    page.drop("rok.xlsx", (tmp_path / "rok.xlsx").read_bytes())
    expect(rows).to_have_text(["Máj", "Krakatit"])
    page.button("Načíst jinak").click()
    page.get_by_role("combobox", name="List").select_option("Únor")
    page.button("Načíst znovu").click()
    expect(rows).to_have_text(["Krakatit"])


def test_a_feed_comes_back_with_corrected_categories(visit, books):
    page = visit(books)
    page.drop("heureka.xml", FEED)
    page.get_by_label("Předmět, 1").select_option("Chemie")
    expect(page.locator("#totals")).to_contain_text("1 zkontrolováno")
    page.button("Stáhnout feed").click()
    page.audit()
    feed = page.download(page.locator("dialog .primary")).read_text("utf-8")
    assert re.findall(r"(\w+)</CATEGORYTEXT>", feed) == ["Chemie", "Zeměpis"] and "<PRICE>99</PRICE>" in feed


def test_the_model_is_taught_and_taken_back(visit, app):
    page = visit(app)
    page.drop("knihy.csv", "Název\nKvítka z Kocourkova 1\nKvítka z Kocourkova: druhá část\n")
    sequel = page.get_by_label("Učebnice, 2")
    expect(sequel).to_have_value("ne")
    page.button("Doučit model").click()
    expect(page.locator("#toast")).to_contain_text("zkontrol")
    page.locator("#rows tr").first.focus()
    for key in ("/", *"prvouka", "Enter"):
        page.keyboard.press(key)
    page.button("Doučit model").click()
    expect(page.locator("#taught")).to_contain_text(re.compile(r"dříve 0\s%, nyní 100\s%"))
    expect(sequel).to_have_value("ano")
    expect(page.locator("#taught")).to_contain_text("nových kontrol málo")
    page.audit()
    page.button("Vrátit předchozí model").click()
    expect(sequel).to_have_value("ne")
    expect(page.get_by_label("Předmět, 1")).to_have_value("Prvouka")


def start_task(page, name):
    page.button("Vlastní úloha").click()
    page.get_by_label("Tabulka s texty").set_input_files(EXAMPLES / name)


def test_a_task_is_started_from_a_column_and_removed(visit, app):
    page = visit(app)
    start_task(page, "dotazy.csv")
    expect(page.get_by_label("Sloupec se třídami")).to_have_value("oddělení")
    page.audit()
    page.button("Vytvořit úlohu").click()
    expect(page.locator("#model-name")).to_have_text("dotazy")
    page.locator("#record textarea").fill("Kolik stojí poštovné?")
    expect(page.locator(".answer strong")).to_have_text("doprava")
    page.locator("#record textarea").fill(FOREIGN)
    expect(page.locator(".answer .why")).to_contain_text("trénovac")
    page.audit()
    page.drop("cizi.csv", f"dotaz\n{FOREIGN}\n")
    expect(page.locator("#rows .why")).to_contain_text("trénovac")
    page.button("Jiný soubor").click()
    page.button("Odstranit úlohu").click()
    page.locator("dialog .primary").click()
    expect(page.locator("#tasks a")).to_have_text(["České učebnice"])


@pytest.mark.side_flow
def test_tasks_with_tags_and_with_a_tree(visit, app):
    page = visit(app)
    start_task(page, "recepty.csv")
    page.get_by_label("Sloupec se třídami").select_option("štítky")
    page.button("Vytvořit úlohu").click()
    expect(page.locator("#model-name")).to_have_text("recepty")
    page.drop("nove.csv", "recept\nHovězí guláš s knedlíkem\n")
    expect(page.locator("#rows strong")).to_have_attribute("title", re.compile(r"^Rozhodlo: Hovězí[^()]*$"))
    page.get_by_label("štítky, 1").click()
    page.answer("rychl")
    page.audit()
    page.button("Hotovo").click()
    expect(page.locator("#rows .checked .chooser")).to_contain_text(re.compile("hovězí.*; rychlé"))

    page.button("Jiný soubor").click()
    start_task(page, "recepty.csv")
    page.get_by_label("Název úlohy").fill("strom")
    page.get_by_label("Sloupec se třídami").select_option("kategorie")
    page.button("Vytvořit úlohu").click()
    expect(page.locator("#model-name")).to_have_text("strom")
    page.drop("nove.csv", "recept\nSlepičí vývar s nudlemi\nČokoládový dort\n")
    expect(page.locator("#rows .chooser span").first).to_have_text("Polévky | Vývary")
    page.audit()


@pytest.mark.side_flow
def test_tasks_from_class_names_and_by_labelling(visit, app):
    page = visit(app, phone=True)
    start_task(page, "dotazy.csv")
    page.get_by_label("Jen z názvů tříd").check()
    page.get_by_label("Třídy").fill("doprava")
    page.button("Vytvořit úlohu").click()
    expect(page.locator("dialog .problem:visible")).to_contain_text("dvě třídy")
    page.audit()
    page.get_by_label("Třídy").fill("doprava\nplatba\nreklamace")
    page.button("Vytvořit úlohu").click()
    expect(page.locator("#rows tr", has_text="Kolik stojí poštovné?")).to_have_count(1)
    expect(page.get_by_label("třída, 1", exact=True)).to_have_value("platba")
    page.audit()

    page.button("Jiný soubor").click()
    page.button("Vlastní úloha").click()
    page.drop("dotazy.csv", (EXAMPLES / "dotazy.csv").read_bytes())
    page.get_by_label("Název úlohy").fill("nálada")
    page.get_by_label("Několik řádků označím").check()
    page.button("Vytvořit úlohu").click()
    for done, mood in enumerate(["klid", "zlost"] * 3, 1):
        page.locator("#find").fill(mood)
        page.keyboard.press("Enter")
        expect(page.locator("#labelled")).to_have_text(str(done))
    page.audit()
    page.button("Použít model").click()
    page.locator("#record textarea").fill("Kde je můj balík?")
    expect(page.locator(".answer strong")).to_have_text(re.compile("klid|zlost"))


def test_a_neural_model_on_the_page(visit, serve, tmp_path):
    model = tridic.load(Path(__file__).parents[1] / "stored" / "format1-cnn.tridic")
    ((label, _),), texts = model.labels.items(), pl.read_csv(Path(__file__).parents[1] / "stored" / "format1-cnn.csv")
    rows = texts.select(model.roles.inputs).head(3)
    expected = model.predict(rows)[f"{label}_predicted"].to_list()
    page = visit(serve(create_serving_app(model, tmp_path / "db")))
    page.locator("#record textarea").first.fill(rows[0, 0])
    expect(page.locator(".answer strong")).to_have_text(expected[0])
    page.drop("rows.csv", rows.write_csv())
    expect(page.locator("#rows .chooser span")).to_have_text(expected)


@pytest.fixture
def tls_proxy(tmp_path):
    """Put a TLS proxy on loopback before a port, and return the proxy's port."""
    key, loop = tmp_path / "key.pem", asyncio.new_event_loop()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tridic.localhost -keyout key.pem -out key.pem"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(key)

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    def start(port):
        async def forward(reader, writer):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer))

        listening = asyncio.run_coroutine_threadsafe(asyncio.start_server(forward, "127.0.0.1", 0, ssl=tls), loop)
        return listening.result().sockets[0].getsockname()[1]

    async def cancel_all():
        connections = asyncio.all_tasks() - {asyncio.current_task()}
        for connection in connections:
            connection.cancel()
        await asyncio.gather(*connections, return_exceptions=True)

    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield start
    asyncio.run_coroutine_threadsafe(cancel_all(), loop).result()
    loop.call_soon_threadsafe(loop.stop)


def test_an_allowed_host_works_behind_a_tls_proxy(visit, serve, topics, tls_proxy, tmp_path):
    access = Access(token="a-long-test-token", other_names=("tridic.localhost",))
    port = tls_proxy(serve(create_serving_app(topics, tmp_path / "db", access=access)).base_url.port)
    stranger = visit(f"https://other.localhost:{port}", ignore_https_errors=True)
    expect(stranger.locator("body")).to_contain_text("--allow-host")
    page = visit(f"https://tridic.localhost:{port}", ignore_https_errors=True)
    page.answer("a-long-test-token")
    page.drop("rows.csv", "text\napple pear\n")
    page.get_by_label("topic, 1").select_option("sport")
    table = tridic.read_table(page.download(page.button("Stáhnout sešit")))
    assert table["topic_predicted"].to_list() == ["sport"]
