import polars as pl
import pytest
import torch
import transformers

import tridic

PAIRS = pl.DataFrame(
    {"premise": ["pes a kocka", "praha", "nova kniha pro skoly"], "hypothesis": ["kun", "brno plzen zlin", "mars"]}
)


def as_its_library_does(folder, *columns, squash=lambda logits: logits.softmax(dim=1)):
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(
        *(column.to_list() for column in columns), padding=True, return_tensors="pt"
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    return squash(model(**tokens).logits).detach().numpy()


def test_an_inference_model_reads_any_corpus_and_answers_as_before(make_classifier, cli, tmp_path):
    folder, path = make_classifier(), tmp_path / "nli.tridic"
    assert "reads premise, hypothesis and answers CONTRADICTION" in cli("convert", folder, "-o", path).err
    found = tridic.load(path).probabilities(PAIRS.rename({"premise": "sentence_A", "hypothesis": "sentence_B"}))
    assert found["label"] == pytest.approx(as_its_library_does(folder, *PAIRS), abs=1e-4)
    assert tridic.load(path).predict(PAIRS, precision=0.5)["label_review"].all()


def test_an_encoder_decoder_converts_too(make_classifier):
    sizes = {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
    folder = make_classifier("bart", init_std=0.3, eos_token_id=3, **sizes)
    found = tridic.convert(folder).probabilities(PAIRS)["label"]
    assert found == pytest.approx(as_its_library_does(folder, *PAIRS), abs=1e-4)


def test_another_classifier_reads_one_text_and_is_scored_on_dev_rows(make_classifier):
    folder = make_classifier("distilbert", ("sad", "glad"))
    answers = [("SAD", "GLAD")[place] for place in as_its_library_does(folder, PAIRS["premise"]).argmax(axis=1)]
    dev = pl.DataFrame({"text": PAIRS["premise"], "mood": [*answers[:2], "bored"]})
    label = tridic.convert(folder, label="mood", dev=dev).labels["mood"]
    assert (label.classes, label.held_out_rows, label.held_out_accuracy) == (("sad", "glad"), 2, 1)


def test_what_gives_no_classes_is_refused(make_classifier, tiny_encoder):
    with pytest.raises(tridic.TridicError, match="not a trained sequence classifier"):
        tridic.convert(tiny_encoder)
    with pytest.raises(tridic.TridicError, match="numbers, not classes"):
        tridic.convert(make_classifier(classes=["score"]))


def test_a_multi_label_classifier_gives_tags(make_classifier):
    folder = make_classifier(classes=("sad", "glad", "mad"), problem_type="multi_label_classification")
    expected = as_its_library_does(folder, PAIRS["premise"], squash=torch.sigmoid)
    assert tridic.convert(folder).probabilities(PAIRS["premise"].to_list())["label"] == pytest.approx(
        expected, abs=1e-4
    )
