import numpy as np
import polars as pl
import pytest

import tridic


@pytest.fixture(scope="module", params=["bilstm", "transformer"])
def classifier(request, tiny_encoder, talks):
    settings = {
        "bilstm": {"units": 8, "dimensions": 16, "epochs": 15, "learning_rate": 0.01, "batch_size": 16},
        "transformer": {"encoder": tiny_encoder, "epochs": 25, "learning_rate": 3e-3},
    }[request.param]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIDIC_CACHE", tiny_encoder)
        roles = {"text": "text", "dialogue": "dialogue", "speaker": "speaker"}
        return tridic.train(talks(200), "act", **roles, model=request.param, settings=settings)


def test_the_previous_turn_decides_what_the_words_cannot(classifier, talks, accuracy):
    assert accuracy(classifier, talks(seed=1)) > 0.9  # Alone, a turn can be 75% right.


def test_it_works_without_speakers_and_with_new_ones(classifier, talks, accuracy):
    assert accuracy(classifier, talks(seed=1).drop("speaker")) > 0.85
    assert accuracy(classifier, talks(seed=1).with_columns(pl.col("speaker") + " 2")) > 0.85


def test_context_stops_at_the_dialogue_and_reads_no_labels(classifier, talks):
    table = talks(6, seed=2)
    alone = [classifier.probabilities(part.drop("act"))["act"] for part in table.partition_by("dialogue")]
    together = classifier.probabilities(table.with_columns(pl.col("act").reverse()))["act"]
    np.testing.assert_allclose(np.vstack(alone), together, atol=5e-3)
