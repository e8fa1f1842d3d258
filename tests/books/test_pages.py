import json
from pathlib import Path

import pytest

from tridic.books import import_books
from tridic.books.sources.pages import NoBookError, origin_note, parse_page
from tridic.books.sources.site import Site, load_site
from tridic.errors import InputError


def page(body="", head=""):
    return f"<!DOCTYPE html><html><head>{head}</head><body>{body}</body></html>"


def json_ld(item):
    return f'<script type="application/ld+json">{item if isinstance(item, str) else json.dumps(item)}</script>'


def parsed(text, site=None):
    record = parse_page(text.encode() if isinstance(text, str) else text, site or Site())
    return {field: value for field, value in record.items() if value}


def test_json_ld_with_a_raw_line_break_a_trailing_comma_and_references():
    graph = """{"@graph": [
        {"@type": ["Product", "Book"], "name": "Tom &amp; Jerry", "description": "Jedna
dvě", "gtin13": 9788020003584, "author": [{"@id": "#eva"}, "Jan Novák"], "offers": [{"price": 99.50}],},
        {"@id": "#eva", "@type": "Person", "name": "Eva Malá"}]}"""
    assert parsed(page(head=json_ld("{broken") + json_ld(graph))) == {
        "isbn": "9788020003584",
        "title": "Tom & Jerry",
        "authors": "Eva Malá; Jan Novák",
        "description": "Jedna\ndvě",
        "price": "99.50",
    }


def test_microdata_of_the_book_and_not_of_its_reviews_or_neighbours():
    body = """<div itemscope itemtype="https://schema.org/Product"><b itemprop="name">Jiná kniha</b></div>
    <div itemscope itemtype="https://schema.org/Book"><h1 itemprop="name">Chemie 8</h1>
    <p itemprop="review" itemscope><i itemprop="author">Čtenář</i></p><meta itemprop="isbn" content="8020003584">
    <p itemprop="author" itemscope><i itemprop="name">Eva Malá</i></p>
    <div itemprop="description"><p>Jedna
    dvě</p><p>Tři</p></div></div><dl><dt>Nakladatel</dt><dd>Fraus</dd></dl>"""
    assert parsed(page(body)) == {
        "isbn": "8020003584",
        "title": "Chemie 8",
        "authors": "Eva Malá",
        "publisher": "Fraus",
        "description": "Jedna dvě\nTři",
    }


def test_open_graph_and_labelled_facts():
    tags = {"og:type": "books.book", "og:title": "Chemie 8 | Obchod", "og:url": "https://www.shop.example/8"}
    head = "".join(f'<meta property="{name}" content="{value}">' for name, value in tags.items())
    body = "<nav><p>Autor: vše</p></nav><h1>Chemie 8</h1><p><span>Autor</span> <a>Eva Malá</a>, <a>Jan Novák</a></p>"
    assert parsed(page(body + "<table><tr><th>EAN:</th><td>9788020003584</td></tr></table>", head)) == {
        "isbn": "9788020003584",
        "title": "Chemie 8",
        "authors": "Eva Malá; Jan Novák",
        "url": "https://www.shop.example/8",
        "source": "shop.example",
    }


@pytest.mark.parametrize(
    ("head", "note"),
    [('<meta charset="windows-1250">', b""), ("", origin_note("https://shop.example/", "cp1250")), ("", b"")],
    ids=["declared", "named by the server", "undeclared"],
)
def test_windows_1250(head, note):
    text = page("<h1>Příliš žluťoučký kůň</h1><p>ISBN: 8020003584</p>", head)
    assert parsed(text.encode("cp1250") + note)["title"] == "Příliš žluťoučký kůň"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (page("<h1>Učebnice</h1>", json_ld([{"@type": "Book", "name": name} for name in "AB"])), "lists 2 products"),
        (page("<app-root></app-root>", '<meta property="og:title" content="Obchod">'), "empty shell"),
        (page("<h1>Hledání</h1>"), "no single book"),
        ("", "empty"),
    ],
)
def test_pages_without_a_book_say_why(text, reason):
    with pytest.raises(NoBookError, match=reason):
        parsed(text)


def test_a_bad_page_does_not_end_the_run(tmp_path, caplog):
    (tmp_path / "a.html").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=r"a\.html gives no book"):
        import_books(tmp_path)
    (tmp_path / "b.html").write_text(page("<div>" * 5000, json_ld({"@type": "Book", "name": "B", "author": [[], {}]})))
    assert import_books(tmp_path)["title"].to_list() == ["B"]
    assert "a.html gives no book" in caplog.text


def test_rules_of_the_example_site_come_before_the_metadata():
    site = load_site(Path(__file__).parents[2] / "examples" / "shop.toml")
    body = """<h1 class="product-title">Chemie 8</h1><p class="authors"><a>Eva Malá</a> a <a>Jan Novák</a></p>
    <dl><dt>ISBN</dt><dd>80-200-0358-4</dd></dl><p class="imprint">Vydal: Fraus, 2021</p>
    <form class="buy" data-product="17"></form>"""
    assert parsed(page(body, json_ld({"@type": "Book", "name": "Akce! Chemie 8", "genre": "Učebnice"})), site) == {
        "isbn": "80-200-0358-4",
        "title": "Chemie 8",
        "authors": "Eva Malá; Jan Novák",
        "publisher": "Fraus",
        "id": "17",
        "category": "Učebnice",
        "source": "knihkupectvi",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fields]\ntitle = '//h1['", "fields.title: '//h1[' is not valid XPath"),
        ("[fields]\ntitle = 'h1 >'", "is not valid CSS"),
        ("[fields]\ntitel = 'h1'", "fields.titel: Input should be 'isbn', 'title'"),
        ("strat = 'x'", "strat: unknown key; the keys are name, start"),
        ("start = 'shop.example'", "with https://"),
        ("books = '('", "books: Input should be a valid regular expression"),
        ('books = "\\d"', "single quotes"),
    ],
)
def test_mistakes_in_a_site_file_are_named(tmp_path, text, message):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InputError) as refusal:
        load_site(tmp_path / "site.toml")
    assert message in str(refusal.value)


def test_labels_nested_in_the_header_cells_of_a_shoptet_page():
    row = '<tr><th><span class="row-header-label">\n{}<span class="row-header-label-colon">:</span></span></th>'
    row += "<td>{}</td></tr>"
    rows = row.format("Autor", '<a href="/a">Eva Malá</a>') + row.format("EAN", "9788020003584")
    record = parse_page(f"<html><h1>Žába</h1><table>{rows}</table>".encode(), Site())
    assert (record["authors"], record["isbn"]) == ("Eva Malá", "9788020003584")
