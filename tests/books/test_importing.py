import gzip
import subprocess
import sys

import pandas as pd
import polars as pl
import pymarc
import pytest

from tridic.books import import_books
from tridic.books.sources import stream_books, xml_stream
from tridic.errors import InputError
from tridic.tables import ReadOptions

HEUREKA = """<?xml version="1.0" encoding="UTF-8"?>
<SHOP>
  <SHOPITEM>
    <ITEM_ID>007</ITEM_ID><PRODUCT>Čítanka 3 + dárek</PRODUCT><PRODUCTNAME><![CDATA[Čítanka 3]]></PRODUCTNAME>
    <DESCRIPTION>Pro <b>žáky</b><br/>i učitele</DESCRIPTION>
    <EAN>0031</EAN><EAN>9788020003584</EAN><EAN/>
    <PRICE_VAT>92,00</PRICE_VAT><URL>https://shop.example/3</URL><CATEGORYTEXT>Knihy | ZŠ</CATEGORYTEXT>
    <MANUFACTURER>Distributor</MANUFACTURER>
    <PARAM><PARAM_NAME>Autor</PARAM_NAME><VAL>Eva Malá</VAL><VAL>Jan Novák</VAL></PARAM>
    <PARAM><PARAM_NAME>Nakladatelství</PARAM_NAME><VAL>Alter</VAL></PARAM>
  </SHOPITEM>
  <SHOPITEM><PRODUCT>Pexeso</PRODUCT><EAN>8595693406045</EAN></SHOPITEM>
  <SHOPITEM/>
</SHOP>"""


@pytest.fixture
def imported(tmp_path):
    """The records of a file with this content, without their empty fields."""

    def read(content, name="feed.xml", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        rows = import_books(tmp_path / name, options=ReadOptions(**options)).to_dicts()
        return [{field: value for field, value in row.items() if value and field != "source"} for row in rows]

    return read


@pytest.mark.parametrize(
    "saved",
    [
        HEUREKA.encode(),
        b"\xef\xbb\xbf\r\n " + HEUREKA.replace("\n", "\r\n").encode(),
        HEUREKA.replace("UTF-8", "windows-1250").encode("cp1250"),
        HEUREKA.replace("UTF-8", "UTF-16").encode("utf-16"),
        gzip.compress(HEUREKA.encode()),
        HEUREKA.replace("<SHOP>", '<SHOP xmlns="http://www.zbozi.cz/ns/offer/1.0">').encode(),
    ],
    ids=["plain", "mark and blank line", "windows-1250", "utf-16", "gzip", "zbozi"],
)
def test_shop_feed(imported, saved):
    assert imported(saved) == [
        {
            "isbn": "9788020003584",
            "title": "Čítanka 3",
            "authors": "Eva Malá; Jan Novák",
            "publisher": "Alter",
            "description": "Pro <b>žáky</b><br/>i učitele",
            "id": "007",
            "url": "https://shop.example/3",
            "price": "92,00",
            "category": "Knihy | ZŠ",
        },
        {"title": "Pexeso", "ean": "8595693406045"},
        {},
    ]


def test_feed_in_another_encoding_than_it_declares(imported):
    with pytest.raises(InputError, match="--encoding"):
        imported(HEUREKA.encode("cp1250"))
    assert imported(HEUREKA.encode("cp1250"), encoding="windows-1250")[0]["title"] == "Čítanka 3"


def test_google_feed_as_rss_and_atom(imported):
    fields = "<g:shipping><g:price>89 CZK</g:price></g:shipping><g:price>120 CZK</g:price><g:gtin>8020003584</g:gtin>"
    google = 'xmlns:g="http://base.google.com/ns/1.0"'
    rss = (
        f"<rss {google}><channel><title>Shop</title><item><title>A</title><link>u</link>{fields}</item></channel></rss>"
    )
    atom = f'<feed xmlns="http://www.w3.org/2005/Atom" {google}><entry><g:title>A</g:title><link href="u"/>{fields}'
    expected = [{"isbn": "9788020003584", "title": "A", "url": "u", "price": "120 CZK"}]
    assert imported(rss) == imported(atom + "</entry></feed>") == expected


def test_onix_2_with_short_tags_and_entities_of_its_dtd(imported):
    assert imported(
        """<!DOCTYPE ONIXmessage SYSTEM "onix-international.dtd"><ONIXmessage>
        <product><a001>1</a001><productidentifier><b221>02</b221><b244>8020003584</b244></productidentifier>
        <title><b202>01</b202><b203>Caf&eacute;</b203><b029>Level 1</b029></title>
        <contributor><b035>B06</b035><b036>Tom Translator</b036></contributor>
        <contributor><b035>B01</b035><b037>Black, Edna</b037></contributor>
        <othertext><d102>08</d102><d104>Praise</d104></othertext><othertext><d102>02</d102><d104>Text</d104></othertext>
        <publisher><b081>Firm</b081></publisher></product>
        <product><a001>2</a001><a002>05</a002></product></ONIXmessage>"""
    ) == [
        {
            "isbn": "9788020003584",
            "title": "Café: Level 1",
            "authors": "Black, Edna",
            "publisher": "Firm",
            "description": "Text",
            "id": "1",
        }
    ]


def test_onix_3_takes_the_product_and_not_its_series_or_relatives(imported):
    def title(text):
        return f"<TitleDetail><TitleType>01</TitleType><TitleElement>{text}</TitleElement></TitleDetail>"

    def person(number, name):
        parts = f"<SequenceNumber>{number}</SequenceNumber><ContributorRole>A01</ContributorRole>"
        return f"<Contributor>{parts}<NamesBeforeKey>Jo</NamesBeforeKey><KeyNames>{name}</KeyNames></Contributor>"

    assert imported(
        f"""<ONIXMessage xmlns="http://ns.editeur.org/onix/3.0/reference"><Product><DescriptiveDetail>
        <Collection>{title("<TitleText>Series</TitleText>")}</Collection>
        {title("<TitlePrefix>The</TitlePrefix><TitleWithoutPrefix>End</TitleWithoutPrefix>")}
        {person(10, "Late")}{person(2, "Early")}</DescriptiveDetail>
        <RelatedMaterial><RelatedProduct><ProductIdentifier><ProductIDType>15</ProductIDType>
        <IDValue>9788020003584</IDValue></ProductIdentifier></RelatedProduct></RelatedMaterial>
        <ProductSupply><SupplyDetail><Price><PriceAmount>7.99</PriceAmount><CurrencyCode>GBP</CurrencyCode></Price>
        </SupplyDetail></ProductSupply></Product></ONIXMessage>"""
    ) == [{"title": "The End", "authors": "Jo Early; Jo Late", "price": "7.99 GBP"}]


def marc_record():
    record = pymarc.Record(leader="00000nam a2200000 a 4500")
    record.add_field(pymarc.Field("001", data="k1"))
    for tag, subfields in [
        ("020", {"a": "80-200-0358-4 (váz.) :"}),
        ("100", {"a": "Malá, Eva,", "d": "1950-", "4": "aut"}),
        ("245", {"a": "Dějepis :", "b": "učebnice pro 6. ročník /", "c": "Eva Malá"}),
        ("264", {"a": "Praha :", "b": "Fortuna,"}),
        ("700", {"a": "Born, Adolf,", "4": "ill"}),
        ("700", {"a": "Novák, J."}),
    ]:
        parts = [pymarc.Subfield(*subfield) for subfield in subfields.items()]
        record.add_field(pymarc.Field(tag, pymarc.Indicators(" ", "1"), parts))
    return record


MARC_BOOK = {
    "isbn": "9788020003584",
    "title": "Dějepis : učebnice pro 6. ročník",
    "authors": "Malá, Eva; Novák, J.",
    "publisher": "Fortuna",
    "id": "k1",
}


def test_marc_with_line_breaks_between_records_and_a_damaged_one(imported, caplog):
    data = marc_record().as_marc()
    assert imported(data + b"\r\n" + b"damaged\x1d" + data + b"\n", "books.mrc") == [MARC_BOOK] * 2
    assert "skipped 1 damaged" in caplog.text
    with pytest.raises(InputError, match="ends in the middle of MARC record 2"):
        imported(data + data[:60], "books.mrc")


def test_marcxml_inside_oai(imported):
    record = pymarc.record_to_xml(marc_record(), namespace=True).decode()
    deleted = '<record><header status="deleted"/></record>'
    oai = f"<OAI-PMH><ListRecords>{deleted}<record><metadata>{record}</metadata></record></ListRecords></OAI-PMH>"
    assert imported(oai) == imported(record) == [MARC_BOOK]


def test_external_entities_are_not_read(imported, tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    entities = f'<!ENTITY out SYSTEM "{(tmp_path / "secret.txt").as_uri()}"><!ENTITY in "Alter">'
    feed = f"<!DOCTYPE SHOP [{entities}]><SHOP><SHOPITEM><PRODUCT>A &in;&out;</PRODUCT></SHOPITEM></SHOP>"
    assert imported(feed) == [{"title": "A Alter"}]


def nested(depth):
    inner = "<b>" * (depth - 3) + "A" + "</b>" * (depth - 3)
    return f"<SHOP><SHOPITEM><PRODUCT>{inner}</PRODUCT></SHOPITEM></SHOP>"


def test_depth_limit(imported):
    assert len(imported(nested(xml_stream.MAX_DEPTH))) == 1
    for depth in (xml_stream.MAX_DEPTH + 2, 100_000):
        with pytest.raises(InputError, match="deeper than the limit of 256"):
            imported(nested(depth))


def test_entities_that_multiply_are_refused(imported):
    entities = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 10))
    feed = f'<!DOCTYPE SHOP [<!ENTITY e0 "ha">{entities}]><SHOP><SHOPITEM><PRODUCT>&e9;</PRODUCT></SHOPITEM></SHOP>'
    with pytest.raises(InputError, match="broken XML"):
        imported(feed)


def test_record_size_limit(imported, monkeypatch):
    monkeypatch.setattr(xml_stream, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(InputError, match="without the end of a book record"):
        imported("<SHOP><SHOPITEM>" + "<A/>" * 400_000 + "</SHOPITEM></SHOP>")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEUREKA[:-30], "line 12: broken XML"),
        (HEUREKA.replace("Pexeso", "Tom & Jerry"), "line 12: broken XML"),
        (HEUREKA.replace("Pexeso", "Tom&nbsp;Jerry"), "line 12: broken XML"),
        ("<urlset><url/></urlset>", "holds no books: under its root <urlset>"),
        ("", "is empty"),
        ("Internal Server Error", "line 1: broken XML"),
    ],
)
def test_a_bad_feed_leaves_the_earlier_output(cli, tmp_path, content, message):
    (tmp_path / "feed.xml").write_text(content)
    (tmp_path / "out.csv").write_text("earlier")
    finished = cli("books", "import", tmp_path / "feed.xml", "-o", tmp_path / "out.csv")
    assert (finished.code, (tmp_path / "out.csv").read_text()) == (3, "earlier")
    assert message in finished.err


def test_folder_of_mixed_files(cli, tmp_path):
    (tmp_path / "a.xml").write_text(HEUREKA)
    (tmp_path / "b.csv").write_bytes("Ceník\n\nNázev;ISBN;Sklad\nŽába;80-204-0363-9;4\n".encode("cp1250"))
    (tmp_path / "README.md").write_text("Notes")
    output = tmp_path / "out.csv"
    assert "4 records: 2 with a valid ISBN, 1 without a title" in cli("books", "import", tmp_path, "-o", output).err
    assert pl.read_csv(output, infer_schema=False)["isbn", "title", "source"].row(3) == ("9788020403636", "Žába", "b")
    assert cli("books", "import", tmp_path, "-o", output).code == 2


def test_feeds_of_one_name_stay_two_sources(tmp_path):
    for shop in "ab":
        (tmp_path / shop).mkdir()
        (tmp_path / shop / "feed.xml").write_text(HEUREKA)
    assert import_books(tmp_path)["source"].n_unique() == 2


def test_frames_are_sources_too():
    rows = [{"Název": "Žába", "EAN": 9788020403636}]
    for source in (rows, pl.DataFrame(rows), pd.DataFrame(rows), [pl.DataFrame(rows)]):
        assert import_books(source)["isbn", "title"].rows() == [("9788020403636", "Žába")]


def test_a_streamed_table_keeps_its_own_columns(tmp_path):
    (tmp_path / "a.csv").write_text("Název,Sklad\nŽába,4\n")
    assert pl.concat(stream_books(tmp_path / "a.csv")).to_dicts() == [{"Název": "Žába", "Sklad": "4"}]


def test_feed_and_page_from_a_pipe_and_without_the_crawl_extra(tmp_path):
    (tmp_path / "a.html").write_text("<html><h1>Žába</h1><p>ISBN: 80-204-0363-9</p>")
    code = "import sys; sys.modules['scrapy'] = sys.modules['extruct'] = None; from tridic.cli import main; main()"
    command = [sys.executable, "-c", code, "books", "import", "-", tmp_path / "a.html", "-o", "-"]
    output = subprocess.run(command, input=HEUREKA.encode(), capture_output=True, check=True).stdout
    assert pl.read_csv(output)["title"].to_list() == ["Čítanka 3", "Pexeso", None, "Žába"]
