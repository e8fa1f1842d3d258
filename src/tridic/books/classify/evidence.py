"""The words that decided a book's labels, made fit for its `reason`."""

import polars as pl

from tridic.messages import Message

# A number, or a word of one or two letters that is no abbreviation, explains nothing to a reader.
_SCRAP = r"(?:\d+|\S|\p{L}\p{Ll})"
_HAS_SCRAP = rf"[,:] {_SCRAP}(?:[,;]|\);|\)?$)"
_SCRAPS = {
    rf"(?:, {_SCRAP})+,": ",",
    rf", {_SCRAP};": ";",
    rf", {_SCRAP}\);": ");",  # Each tag has its words in brackets.
    rf": {_SCRAP}, ": ": ",
    rf"(?:^| )[a-z]+: {_SCRAP};": "",
}
# The model knows its fields and the starter's patterns by their English names.
_FIELDS = (
    Message("field-title", "title"),
    Message("field-description", "description"),
    Message("field-category", "category"),
    Message("field-authors", "authors"),
    Message("field-publisher", "publisher"),
    Message("field-pattern", "pattern"),
)
_PATTERNS = (
    Message("pattern-grade-1-5", "grade 1-5"),
    Message("pattern-grade-6-9", "grade 6-9"),
    Message("pattern-secondary", "secondary school"),
    Message("pattern-university", "university"),
    Message("pattern-preschool", "preschool"),
    Message("pattern-language-level", "language level"),
    Message("pattern-slovak", "Slovak"),
    Message("pattern-toy", "toy or stationery"),
    Message("pattern-two-subjects", "two subjects"),
)


def without_scraps(explanations: pl.Series) -> pl.Series:
    """`title: 1, sešit, a; authors: J` as `title: sešit`."""
    rows = explanations.str.contains(_HAS_SCRAP).arg_true()
    words = pl.lit(explanations[rows]) + ";"  # With a mark after every word, no pattern needs a group, which is slow.
    for pattern, left in _SCRAPS.items():
        words = words.str.replace_all(pattern, left)
    return explanations.clone().scatter(rows, pl.select(words.str.strip_chars("; ").replace("", None)).to_series())


def translate_evidence(evidence: pl.Expr) -> pl.Expr:
    """With the names of fields and patterns in the language spoken. The book's own words stay as they are."""
    for pattern in _PATTERNS:
        if (name := str(pattern)) != pattern.template:
            evidence = evidence.str.replace_all(rf"(pattern: (?:[^;)]*, )?){pattern.template}", f"${{1}}{name}")
    fields = {f"{field.template}: ": f"{field}: " for field in _FIELDS if str(field) != field.template}
    return evidence.str.replace_many(fields) if fields else evidence
