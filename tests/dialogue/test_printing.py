import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

from tridic.dialogue import print_dialogues, read_dialogues, score_dialogues
from tridic.errors import InputError, UsageError


def test_every_printed_form_reads_back(cli, turns, tmp_path):
    turns.write_csv(tmp_path / "turns.csv")
    wear = "--paper", "creased", "--blur", 1, "--rotation", 3, "--dpi", 150
    assert cli("dialogue", "print", tmp_path / "turns.csv", "-o", tmp_path / "out", "--names", *wear).code == 0
    truth = pl.read_csv(tmp_path / "out/truth.csv")
    assert truth.select(turns.columns).equals(turns)
    for name, most_errors in (("dialogues.docx", 0), ("dialogues.pdf", 0), ("page-0001.jpg", 0.04)):
        score = score_dialogues(read_dialogues(tmp_path / "out" / name).table, truth)
        assert score.cer <= most_errors
        assert score.boundary_f1 == score.speaker_accuracy == 1


def test_an_interview_of_many_pages_reads_back_without_its_heads_and_numbers(turns, tmp_path):
    truth = print_dialogues(pl.concat([turns] * 12), tmp_path, names=True, interview=True, size=22, dpi=50)
    table = read_dialogues(tmp_path / "dialogues.pdf").table
    assert table["page"].n_unique() > 3
    assert table.select("speaker", "text").equals(truth.select("speaker", "text"))


def test_pages_of_one_word_outweigh_the_edges_of_their_paper(tmp_path):
    words = ["yes", "okay", "mhm", "bye"]
    print_dialogues(pl.DataFrame({"dialogue": words, "text": words}), tmp_path, paper="shadowed", rotation=4, dpi=150)
    table = read_dialogues(tmp_path / "*.jpg").table
    assert table["page"].to_list() == [f"page-000{number}.jpg" for number in (1, 2, 3, 4)]
    assert table["text"].gather([0, 1, 3]).to_list() == ["yes", "okay", "bye"]


def test_one_page_shrinks_the_type(turns, tmp_path):
    long = pl.concat([turns] * 8)
    assert print_dialogues(long, tmp_path, dpi=50)["page"].n_unique() == 2
    assert print_dialogues(long, tmp_path, dpi=50, one_page=True)["page"].n_unique() == 1
    assert [page.name for page in tmp_path.glob("*.jpg")] == ["page-0001.jpg"]


def test_the_seed_settles_the_wear(turns, tmp_path):
    def page(seed):
        print_dialogues(
            turns, tmp_path, dpi=50, paper="aged", rotation=5, salt_and_pepper=0.01, poisson=0.05, seed=seed
        )
        return (tmp_path / "page-0001.jpg").read_bytes()

    assert page(1) == page(1) != page(2)


def test_the_thesis_preset_makes_eight_sets_on_the_users_paper(turns, tmp_path):
    Image.new("L", (20, 30), 120).save(tmp_path / "grey.png")
    print_dialogues(turns, tmp_path / "out", preset="thesis", paper=tmp_path / "grey.png", dpi=50)
    sets = sorted(truth.parent.name for truth in (tmp_path / "out").glob("*/truth.csv"))
    assert sets == ["0", "0_aug", "1", "1_aug", "2", "2_aug", "3", "3_aug"]
    assert [np.median(Image.open(tmp_path / "out" / name / "page-0001.jpg")) for name in "01"] == [255, 120]


def test_letters_that_the_font_lacks_are_printed_or_refused(tmp_path):
    print_dialogues([{"text": "Příliš žluťoučký кот"}], tmp_path, dpi=50)
    assert read_dialogues(tmp_path / "dialogues.pdf").table["text"].item() == "Příliš žluťoučký кот"
    with pytest.raises(InputError, match="cannot print '猫'"):
        print_dialogues([{"text": "猫"}], tmp_path)
    assert (tmp_path / "truth.csv").exists()


def test_only_an_earlier_print_is_replaced(turns, tmp_path):
    (tmp_path / "truth.csv").write_text("mine")
    with pytest.raises(UsageError, match="not from an earlier print"):
        print_dialogues(turns, tmp_path, dpi=50)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("truth.csv", "mine")]
    (tmp_path / "print.json").write_text(json.dumps({"format": 2, "files": []}))
    with pytest.raises(InputError, match="newer tridic"):
        print_dialogues(turns, tmp_path)


@pytest.mark.parametrize(
    "wrong", [{"blur": -1}, {"dpi": 9000}, {"paper": "silk"}, {"preset": "x"}, {"font": "No Such"}]
)
def test_wrong_options(turns, tmp_path, wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        print_dialogues(turns, tmp_path, **wrong)
