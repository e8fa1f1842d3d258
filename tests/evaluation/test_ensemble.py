import numpy as np
import polars as pl
import pytest

import tridic
from tridic.models.combine.ensemble import fit_weights


def probabilities(model, table):
    return (model if hasattr(model, "labels") else tridic.load(model)).probabilities(table)["subject"]


def test_given_weights_average_the_members_probabilities(cli, title_model, blurb_model, make_books, tmp_path):
    books, path = make_books(seed=1), tmp_path / "both.tridic"
    assert cli("ensemble", title_model, blurb_model, "--weight", 3, "--weight", 1, "-o", path).code == 0
    expected = 0.75 * probabilities(title_model, books) + 0.25 * probabilities(blurb_model, books)
    assert probabilities(path, books) == pytest.approx(expected, abs=1e-4)
    answered = tridic.load(path).predict(books, explain=True, precision=0.7)
    assert answered["level_predicted"].equals(tridic.load(title_model).predict(books)["level_predicted"])
    assert answered["subject_explanation"].str.starts_with("title: ").all()
    assert answered["subject_review"].equals(answered["subject_confidence"] < 0.7, check_names=False)


def test_fitted_weights_favour_the_member_that_knows(title_model, make_books):
    guesser = tridic.train(make_books(clarity=0), "subject", text="blurb")
    joined = tridic.ensemble([guesser, title_model], make_books(seed=1))
    assert joined.model.weights("subject")[1] > 0.85
    assert joined.labels["subject"].held_out_rows == 300


def test_fit_weights_recovers_a_known_mixture():
    random = np.random.default_rng(0)
    by_member = random.dirichlet([0.3] * 4, (2, 5000))
    targets = random.multinomial(1, 0.7 * by_member[0] + 0.3 * by_member[1]).argmax(axis=1)
    assert fit_weights(by_member, targets[:, None] == np.arange(4)) == pytest.approx([0.7, 0.3], abs=0.03)


def test_members_with_one_column_name_can_read_two_languages(title_model, blurb_model, make_books, tmp_path):
    czech = tridic.train(make_books().select(title="blurb", Předmět="subject"), "Předmět", text="title")
    renames = {"cs:title": "blurb", "cs:Předmět": "subject"}
    tridic.ensemble({"en": title_model, "cs": czech}, renames=renames, output=tmp_path / "both.tridic")
    books = make_books(seed=1)
    expected = probabilities(tridic.ensemble([title_model, blurb_model]), books)
    assert probabilities(tmp_path / "both.tridic", books) == pytest.approx(expected, abs=1e-4)
    half_seen = books.with_columns(make_books()["blurb"])
    assert tridic.evaluate(tmp_path / "both.tridic", half_seen)["subject"]["rows_in_training"] == 300


def test_a_member_with_no_text_has_no_say(title_model, blurb_model, make_books):
    books = make_books(seed=1).with_columns(blurb=pl.lit(None, pl.String))
    joined = tridic.ensemble([title_model, blurb_model])
    assert probabilities(joined, books) == pytest.approx(probabilities(title_model, books), abs=1e-4)


def test_classes_are_matched_by_name_and_ensembles_nest(title_model, make_books):
    renamed = pl.col("subject").replace({"algebra": "zoology", "history": "HISTORY"})
    other = tridic.train(make_books().with_columns(renamed), "subject", text="blurb")
    joined = tridic.ensemble([tridic.ensemble([title_model, other]), other])
    assert joined.labels["subject"].classes == ("algebra", "botany", "history", "zoology")
    answered = joined.predict(
        [{"title": "kings", "blurb": "králové"}, {"title": "equations", "blurb": "rovnice"}], explain=True
    )
    assert answered["subject_predicted"].to_list() == ["history", "zoology"]
    assert answered["subject_explanation"][1] == "blurb: rovnice"


def test_dev_rows_that_were_in_training_are_left_out(title_model, blurb_model, make_books):
    joined = tridic.ensemble([title_model, blurb_model], [make_books(), make_books(100, seed=1)])
    assert joined.labels["subject"].held_out_rows == 100
    with pytest.raises(tridic.TridicError, match="only rows that a member was trained on"):
        tridic.ensemble([title_model, blurb_model], make_books())


def test_in_dialogues_a_common_turn_is_no_leak():
    def talks(first):
        turns = [(f"d{n}", *turn) for n in range(first, first + 30) for turn in ((f"why n{n}", "ask"), ("okay", "nod"))]
        return pl.DataFrame(turns, ["talk", "text", "act"], orient="row")

    members = [tridic.train(talks(0), "act", text="text", dialogue=dialogue) for dialogue in ("talk", None)]
    joined = tridic.ensemble(members, talks(20))
    assert joined.labels["act"].held_out_rows == 40
    assert tridic.evaluate(joined, talks(20))["act"]["rows_in_training"] == 20


def test_wrong_calls_are_refused(cli, title_model, blurb_model, make_books, tmp_path):
    out, strange = tmp_path / "out.tridic", tmp_path / "strange.tridic"
    tridic.train(make_books().with_columns(subject="level"), "subject", text="title").save(strange)
    for arguments, code, cause in [
        ([title_model, "-o", out], 2, "at least two"),
        ([title_model, blurb_model, "--weight", 1, "-o", out], 2, "one --weight"),
        ([title_model, blurb_model, "-o", blurb_model], 2, "also an input"),
        ([title_model, strange, "-o", out], 3, "shares no class"),
    ]:
        done = cli("ensemble", *arguments)
        assert (done.code, cause in done.err, out.exists()) == (code, True, False)


def test_an_ensemble_marks_rows_whose_words_no_member_knows(make_books):
    books = make_books(clarity=1).with_columns(pl.col("title") + " for pupils")
    joined = tridic.ensemble([tridic.train(books, "subject", text="title", model=kind) for kind in ("fast", "bayes")])
    answers = joined.predict(["kings for pupils", "kings qwertzuiop asdfghjkl yxcvbnm"], precision=0.4)
    assert answers["subject_review"].to_list() == [False, True]
