import itertools

import polars as pl
import pytest

import tridic
from tridic.labelling import open_session

WORDS = {
    "zvířata": "pes kočka kůň kráva vlk medvěd ovce",
    "finance": "banka úvěr daně mzda hypotéka peníze rozpočet",
    "sport": "fotbal hokej tenis zápas trenér turnaj gól",
}
ROWS = pl.DataFrame(
    [
        {"text": f"to je {first} a {second}", "topic": topic}
        for topic, words in WORDS.items()
        for first, second in itertools.permutations(words.split(), 2)
    ]
).sample(fraction=1, shuffle=True, seed=0)


def accuracy(model, rows=ROWS):
    return (model.predict(rows)["topic_predicted"] == rows["topic"]).mean()


def test_starts_from_a_file_of_classes_and_promises_nothing(cli, tmp_path):
    ROWS.select("text").write_csv(data := tmp_path / "data.csv")
    (classes := tmp_path / "classes.csv").write_text("Třída;Popis\nzvířata;\nfinance;\nsport;hry a závody\n", "cp1250")
    done = cli("train", data, "--label", "topic", "--classes", classes, "-o", tmp_path / "m.tridic")
    assert "cannot be measured" in done.out
    assert "%" not in done.out
    assert accuracy(tridic.load(tmp_path / "m.tridic")) > 0.95
    done = cli("predict", tmp_path / "m.tridic", data, "--precision", "0.5", "-o", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["topic_review"].all()
    assert "no precision can be promised" in done.err


@pytest.mark.parametrize("content", ["zvířata\nfinance\nsport\n", "class\nzvířata\n\nfinance\nsport\n Sport\n"])
def test_reads_a_plain_list(tmp_path, content):
    (tmp_path / "classes.txt").write_text(content, "utf-8")
    model = tridic.train(ROWS.select("text"), "topic", classes=tmp_path / "classes.txt")
    assert model.labels["topic"].classes == ("finance", "sport", "zvířata")


def test_descriptions_stand_in_for_codes_and_may_be_in_another_language():
    classes = {"K1": "animals", "K2": "money and banks", "K3": "sports"}
    model = tridic.train(ROWS.select("text"), "topic", classes=classes)
    assert accuracy(model, ROWS.with_columns(pl.col("topic").replace(list(WORDS), list(classes)))) > 0.95


def test_unlabelled_rows_teach_words_that_the_table_lacks():
    rows = ROWS.select(pl.col("text") + " " + pl.col("topic").replace(list(WORDS), ["qxa", "wyb", "zvc"]))
    model = tridic.train(rows, "topic", classes=list(WORDS))
    assert model.predict(["qxa", "wyb", "zvc"])["topic_predicted"].to_list() == list(WORDS)


def test_one_row_will_do():
    assert accuracy(tridic.train(ROWS.select("text")[:1], "topic", text="text", classes=list(WORDS))) > 0.8


def test_labelled_rows_join_in_and_alone_are_measured():
    """They also overrule the names: here a horse is sport."""
    horses = pl.DataFrame({"text": [f"kůň {word}" for word in ["běží", "skáče", "kluše", "cválá"]], "topic": "Sport"})
    rows = pl.concat([ROWS[:12], horses, ROWS[12:].select("text")], how="diagonal")
    model = tridic.train(rows, "topic", text="text", classes=list(WORDS))
    assert (model.labels["topic"].held_out_rows, model.training.rows, len(model.seen)) == (16, 16, 16)
    assert model.predict(["kůň kluše"])["topic_predicted"][0] == "sport"
    assert accuracy(model) > 0.9


def test_labels_at_random_measure_as_chance():
    labels = pl.Series("topic", [*ROWS["topic"][:60].shuffle(seed=1), *[None] * (ROWS.height - 60)])
    model = tridic.train(ROWS.with_columns(labels), "topic", text="text", classes=list(WORDS))
    assert model.labels["topic"].held_out_accuracy < 0.5


def test_dev_rows_measure_a_model_that_had_no_labels():
    model = tridic.train(ROWS[60:].select("text"), "topic", classes=list(WORDS), dev=ROWS[:60])
    assert (model.labels["topic"].held_out_rows, model.labels["topic"].held_out_accuracy) == (60, 1)
    assert model.predict(ROWS, precision=0.9)["topic_review"].mean() < 0.3


@pytest.mark.parametrize("roles", [{"dialogue": "call"}, {"group": "call"}, {"names": "call"}, {"model": "bayes"}])
def test_goes_with_other_roles_and_kinds(roles):
    rows = ROWS.with_columns(call=(pl.int_range(pl.len()) // 6).cast(pl.String))
    assert accuracy(tridic.train(rows.drop("topic"), "topic", text="text", classes=list(WORDS), **roles), rows) > 0.9


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"classes": ["sport"]}, "too-few-classes-listed"),
        ({"classes": ["1", "2"]}, "class-names-meaningless"),
        ({"classes": ["A", "B"]}, "class-names-meaningless"),
        ({"classes": pl.DataFrame({"colour": ["a", "b"]})}, "column-missing"),
        ({"classes": list(WORDS), "label": ["topic", "mood"]}, "classes-need-one-label"),
    ],
)
def test_refuses_what_it_cannot_start_from(arguments, code):
    with pytest.raises(tridic.TridicError) as raised:
        tridic.train(ROWS.select("text"), **{"label": "topic"} | arguments)
    assert raised.value.message.code == code


def test_labelling_suggests_from_the_classes_before_any_answer(tmp_path):
    classes = {"K1": "zvířata", "K2": "finance", "K3": "sport"}
    session = open_session(ROWS.select("text"), "topic", tmp_path / "labels.sqlite", classes=classes)
    assert session.choices() == {"topic": list(classes)}
    assert accuracy(session.classifier, ROWS.with_columns(pl.col("topic").replace(list(WORDS), list(classes)))) > 0.95
    session.answer("Jana", session.question("Jana").key, {"topic": "K1"})
    session.learn()
    assert session.classifier.training.rows == 1
