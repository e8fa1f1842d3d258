import datetime
import io
import json
import os
import subprocess
import sys
import threading

import pandas as pd
import polars as pl
import pytest

from tridic.errors import InputError, UsageError
from tridic.tables import (
    as_text,
    byte_stream,
    find_column,
    read_table,
    refuse_clash,
    require_column,
    shard_paths,
    stream_table,
    write_table,
)

TABLE = pl.DataFrame({"id": ["007", "7"], "text": ["kůň", None]})


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_any_format_comes_through_standard_input_and_pipes(tmp_path, monkeypatch, suffix):
    write_table(TABLE, tmp_path / f"table.{suffix}")
    data = (tmp_path / f"table.{suffix}").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_table("-").equals(TABLE)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    assert read_table(tmp_path / "pipe").equals(TABLE)


def test_frames_and_dicts_become_text():
    day = datetime.datetime(2024, 1, 2)
    rows = [
        {"isbn": 9788072354924.0, "mixed": 7, "flag": True, "day": day, "authors": ["A", "B"], "text": ""},
        {"isbn": float("nan"), "mixed": "007", "flag": None, "day": None, "authors": None, "text": "NA"},
    ]
    expected = [("9788072354924", "7", "true", "2024-01-02", "A; B", None), (None, "007", None, None, None, "NA")]
    assert read_table(rows).rows() == expected
    assert read_table(pd.DataFrame(rows)).rows() == expected
    typed = pd.DataFrame({0: pd.array([1, None], dtype="Int64"), 1: pd.Categorical(["a", None])})
    assert read_table(typed).to_dict(as_series=False) == {"0": ["1", None], "1": ["a", None]}
    with pytest.raises(UsageError, match="list of dicts"):
        read_table(["a text"])


@pytest.mark.parametrize(
    ("series", "text"),
    [
        (pl.Series([0.1], dtype=pl.Float32), "0.1"),
        (pl.Series(["a"], dtype=pl.Enum(["a"])), "a"),
        (pl.Series([datetime.datetime(2024, 1, 2, 3, 4, 5)]), "2024-01-02 03:04:05"),
        (pl.Series([datetime.time(12, 30)]), "12:30:00"),
        (pl.Series([{"a": [1]}]), '{"a":[1]}'),
        (pl.Series([b"abc"]), "abc"),
        (pl.Series([None]), None),
    ],
)
def test_as_text(series, text):
    assert as_text(series).dtype == pl.String
    assert as_text(series).to_list() == [text]


def test_batches_are_even_and_there_is_always_one(tmp_path):
    table = pl.DataFrame({"n": range(25)})
    write_table(table, tmp_path / "a.csv")
    assert [batch.height for batch in stream_table(tmp_path / "a.csv", batch_rows=10)] == [10, 10, 5]
    assert [batch.height for batch in stream_table(table, batch_rows=25)] == [25]
    for suffix in ("csv", "parquet", "xlsx"):
        write_table(TABLE.clear(), tmp_path / f"empty.{suffix}")
        assert [batch.shape for batch in stream_table(tmp_path / f"empty.{suffix}")] == [(0, 2)]


def test_shards_come_in_natural_order_with_columns_matched_by_name(tmp_path):
    (tmp_path / "part-10.csv").write_text(" TEXT ;Id\nc;3\n")
    (tmp_path / "part-2.csv").write_text("id,text\n1,a\n2,b\n")
    for other in ("README.txt", "_SUCCESS", ".part-1.csv", "~$part.xlsx"):
        (tmp_path / other).write_text("x")
    for source in (tmp_path, f"{tmp_path}/part-*.csv"):
        assert [os.path.basename(path) for path in shard_paths(source)] == ["part-2.csv", "part-10.csv"]
        assert next(stream_table(source)).rows() == [("1", "a"), ("2", "b"), ("3", "c")]

    (tmp_path / "part-11.csv").write_text("id,note\n4,d\n")
    assert read_table(tmp_path).row(-1) == ("4", None, "d")
    with pytest.raises(InputError, match=r"part-11\.csv lacks the column 'text'"):
        read_table(tmp_path, expect=["text"])
    with pytest.raises(InputError, match=r"part-11\.csv has a column 'note'"):
        list(stream_table(tmp_path))


def test_typed_shards_are_never_cast_with_loss(tmp_path):
    pl.DataFrame({"id": [1]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"id": ["2"]}).write_parquet(tmp_path / "2.parquet")
    assert next(stream_table(tmp_path, keep_types=True))["id"].to_list() == [1, 2]
    pl.DataFrame({"id": ["007"]}).write_parquet(tmp_path / "3.parquet")
    with pytest.raises(InputError, match="another type"):
        list(stream_table(tmp_path, keep_types=True))


def test_missing_and_cut_files_are_named(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        read_table(tmp_path)
    with pytest.raises(InputError, match=r"nothing\.csv: no such file"):
        read_table(tmp_path / "nothing.csv")
    for suffix in ("parquet", "xlsx"):
        path = tmp_path / f"cut.{suffix}"
        write_table(TABLE, path)
        path.write_bytes(path.read_bytes()[:-40])
        with pytest.raises(InputError, match="cut"):
            read_table(path)


RECORDS = [
    '{"id":12.50,"big":123456789012345678901,"mixed":7,"ok":true,"authors":["A","B"],"more":{"x":[1.0,null]}}',
    '{"id":1e3,"big":null,"mixed":"7","ok":null,"authors":[],"more":{"y":"ř"}}',
]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(RECORDS),
        "\ufeff" + "\r\n\r\n".join(RECORDS) + "\r\n",
        "[\n" + ",\n".join(RECORDS) + "\n]",
        "// export\n```json\n" + ",\n".join(RECORDS) + "\n```",
    ],
)
def test_json_values_are_read_as_spelt(tmp_path, content):
    (tmp_path / "a").write_bytes(content.encode())
    assert read_table(tmp_path / "a").rows() == [
        ("12.50", "123456789012345678901", "7", "true", "A; B", '{"x":[1.0,null]}'),
        ("1e3", None, "7", None, None, '{"y":"ř"}'),
    ]


@pytest.mark.parametrize(
    "content",
    [
        '{"count": 2, "books": [{"id": "007", "text": "kůň"}, {"id": 7}]}',
        '{"id": {"0": "007", "1": 7}, "text": {"0": "kůň", "1": null}}',
        '{"id": ["007", 7], "text": ["kůň", null]}',
    ],
)
def test_one_json_object_may_be_a_whole_table(tmp_path, content):
    (tmp_path / "a.json").write_bytes(content.encode())
    assert read_table(tmp_path / "a.json").equals(TABLE)


def test_json_passes_through_unchanged(tmp_path):
    (tmp_path / "a.jsonl").write_bytes("\n".join([*RECORDS, ""]).encode())
    write_table(pl.concat(stream_table(tmp_path / "a.jsonl", keep_types=True)), tmp_path / "b.jsonl")
    assert (tmp_path / "b.jsonl").read_bytes() == (tmp_path / "a.jsonl").read_bytes()


def test_json_keys_and_types_that_first_show_late_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(byte_stream, "BLOCK_BYTES", 64)
    records = [{"id": number, "n": number} for number in range(30)] + [{"id": "x", "n": 1, "late": 0.5}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = pl.concat(stream_table(tmp_path / "a.jsonl", keep_types=True, batch_rows=7))
    assert table.schema["n"] == pl.Int64
    write_table(table, tmp_path / "b.json")
    assert json.loads((tmp_path / "b.json").read_text()) == [{"late": None} | record for record in records]


def test_half_an_emoji_in_json_is_replaced(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text":"cut \\ud83d"}')
    assert read_table(tmp_path / "a.jsonl").item() == "cut \ufffd"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a":1}\n{"a":\n{"a":3}\n', "line 2: this record is not valid JSON"),
        ('{"a":1}\n"text"\n', "line 2: a row must be a JSON object"),
        ('[{"a":1},\n{"a":2}', "never closed"),
        ('{"a":' + "[" * 100_000, "nested too deeply"),
        ('{"a":' + "[" * 700 + "]" * 700 + "}", "nested too deeply"),
        ("[]", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused(tmp_path, content, message):
    (tmp_path / "a.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.jsonl")


def test_column_names_match_as_people_type_them():
    assert find_column(["id", " NA\u0301ZEV\u00a0knihy "], "název knihy") == " NA\u0301ZEV\u00a0knihy "
    assert find_column(["Title", "title"], "title") == "title"
    assert find_column(["subtitle"], "title") is None
    with pytest.raises(InputError, match=r"books\.csv has no column 'titel'; did you mean 'title'\?"):
        require_column(["isbn", "subtitle", "title"], "titel", "books.csv")
    refuse_clash(["text"], ["label_predicted"])
    with pytest.raises(InputError, match=r"'Label_Predicted'.*--suffix"):
        refuse_clash(["Label_Predicted"], ["label_predicted"])


def test_a_small_csv_needs_no_heavy_import(tmp_path):
    write_table(TABLE, tmp_path / "a.csv")
    script = (
        "import sys; from tridic.tables import *; write_table(read_table('a.csv'), 'b.csv');"
        "print({'pandas', 'pyarrow', 'sklearn', 'python_calamine', 'xlsxwriter'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"
