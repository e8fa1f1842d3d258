import unicodedata

import numpy as np
import polars as pl
import pytest
import transformers

from tridic.models.neural.encoders.reader import Reader
from tridic.tables.roles import Roles


@pytest.fixture(scope="module")
def tokenizer(tiny_encoder):
    return transformers.AutoTokenizer.from_pretrained(tiny_encoder)


@pytest.fixture
def reader(tokenizer):
    return Reader(tokenizer.backend_tokenizer.to_str(), tokenizer.pad_token_id, positions=128, max_tokens=16)


def inputs_of(reader, *cells):
    passages = reader.rows([pl.Series([cell], dtype=pl.String) for cell in cells])
    return passages.load(passages.plan(np.ones(1, np.bool_))[0]).inputs


@pytest.mark.parametrize("cells", [("ten pes",), ("ten pes", "je tam"), ("x " * 40, "y y"), ("x " * 40, "y " * 40)])
def test_tokens_are_those_of_the_encoders_own_tokenizer(reader, tokenizer, cells):
    expected, inputs = (
        tokenizer(*cells, truncation=True, max_length=15),
        inputs_of(Reader(**vars(reader) | {"max_tokens": 15}), *cells),
    )
    assert inputs["ids"][0].tolist() == expected["input_ids"]
    assert inputs["types"][0].tolist() == expected["token_type_ids"]


def test_a_typed_separator_is_text(reader, tokenizer):
    assert inputs_of(reader, "a [SEP] a")["ids"][0].tolist().count(tokenizer.sep_token_id) == 1


def test_spacing_and_composition_do_not_matter(reader):
    odd = unicodedata.normalize("NFD", " kůň\u00a0je\ntam")
    np.testing.assert_array_equal(inputs_of(reader, odd)["ids"], inputs_of(reader, "kůň je tam")["ids"])


def test_fields_in_capitals_and_recurring_speakers_are_noticed(reader):
    table = pl.DataFrame(
        {
            "title": ["ALGEBRA 1"] * 4,
            "note": ["Nová"] * 4,
            "talk": list("1122"),
            "who": ["Agent", "Eva", "agent", "Jan"],
        }
    )
    adapted = reader.adapted(table, Roles.of(["title", "note"], dialogue="talk", speaker="who"))
    assert (adapted.lowered, adapted.speakers) == (["title"], ["agent"])


@pytest.mark.parametrize("random", [None, np.random.default_rng(0)], ids=["scoring", "training"])
@pytest.mark.parametrize("on_gpu", [False, True])
def test_each_turn_is_scored_once_from_its_own_tokens_inside_its_dialogue(reader, tokenizer, random, on_gpu):
    letters = np.repeat(list("bcd"), [1, 40, 7])
    lengths = np.random.default_rng(1).integers(0, 14, len(letters))
    table = pl.DataFrame({"talk": letters, "text": [f"{a} " * n for a, n in zip(letters, lengths, strict=True)]})
    passages, scored = reader.passages(table, Roles.of("text", dialogue="talk")), []
    passages.on_gpu = on_gpu
    for entry in passages.plan(np.ones(len(letters), np.bool_), random):
        inputs, rows = passages.load(entry, random)
        for line, slots in enumerate(rows.reshape(len(entry), -1)):
            tokens = tokenizer.convert_ids_to_tokens(inputs["ids"][line].tolist())
            assert len(set(tokens) & set("bcd")) <= 1
            for row, start, end in zip(slots, inputs["starts"][line], inputs["ends"][line], strict=True):
                if row >= 0:
                    assert tokens[start:end] == [letters[row]] * lengths[row] + ["[SEP]"]
                    scored.append(row)
    assert sorted(scored) == list(range(len(letters)))
