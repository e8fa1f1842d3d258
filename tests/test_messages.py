import pickle

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tridic.errors import InputError
from tridic.messages import Message, collect_notices, notify, warn
from tridic.text.accents import fold, fold_column


@pytest.mark.parametrize(("count", "words"), [(1, "1 row"), (0, "0 rows"), (1200, "1,200 rows")])
def test_a_count_takes_its_noun(count, words):
    assert str(Message("rows", "{n:row|rows}", n=count)) == words


def test_lists_are_cut_and_messages_nest():
    inner = Message("names", "{names}", names=list("abcdefg"))
    assert str(Message("outer", "<{inner}>", inner=inner)) == "<a, b, c, d, e and 2 more>"
    assert str(Message("names", "{names:all}", names=list("abcdef"))) == "a, b, c, d, e, f"


def test_braces_in_a_value_stay_text():
    assert str(InputError("bad", "no {name}", name="{0.__class__} %s")) == "no {0.__class__} %s"


def test_an_error_crosses_to_another_process_whole():
    error = pickle.loads(pickle.dumps(InputError("bad", "no {name}", name="x")))
    assert (error.message.code, error.message.values, str(error)) == ("bad", {"name": "x"}, "no x")


def test_notices_are_logged_unless_collected(caplog):
    with collect_notices() as notices:
        notify("quiet", "{n} quiet", n=1)
    warn("loud", "100% of {n}", n=2)
    assert [notice.code for notice in notices] == ["quiet"]
    assert caplog.messages == ["100% of 2"]


@settings(derandomize=True, deadline=None)
@given(st.text("Łódź Straße ŘůĐøΣς_-,.™½İ9\u00a0"))
def test_one_text_folds_as_a_column_does(text):
    assert fold(text) == fold_column(pl.Series([text])).item()
