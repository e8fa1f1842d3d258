import pytest

from tridic.dialogue.ocr.mending import mend_words
from tridic.dialogue.ocr.voting import vote
from tridic.dialogue.page import Line, Word


def words(text, confidence=0.7, also=None, **more):
    """`also` gives each letter that the engine doubted another that it found nearly as likely."""

    def choices(word):
        return tuple(((letter, 0.0), *([(also[letter], 2.0)] if letter in (also or {}) else [])) for letter in word)

    return [Word(word, 0, 0, confidence, choices=(choices(word),), **more) for word in text.split()]


def mended(read, language="eng"):
    line = Line(read, 0, 0, 0, 0)
    mend_words([line], language)
    return line


@pytest.mark.parametrize(
    ("read", "also", "language", "right"),
    [
        ("Yeu are vight,", {"v": "r", "e": "o"}, "eng", "You are right,"),
        ("vight ill modem", {}, "eng", "vight ill modem"),
        ("sele", {}, "ces", "sele"),
        ("dobrê misto", {"i": "í", "ê": "é"}, "ces", "dobré místo"),
        ("um BarBar B12 Vight", {"B": "C", "a": "o", "1": "e"}, "eng", "um BarBar B12 Vight"),
        ("Zuhm> <laugh> «yes»", {}, "eng", "<uhm> <laugh> «yes»"),
        ("vight", {"v": "r"}, "eng+afr", "vight"),
        ("uh. so. no", {".": ","}, "eng", "uh, so. no"),
    ],
)
def test_a_word_changes_only_by_the_engines_own_choices(read, also, language, right):
    assert mended(words(read, also=also), language).text == right


def test_a_real_word_gives_way_only_to_a_confusion_that_the_page_is_full_of():
    assert mended(words("de", also={"e": "o"})).text == "de"
    line = mended(words("yeu knew abeut merning de", also={"e": "o"}))
    assert [(word.read_as, word.text) for word in line.words][-2:] == [("merning", "morning"), ("de", "do")]


def test_an_apostrophe_is_put_in_only_where_the_page_shows_one():
    assert mended(words("ill thats")).text == "ill thats"
    assert mended(words("ill thats", has_unread_mark=True)).text == "i'll that's"


def test_a_bar_is_a_capital_i_where_that_makes_a_word():
    assert mended(words("Well, | think l'm late. lt is", 0.96)).text == "Well, I think I'm late. It is"


def test_each_stretch_is_voted_on_apart():
    readings = [words("i'll press tt now", 0.8), words("ill press it now", 0.8), words("i'll press it n ow", 0.7), []]
    assert [(word.text, len(word.choices)) for word in vote(readings)] == [
        ("i'll", 3),
        ("press", 3),
        ("it", 3),
        ("now", 2),
    ]
