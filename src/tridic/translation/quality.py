"""Marking the rows that translation may have spoilt."""

from itertools import combinations
from typing import NamedTuple

import polars as pl

from tridic.messages import Message
from tridic.translation.languages import Languages
from tridic.translation.numbers import numbers_differ
from tridic.translation.spelling import MARKUP

FLAGS = {
    "empty": Message("flag-empty", "have no translation"),
    "unchanged": Message("flag-unchanged", "came back unchanged"),
    "length": Message("flag-length", "are much longer or shorter"),
    "numbers": Message("flag-numbers", "have other numbers"),
    "lost": Message("flag-lost", "lost a name, a sign or a tag"),
    "same_sides": Message("flag-same-sides", "have two sides that became equal"),
    "duplicate": Message("flag-duplicate", "became duplicates of an earlier row"),
    "label_conflict": Message("flag-label-conflict", "became equal to a row with another label"),
}
_WILD_RATIO = 2.5
_LENGTH_SLACK = 5  # Added to both lengths: "go" may well become "pojďme".


class TranslatedCells(NamedTuple):
    texts: pl.DataFrame
    sent: pl.DataFrame  # Which cells went to the engine.
    lost: pl.Series  # The rows that lost something which the engine cannot spell.


def inspect_rows(
    sources: pl.DataFrame, translated: TranslatedCells, labels: pl.Series | None, languages: Languages
) -> pl.DataFrame:
    """The flags that a row earns alone, and the hashes by which `flag_rows` compares it with the others."""
    before, after = _comparable(sources), _comparable(translated.texts)
    by_cell = [_inspect_cells(*column, languages) for column in zip(before, after, translated.sent, strict=True)]
    same_sides = [
        (after[a] == after[b]) & (before[a] != before[b]) & (after[a] != "") for a, b in combinations(after.columns, 2)
    ]
    flags = pl.select(
        *(pl.any_horizontal(cells[flag] for cells in by_cell).alias(flag) for flag in by_cell[0].columns),
        same_sides=pl.any_horizontal(False, *same_sides),
    )
    return flags.with_columns(
        lost=pl.col("lost") | translated.lost,
        source=before.hash_rows(),
        target=pl.when(~pl.col("empty")).then(after.hash_rows()),
        label=None if labels is None else _hash_labels(labels),
    )


def flag_rows(inspected: pl.DataFrame) -> pl.DataFrame:
    """One boolean column per flag, for the whole table."""
    source, label = pl.col("source"), pl.col("label").cast(pl.UInt64)
    repeated = inspected.with_row_index("row").filter(pl.col("target").is_not_null() & pl.col("target").is_duplicated())
    merged = repeated.filter((source.min() != source.max()).over("target")).select(
        "row",
        duplicate=source != source.first().over("target"),
        label_conflict=(label.min() != label.max()).over("target") & label.is_not_null(),
    )
    marks = [
        pl.repeat(False, inspected.height, eager=True).scatter(merged.filter(flag)["row"], True).alias(flag)
        for flag in ("duplicate", "label_conflict")
    ]
    return inspected.with_columns(marks).select(list(FLAGS))


def name_flags(flags: pl.DataFrame) -> pl.Series:
    """Each row's flags as words, such as `length numbers`; empty for a row with none."""
    names = pl.concat_str([pl.when(flag).then(pl.lit(flag)) for flag in FLAGS], separator=" ", ignore_nulls=True)
    return flags.select(names.replace("", None)).to_series()


def _comparable(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().fill_null("").str.normalize("NFC")
    return cells.select(text.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars())


def _hash_labels(labels: pl.Series) -> pl.Expr:
    stripped = labels.str.strip_chars()
    return pl.when(stripped != "").then(stripped.hash())


def _inspect_cells(before: pl.Series, after: pl.Series, sent: pl.Series, languages: Languages) -> pl.DataFrame:
    translated = sent & (after != "")
    ratio = _length(after) / _length(before)
    numeric = (translated & (_digits(before) != _digits(after))).arg_true()
    differ = [
        numbers_differ(source, target, languages.source, languages.target)
        for source, target in zip(before.gather(numeric), after.gather(numeric), strict=True)
    ]
    return pl.DataFrame(
        {
            "empty": sent & (after == ""),
            "unchanged": sent & (after == before),
            "length": translated & ~ratio.is_between(1 / _WILD_RATIO, _WILD_RATIO),
            "numbers": pl.repeat(False, len(sent), eager=True).scatter(numeric, pl.Series(differ, dtype=pl.Boolean)),
            "lost": translated & (after.str.count_matches(MARKUP) < before.str.count_matches(MARKUP)),
        }
    )


def _digits(texts: pl.Series) -> pl.Series:
    return texts.str.extract_all(r"\d+").list.join(" ")


def _length(texts: pl.Series) -> pl.Series:
    """A Chinese character or a Korean syllable says about as much as three letters."""
    return texts.str.len_chars() + 2 * texts.str.count_matches(r"[\p{Han}\p{Hangul}]") + _LENGTH_SLACK
