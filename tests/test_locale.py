import pytest

from tridic.errors import InputError
from tridic.locale import catalogue, choose_language, system_language
from tridic.messages import Message, speaking


@pytest.mark.parametrize(
    ("wanted", "language"),
    [
        ("cs", "cs"),
        ("cs_CZ.UTF-8", "cs"),
        ("sk-SK,sk;q=0.9,CS;q=0.8,en;q=0.7", "cs"),
        ("cs;q=0.5, en-GB", "en"),
        ("en-US,cs", "en"),
        ("de, cs;q=0", "en"),
        ("sk:cs:en", "cs"),
        ("../cs;q=x,,*", "en"),
        ("", "en"),
    ],
)
def test_the_best_known_language_is_chosen(wanted, language):
    assert choose_language(wanted) == language


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({"LANG": "cs_CZ.UTF-8"}, "cs"),
        ({"LANG": "C.UTF-8"}, "en"),
        ({"LANG": "cs_CZ.UTF-8", "LC_MESSAGES": "en_GB.UTF-8"}, "en"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "cs"}, "cs"),
        ({"LANG": "cs_CZ.UTF-8", "LANGUAGE": "cs", "LC_ALL": "C"}, "en"),
    ],
)
def test_the_system_language_follows_gettext(monkeypatch, variables, language):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert system_language() == language


def test_czech_numbers_and_plurals():
    message = Message("test", "{n:řádek|řádky|řádků}, {share:.1%}, {typed}", n=0, share=0.955, typed=0.5)
    said = []
    for count in (1, 4, 1200):
        message.values["n"] = count
        said.append(message.words(catalogue("cs")).replace("\xa0", " "))
    assert said == ["1 řádek, 95,5 %, 0.5", "4 řádky, 95,5 %, 0.5", "1 200 řádků, 95,5 %, 0.5"]


def test_str_follows_the_language_spoken():
    error = InputError("test", "{names}", names=list("abcdefg"))
    with speaking(catalogue("cs")):
        assert str(error).endswith(" a 2 další")
        assert error.message.words().endswith(" and 2 more")
    assert str(error).endswith(" and 2 more")
