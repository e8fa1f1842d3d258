import pytest

from tridic.books.starter import load_starter
from tridic.errors import InputError
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.known import read_known


def labels(**cells):
    memory = read_known([[{"title": "Kniha", **cells}]], Pipeline(load_starter()))
    return memory.examples().select("textbook", "subject", "level").row(0)


def test_labels_are_read_as_people_type_them():
    expected = ("ano", "Matematika a geometrie", "1. stupeň ZŠ")
    assert labels(textbook=" ANO ", subject="matematika", level="1.stupen") == expected
    assert labels(Učebnice="yes", Předmět="MATEMATIKA A GEOMETRIE", Úroveň="1. stupeň ZŠ") == expected
    assert labels(textbook=None, subject="Ostatní", level="-") == ("ano", "Ostatní", None)


def test_a_subject_alone_makes_a_textbook():
    assert labels(subject="Chemie") == ("ano", "Chemie", None)


def test_a_book_turned_to_no_textbook_loses_its_subject_and_level():
    assert labels(textbook_predicted="ne", subject_predicted="Chemie", level_predicted="Autoškola") == (
        "ne",
        None,
        None,
    )


def test_a_catalogues_own_subject_column_is_no_label():
    assert labels(Subject="Czech fiction", textbook_predicted="ne") == ("ne", None, None)


def test_filled_in_labels_win_over_predictions_and_later_predictions_over_earlier(caplog):
    assert labels(textbook="ne", textbook_predicted="ano")[0] == "ne"
    assert "differ from the corrected" in caplog.text
    assert labels(textbook=None, textbook_predicted="ano", textbook_predicted_new="ne")[0] == "ne"


@pytest.mark.parametrize(
    ("cells", "advice"),
    [({"textbook": "asi"}, "use one of: ano, ne"), ({"textbook": "ano", "subject": "Chemei"}, "did you mean 'Chemie'")],
)
def test_a_mistyped_label_is_named_with_its_row(cells, advice):
    with pytest.raises(InputError, match=f"data row 1: .*{advice}"):
        labels(**cells)
