import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridic.translation.spelling import Alphabet

ALPHABET = Alphabet(lambda character: character in string.ascii_letters + string.digits + "á.,'>/:中文")


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        ("Mr. Dvořák met Dvořák in Plzeň.", "Mr. Dvorák met Dvorák in Plzen."),
        ("{price} for <b>one</b>.", "X1 for X2 one X3."),
        ("X1 has 50 m² 😀😀", "X1 has 50 X2 X3"),
        ("Reka, Řeka, Čech and Cěch", "Reka, X1, Cech and X2"),
        ("Łódź at https://a.cz/~b", "X1 at X2"),
        ("中鑫文", "中 X1 文"),
    ],
)
def test_stand_ins_are_sent_and_the_originals_come_back(line, sent):
    masked = ALPHABET.mask(line)
    assert masked.text == sent
    assert masked.restore(sent) == (line, False)


def test_other_type_is_read_as_plain_type():
    assert ALPHABET.mask("don’t ﬁnd…").text == "don't find..."


def test_a_name_may_be_declined_and_moved():
    assert ALPHABET.mask("😀 to Dvořák").restore("k Dvorákovi X1") == ("k Dvořákovi 😀", False)


@pytest.mark.parametrize(("line", "reply"), [("a 😀", "b"), ("Plzeň", "Pilsen"), ("a", "b\ufffd")])
def test_what_does_not_come_back_is_reported(line, reply):
    assert ALPHABET.mask(line).restore(reply) == (reply, True)


@given(st.lists(st.sampled_from([*"X1aá ř<>{}²😀\\.", "Dvoř", "Dvor", "<b>"]), max_size=12).map("".join))
def test_a_model_that_copies_gives_the_line_back(line):
    masked = ALPHABET.mask(line)
    assert masked.restore(masked.text) == (line, False)
