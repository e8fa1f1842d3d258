import os
import subprocess
import sys
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridic.text.lemmas import lemmatize
from tridic.text.tokens import empty_rows, fingerprints, tokenize


def hashes(text, **options):
    return tokenize(pl.Series([text], dtype=pl.String), **options).hashes.tolist()


def pieces(text):
    tokens = tokenize(pl.Series([text]))
    return [tokens.text[start:end].tobytes().decode() for start, end in tokens.spans]


def test_words_signs_and_emoji_are_tokens():
    assert pieces("Kůň, 6. třída:)😀 数学") == ["Kůň", ",", "6", ".", "třída", ":", ")", "😀", "数", "学"]


@pytest.mark.parametrize(
    "variant",
    [
        "ŽLUTÝ KŮŇ",
        "zluty kun",
        "žlutý\u00a0kůň",
        "žlutý\u2009kůň",
        " žlutý \t\n kůň ",
        "žlu\u00adtý kůň",
        "ｚｌｕｔｙ kun",
    ],
)
def test_ways_of_typing_a_text_give_the_same_tokens(variant):
    assert hashes(variant) == hashes("žlutý kůň")


def test_accents_can_be_kept():
    assert hashes("být", keep_accents=True) != hashes("byt", keep_accents=True)
    assert hashes("být", keep_accents=True) == hashes(unicodedata.normalize("NFD", "BÝT"), keep_accents=True)


def test_hashes_are_those_of_model_format_1():
    assert hashes("kůň!") == [4468729934743372665, 36298479908883]


@given(st.text(st.characters(exclude_categories=["Cs", "Mn", "Mc"])))
def test_composed_and_decomposed_text_agree(text):
    assert hashes(unicodedata.normalize("NFD", text)) == hashes(unicodedata.normalize("NFC", text))


@given(st.lists(st.none() | st.text(), min_size=1))
def test_rows_do_not_touch_each_other(texts):
    tokens = tokenize(pl.Series(texts, dtype=pl.String))
    assert [row.tolist() for row in np.split(tokens.hashes, tokens.offsets[1:-1])] == [hashes(text) for text in texts]


@given(
    st.lists(st.none() | st.text(" \t\u00a0\u200b\u00ad\ufeffa?ř", max_size=3), min_size=1), st.sampled_from([1, 301])
)
def test_empty_rows_are_those_that_training_skips(texts, copies):
    table = pl.DataFrame({"a": texts * copies, "b": texts[::-1] * copies}, {"a": pl.String, "b": pl.String})
    assert (empty_rows(table, ["a", "b"]) == (fingerprints(table, ["a", "b"]) == 0)).all()
    assert fingerprints(table, ["a"])[0] == fingerprints(table.head(1), ["a"])[0]


def test_no_character_gives_more_tokens_than_there_is_room_for():
    column = pl.Series([chr(code) for code in range(0x3400)])
    assert (np.diff(tokenize(column).offsets) <= 2 * column.str.len_bytes().to_numpy()).all()


def test_fingerprints_tell_fields_apart():
    table = pl.DataFrame({"a": ["x y", "X  Y", "x", None, " "], "b": [None, "", "y", "x y", None]})
    prints = fingerprints(table, ["a", "b"]).tolist()
    assert prints[0] == prints[1]
    assert len(set(prints[1:])) == 4
    assert prints[4] == 0


def test_lemmas():
    assert lemmatize(pl.Series(["Učebnice pro školy", None]), "cs").to_list() == ["učebnice pro škola", None]


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="this is the run with bounds checks")
def test_kernels_stay_within_bounds(tmp_path, request):
    """numba checks no bounds unless told to, so the kernels' tests run once more, compiled with checks."""
    tests = [__file__, request.config.rootpath / "tests/models/test_fast.py"]
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], env=checked, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:]


def test_empty_rows_of_a_long_table_are_those_of_its_parts():
    cells = [None, "", " ", "\u200b", "\x7f", "!", "~", "~ ", " a", "ž", "\u00ad", "a"]
    table = pl.DataFrame({"a": cells}).join(pl.DataFrame({"b": cells}), how="cross")
    few = empty_rows(table, ["a", "b"])
    assert few.sum() == 6 * 6
    assert empty_rows(pl.concat([table] * 10), ["a", "b"]).tolist() == few.tolist() * 10
