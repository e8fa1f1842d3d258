import gzip

import pytest

from tridic.books import import_books
from tridic.books.classify.feed_categories import Change, Edit, is_shop_feed, write_feed
from tridic.errors import InputError, UsageError

FEED = """
<?xml version='1.0' encoding='{encoding}' ?>\r
<!-- <SHOPITEM> in a comment -->
<SHOP>
  <SHOPITEM><PRODUCT><![CDATA[Žába </SHOPITEM>]]></PRODUCT>{0}<CATEGORYTEXT>Další</CATEGORYTEXT></SHOPITEM>
  <SHOPITEM  a = "1>"><PRODUCT>&#382;</PRODUCT><CATEGORYTEXT>Beze změny</CATEGORYTEXT></SHOPITEM>
  <SHOPITEM>
    <PRODUCT>C</PRODUCT>{1}
  </SHOPITEM>
  <SHOPITEM>{2}</SHOPITEM>
  {3}
</SHOP>
"""
BEFORE = ("<CATEGORYTEXT><![CDATA[Stará]]></CATEGORYTEXT>", "", "<CATEGORYTEXT/>", "<SHOPITEM/>")
EDITS = [Edit(["Učebnice & <sešity"]), Edit(), Edit(["Č > Ď", "Only one fits"]), Edit(["D"]), Edit(["Heureka.cz|E"])]
AFTER = (
    "<CATEGORYTEXT>Heureka.cz | Učebnice &amp; &lt;sešity</CATEGORYTEXT>",
    "\n    <CATEGORYTEXT>Heureka.cz | Č | Ď</CATEGORYTEXT>",
    "<CATEGORYTEXT>Heureka.cz | D</CATEGORYTEXT>",
    "<SHOPITEM><CATEGORYTEXT>Heureka.cz | E</CATEGORYTEXT></SHOPITEM>",
)


@pytest.mark.parametrize("encoding", ["UTF-8", "windows-1250", "UTF-16"])
def test_only_the_categories_change(tmp_path, encoding):
    template = FEED.lstrip() if encoding == "UTF-16" else FEED
    (tmp_path / "in.xml").write_bytes(template.format(*BEFORE, encoding=encoding).encode(encoding))
    changes = write_feed(tmp_path / "in.xml", tmp_path / "out.xml", EDITS)
    assert [change.item for change in changes] == [0, 2, 3, 4]
    assert changes[0] == Change(0, "category", "Stará; Další", "Heureka.cz | Učebnice & <sešity; Další")
    assert (tmp_path / "out.xml").read_bytes() == template.format(*AFTER, encoding=encoding).encode(encoding)


def test_long_gzipped_google_feed_gets_product_types_in_order(tmp_path):
    item = "<item><title>Ž{}</title><x:google_product_category>Books</x:google_product_category></item>\n"
    items = "".join(map(item.format, range(5000)))
    feed = f'<rss xmlns:x="http://base.google.com/ns/1.0"><channel>{items}</channel></rss>'
    (tmp_path / "in.xml.gz").write_bytes(gzip.compress(feed.encode()))
    write_feed(tmp_path / "in.xml.gz", tmp_path / "out.xml.gz", (Edit([f"Ž{number}"]) for number in range(5000)))
    records = import_books(tmp_path / "out.xml.gz")
    assert records["category"].to_list() == records["title"].to_list()
    assert b"<x:product_type>" in gzip.decompress((tmp_path / "out.xml.gz").read_bytes())


def edited(tmp_path, around, item, edit):
    """What becomes of an item. Making the same edit again must change nothing."""
    first, second, third = (tmp_path / f"{number}.xml" for number in range(3))
    first.write_text(around.format(item))
    write_feed(first, second, [edit])
    assert write_feed(second, third, [edit]) == []
    assert third.read_bytes() == second.read_bytes()
    start, end = around.split("{}")
    return second.read_text().removeprefix(start).removesuffix(end)


SHOPTET = "<SHOP><SHOPITEM><NAME>A</NAME>{}</SHOPITEM></SHOP>"
NEW, DEFAULT = "<CATEGORY>A &gt; B</CATEGORY><CATEGORY>C</CATEGORY>", "<DEFAULT_CATEGORY>A &gt; B</DEFAULT_CATEGORY>"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"<CATEGORIES>{NEW}{DEFAULT}</CATEGORIES>"),
        ("<CATEGORIES/>", f"<CATEGORIES>{NEW}{DEFAULT}</CATEGORIES>"),
        (
            "<CATEGORIES><CATEGORY id='1'>Akce</CATEGORY></CATEGORIES>",
            f"<CATEGORIES><CATEGORY id='1'>Akce</CATEGORY>{NEW}{DEFAULT}</CATEGORIES>",
        ),
        (
            "<CATEGORIES><CATEGORY id='1'>Akce</CATEGORY><CATEGORY id='2'>Stará</CATEGORY>"
            "<DEFAULT_CATEGORY id='2'>Stará</DEFAULT_CATEGORY></CATEGORIES>",
            f"<CATEGORIES><CATEGORY id='1'>Akce</CATEGORY>{NEW}{DEFAULT}</CATEGORIES>",
        ),
    ],
)
def test_shoptet_gets_its_default_category_last_and_without_the_old_id(tmp_path, before, after):
    assert edited(tmp_path, SHOPTET, before, Edit(["A | B", "C"])) == after


@pytest.mark.parametrize(
    ("around", "parameter", "holder"),
    [
        (
            "<SHOP><SHOPITEM><PRODUCT>A</PRODUCT>{}</SHOPITEM></SHOP>",
            "<PARAM><PARAM_NAME>{}</PARAM_NAME><VAL>{}</VAL></PARAM>",
            "{}",
        ),
        (
            SHOPTET,
            "<INFORMATION_PARAMETER><NAME>{}</NAME><VALUE>{}</VALUE></INFORMATION_PARAMETER>",
            "<INFORMATION_PARAMETERS>{}</INFORMATION_PARAMETERS>",
        ),
        (
            '<rss xmlns:g="http://base.google.com/ns/1.0"><item><title>A</title>{}</item></rss>',
            "<g:product_detail><g:attribute_name>{}</g:attribute_name><g:attribute_value>{}</g:attribute_value>"
            "</g:product_detail>",
            "{}",
        ),
    ],
    ids=["Heureka", "Shoptet", "Google"],
)
def test_a_parameter_is_added_and_only_a_correction_replaces_the_shops_own(tmp_path, around, parameter, holder):
    own, grades = holder.format(parameter.format("ročník", 5)), {"Ročník": ["6", "7"]}
    new = holder.format(parameter.format("Ročník", 6) + parameter.format("Ročník", 7))
    assert edited(tmp_path, around, "", Edit(parameters=grades)) == new
    assert edited(tmp_path, around, own, Edit(parameters=grades)) == own
    assert edited(tmp_path, around, own, Edit(corrections=grades)) == new


def test_zbozi_and_google_take_several_categories_in_their_own_form(tmp_path):
    edit = Edit(["Heureka.cz | A | B", "C"])
    zbozi = '<SHOP xmlns="http://www.zbozi.cz/ns/offer/1.0"><SHOPITEM>{}</SHOPITEM></SHOP>'
    assert edited(tmp_path, zbozi, "", edit) == "<CATEGORYTEXT>A | B</CATEGORYTEXT><CATEGORYTEXT>C</CATEGORYTEXT>"
    google = '<feed xmlns:g="http://base.google.com/ns/1.0"><entry>{}</entry></feed>'
    assert (
        edited(tmp_path, google, "", edit)
        == "<g:product_type>A &gt; B</g:product_type><g:product_type>C</g:product_type>"
    )


@pytest.mark.parametrize("count", [4, 6])
def test_a_wrong_number_of_categories_writes_nothing(tmp_path, count):
    (tmp_path / "in.xml").write_text(FEED.format(*BEFORE, encoding="UTF-8"))
    with pytest.raises(InputError, match="changed while"):
        write_feed(tmp_path / "in.xml", tmp_path / "out.xml", [Edit(["A"])] * count)
    assert [path.name for path in tmp_path.iterdir()] == ["in.xml"]


def test_other_files_are_refused(tmp_path):
    (tmp_path / "in.xml").write_text("<ONIXMessage/>")
    assert not is_shop_feed(tmp_path / "in.xml")
    with pytest.raises(UsageError, match="no Heureka, Zboží, Google or Shoptet feed"):
        write_feed(tmp_path / "in.xml", tmp_path / "out.xml", [])
