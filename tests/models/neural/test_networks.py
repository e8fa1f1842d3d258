import numpy as np
import polars as pl
import pytest
import torch

import tridic
from tridic.models.neural.networks.blocks import Convolution, Recurrent
from tridic.models.neural.networks.shortcuts import RowAdam, WordTable

SMALL = {"dimensions": 16, "filters": 16, "hidden": 16, "learning_rate": 0.01, "epochs": 8}


@pytest.mark.parametrize(
    "make",
    [lambda: Convolution(6, 5, 3), lambda: Convolution(6, 5, 4), lambda: Recurrent(6, 7, "gru")],
    ids=["odd convolution", "even convolution", "gru"],
)
def test_the_kernels_give_pytorchs_values_and_gradients(make):
    torch.manual_seed(0)
    block, lengths = make(), torch.tensor([9, 1, 4])
    words = (torch.randn(3, 9, 6) * (torch.arange(9) < lengths[:, None])[:, :, None]).requires_grad_()
    results = []
    for uses_kernels in (True, False):
        peaks = block.train(uses_kernels)(words, lengths)
        loss = (peaks * torch.linspace(-1, 2, peaks.numel()).view_as(peaks)).sum()
        results.append([peaks, *torch.autograd.grad(loss, [words, *block.parameters()])])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_row_adam_moves_words_as_sparse_adam_does():
    torch.manual_seed(0)
    plain = torch.nn.Embedding(6, 4, padding_idx=0, sparse=True)
    table = WordTable(plain.weight.detach().clone())
    for layer, optimizer in ((plain, torch.optim.SparseAdam(plain.parameters(), 0.1)), (table, RowAdam([table], 0.1))):
        for ids in ([1, 2, 2, 0], [2, 5], [1]):
            optimizer.zero_grad()
            (layer(torch.tensor(ids)) - 1).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(table.vectors, plain.weight, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["cnn2", "deep-cnn-gru", "dual-cnn-gru", "bilstm"])
def test_padding_changes_no_score(kind, topics):
    model = tridic.train(topics(), "topic", text="text", model=kind, settings=SMALL | {"epochs": 1}).model
    table = pl.DataFrame({"text": ["pes", None, "je tam malý pes", "a " * 50]})
    alone = np.vstack([model.scores(table[row])["topic"] for row in range(4)])
    np.testing.assert_allclose(alone, model.scores(table)["topic"], atol=1e-4)


def test_each_label_finds_its_own_field(topics):
    def books(seed):
        authors = np.random.default_rng(seed).choice(["Jan Novák", "Eva Malá"], 200)
        return topics(seed=seed).with_columns(authors=authors, author=authors)

    classifier = tridic.train(books(0), ["topic", "author"], text="text", names="authors", model="cnn", settings=SMALL)
    table = books(1).with_columns(pl.col("authors").replace("Jan Novák", "NOVAK Jan"))
    predicted = classifier.predict(table)
    assert (predicted["topic_predicted"] == table["topic"]).mean() > 0.95
    assert (predicted["author_predicted"] == table["author"]).all()


def test_a_pair_is_compared(topics, accuracy):
    def pairs(seed):
        first, second = topics(400, seed), topics(400, seed + 1)
        return pl.DataFrame({"a": first["text"], "b": second["text"], "same": first["topic"] == second["topic"]}).cast(
            str
        )

    assert accuracy(tridic.train(pairs(0), "same", pair=("a", "b"), model="cnn"), pairs(5)) > 0.9


def test_training_stops_early_and_keeps_the_best_epoch(topics):
    noise = topics(300).with_columns(pl.col("topic").shuffle(0))
    classifier = tridic.train(noise, "topic", text="text", model="cnn", settings=SMALL | {"epochs": 200, "int8": False})
    history = classifier.model.history
    assert len(history) < 200
    assert classifier.labels["topic"].held_out_accuracy == max(epoch["held_out_accuracy"] for epoch in history)


def test_lemmas_reach_forms_that_training_lacked(topics):
    classifier = tridic.train(topics(), "topic", text="text", model="cnn", settings=SMALL | {"lemmas": "cs"})
    assert classifier.predict(["kočkami", "praze"])["topic_predicted"].to_list() == ["animal", "city"]
