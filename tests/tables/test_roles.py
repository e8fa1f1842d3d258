import polars as pl
import pytest

from tridic.errors import InputError, UsageError
from tridic.examples import read_examples
from tridic.tables.roles import Roles, guess_text_columns


def test_text_is_told_from_identifiers():
    table = pl.DataFrame(
        {
            "ISBN": ["978-80-7238-001-X", "9788072380022"],
            "pairID": ["abc", "def"],
            "Název": ["Matematika 6", "Čítanka"],
            "odkaz": ["https://example.org/a", "https://example.org/b"],
            "cena": ["129,00 Kč", "99 Kč"],
            "sklad": ["AB-1001", "AB-1002"],
            "autor": ["Novák", "Malá"],
            "prázdný": pl.Series([None, None], dtype=pl.String),
        }
    )
    assert guess_text_columns(table) == ("Název", "autor")


def test_aliases_and_optional_columns():
    roles = Roles(text=("title", "blurb"), optional=("blurb",), aliases={"title": ("Název",)})
    assert roles.select(pl.DataFrame({" NÁZEV ": [1984]})).to_dicts() == [{"title": "1984", "blurb": None}]
    with pytest.raises(InputError, match="no column 'title'"):
        roles.select(pl.DataFrame({"blurb": ["x"]}))
    with pytest.raises(InputError, match="no column 'Popis'"):
        roles.select(pl.DataFrame({"title": ["x"]}), {"blurb": "Popis"})


def test_inference_corpora_merge():
    snli = pl.DataFrame({"gold_label": ["neutral", "neutral", "-"], "sentence1": list("abc"), "sentence2": list("def")})
    sick = pl.DataFrame({"sentence_A": ["g"], "sentence_B": ["h"], "entailment_judgment": ["NEUTRAL"]})
    examples = read_examples([snli, sick], "label")
    assert examples.table.rows() == [("a", "d"), ("b", "e"), ("c", "f"), ("g", "h")]
    assert examples.labels["label"].to_list() == ["neutral", "neutral", None, "neutral"]


def test_translated_pairs_must_be_chosen_and_stack_as_one_group():
    table = pl.DataFrame({"premise": ["a", "b"], "hypothesis": ["c", "d"], "label": ["x", "y"]})
    table = table.with_columns(premise_cs=pl.col("premise") + "cs", hypothesis_cs=pl.col("hypothesis") + "cs")
    with pytest.raises(UsageError, match="--pair premise_cs hypothesis_cs"):
        read_examples(table, "label")
    both = read_examples(table, "label", Roles.of(pair=[("premise", "hypothesis"), ("premise_cs", "hypothesis_cs")]))
    assert both.table["premise"].to_list() == ["a", "b", "acs", "bcs"]
    assert both.groups.tolist() == [0, 1, 0, 1]


def test_a_czech_pair_is_never_found_in_english_columns():
    english = pl.DataFrame({"premise": ["a"], "hypothesis": ["c"], "label": ["x"]})
    with pytest.raises(InputError, match="no column 'premise_cs'"):
        read_examples(english, "label", Roles.of(pair=("premise_cs", "hypothesis_cs")))
