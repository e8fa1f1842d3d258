import csv
import gzip
import io
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridic.errors import InputError, UsageError
from tridic.tables import ReadOptions, byte_stream, limits, read_table, stream_table
from tridic.tables.formats import delimited

CLEAN = 'isbn,název,autor\n007,"Žluťoučký kůň, díl 2",NA\n9788072354924,Čítanka,\n7,"a ""b""\nc",null\n'
ROWS = [("007", "Žluťoučký kůň, díl 2", "NA"), ("9788072354924", "Čítanka", None), ("7", 'a "b"\nc', "null")]
SEMICOLONS = 'isbn;název;autor\r\n007;Žluťoučký kůň, díl 2;NA\r\n9788072354924;Čítanka;\r\n7;"a ""b""\nc";null\r\n'


@pytest.fixture(params=["csv module", "polars"])
def read(request, tmp_path, monkeypatch):
    """Reads text or bytes as a file, once by each of the two parsers."""
    if request.param == "polars":
        monkeypatch.setattr(delimited, "SMALL_BYTES", 0)

    def run(content, expect=(), **options):
        path = tmp_path / "kat[1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), expect=expect)

    return run


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Czech Excel": SEMICOLONS.encode("cp1250"),
    "Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "two gzip members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "pipes": SEMICOLONS.replace(";", "|"),
    "old Mac line ends": SEMICOLONS.replace("\r\n", "\r"),
    "doubled carriage returns": SEMICOLONS.replace("\r\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Seznam knih, 2024\n\n" + SEMICOLONS,
    "padded title": "Seznam knih;;\r\n;;\r\n" + SEMICOLONS,
    "export details": "# Source: shop\nExported:,2024-01-02\n" + CLEAN,
    "blank lines": "\n" + SEMICOLONS.replace("\r\n", "\r\n  \r\n\r\n"),
    "bare separators below": SEMICOLONS + ";;\r\n;;\r\n",
    "empty last columns": SEMICOLONS.replace("\r\n", ";;\r\n"),
    "separator after the header only": CLEAN.replace("autor", "autor,"),
    "separator after one row only": CLEAN.replace("NA", "NA,"),
    "spaces after commas": 'isbn, "název", autor\n007, "Žluťoučký kůň, díl 2", NA\n9788072354924, Čítanka, \n'
    '7, "a ""b""\nc", null\n',
}


@pytest.mark.parametrize("expect", [(), ["NÁZEV"]])
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, way, expect):
    table = read(SAVED[way], expect)
    assert table.columns == ["isbn", "název", "autor"]
    assert table.rows() == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('a,b\ndisk 5",x\nplain,y\ndisk 3",z\n', [('disk 5"', "x"), ("plain", "y"), ('disk 3"', "z")]),
        ('a,b\n"Babička" a jiné,"x, y"\nplain,z\n', [('"Babička" a jiné', "x, y"), ("plain", "z")]),
        ('a\tb\n"Hi\tx\nplain\ty\nbye"\tz\n', [('"Hi', "x"), ("plain", "y"), ('bye"', "z")]),
        ('a\tb\n"Hi\tbye"\n"open\tz\n', [('"Hi', 'bye"'), ('"open', "z")]),
        ("a,b\nx^2,y\n", [("x^2", "y")]),
        ('a,b\n"",x\n y ,\n', [(None, "x"), (" y ", None)]),
        ("a,b\n", []),
    ],
)
def test_odd_cells_lose_no_row(read, content, rows):
    assert read(content).rows() == rows


@pytest.mark.parametrize("expect", [(), ["text"]])
@pytest.mark.parametrize(
    "texts", [["Hello, world", "Yes, no"], ["a,b", "plain", "c;d;e", "f,g,h"], ['"Hi", she said', "5,5"]]
)
def test_commas_in_a_one_column_file_are_text(read, texts, expect):
    assert read("\n".join(["text", *texts, ""]), expect).to_dict(as_series=False) == {"text": texts}


def test_an_empty_text_is_a_row_and_a_blank_line_is_not(read):
    assert read('text\na\n\n""\n  \nb\n')["text"].to_list() == ["a", None, "b"]
    assert read("title,note\na,b\n,\n\nc,d\n", ["title", "note"]).rows() == [("a", "b"), (None, None), ("c", "d")]
    assert read("id,title\n1,\n,\n2,b\n", ["title"]).rows() == [("1", None), ("2", "b")]


def test_unnamed_and_repeated_columns_get_names(read):
    table = read(",title,title,title_2,,^a$\n0,a,b,c,,d\n1,e,f,g,,h\n")
    assert table.columns == ["column_1", "title", "title_3", "title_2", "^a$"]
    assert table.row(0) == ("0", "a", "b", "c", "d")
    assert read(",text\n0,a\n1,b\n").columns == ["column_1", "text"]


def test_expected_names_find_a_header_under_full_rows(read):
    assert read("Shop,Brno\nYear,2024\ntext,label\na,b\n", ["text", "label"]).rows() == [("a", "b")]


def test_options_override_what_is_detected(read):
    assert read("a;b,c\nšťáva;ž,x\n".encode("iso8859-2"), encoding="iso-8859-2", separator=",").rows() == [
        ("šťáva;ž", "x")
    ]
    for wrong in ({"encoding": "klingon"}, {"separator": ";;"}):
        with pytest.raises(UsageError):
            ReadOptions(**wrong)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n  \n", "is empty"),
        ('a,b\n"1\n2",x\n3,y,z\n4,w\n', "line 4: 3 cells where the header has 2"),
        ("a,b\n1,x\n2\n3,y\n", "line 3: 1 cell where the header has 2"),
        ("a,b\n1,x,y,z,u,v\n", "line 2: 6 cells where the header has 2"),
        ('a,b\n1,x\n2,"cut in the midd', "line 3: a quote opens a cell"),
        ('a,b\n1,"open\n2,"x"\n', "line 2: a quote opens a cell"),
        ("a,a\n1,2\n", "2 columns called 'a'"),
        (gzip.compress(CLEAN.encode())[:-12], "cut or damaged gzip"),
        ((CLEAN + "8,čaj,x\n" * 30).encode() + b"8,caf\xe9,x\n", "not all utf-8: there is a bad byte in .*caf"),
        (CLEAN.encode("utf-16-le"), "not text"),
        (b"%PDF-1.7\n", "a PDF file"),
        (b"<html><table>", "web page"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, ["a"])


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(byte_stream, "BLOCK_BYTES", 256)
    monkeypatch.setattr(delimited, "PIECE_BYTES", 64)


def test_windows_1250_that_first_shows_late_is_read_and_named(read, small_blocks, caplog):
    caplog.set_level(logging.INFO)
    table = read(("a,b\n" + "plain,x\n" * 200 + "Příliš žluťoučký kůň,y\n").encode("cp1250"))
    assert (table.height, table["a"][-1]) == (201, "Příliš žluťoučký kůň")
    assert "windows-1250" in caplog.text


def test_a_quoted_cell_may_end_anywhere_in_a_block(read, small_blocks, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 1000)
    for length in range(560, 816, 5):
        table = read('a,b\n"x\n' + "y" * length + '",' + "z" * 20 + "\n" + "1,2\n" * 1000)
        assert (table.height, len(table["a"][0])) == (1001, length + 2)


def test_line_numbers_hold_across_blocks(read, small_blocks):
    with pytest.raises(InputError, match="line 303:"):
        read("title\r\na,b\r\n" + '"ř\r\ny",z\r\n' * 150 + "1,2,3\r\n", ["a"])


def test_a_late_value_in_an_unnamed_column_is_not_dropped(read, small_blocks):
    with pytest.raises(InputError, match="column 3 holds a value"):
        read("a,b,\n" + "1,2,\n" * 200 + "1,2,note\n")


def test_limits_are_refused(read, small_blocks, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_CHECKED_FROM", 0)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 10)
    with pytest.raises(InputError, match="unpacks to over"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * 10_000))
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 1000)
    with pytest.raises(InputError, match="line 2: a row runs past the limit"):
        read('a,b\n1,"open\n' + "1,2\n" * 1000)


def test_a_long_cell_is_read_up_to_the_limit(read):
    assert len(read(f'a,b\n1,"{"x" * 5_000_000}"\n')["b"][0]) == 5_000_000
    with pytest.raises(InputError, match="column 'b' is over 10 MB"):
        read(f"a,b\n1,{'x' * (limits.MAX_CELL_BYTES + 1)}\n")


def test_snli_quotes_are_text(read):
    table = read('gold_label\tsentence1_binary_parse\tsentence1\tlabel2\nneutral\t( " )\t"Stop"\t\n-\t"\t"Go\t\n')
    assert table["sentence1"].to_list() == ['"Stop"', '"Go']


cells = st.text(st.sampled_from('ab ř,;"\n\r😀'), max_size=6)


@given(
    st.lists(st.tuples(cells, cells), max_size=25),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(24, 120),
)
def test_blocks_may_end_anywhere(tmp_path_factory, rows, separator, quoting, block):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("id", "a", "b"), *rows])
    path = tmp_path_factory.mktemp("blocks") / "table.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(byte_stream, "BLOCK_BYTES", block)
        patch.setattr(delimited, "SMALL_BYTES", 0)
        patch.setattr(delimited, "PIECE_BYTES", 16)
        batches = stream_table(path, ReadOptions(separator=separator), expect=["id"], batch_rows=4)
        read = [row for batch in batches for row in batch.rows()]
    assert read == [tuple(cell or None for cell in row) for row in rows]


@given(st.lists(st.text(st.sampled_from('a,,"\n\r '), max_size=7), max_size=6), st.sampled_from(["a,b", "a"]))
def test_polars_and_the_csv_module_agree_on_any_bytes(tmp_path_factory, lines, header):
    path = tmp_path_factory.mktemp("agree") / "table.csv"
    path.write_bytes("\n".join([header, *lines, ""]).encode())

    def outcome(small_bytes):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "SMALL_BYTES", small_bytes)
            try:
                return read_table(path).rows()
            except InputError as error:
                return str(error)

    assert outcome(0) == outcome(1 << 20)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Český jazyk 4, 1. díl\nNástěnný kalendář Šumava\nZaklínač I: Poslední přání", "cp1250"),
        ("Šikmý kostel\nPracovní sešit, Jiří Žáček", "iso8859-2"),
        ("Ľudové rozprávky\nPäť týždňov v balóne", "cp1250"),
        ("La città è più bella\nCrème brûlée à volonté", "cp1252"),
    ],
)
def test_the_encoding_of_a_short_file_is_told(read, text, encoding):
    assert read(f"title\n{text}\n".encode(encoding), ["title"])["title"].to_list() == text.splitlines()
