"""chrF and BLEU against a reference translation, batch by batch."""

import unicodedata

import numpy as np
import polars as pl
from sacrebleu.metrics import BLEU, CHRF

from tridic.translation.languages import without_variant

_BLEU_TOKENIZERS = {"zh": "zh", "ja": "char", "th": "char"}


class ReferenceScores:
    def __init__(self, language: str) -> None:
        bleu = BLEU(tokenize=_BLEU_TOKENIZERS.get(without_variant(language), "13a"), force=True)
        self._metrics = {"chrf": CHRF(), "bleu": bleu}
        self._sums: dict[str, np.ndarray] = {}
        self._rows = 0

    def add(self, translations: pl.Series, references: pl.Series) -> None:
        """Rows with no reference are left out; a missing translation counts as wrong."""
        both = pl.DataFrame({"translation": translations.fill_null(""), "reference": references})
        both = both.filter(pl.col("reference").str.strip_chars() != "")
        self._rows += both.height
        for some in both.iter_slices(1_000):
            ours, theirs = ([unicodedata.normalize("NFC", text) for text in column] for column in some)
            for name, metric in self._metrics.items():
                # The public corpus_score does the same in one go, holding the n-grams of every reference in memory.
                counts = np.sum(metric._extract_corpus_statistics(ours, [theirs]), axis=0)
                self._sums[name] = self._sums.get(name, 0) + counts

    def result(self) -> dict[str, float]:
        scores = {
            name: self._metrics[name]._compute_score_from_stats(sums.tolist()) for name, sums in self._sums.items()
        }
        return {"rows": self._rows} | {name: score.score for name, score in scores.items()}
