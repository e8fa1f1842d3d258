import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import tridic
from tridic.errors import UsageError

BOOKS = pl.DataFrame(
    {
        "title": ["kone a psi", "psi a psi", "rovnice", "zlomky a rovnice", "zlomky", "hrady"],
        "authors": ["Novák", "Novák", "Malá", "Malá", "Malá", "Černý"],
        "label": ["bio", "bio", "mat", "mat", "mat", "dej"],
    }
)


def test_agrees_with_scikit_learn():
    texts = ["psi a rovnice", "hrady hrady neznamy"]
    words = CountVectorizer(token_pattern=r"\w+").fit(BOOKS["title"])
    peer = MultinomialNB(alpha=0.1).fit(words.transform(BOOKS["title"]), BOOKS["label"].to_list())
    model = tridic.train(BOOKS, "label", text="title", model="bayes").model
    scores = model.scores(pl.DataFrame({"title": texts}))["label"]
    np.testing.assert_allclose(softmax(scores, axis=1), peer.predict_proba(words.transform(texts)), atol=2e-3)


def test_reads_only_the_chosen_fields():
    row = [{"title": "rovnice zlomky rovnice", "authors": "Novák"}]
    for field, expected in (("Authors", "bio"), ("title", "mat")):
        classifier = tridic.train(
            BOOKS, "label", text="title", names="authors", model="bayes", settings={"fields": field}
        )
        assert classifier.predict(row)["label_predicted"][0] == expected
    with pytest.raises(UsageError, match="among the model's columns: title"):
        tridic.train(BOOKS, "label", text="title", model="bayes", settings={"fields": "isbn"})


def test_lemmas_join_the_forms_of_a_word():
    for words, expected in (("forms", "mat"), ("lemmas", "dej")):
        classifier = tridic.train(BOOKS, "label", text="title", model="bayes", settings={"words": words})
        assert classifier.predict(["hradem hradu hradech"], explain=True)["label_predicted"][0] == expected
