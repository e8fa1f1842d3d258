import contextlib
import datetime
import gzip
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridic.errors import UsageError
from tridic.tables import open_writer, read_table, stream_table, write_table

SUFFIXES = ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"]
RESULTS = pl.DataFrame(
    {
        "label": pl.Series(["ano", None], dtype=pl.Enum(["ano"])),
        "confidence": pl.Series([0.9731, float("nan")], dtype=pl.Float32),
        "review": [False, True],
    }
)

awkward = st.sampled_from(
    ["007", "NA", "null", "=1+1", "1e5", "_x0041_", "_x0041_x0042_", "<b>&", "2024-01-02 00:00:00"]
)
cells = st.none() | awkward | st.text(st.sampled_from('ař ,;|"\n\r\\\x01\u00a0\u2028😀'), min_size=1, max_size=8)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=12), one_column=st.booleans())
def test_a_written_table_reads_back_the_same(tmp_path_factory, suffix, rows, one_column):
    table = pl.DataFrame([*rows, ("last", None)], {"text": pl.String, "poznámka, 2": pl.String}, orient="row")
    table = table.select("text") if one_column else table
    path = tmp_path_factory.mktemp("round") / f"table.{suffix}"
    with open_writer(path) as writer:
        for batch in table.iter_slices(5):
            writer.write(batch)
    assert read_table(path, expect=table.columns).to_dict(as_series=False) == table.to_dict(as_series=False)


def test_results_keep_their_types_where_the_format_has_them(tmp_path):
    for suffix in ("csv.gz", "jsonl", "parquet"):
        write_table(RESULTS, tmp_path / f"out.{suffix}")
    assert (
        gzip.decompress((tmp_path / "out.csv.gz").read_bytes())
        == b"label,confidence,review\nano,0.9731,false\n,,true\n"
    )
    assert (tmp_path / "out.jsonl").read_text().splitlines() == [
        '{"label":"ano","confidence":0.9731,"review":false}',
        '{"label":null,"confidence":null,"review":true}',
    ]
    assert pl.read_parquet(tmp_path / "out.parquet").dtypes == [pl.String, pl.Float32, pl.Boolean]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_parquet_column_can_be_passed_on(tmp_path, suffix):
    day = datetime.date(2024, 1, 2)
    table = pl.DataFrame({"^n$": [2**62], "day": [day], "*": [["a", "b"]], "s": [{"x": 1}], "b": [b"x"], "no": [None]})
    table.write_parquet(tmp_path / "in[1].parquet")
    write_table(next(stream_table(tmp_path / "in[1].parquet", keep_types=True)), tmp_path / f"out.{suffix}")
    assert read_table(tmp_path / f"out.{suffix}").rows() == [(str(2**62), "2024-01-02", "a; b", '{"x":1}', "x", None)]
    if suffix == "parquet":
        assert pl.read_parquet(tmp_path / "out.parquet").equals(table)


def test_a_dash_is_csv_on_standard_output(capfd):
    write_table(pl.DataFrame({"a": ["kůň"], "b": [1]}), "-")
    assert capfd.readouterr().out == "a,b\nkůň,1\n"
    with contextlib.redirect_stdout(io.StringIO()) as notebook:
        write_table(pl.DataFrame({"a": ["kůň"]}), "-")
    assert notebook.getvalue() == "a\nkůň\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupted_run_leaves_the_earlier_file(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), open_writer(path) as writer:
        writer.write(RESULTS)
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["out.xls", "out.docx", "out.parquet.gz"])
def test_an_unknown_format_is_refused_before_any_work(tmp_path, name):
    with pytest.raises(UsageError, match=r"end it in \.csv"), open_writer(tmp_path / name):
        pytest.fail("the writer opened")
