import gzip

import pytest

from tridic.books import import_books
from tridic.books.classify.feed_categories import is_shop_feed, write_categories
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
CATEGORIES = ["Učebnice & <sešity>", None, "Č", "D", "E"]
AFTER = (
    "<CATEGORYTEXT>Učebnice &amp; &lt;sešity&gt;</CATEGORYTEXT>",
    "\n    <CATEGORYTEXT>Č</CATEGORYTEXT>",
    "<CATEGORYTEXT>D</CATEGORYTEXT>",
    "<SHOPITEM><CATEGORYTEXT>E</CATEGORYTEXT></SHOPITEM>",
)


@pytest.mark.parametrize("encoding", ["UTF-8", "windows-1250", "UTF-16"])
def test_only_the_categories_change(tmp_path, encoding):
    template = FEED.lstrip() if encoding == "UTF-16" else FEED
    (tmp_path / "in.xml").write_bytes(template.format(*BEFORE, encoding=encoding).encode(encoding))
    assert write_categories(tmp_path / "in.xml", tmp_path / "out.xml", iter(CATEGORIES)) == 4
    assert (tmp_path / "out.xml").read_bytes() == template.format(*AFTER, encoding=encoding).encode(encoding)


def test_long_gzipped_google_feed_gets_product_types_in_order(tmp_path):
    item = "<item><title>Ž{}</title><x:google_product_category>Books</x:google_product_category></item>\n"
    items = "".join(map(item.format, range(5000)))
    feed = f'<rss xmlns:x="http://base.google.com/ns/1.0"><channel>{items}</channel></rss>'
    (tmp_path / "in.xml.gz").write_bytes(gzip.compress(feed.encode()))
    write_categories(tmp_path / "in.xml.gz", tmp_path / "out.xml.gz", (f"Ž{number}" for number in range(5000)))
    records = import_books(tmp_path / "out.xml.gz")
    assert records["category"].to_list() == records["title"].to_list()
    assert b"<x:product_type>" in gzip.decompress((tmp_path / "out.xml.gz").read_bytes())


@pytest.mark.parametrize("count", [4, 6])
def test_a_wrong_number_of_categories_writes_nothing(tmp_path, count):
    (tmp_path / "in.xml").write_text(FEED.format(*BEFORE, encoding="UTF-8"))
    with pytest.raises(InputError, match="items than there are categories"):
        write_categories(tmp_path / "in.xml", tmp_path / "out.xml", ["A"] * count)
    assert [path.name for path in tmp_path.iterdir()] == ["in.xml"]


def test_other_files_are_refused(tmp_path):
    (tmp_path / "in.xml").write_text("<ONIXMessage/>")
    assert not is_shop_feed(tmp_path / "in.xml")
    with pytest.raises(UsageError, match="no Heureka, Zboží or Google feed"):
        write_categories(tmp_path / "in.xml", tmp_path / "out.xml", [])
