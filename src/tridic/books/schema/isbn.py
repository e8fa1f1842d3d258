"""Checking ISBNs and bringing them to 13 digits, a whole column at a time."""

import polars as pl

from tridic.books.columns import columns_of, with_properties
from tridic.tables import as_text

_GAP = r"[\s\p{Pd}\u00ad\u2212]"
_PREFIX = r"^['=]|\"|IS[BM]N(?:-?1[03]\b)?:?|EAN:?|\.0+$"  # With what spreadsheets put around a number.
_AMONG_TEXT = rf"\b(?:97[89]{_GAP}?)?(?:[0-9]{_GAP}?){{9}}[0-9X]\b"


def normalise_isbn(codes: pl.Series, *, lost_zero: bool = False) -> pl.Series:
    """The first valid ISBN or ISMN of each cell as 13 digits, else null.

    With `lost_zero`, nine digits count as an ISBN-10 whose leading zero a spreadsheet dropped.
    """
    text = codes.str.to_uppercase().str.replace_all(_PREFIX, " ")
    compact = text.str.replace_all(_GAP, "")
    isbn = _checked(compact.str.replace(r"^([0-9]{8}[0-9X])$", "0$1") if lost_zero else compact)
    with_more = (isbn.is_null() & (compact.str.len_bytes() > 10)).arg_true()
    if with_more.len():
        found = pl.DataFrame({"row": with_more, "code": text.gather(with_more).str.extract_all(_AMONG_TEXT)})
        found = found.filter(pl.col("code").list.len() > 0).explode("code")
        found = found.with_columns(code=_checked(found["code"].str.replace_all(_GAP, "")))
        found = found.drop_nulls().unique("row", keep="first", maintain_order=True)
        isbn = isbn.scatter(found["row"], found["code"])
    return isbn.alias("isbn")


def first_isbn(frame: pl.DataFrame) -> pl.Series:
    """Each row's first valid ISBN from all the table's ISBN and EAN columns."""
    frame = with_properties(frame)
    isbn = pl.repeat(None, frame.height, dtype=pl.String, eager=True).alias("isbn")
    for column in columns_of("isbn", frame.columns):
        isbn = isbn.fill_null(normalise_isbn(as_text(frame[column]), lost_zero="isbn" in column.lower()))
    return isbn


def _checked(compact: pl.Series) -> pl.Series:
    code, stem = pl.col("code"), pl.col("stem")
    is_short = code.str.contains(r"^[0-9]{9}[0-9X]$") & ~code.str.contains("^0{9}")
    is_long = code.str.contains(r"^0?97[89][0-9]{10}$")  # A GTIN-14 starts with a zero.
    digits = code.str.head(-1).cast(pl.Int64, strict=False)
    return (
        pl.LazyFrame({"code": compact})
        .select(
            short=is_short,
            stem=pl.when(is_short).then(digits + 978 * 10**9).when(is_long).then(digits),
            given=code.str.tail(1).cast(pl.Int64, strict=False).fill_null(10),
        )
        .with_columns(
            check_10=pl.sum_horizontal(stem // 10**place % 10 * (9 - place) for place in range(9)) % 11,
            check_13=-pl.sum_horizontal(stem // 10**place % 10 * (1 if place % 2 else 3) for place in range(12)) % 10,
        )
        .select(
            pl.when(pl.col("given") == pl.when("short").then("check_10").otherwise("check_13")).then(
                (stem * 10 + pl.col("check_13")).cast(pl.String)
            )
        )
        .collect()
        .to_series()
    )
