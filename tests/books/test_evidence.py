import polars as pl

from tridic.books.classify.evidence import translate_evidence, without_scraps
from tridic.locale import catalogue
from tridic.messages import speaking

EVIDENCE = "a (title: university; pattern: grade 6-9, university), b (publisher: Fraus, university)"


def test_fields_and_patterns_are_translated_but_not_the_books_words():
    assert pl.select(translate_evidence(pl.lit(EVIDENCE))).item() == EVIDENCE
    with speaking(catalogue("cs")):
        czech = pl.select(translate_evidence(pl.lit(EVIDENCE))).item()
    assert czech == "a (název: university; znak: 6.–9. ročník, vysoká škola), b (nakladatel: Fraus, university)"


def test_numbers_and_short_words_are_left_out():
    whole = ["title: 1, sešit, a; authors: J", "title: na", None, "title: ZŠ, učebnice", "title: atlas, 12"]
    assert without_scraps(pl.Series(whole)).to_list() == ["title: sešit", None, None, whole[3], "title: atlas"]
