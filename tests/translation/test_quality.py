import polars as pl
import pytest
import sacrebleu

from tridic.translation.numbers import numbers_differ
from tridic.translation.scores import ReferenceScores

CZECH = {
    "Adults cross a street.": "Dospělí jdou přes ulici.",
    "Adults cross the street.": "Dospělí jdou přes ulici.",
    "People walk.": "Lidé jdou.",
    "Lost words.": "",
    "Other lost words.": "",
    "Sesame Street": "Sesame Street",
    "A dog.": "Pes pes pes pes pes pes pes pes pes pes.",
    "Hello <b>{name}</b>.": "Ahoj <b>{jméno}.",
    "Bike 569 leads.": "Kolo 596 vede.",
}


def test_spoilt_rows_are_marked_and_kept(run, server):
    server.rewrite = CZECH.get
    rows = [
        ("Adults cross a street.", "People walk.", "yes", "label_conflict"),
        ("Adults cross the street.", "People walk.", "no", "duplicate label_conflict"),
        ("Adults cross a street.", "Adults cross the street.", "yes", "same_sides"),
        ("People walk.", "Adults cross a street.", "yes", None),
        ("People walk.", "Adults cross the street.", None, "duplicate"),
        ("People walk.", "People walk.", "yes", None),  # Equal sides, a duplicate and a conflict already in English.
        ("People walk.", "People walk.", "no", None),
        ("Lost words.", "Other lost words.", "no", "empty"),
        ("Other lost words.", "Lost words.", "yes", "empty"),
        ("Sesame Street", "People walk.", "no", "unchanged"),
        ("A dog.", "Bike 569 leads.", "no", "length numbers"),
        ("Hello <b>{name}</b>.", "People walk.", "no", "lost"),
        (None, "-", "no", None),
    ]
    table = pl.DataFrame(rows, ["a", "b", "Gold_Label", "expected"], orient="row")
    result = run(table, column=["a", "b"])
    assert result.table["translation_flags_cs"].to_list() == table["expected"].to_list()
    assert result.summary.rows_flagged == 9
    assert result.summary.flags == {
        "empty": 2,
        "unchanged": 1,
        "length": 1,
        "numbers": 1,
        "lost": 1,
        "same_sides": 1,
        "duplicate": 2,
        "label_conflict": 2,
    }


def test_chinese_is_not_too_short(run, server):
    server.rewrite = lambda text: "一个戴橙色帽子的男人正在盯着某物看。"
    assert run(["A man in an orange hat is staring at something or other."], target="zh").summary.rows_flagged == 0


@pytest.mark.parametrize(
    "english, czech, differ",
    [
        ("It costs 1,000.5", "Stojí 1\u00a0000,5", False),
        ("It costs 12000", "Stojí 12 000", False),
        ("On 03/15/2020", "Dne 15. 3. 2020", False),
        ("2 dogs", "Dva psi", False),
        ("five dogs", "5 psů", False),
        ("2 dogs", "Tři psi", True),
        ("3 dogs", "Psi", True),
        ("Dogs", "40 psů", True),
        ("1,000 dogs", "100 psů", True),
        ("It grew 1.5 times", "Vzrostl 5,1krát", True),
    ],
)
def test_numbers(english, czech, differ):
    assert numbers_differ(english, czech, "en", "cs") == differ


def test_scores_in_batches_equal_sacrebleus():
    ours = ["Malý pes běží po trávě.", "Dva muži stojí u velkého domu.", None, "Nic"]
    theirs = ["Malý pes běží po louce.", "Dva muži stojí u domu.", "Žena zpívá.", None]
    scores = ReferenceScores("cs")
    for part in slice(1), slice(1, 4):
        scores.add(pl.Series(ours[part]), pl.Series(theirs[part]))
    assert scores.result() == {
        "rows": 3,
        "chrf": pytest.approx(sacrebleu.corpus_chrf([*ours[:2], ""], [theirs[:3]]).score),
        "bleu": pytest.approx(sacrebleu.corpus_bleu([*ours[:2], ""], [theirs[:3]]).score),
    }


def test_the_summary_scores_each_column_against_its_reference(run):
    data = {"a": ["A dog runs very fast"], "b": ["Cats"], "x": ["a DOG RUNS VERY FAST"], "y": ["žížý"]}
    summary = str(run(data, column=["a", "b"], reference=["x", "y"]).summary)
    assert "a_cs: chrF 100.0, BLEU 100.0" in summary
    assert "b_cs: chrF 0.0, BLEU 0.0" in summary
