import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridic.errors import InputError
from tridic.tables import read_table


def read(path, content):
    path.write_bytes(content.encode())
    return read_table(path)


@pytest.mark.parametrize("name", ["talk.conll", "talk.txt"])
def test_conll_words_join_into_utterances_and_dialogues(tmp_path, name):
    content = "hi\tGREET\tEN\nJim\tGREET\tEN\n\t;\t\n;\nno\tFEEDBACK\tEN\nMonday\tSUGGEST\tEN\n\nor\tSUGGEST\tEN"
    assert read(tmp_path / name, content).rows() == [
        ("talk-1", "hi Jim", "GREET", "EN"),
        ("talk-2", "no", "FEEDBACK", "EN"),
        ("talk-2", "Monday", "SUGGEST", "EN"),
        ("talk-2", "or", "SUGGEST", "EN"),
    ]


def test_utterance_lines_have_no_header_and_may_hold_semicolons(tmp_path):
    table = read(tmp_path / "a.txt", 'well; "yes";FEEDBACK;en\r\nfine;FEEDBACK;en\r\n;\r\nhi;GREET;en\r\n')
    assert table.columns == ["dialogue", "text", "act", "lang"]
    assert table.select("dialogue", "text").rows() == [("a-1", 'well; "yes"'), ("a-1", "fine"), ("a-2", "hi")]


@pytest.mark.parametrize("header", ["text;act;lang", "TEXT;ACT;ID"])
def test_a_table_with_a_header_is_not_taken_for_verbmobil(tmp_path, header):
    assert read(tmp_path / "a.csv", f"{header}\nhi;GREET;en\n").columns == header.split(";")


def test_a_broken_line_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2: a Verbmobil line must be"):
        read(tmp_path / "a.conll", "hi\tGREET\tEN\nJim GREET\n")


words = st.lists(st.text(st.sampled_from("ař;\"'<>,"), min_size=1, max_size=4), min_size=1, max_size=4)
utterances = st.lists(st.tuples(words, st.sampled_from(["GREET", "POLITENESS_FORMULA"])), min_size=1, max_size=4)


@given(st.lists(utterances, min_size=1, max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 2))
def test_any_conll_corpus_reads_back(tmp_path_factory, dialogues, line_end, marks):
    content = "".join(
        "\n".join("".join(f"{word}\t{act}\tEN\n" for word in words) for words, act in dialogue) + ";\n" * marks
        for dialogue in dialogues
    )
    table = read(tmp_path_factory.mktemp("conll") / "a.conll", content.replace("\n", line_end))
    assert table.rows() == [
        (f"a-{number}", " ".join(words), act, "EN")
        for number, dialogue in enumerate(dialogues, 1)
        for words, act in dialogue
    ]
