import numpy as np
import polars as pl
import pytest

from tridic.books.schema.labels import CHOICES
from tridic.books.starter import MODEL_FILE, load_starter
from tridic.books.starter.recipe import fit_books, without_titles_of
from tridic.books.starter.records import check_records, starter_records
from tridic.books.starter.teaching import RECORDS_FILE


@pytest.fixture(scope="module")
def records():
    return starter_records()


def test_records_cover_every_label_and_most_are_no_textbooks(records):
    for name, choices in CHOICES.items():
        counts = dict(records[name].drop_nulls().value_counts().rows())
        assert set(counts) == set(choices)
        assert min(counts.values()) >= 100
    assert (records["textbook"] == "ne").sum() > records.height / 2
    assert records.filter(textbook="ne")["subject"].count() == 0
    assert 0.1 < records["description"].is_not_null().mean() < 0.5


def test_no_markup_is_left_in_a_record(records):
    for column in records:
        assert column.filter(column.str.contains(r"[{}<]")).to_list() == []


def test_the_knowledge_files_reproduce_the_shipped_model(records):
    rebuilt, shipped, books = fit_books(records, check_records()), load_starter(), check_records()
    advice = "rebuild it: python -m tridic.books.starter"
    assert np.array_equal(rebuilt.seen, shipped.seen), advice
    assert (rebuilt.roles, rebuilt.model.settings) == (shipped.roles, shipped.model.settings), advice
    for name, probabilities in rebuilt.probabilities(books).items():
        assert np.abs(probabilities - shipped.probabilities(books)[name]).max() < 0.05, advice


def test_the_shipped_records_are_the_check_set_and_then_the_starters_own(records):
    shipped, check = pl.read_parquet(RECORDS_FILE, columns=records.columns), without_titles_of(records, check_records())
    assert shipped.head(check.height).equals(check)
    assert shipped.slice(check.height).join(records, records.columns, how="anti", nulls_equal=True).is_empty()


def test_calibration_uses_only_titles_that_were_not_learnt(records):
    new = without_titles_of(records, check_records())
    assert not new["title"].is_in(records["title"].implode()).any()
    assert load_starter().labels["textbook"].held_out_rows == new.height > 900


@pytest.mark.parametrize("fields", [["title"], ["title", "authors", "publisher", "description"]])
def test_the_check_set_is_sorted_well(fields):
    books = check_records()
    predicted = load_starter().predict(books.select(fields))
    for name in CHOICES:
        assert (books[name] == predicted[f"{name}_predicted"]).mean() > 0.93


def test_a_book_of_two_subjects_belongs_to_neither():
    titles = ["Testy pro sedmáky: čeština a matematika", "Testy pro sedmáky: čeština", "Testy pro sedmáky: matematika"]
    subjects = load_starter().predict(pl.DataFrame({"title": titles}))["subject_predicted"]
    assert subjects.to_list() == ["Ostatní", "Český jazyk a literatura", "Matematika a geometrie"]


def test_capitals_and_missing_diacritics_change_nothing():
    titles = check_records().select("title")
    plain = titles.select(pl.all().str.to_uppercase().str.normalize("NFKD").str.replace_all(r"\p{M}", ""))
    assert load_starter().predict(titles).drop("title").equals(load_starter().predict(plain).drop("title"))


def test_plain_predict_takes_the_model_file_and_czech_headers(cli, tmp_path):
    (tmp_path / "knihy.csv").write_text("Název\nFyzika pro osmý ročník\nVražda na zámku\n", encoding="utf-8")
    done = cli("predict", MODEL_FILE, tmp_path / "knihy.csv", "-o", "-")
    assert pl.read_csv(done.out.encode()).select("^.*_predicted$").rows() == [
        ("ano", "Fyzika a geologie", "2. stupeň ZŠ"),
        ("ne", None, None),
    ]
