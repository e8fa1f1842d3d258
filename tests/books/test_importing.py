import gzip
import subprocess
import sys

import pandas as pd
import polars as pl
import pymarc
import pytest

from tridic.books import import_books
from tridic.books.columns import RECORD_COLUMNS
from tridic.books.sources import stream, stream_books, xml_stream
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


@pytest.mark.parametrize(
    ("declared", "real"),
    [
        ("UTF-8", "cp1250"),
        ("windows-1250", "utf-8"),
        ("ISO-8859-2", "cp1250"),
        ("ISO-8859-1", "cp1250"),
        ("UTF-16", "utf-8"),
    ],
)
def test_feed_in_another_encoding_than_it_declares(imported, declared, real):
    assert imported(HEUREKA.replace("UTF-8", declared).encode(real)) == imported(HEUREKA)


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("ISO-8859-1", "Crème à l'été"),
        ("ISO-8859-2", "Žížala šťastná"),
        ("windows-1250", "Łódź »ľad«"),
        ("windows-1251", "Азбука"),
    ],
)
def test_a_right_declaration_holds_even_where_the_first_accent_comes_late(imported, encoding, title):
    filler = "<SHOPITEM><PRODUCT>A</PRODUCT></SHOPITEM>" * 4000
    feed = f'<?xml version="1.0" encoding="{encoding}"?><SHOP>{filler}'
    feed += f"<SHOPITEM><PRODUCT>{title}</PRODUCT></SHOPITEM></SHOP>"
    assert imported(feed.encode(encoding))[-1] == {"title": title}


def test_all_categories_are_kept_but_not_a_branch_beside_its_leaf(imported):
    paths = "".join(f"<CATEGORYTEXT>{path}</CATEGORYTEXT>" for path in ("Knihy", "Knihy | Krimi", "Akce", "Akce"))
    assert imported(f"<SHOP><SHOPITEM>{paths}</SHOPITEM></SHOP>") == [{"category": "Knihy | Krimi; Akce"}]


def test_shoptet_feed(imported):
    assert imported(
        """<SHOP><SHOPITEM id="11"><NAME>Chemie 8</NAME><MANUFACTURER>Sklad</MANUFACTURER>
        <CATEGORIES><CATEGORY>Akce</CATEGORY><DEFAULT_CATEGORY id="2">Knihy &gt; ZŠ</DEFAULT_CATEGORY></CATEGORIES>
        <TEXT_PROPERTIES><TEXT_PROPERTY><NAME>Autor</NAME><VALUE>Eva Malá</VALUE></TEXT_PROPERTY></TEXT_PROPERTIES>
        <INFORMATION_PARAMETERS><INFORMATION_PARAMETER><NAME>Nakladatel</NAME><VALUE>Fraus</VALUE>
        </INFORMATION_PARAMETER></INFORMATION_PARAMETERS><RELATED_PRODUCTS><CODE>X</CODE></RELATED_PRODUCTS>
        <VARIANTS><VARIANT><CODE>B1</CODE><EAN>9788020003584</EAN><PRICE_VAT>99</PRICE_VAT></VARIANT></VARIANTS>
        </SHOPITEM></SHOP>"""
    ) == [
        {
            "isbn": "9788020003584",
            "title": "Chemie 8",
            "authors": "Eva Malá",
            "publisher": "Fraus",
            "id": "B1",
            "price": "99",
            "category": "Knihy > ZŠ; Akce",
        }
    ]


@pytest.mark.parametrize(
    "table",
    [
        "code;pairCode;name;manufacturer;defaultCategory;categoryText;categoryText2;textProperty;textProperty2;filteringProperty:Nakladatel\n"
        'B1;;Žába;Sklad;Knihy > Děti;Knihy;Akce;"ISBN;80-200-0358-4";"Autor;Eva Malá";Fraus\n',
        "[PRODUCT_CODE];[TITLE];[SEO_TITLE];[EAN];[MANUFACTURER];[CATEGORIES];[PARAMETER „Autor“]\n"
        'B1;Žába;Kupte;9788020003584;Fraus;"Knihy > Děti; Akce";Eva Malá\n',
    ],
    ids=["Shoptet", "Upgates"],
)
def test_exports_of_shop_platforms(imported, table):
    assert imported(table, "export.csv") == [
        {
            "isbn": "9788020003584",
            "title": "Žába",
            "authors": "Eva Malá",
            "publisher": "Fraus",
            "id": "B1",
            "category": "Knihy > Děti; Akce",
        }
    ]


@pytest.mark.parametrize(
    "xml",
    [
        "<katalog><nazev>Sklad</nazev><kniha id='7'><nazev>Žába</nazev><podtitul>Bajky</podtitul>"
        "<autor>Eva Malá</autor></kniha></katalog>",
        "<shop><book><id>7</id><title>Žába: Bajky</title>"
        "<authors><author><first>Eva</first><last>Malá</last></author></authors></book></shop>",
        "<r xmlns:dc='urn:dc'><record id='7'><dc:title>Žába: Bajky</dc:title>"
        "<dc:creator>Eva Malá</dc:creator></record></r>",
        "<rss xmlns:g='urn:g'><item><g:id>7</g:id><author>Eva Malá</author><g:structured_title><g:digital_source_type>x"
        "</g:digital_source_type><g:content>Žába: Bajky</g:content></g:structured_title></item></rss>",
    ],
)
def test_other_xml_with_titles_and_authors(imported, xml):
    assert imported(xml) == [{"title": "Žába: Bajky", "authors": "Eva Malá", "id": "7"}]


def test_a_feeds_other_fields_are_columns_even_if_only_its_last_item_has_them(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "_BATCH_RECORDS", 2)
    monkeypatch.setattr(stream, "_MOST_OTHER_FIELDS", 3)
    item = "<SHOPITEM><PRODUCT>A</PRODUCT><PRICE_VAT>2</PRICE_VAT><PRICE>1</PRICE><IMGURL>a.png</IMGURL>{}</SHOPITEM>"
    last = "<PARAM><PARAM_NAME>Vazba</PARAM_NAME><VAL>pevná</VAL></PARAM><GIFT>Tužka</GIFT>"
    (tmp_path / "a.xml").write_text(f"<SHOP>{item.format('') * 2}{item.format(last)}</SHOP>")
    others = pl.concat(stream_books(tmp_path / "a.xml")).drop(RECORD_COLUMNS)
    assert others.columns == ["feed: PRICE", "IMGURL", "PARAM: Vazba", "other_fields"]
    assert others.rows()[1:] == [("1", "a.png", None, None), ("1", "a.png", "pevná", "GIFT: Tužka")]


@pytest.mark.parametrize(
    ("own", "title"),
    [
        ("<PartNumber>2</PartNumber>", "L'Atlas: 2"),
        ("<TitleText>Pracovní sešit</TitleText><PartNumber>2</PartNumber>", "L'Atlas: Pracovní sešit 2"),
        (
            "<TitleText>Evropa</TitleText><YearOfAnnual>2020</YearOfAnnual><Subtitle>Mapy</Subtitle>",
            "Evropa 2020: Mapy",
        ),
    ],
)
def test_an_onix_title_is_built_from_its_parts(imported, own, title):
    detail = "<TitleDetail><TitleType>01</TitleType><TitleElement>{}</TitleElement></TitleDetail>".format
    series = detail("<TitlePrefix>L'</TitlePrefix><TitleWithoutPrefix>Atlas</TitleWithoutPrefix>")
    product = f"<DescriptiveDetail><Collection>{series}</Collection>{detail(own)}</DescriptiveDetail>"
    assert imported(f"<ONIXMessage><Product>{product}</Product></ONIXMessage>") == [{"title": title}]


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


def iso_2709(fields):
    """A record of raw fields, whose leader names no encoding."""
    directory = body = b""
    for tag, value in fields.items():
        directory += f"{tag}{len(value) + 1:04}{len(body):05}".encode()
        body += value.replace(b"$", b"\x1f") + b"\x1e"
    base = 25 + len(directory)
    return f"{base + len(body) + 1:05}nam  22{base:05}   4500".encode() + directory + b"\x1e" + body + b"\x1d"


@pytest.mark.parametrize(
    ("title", "saved"),
    [
        ("Přírodopis pro 6. ročník", "Přírodopis pro 6. ročník".encode()),
        ("Přírodopis pro 6. ročník", "Přírodopis pro 6. ročník".encode("cp1250")),
        ("Čítanka pro čtvrtý ročník", "Čítanka pro čtvrtý ročník".encode("cp1250")),
        ("Přírodopis pro 6. ročník", b"P\xe9r\xe2irodopis pro 6. ro\xe9cn\xe2ik"),
    ],
    ids=["utf-8", "windows-1250", "windows-1250 again", "MARC-8"],
)
def test_marc_whose_leader_names_no_encoding(imported, title, saved):
    assert imported(iso_2709({"245": b"10$a" + saved}), "a.mrc") == [{"title": title}]


def test_unimarc(imported):
    fields = {"001": "k1", "010": "  $a80-200-0358-4", "100": "  $a20200101d2019", "210": "  $aPraha$cFortuna"}
    fields |= {"200": "1 $aDějepis$eučebnice pro 6. ročník$fE. Malá", "700": " 1$aMalá$bEva$4070"}
    fields |= {"701": " 1$aNovák$bJ.", "702": " 1$aBorn$bAdolf$4440"}
    assert imported(iso_2709({tag: text.encode() for tag, text in fields.items()}), "a.iso") == [MARC_BOOK]
    with pytest.raises(InputError, match="UNIMARC in ISO 5426"):
        imported(iso_2709({"200": b"1 $aP\xcfr\xc2irodopis"}), "a.iso")


@pytest.mark.parametrize(
    ("control", "data", "mark", "between"),
    [
        ("00000000{n} {tag}   L {text}", "00000000{n} {tag} 1 L {text}", "$$", ""),
        ("={tag}  {text}", "={tag}  \\1{text}", "$", "\r\n"),
        ("{tag} {text}", "{tag}  1 {text}", " |", "###\r\n"),
    ],
    ids=["Aleph", "MarcEdit", "line MARC"],
)
def test_marc_in_lines(imported, control, data, mark, between):
    def lines(number):
        yield control.format(n=number, tag="LDR", text="-----nam-a22------a-4500")
        for field in marc_record().fields:
            text = field.data or "".join(mark + code + value for code, value in field.subfields)
            yield (control if field.data else data).format(n=number, tag=field.tag, text=text)

    text = between.join("\r\n".join(lines(number)) + "\r\n" for number in (1, 2))
    assert imported(text.encode("cp1250"), "export.txt") == [MARC_BOOK] * 2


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
