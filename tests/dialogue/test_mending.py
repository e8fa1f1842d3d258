import pytest

from tridic.dialogue.ocr.mending import mend_words
from tridic.dialogue.ocr.voting import vote
from tridic.dialogue.page import Line, Word


def words(text, confidence):
    return [Word(word, 0, 0, confidence) for word in text.split()]


def mended(text, confidence, language="eng"):
    line = Line(words(text, confidence), 0, 0, 0, 0)
    mend_words([line], language)
    return line.text


@pytest.mark.parametrize(
    ("read", "language", "right"),
    [
        ("Thats vight, iwonder", "eng", "That's right, i wonder"),
        ("um uh BarBar B12 postcode", "eng", "um uh BarBar B12 postcode"),
        ("Zuhm> cut» <laugh> «yes»", "eng", "<uhm> <uh> <laugh> «yes»"),
        ("dobré misto", "ces", "dobré místo"),
        ("vight", "eng+afr", "vight"),
    ],
)
def test_doubtful_words(read, language, right):
    assert mended(read, 0.7, language) == right


def test_surely_read_words_stay_as_they_were_typed():
    assert mended("thats vight", 0.96) == "thats vight"


def test_a_bar_is_a_capital_i_where_that_makes_a_word():
    assert mended("Well, | think l'm late. lt is", 0.96) == "Well, I think I'm late. It is"


def test_each_stretch_is_voted_on_apart():
    readings = [words("i'll press tt now", 0.8), words("ill press it now", 0.8), words("i'll press it n ow", 0.7), []]
    assert [word.text for word in vote(readings)] == ["i'll", "press", "it", "now"]
