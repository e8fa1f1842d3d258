"""`predict_one` gives what `predict` adds to a row, to the last digit, for every kind of model."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import tridic
from tridic.books.starter import load_starter
from tridic.errors import InputError, UsageError

WORDS = ["kůň", "Být", "byt", "ŽLUTÝ", "matematika", "dějepis", "6.", "ročník", "a", "the", ",", "?"]
WORDS += ["½", "ﷺ", "数学", "😀", "ΟΔΟΣ", "İ", "\u0301", "\u00ad"]
AWKWARD = [None, "", " \t", "\u200b", "\u0301", "a\0b", "\ud83d cut", "ᚠᚢᚦ ⠓⠊", "x" * 300, "slovo " * 40_000, 1984, 2.0]


def sentence(chance, topic=None):
    words = [*chance.choices(WORDS, k=chance.randrange(6)), f"tema{chance.randrange(6) if topic is None else topic}x"]
    return " ".join(word + chance.choice(["", "", "u"]) for word in words)


@cache
def training_rows():
    chance = random.Random(0)
    return [
        {
            "a": sentence(chance, topic),
            "b": sentence(chance),
            "turn": str(row // 10),
            "label": f"class {topic}",
            "outer": f"part {topic % 2}",
            "number": topic,
            "path": f"{topic % 2} > {topic}",
            "some": f"tag {topic}; tag {chance.randrange(30)}" if topic % 2 else ";",
            "tags": [f"tag {topic}", f"tag {chance.choice([topic, topic + 1])}"],
        }
        for row in range(240)
        for topic in [row % 6]
    ]


QUICK = {
    "one text": {"label": "label", "text": "a"},
    "fields": {"label": "label", "text": "a", "names": "b"},
    "pair": {"label": "label", "pair": ("a", "b")},
    "numbers": {"label": "number", "text": "a"},
    "tree": {"label": "path", "text": "a"},
    "tags": {"label": "outer", "tags": "tags", "text": "a"},
    "nested": {"label": ["outer", "label"], "text": "a"},
    "optional tags": {"tags": "some", "text": "a"},
    "sparse": {"label": "path", "text": "a", "settings": {"sparse": True}},
    "sparse tags": {"tags": "tags", "text": "a", "settings": {"sparse": True}},
    "accents": {"label": "label", "text": "a", "settings": {"keep_accents": True, "gram_weight": 0}},
    "patterns": {"label": "label", "text": ["a", "b"], "settings": {"patterns": {"a": r"\bbyt\b|ς$", "b": r"x\n\d"}}},
    "bayes": {"label": "label", "text": ["a", "b"], "model": "bayes"},
}
OTHERS = {
    "some fields": {"label": "label", "text": ["a", "b"], "model": "bayes", "settings": {"fields": "b"}},
    "dialogue": {"label": "label", "text": "a", "dialogue": "turn"},
    "two sparse labels": {"label": "outer", "tags": "tags", "text": "a", "settings": {"sparse": True}},
}


@cache
def trained(kind):
    return tridic.train(training_rows(), **(QUICK | OTHERS)[kind])


def added(classifier, rows, **options):
    table = classifier.predict(rows, **options)
    return table.drop(rows[0] if isinstance(rows[0], dict) else table.columns[0]).to_dicts()


def assert_same(answers, expected):
    assert [repr(answer) for answer in answers] == [repr(answer) for answer in expected]  # Types and order, too.


@pytest.mark.parametrize("kind", QUICK | OTHERS)
def test_answers_are_those_of_the_table(kind):
    chance = random.Random(1)
    cells = [*AWKWARD, *(sentence(chance) for _ in range(150 if kind in QUICK else 10))]
    rows = [{"A": cell, "b": chance.choice(cells), "turn": str(row)} for row, cell in enumerate(cells)]
    rows += [{"A": cell, "b": cell, "turn": f"same {row}"} for row, cell in enumerate(AWKWARD)]
    assert_same(map(trained(kind).predict_one, rows), added(trained(kind), rows))


@pytest.mark.parametrize("kind", QUICK)
def test_usual_rows_make_no_table(kind, monkeypatch):
    classifier = pickle.loads(pickle.dumps(trained(kind)))
    monkeypatch.setattr(classifier, "prediction_columns", None)
    assert all(classifier.predict_one({"a": "tema1x kůň", "b": "byt", "other": 1}).values())


def test_a_text_is_a_row_and_never_a_path():
    classifier, texts = trained("one text"), [*AWKWARD, __file__, "tema2x", float("nan")]
    assert_same(map(classifier.predict_one, texts), added(classifier, texts))
    assert classifier.predict_one(pd.Series({"a": "tema2x"}))["label_predicted"] == "class 2"
    assert pickle.loads(pickle.dumps(classifier)).predict_one("tema2x") == classifier.predict_one("tema2x")


@pytest.mark.parametrize("kind", ["one text", "tags", "tree"])
@pytest.mark.parametrize("options", [{"top": 3}, {"explain": True}, {"precision": 0.9}])
def test_options_add_what_they_add_to_a_table(kind, options):
    texts = ["tema1x byt", "", "qwe asd", "tema1x tema2x", "kůň"]
    assert_same([trained(kind).predict_one(text, **options) for text in texts], added(trained(kind), texts, **options))


@pytest.mark.parametrize(
    "headers",
    [
        ("title", "authors", "publisher", "description", "category"),
        ("Název (cs)", "Autor", "Podtitul", "Popis", "Anotace"),
        ("Titul", "textProperty1", "ISBN", "Kategorie", "categoryText2"),
    ],
)
def test_the_starter_reads_a_record_as_it_reads_a_table(headers):
    catalogue = tridic.read_table(Path(__file__).parents[1] / "examples" / "katalog.csv")
    cells = [cell for row in catalogue.head(30).rows() for cell in row] + 10 * [
        *("Karel Čapek", "Novák, Jan", "Matematika pro 6. ročník", "ČJ a matematika", "Autor;Jan Novák", "pro 2."),
        *("<p>Fyzika&nbsp;7</p>", "Barrister & Principal", "stupeň", " ", "\u200b", None),
    ]
    chance = random.Random(2)
    rows = [dict(zip(headers, chance.sample(cells, 5), strict=True)) for _ in range(60)]
    rows.append(dict(zip(headers, ["Karel Čapek", "Matematika pro 6. ročník", None, None, None], strict=True)))
    assert_same(map(load_starter().predict_one, rows), added(load_starter(), rows))


def test_the_starter_takes_a_bare_title(monkeypatch):
    monkeypatch.setattr(load_starter(), "prediction_columns", None)
    assert load_starter().predict_one("Matematika pro 6. ročník")["subject_predicted"] == "Matematika a geometrie"


def test_threads_do_not_mix_their_answers():
    classifier, texts = trained("one text"), [f"tema{row % 6}x byt" for row in range(20_000)]
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda first: [classifier.predict_one(text) for text in texts[first::4]], range(4))
        assert list(parts) == [added(classifier, texts[first::4]) for first in range(4)]


def test_a_wrong_call_is_explained():
    with pytest.raises(InputError, match="reads the columns a, b"):
        trained("fields").predict_one("one text for two columns")
    with pytest.raises(InputError, match="'b'"):
        trained("fields").predict_one({"a": "text"})
    with pytest.raises(UsageError, match="give many rows to predict"):
        trained("one text").predict_one(["one", "two"])
    with pytest.raises(UsageError, match="predict_one has no argument `k`"):
        trained("one text").predict_one("text", k=2)
