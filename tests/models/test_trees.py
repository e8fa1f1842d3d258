import numpy as np
import polars as pl
import pytest

import tridic
from tridic.models.trees import Tree, find_separator, nested_labels

LEAVES = {
    "Beletrie": ["Detektivky", "Fantasy", "Poezie"],
    "Naučná": ["Historie", "Příroda", "Technika"],
    "Dětská": ["Pohádky", "Leporela"],
}
PAIRS = [(root, leaf) for root, leaves in LEAVES.items() for leaf in leaves]


def books(rows, seed=0, joint=" | "):
    """A row's root is nearly always plain from its text, and its leaf in half of the rows."""
    random = np.random.default_rng(seed)
    records = []
    for number in random.integers(len(PAIRS), size=rows):
        root, leaf = PAIRS[number]
        words = [f"r{list(LEAVES).index(root)}r" * (random.random() < 0.9), f"l{number}l" * (random.random() < 0.5)]
        text = " ".join([*words, f"w{random.integers(300)} w{random.integers(300)}"])
        records.append((text, root + joint + leaf, root, leaf))
    return pl.DataFrame(records, ["text", "path", "root", "leaf"], orient="row")


@pytest.mark.parametrize(
    ("classes", "separator"),
    [
        (["A | B", "A | C", "D"], "|"),
        (["A > B > C", "A"], ">"),
        (["Audio/Video | TV", "Audio/Video | Radio"], "|"),
        ([">50K", "<=50K"], None),
        (["yes | no", "maybe | never"], None),
    ],
)
def test_paths_are_told_from_names(classes, separator):
    assert find_separator(classes) == separator


def test_a_branch_is_one_node_however_it_is_spelt():
    tree = Tree(["A > B > C", "a>D", "A"], ">")
    assert tree.names == ["A", "A > B", "A > B > C", "a>D"]
    assert tree.nodes.tolist() == [[0, 1, 2], [0, 3, -1], [0, -1, -1]]


@pytest.mark.parametrize(("joint", "sparse"), [(" | ", False), (">", True)])
def test_a_doubtful_leaf_still_gives_its_branch(joint, sparse):
    classifier = tridic.train(books(3000, joint=joint), "path", text="text", settings={"sparse": sparse})
    sure = classifier.predict(["r0r l1l w1 w2", "r0r", "w1 w2"], precision=0.95)["path_sure"]
    assert sure.to_list() == [f"Beletrie{joint}Fantasy", "Beletrie", None]
    rows = classifier.predict(books(2000, seed=1, joint=joint), precision=0.95).drop_nulls("path_sure")
    assert rows.height > 1400
    assert rows["path"].str.starts_with(rows["path_sure"]).mean() > 0.94


def test_tags_that_are_paths_give_each_branch_once():
    first, second = books(3000), books(3000, seed=1)
    table = pl.DataFrame({"text": first["text"] + " " + second["text"], "paths": first["path"] + "; " + second["path"]})
    sure = tridic.train(table, tags="paths").predict(["r0r r1r l3l w1 w2 w3 w4"], precision=0.85)["paths_sure"]
    assert set(sure.item().split("; ")) == {"Naučná | Historie", "Beletrie"}


@pytest.mark.parametrize("sparse", [False, True])
def test_a_rare_class_learns_from_its_siblings(sparse):
    table = pl.concat([books(600), pl.DataFrame({"text": ["one", "two"], "path": "Dětská | Říkanky"})], how="diagonal")
    classifier = tridic.train(table, "path", text="text", settings={"sparse": sparse})
    scores = classifier.model.scores(pl.DataFrame({"text": ["r2r", "r0r"]}))["path"]
    rare = classifier.labels["path"].classes.index("Dětská | Říkanky")
    own_root, other_root = scores["score"][scores["class"] == rare] if sparse else scores[:, rare]
    assert own_root > other_root + 0.2


def test_nested_columns_never_get_an_impossible_pair(tmp_path):
    tridic.train(books(400), ["root", "leaf"], text="text").save(tmp_path / "model")
    classifier = tridic.load(tmp_path / "model")
    texts = [f"r{root}r l{leaf}l" for root in range(3) for leaf in range(8)] + [f"w{number}" for number in range(300)]
    rows = classifier.predict(texts, explain=True)
    assert set(rows.select("root_predicted", "leaf_predicted").rows()) <= set(PAIRS)
    assert [tuple(classifier.predict_one(text).values())[::2] for text in texts] == rows[:, 1::3].rows()


def test_columns_nest_only_on_evidence():
    random = np.random.default_rng(0)
    leaf = random.integers(12, size=500)
    targets = {"leaf": leaf, "branch": leaf // 2, "root": leaf // 6, "other": random.integers(3, size=500)}
    assert [set(family) for family in nested_labels(targets)] == [{"leaf", "branch", "root"}]
    assert nested_labels({"each its own": np.arange(500), "other": targets["other"]}) == []
