import numpy as np
import polars as pl
import pytest

import tridic
from tridic.models import words
from tridic.models.linear.meaning import WordMeanings

CZECH = {
    "1": ["pes štěká", "kočka spí", "kůň běží", "kráva se pase", "vlk vyje", "ptáci zpívají"],
    "2": ["banka půjčuje", "úrok roste", "daň z příjmu", "platba kartou", "mzda klesla", "drahá hypotéka"],
}
UNSEEN = {"medvěd": "1", "ovce": "1", "ZAJÍCI": "1", "peníze": "2", "uver": "2", "rozpočtu": "2"}


def table(rows):
    return pl.DataFrame([{"text": text, "label": label} for label, texts in rows.items() for text in texts])


def answers(model, texts):
    return model.predict(list(texts))["label_predicted"].to_list()


def test_knows_words_that_no_row_had():
    model = tridic.train(table(CZECH), "label", text="text")
    assert answers(model, UNSEEN) == list(UNSEEN.values())
    assert model.predict(["ten medvěd"], explain=True)["label_explanation"][0].startswith("text: medvěd")


@pytest.mark.parametrize(
    ("animals", "money", "new"),
    [
        ("dog cat horse cow", "bank loan tax wage", ["wolves", "mortgage"]),
        ("Hund Katze Pferd Kuh", "Bank Kredit Steuer Gehalt", ["Wölfe", "Schulden"]),
        ("mačka kôň zviera vták", "peniaze pôžička úver dane", ["medveď", "rozpočet"]),
    ],
)
def test_knows_the_other_languages(animals, money, new):
    model = tridic.train(table({"1": animals.split(), "2": money.split()}), "label", text="text")
    assert answers(model, new) == ["1", "2"]


def test_a_saved_model_does_not_read_the_table(tmp_path, monkeypatch):
    model = tridic.train(table(CZECH), "label", text="text")
    model.save(tmp_path / "m.tridic")
    monkeypatch.setattr(words, "_language", None)
    assert tridic.load(tmp_path / "m.tridic").predict(list(UNSEEN)).equals(model.predict(list(UNSEEN)))


@pytest.mark.parametrize("keep_accents", [False, True])
def test_folded_scores_are_those_of_the_two_models(keep_accents):
    """Dev rows are scored by the heads themselves. Their words are known, unseen, or from the other field."""
    rows = table(CZECH).with_columns(note=pl.Series(["louka", "účet"]).gather([0] * 6 + [1] * 6))
    dev = pl.DataFrame({"text": ["pes", "medvěd a peníze", "louka"], "note": ["účet", None, "banka"], "label": "1"})
    settings, held_out = {"meaning_weight": 1, "keep_accents": keep_accents, "phrase_weight": 0}, []
    add_to = WordMeanings.add_to

    def spy(*arguments):
        held_out.append((learnt := add_to(*arguments)).held_out[-3:].copy())
        return learnt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WordMeanings, "add_to", spy)
        tridic.train(rows, "label", text=["text", "note"], dev=dev, settings=settings)
    model = tridic.train(rows, "label", text=["text", "note"], dev=dev[:1], settings=settings)
    np.testing.assert_allclose(model.model.scores(dev)["label"], held_out[0], atol=0.1)


def test_a_class_s_name_is_evidence():
    rows = table({"zvířata": ["to je ono", "ano tohle"], "finance": ["to je tam", "ano tamto"]})
    assert answers(tridic.train(rows, "label", text="text"), ["medvěd", "peníze"]) == ["zvířata", "finance"]


def test_held_out_rows_drop_meanings_that_mislead():
    """The label is in the punctuation alone."""
    random = np.random.default_rng(0)
    vocabulary = " ".join(text for texts in CZECH.values() for text in texts).split()
    signs = random.choice(["?", "!"], 1500)
    rows = pl.DataFrame({"text": [" ".join(random.choice(vocabulary, 4)) + sign for sign in signs], "label": signs})
    forced, chosen = (tridic.train(rows, "label", text="text", settings=s) for s in ({"meaning_weight": 1}, {}))
    assert chosen.labels["label"].held_out_accuracy == 1 > forced.labels["label"].held_out_accuracy + 0.05


@pytest.mark.parametrize("code", words.LANGUAGES)
@pytest.mark.parametrize("keep_accents", [False, True])
def test_every_form_in_the_table_is_one_token(code, keep_accents):
    language = words._language(code, keep_accents)
    assert len(language.keys) == len(language.rows)
    assert language.rows.max() < len(language.vectors)
