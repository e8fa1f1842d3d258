import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_info

import tridic
from tridic.examples import read_examples
from tridic.kernels.lanes import WIDTH
from tridic.models import create_model
from tridic.models.blas import one_blas_thread
from tridic.models.linear import solver
from tridic.models.linear.design import build_design
from tridic.models.linear.keys import build_index, look_up, number_keys
from tridic.models.linear.weighting import Weighting
from tridic.tables.roles import Roles
from tridic.training import make_task


def noisy(rows, classes=3, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    hints = np.where(random.random((rows, 3)) < 0.6, labels[:, None], random.integers(classes, size=(rows, 3)))
    texts = [
        " ".join([*(f"slovo{hint}x{random.integers(5)}" for hint in row), f"w{random.integers(99)}"]) for row in hints
    ]
    return pl.DataFrame({"text": texts, "label": labels.astype(str)})


@given(st.lists(st.integers(0, 300)))
def test_keys_are_numbered_in_order_of_appearance(values):
    keys = np.array(values, np.uint64) * np.uint64(0x9E3779B97F4A7C15) | np.uint64(1)
    numbers, firsts = number_keys(keys)
    assert keys[firsts].tolist() == list(dict.fromkeys(keys.tolist()))
    assert (keys[firsts][numbers] == keys).all()


def test_a_large_index_finds_its_keys_and_no_others():
    keys = np.random.default_rng(0).integers(2**63, size=300_000, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    assert (number_keys(keys)[0] == np.arange(len(keys))).all()
    index = build_index(keys[:200_000], np.arange(200_000, dtype=np.uint32))
    assert [look_up(index, key) for key in keys[::1000]] == [*range(1, 200_000, 1000), *[0] * 100]


def test_the_solver_reaches_liblinears_optimum(monkeypatch):
    table = noisy(200, classes=2).unique("text", maintain_order=True)
    design = build_design(create_model("fast", Roles(text=("text",))).bags(table), Weighting(0.6, 0.3, 1.0), 2, 10**6)
    links = design.terms.columns[:-WIDTH]
    terms = csr_array((np.sqrt(design.feature_squared_norms)[links], links, design.terms.offsets))
    matrix = (csr_array((design.rows.values, design.rows.columns, design.rows.offsets)) @ terms).toarray()
    lengths = solver.squared_lengths(design)
    np.testing.assert_allclose(lengths, (matrix**2).sum(axis=1), rtol=1e-4)

    plain = np.repeat(design.feature_squared_norms, WIDTH)
    monkeypatch.setattr(solver, "_count_features", lambda *_: (plain, np.zeros_like(plain)))
    monkeypatch.setattr(solver, "_RARE_CLASS_LIFT", 0)
    inside = np.repeat((table["label"] == "1").to_numpy().astype(np.float32), WIDTH)
    orders = solver.shuffles(table.height, 60, np.random.default_rng(0))
    weights, biases = solver.Solver(design, lengths, solver.Problems(inside, 1 - inside), 1.0).run(orders)
    scores = (
        solver.multiply(design.rows, np.arange(table.height), solver.add_up(design.terms, weights))[::WIDTH] + biases[0]
    )
    peer = LinearSVC(C=1, intercept_scaling=0.05**0.5, tol=1e-6).fit(matrix, table["label"].to_list())
    np.testing.assert_allclose(scores, peer.decision_function(matrix), atol=0.01)


def test_prediction_scores_rows_as_training_did():
    examples, dev = read_examples(noisy(400), "label"), read_examples(noisy(150, seed=1), "label")
    task, model = make_task(examples, dev, 0, {}), create_model("fast", examples.roles)
    held_out = model.fit(task)["label"][task.folds == 0]
    np.testing.assert_allclose(model.scores(dev.table)["label"], held_out, atol=0.01)


def test_held_out_scores_never_saw_their_rows():
    table = noisy(2000).with_columns(
        label=pl.col("label").shuffle(1), text=pl.col("text") + pl.format(" id{}", pl.row_index())
    )
    assert tridic.train(table, "label").labels["label"].held_out_accuracy == pytest.approx(1 / 3, abs=0.05)


def test_threads_and_earlier_models_change_nothing(monkeypatch):
    results = []
    for threads in ("1", "2"):
        monkeypatch.setenv("TRIDIC_THREADS", threads)
        results.append(tridic.train(noisy(3000, 20), "label").probabilities(noisy(5000, 20, seed=1))["label"])
        tridic.train(noisy(100, seed=5), "label", seed=9)
    assert np.array_equal(*results)


def test_an_unseen_form_is_known_by_its_letters():
    table = pl.DataFrame({"text": ["matematika", "dějepis"] * 2, "label": ["m", "d"] * 2})
    classifier = tridic.train(table, "label")
    assert classifier.predict(["matematiky", "DEJEPISNY"])["label_predicted"].to_list() == ["m", "d"]


def test_a_word_means_what_its_field_says():
    rows = [
        {"title": "Čapek", "authors": "Novák", "label": "about"},
        {"title": "Novák", "authors": "Čapek", "label": "by"},
    ]
    classifier = tridic.train(rows * 3, "label", text="title", names="authors")
    assert classifier.predict(rows)["label_predicted"].to_list() == ["about", "by"]


def test_patterns_are_features_and_reasons():
    rows = [{"text": f"kniha {n}", "label": "isbn" if n % 2 else "year"} for n in range(1001, 1041)]
    classifier = tridic.train(rows, "label", settings={"patterns": '{"odd": "[13579]$"}'})
    result = classifier.predict(["KNIHA 777", "kniha 888"], explain=True)
    assert result["label_predicted"].to_list() == ["isbn", "year"]
    assert result["label_explanation"][0].startswith("pattern: odd")


def test_pairs_are_compared():
    words = [f"w{number}" for number in range(400)]
    rows = [{"a": f"{w} runs", "b": f"{w if n % 2 else 'x' + w} runs", "same": str(n % 2)} for n, w in enumerate(words)]
    classifier = tridic.train(rows, "same", pair=("a", "b"))
    unseen = [{"a": "dog runs", "b": "dog runs"}, {"a": "dog runs", "b": "cat runs"}, {"a": None, "b": "cat"}]
    assert classifier.predict(unseen, explain=True)["same_predicted"].to_list()[:2] == ["1", "0"]


def test_rare_terms_go_when_the_weights_would_be_too_many():
    classifier = tridic.train(noisy(1000), "label", settings={"max_weights": 64 * WIDTH})
    assert len(classifier.model.lookup.term_keys) == 64
    assert classifier.labels["label"].held_out_accuracy > 0.7


@given(st.lists(st.text(max_size=90), max_size=8))
def test_any_text_trains_and_predicts(texts):
    table = pl.DataFrame({"text": ["a", "b", *texts], "label": [str(row % 2) for row in range(len(texts) + 2)]})
    classifier = tridic.train(table, "label", text="text")
    reversed_texts = [text[::-1] + "ﷺ½" * 30 for text in texts]
    assert np.isfinite(classifier.probabilities(reversed_texts)["label"]).all()
    assert classifier.predict(reversed_texts, explain=True).height == len(texts)


@pytest.mark.parametrize(
    "how",
    [
        {"text": "a", "names": ["b", "c"]},
        {"text": ["a", "b"], "model": "bayes"},
        {"text": "a", "names": "c", "settings": {"sparse": True}},
        {"text": "a", "names": ["b", "c"], "settings": {"patterns": {"ones": "1$"}}},
        {"pair": ("a", "b"), "names": "c"},
    ],
)
def test_repeated_cells_are_read_once_and_score_the_same(how):
    random = np.random.default_rng(0)

    def cells(kinds):
        return [[None, "", f"slovo{n} x{n % 7} " * (1 + n % 20)][min(n, 2)] for n in random.integers(0, kinds, 6000)]

    table = pl.DataFrame({"a": cells(900), "b": cells(90), "c": cells(9), "y": random.choice([*"pqr"], 6000)})
    classifier = tridic.train(table.head(300), "y", **how)
    model = (classifier.model.children or [classifier.model])[0]
    distinct, _ = model.bag_maker.without_repeats(table)
    assert min(column.count() for column in distinct) < 91
    few_at_a_time = np.concatenate([model.scores(part)["y"] for part in table.iter_slices(500)])
    assert np.array_equal(model.scores(table)["y"], few_at_a_time)


@pytest.mark.parametrize("has_many_epochs", [True, False])
def test_rows_that_are_held_out_at_first_are_learnt_in_the_end(has_many_epochs, monkeypatch):
    """With enough epochs, one set of lanes does both. The last sixteen classes are rare, and get thin passes."""
    monkeypatch.setattr("tridic.models.linear.one_vs_rest._FEWEST_ROWS_IN_STAGES", 0)
    classes = np.append(np.arange(600) % 16, 16 + np.arange(64) % 16)
    table = pl.DataFrame({"label": classes.astype(str), "text": [f"k{own} w{row}" for row, own in enumerate(classes)]})
    examples = read_examples(table, "label", Roles(text=("text",)))
    task = make_task(examples, None, 0, {})
    late, targets = np.flatnonzero(task.folds == 0), task.targets["label"]
    targets[late[0]] = (targets[late[0]] + 1) % 32  # Only its own word can teach this.
    task.weights[late[0]] = 20
    model = create_model("fast", examples.roles, {"epochs": 4 if has_many_epochs else 3, "meaning_weight": 0})
    held_out = model.fit(task, 1)["label"]
    assert np.flatnonzero(~np.isnan(held_out).any(axis=1)).tolist() == late.tolist()
    assert np.flatnonzero(held_out[late].argmax(axis=1) != targets[late]).tolist() == [0]
    assert (model.scores(task.table)["label"].argmax(axis=1) == targets).all()


def test_overlapping_trainings_leave_numpy_its_threads():
    before, first, second = threadpool_info(), one_blas_thread(), one_blas_thread()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert 1 in [library["num_threads"] for library in threadpool_info()]
    second.__exit__(None, None, None)
    assert threadpool_info() == before
