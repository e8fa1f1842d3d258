import polars as pl

from tridic.books.classify.evidence import translate_evidence
from tridic.locale import catalogue
from tridic.messages import speaking

EVIDENCE = "a (title: university; pattern: grade 6-9, university), b (publisher: Fraus, university)"


def test_fields_and_patterns_are_translated_but_not_the_books_words():
    assert pl.select(translate_evidence(pl.lit(EVIDENCE))).item() == EVIDENCE
    with speaking(catalogue("cs")):
        czech = pl.select(translate_evidence(pl.lit(EVIDENCE))).item()
    assert czech == "a (název: university; znak: 6.–9. ročník, vysoká škola), b (nakladatel: Fraus, university)"
