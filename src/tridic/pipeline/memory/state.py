"""The hidden column by which a workbook remembers what tridic wrote in each row. It moves with the row when sorted.

A cell reads `1 1799000000000 73019284 17 9a3f01c2 51be77d0@1798000000000 c41d2e88`: the format's version, when it
was written, a fingerprint of the row, the row's number, and then a token for each label's value and for each review
mark. `@` and a time follow the token of a checked label. Times are milliseconds since 1970.
"""

import zlib

import polars as pl

from tridic.errors import InputError
from tridic.pipeline.answers import Pipeline
from tridic.profile import Where
from tridic.text.tokens import fingerprints

STATE = "tridic_state"
FORMAT_VERSION = 1
_TIME_DIGITS = 13


def state_cells(
    pipeline: Pipeline, record: pl.DataFrame, answers: pl.DataFrame, marks: list[pl.Series], first: int, now: int
) -> pl.Series:
    """For rows from the number `first` on. `marks` are their review columns, named without a suffix."""
    parts = [pl.lit(f"{FORMAT_VERSION} {now}"), pl.lit(row_prints(pipeline, record)), pl.int_range(pl.len()) + first]
    for label in pipeline.labels:
        time = "@" + pl.col(f"{label}_time").cast(pl.String).str.zfill(_TIME_DIGITS)
        parts.append(_tokens(label, answers[f"{label}_predicted"]) + time.fill_null(""))
    parts += [pl.when(mark).then(pl.lit(_token(mark.name, "marked"))) for mark in marks]
    return answers.select(pl.concat_str(parts, separator=" ", ignore_nulls=True).alias(STATE)).to_series()


def row_prints(pipeline: Pipeline, record: pl.DataFrame) -> pl.Series:
    prints = fingerprints(record, ["id", f"input:{pipeline.profile.shown_fields[0]}"])
    return pl.Series(prints % 10**9).cast(pl.String)


class States:
    """The cells of a workbook's rows, as they came back."""

    def __init__(self, cells: pl.Series, prints: pl.Series, where: Where) -> None:
        version = cells.str.extract(r"^(\d+) \d+ ").cast(pl.Int32, strict=False)
        if (version > FORMAT_VERSION).any():
            raise InputError("workbook-newer", "{where} was written by a newer tridic; upgrade tridic", where=where)
        self.cells = _realigned(cells.zip_with(version.is_not_null(), cells.clear(len(cells))), prints)
        self.written, self.numbers = (_part(self.cells, place).cast(pl.Int64, strict=False) for place in (1, 3))

    def shows(self, label: str, values: pl.Series) -> pl.Series:
        """Whether each value is the one that was written. Null for a row that a person added."""
        return pl.select(pl.lit(self.cells).str.contains(" " + _tokens(label, values), literal=True)).to_series()

    def checked_at(self, label: str, values: pl.Series) -> pl.Series:
        """The time of the check, where a value was written as checked and is still there."""
        token = " " + _tokens(label, values) + "@"
        start = pl.lit(self.cells).str.find(token, literal=True) + token.str.len_bytes()
        return pl.select(pl.lit(self.cells).str.slice(start, _TIME_DIGITS).cast(pl.Int64, strict=False)).to_series()

    def was_marked(self, mark: str) -> pl.Series:
        return self.cells.str.contains(f" {_token(mark, 'marked')}", literal=True).fill_null(False)


def _part(cells: pl.Series, place: int) -> pl.Series:
    return cells.str.splitn(" ", place + 2).struct.field(f"field_{place}")


def _realigned(cells: pl.Series, prints: pl.Series) -> pl.Series:
    """Someone who sorts only the visible columns leaves this one behind; its cells then go back to their rows."""
    rows = pl.DataFrame({"cell": cells, "then": _part(cells, 2), "now": prints}).with_row_index()
    astray = rows.filter(pl.col("then").ne_missing(pl.col("now")))
    turn = pl.int_range(pl.len()).over("print")
    loose, lacking = (astray.select("index", "cell", print=side).with_columns(turn=turn) for side in ("then", "now"))
    moved = lacking.drop("cell").join(loose, on=["print", "turn"])
    # A cell that no row claims stays: its row's title was mended.
    return cells.clone().scatter(moved["index_right"].sort(), None).scatter(moved["index"], moved["cell"])


def _token(name: str, value: str) -> str:
    in_order = ";".join(sorted(part.strip() for part in value.split(";")))  # Tags may come in any order.
    return f"{zlib.crc32(f'{name}={in_order}'.encode()):08x}"


def _tokens(label: str, values: pl.Series) -> pl.Expr:
    values = values.cast(pl.String).fill_null("")
    tokens = {value: _token(label, value) for value in values.unique()}
    return pl.lit(values.replace_strict(tokens, return_dtype=pl.String))
