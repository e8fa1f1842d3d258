import pytest

from tridic.errors import InputError
from tridic.locale import catalogue, choose_language, system_language
from tridic.messages import Message, speaking


@pytest.mark.parametrize(
    ("wanted", "language"),
    [
        ("cs", "cs"),
        ("cs_CZ.UTF-8", "cs"),
        ("de-AT,de;q=0.9,CS;q=0.8,en;q=0.7", "cs"),
        ("cs;q=0.5, en-GB", "en"),
        ("en-US,cs", "en"),
        ("de, cs;q=0", "en"),
        ("de:cs:en", "cs"),
        ("sk-SK,en", "cs"),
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


def test_a_command_speaks_the_systems_language(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("LC_ALL", raising=False)
    monkeypatch.setenv("LANG", "cs_CZ.UTF-8")
    monkeypatch.setenv("LANGUAGE", "")
    (tmp_path / "a.csv").write_text("text,label\n" + "pes štěká,pes\nkočka mňouká,kočka\n,pes\n", "utf-8")
    trained = cli("train", tmp_path / "a.csv", "--label", "label", "--text", "text", "-o", tmp_path / "m.tridic")
    assert "1 řádek bez textu se vynechává." in trained.err
    failed = cli("train", tmp_path / "a.csv", "--label", "druh", "--text", "text", "-o", tmp_path / "m.tridic")
    assert failed.err.startswith("chyba: ")
    assert "nemá sloupec „druh“" in failed.err
