import gzip

import numpy as np
import polars as pl
import pytest

import tridic
from tridic.errors import InputError
from tridic.models.neural.word_vectors import read_vectors
from tridic.text.tokens import tokenize


def hashes(*words):
    return tokenize(pl.Series(words)).hashes


def vectors_of(found, *words):
    return found.vectors[np.searchsorted(found.hashes, hashes(*words))]


def test_embed_puts_words_of_like_company_together(cli, tmp_path):
    lines = [f"{animal} žere a spí" for animal in ("Pes", "Kůň")] + [
        f"vlak jede do {city}" for city in ("Brna", "Zlína")
    ]
    pl.DataFrame({"text": lines * 3000}).write_csv(tmp_path / "text.csv")
    for name in ("first.vec", "second.vec"):
        done = cli(
            "embed", tmp_path / "text.csv", "--text", "text", "--dimensions", 8, "--epochs", 5, "-o", tmp_path / name
        )
        assert done.code == 0
    assert (tmp_path / "first.vec").read_text().startswith("10 8\n")
    assert (tmp_path / "first.vec").read_bytes() == (tmp_path / "second.vec").read_bytes()
    dog, horse, brno = vectors_of(read_vectors([str(tmp_path / "first.vec")], hashes("pes"), 100), "pes", "kůň", "brna")
    assert np.linalg.norm(dog - horse) < np.linalg.norm(dog - brno)


def test_embed_learns_lemmas(tmp_path):
    tridic.embed(
        [{"text": "kočky vidí kočku"}, {"text": "viděl kočkami"}], tmp_path / "l.vec", text="text", lemmas="cs"
    )
    assert {line.split()[0] for line in (tmp_path / "l.vec").read_text().splitlines()[1:]} == {"kočka", "vidět"}


def test_embed_refuses_too_little_text_and_its_own_input(cli, tmp_path):
    data = tmp_path / "text.csv"
    data.write_text("text\njen pár slov\n")
    assert "too few words" in cli("embed", data, "--text", "text", "-o", tmp_path / "words.vec").err
    assert cli("embed", data, "--text", "text", "-o", data).code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["text.csv"]


def test_files_are_merged_in_order_as_people_have_them(tmp_path):
    (tmp_path / "cs.vec").write_bytes("\ufeff4 2\r\nmost 1 0 \r\nnový\u00a0most 5 5\r\n# 2 2\r\nřeka 3 3\r\n".encode())
    (tmp_path / "en.txt.gz").write_bytes(gzip.compress(b"most 0 1\nriver 0 -1\n"))
    found = read_vectors([str(tmp_path / "cs.vec"), str(tmp_path / "en.txt.gz")], hashes("Most", "river"), spare=4)
    assert np.sign(vectors_of(found, "most", "river", "#")).tolist() == [[1, 0], [0, -1], [1, 1]]
    assert len(found.hashes) == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"2 2\npes 1 2\nles 1", "cut short"),
        (b"2 2\npes \x00\x93\xff\x01", "no .vec file"),
        (b"", "no .vec file"),
        (b"pes nan 1\n", "no .vec file"),
        (b"dog 1 2\n", "no word of the text"),
    ],
)
def test_unusable_files_are_named(content, cause, tmp_path):
    (tmp_path / "words.vec").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_vectors([str(tmp_path / "words.vec")], hashes("pes"), 10)


@pytest.mark.parametrize("tune", [False, True])
def test_pretrained_vectors_reach_words_that_training_lacked(tune, topics, tmp_path):
    (tmp_path / "cs.vec").write_text("".join(f"{word} 1 -1 0\n" for word in ("pes", "kočka", "kůň", "myš", "tygr")))
    (tmp_path / "en.vec").write_text("".join(f"{word} -1 1 0\n" for word in ("praha", "brno", "plzeň", "zlín", "rome")))
    settings = {"word_vectors": f"{tmp_path}/cs.vec,{tmp_path}/en.vec", "tune_vectors": tune, "epochs": 10}
    classifier = tridic.train(topics(), "topic", text="text", model="cnn", settings=settings)
    assert classifier.predict(["je tam tygr", "je tam Rome"])["topic_predicted"].to_list() == ["animal", "city"]
    assert classifier.info()["settings"]["word_vectors"] == ["cs.vec", "en.vec"]
