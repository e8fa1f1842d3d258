"""The hidden column by which a workbook remembers what tridic wrote in each row. It moves with the row when sorted.

A cell reads `1 1799000000000 73019284 17 9a3f01c2 51be77d0@1798000000000 c41d2e88`: the format's version, when it
was written, a fingerprint of the row, the row's number, and then a token for each label's value and for each review
mark. `@` and a time follow the token of a checked label, and a further token if a check was taken back. Times are
milliseconds since 1970.
"""

import zlib

import polars as pl

from tridic.errors import InputError
from tridic.pipeline.answers import Answered, Pipeline
from tridic.pipeline.memory.identity import row_prints
from tridic.profile import Where

STATE = "tridic_state"
FORMAT_VERSION = 1
_TIME_DIGITS = 13
_WITHDRAWN = "\0"  # In place of a value.


def state_cells(pipeline: Pipeline, part: Answered, marks: list[pl.Series], first: int, now: int) -> pl.Series:
    """For rows from the number `first` on. `marks` are their review columns, named without a suffix."""
    answers, prints = part.answers, row_prints(pipeline.profile, pipeline.record(part.batch, part.inputs))
    parts = [pl.lit(f"{FORMAT_VERSION} {now}"), pl.lit(prints), pl.int_range(pl.len()) + first]
    for label in pipeline.labels:
        parts.append(_tokens(label, answers[f"{label}_predicted"]) + _at(answers[f"{label}_time"]).fill_null(""))
        if part.recalled:
            value, time = part.recalled.rows[f"{label}_value"], part.recalled.rows[f"{label}_time"]
            parts.append(pl.when(value.is_null()).then(_token(label, _WITHDRAWN) + _at(time)))
    parts += [pl.when(mark).then(pl.lit(_token(mark.name, "marked"))) for mark in marks]
    return answers.select(pl.concat_str(parts, separator=" ", ignore_nulls=True).alias(STATE)).to_series()


class States:
    """The cells of a workbook's rows, as they came back."""

    def __init__(self, cells: pl.Series, prints: pl.Series, where: Where) -> None:
        version = cells.str.extract(r"^(\d+) \d+ ").cast(pl.Int32, strict=False)
        if (version > FORMAT_VERSION).any():
            raise InputError("workbook-newer", "{where} was written by a newer tridic; upgrade tridic", where=where)
        self.cells = _realigned(cells.zip_with(version.is_not_null(), cells.clear(len(cells))), prints.cast(pl.String))
        self.written, self.numbers = (_part(self.cells, place).cast(pl.Int64, strict=False) for place in (1, 3))
        written_prints = _part(self.cells, 2).cast(pl.UInt32, strict=False)
        # Of the rows whose title or code a person mended, unless the print could also be another row's.
        is_mended = (written_prints != prints) & (written_prints != 0) & written_prints.is_unique()
        self.former_prints = pl.select(pl.when(is_mended).then(written_prints)).to_series()

    def shows(self, label: str, values: pl.Series) -> pl.Series:
        """Whether each value is the one that was written. Null for a row that a person added."""
        return pl.select(pl.lit(self.cells).str.contains(" " + _tokens(label, values), literal=True)).to_series()

    def checked_at(self, label: str, values: pl.Series) -> pl.Series:
        """The time of the check, where a value was written as checked and is still there."""
        return self._time_after(_tokens(label, values))

    def withdrawn_at(self, label: str) -> pl.Series:
        """It is passed on from week to week, lest an older source bring the check back."""
        return self._time_after(pl.lit(_token(label, _WITHDRAWN)))

    def holds_checks(self, label: str, values: pl.Series) -> bool:
        """Whether any of these cells of a label that tridic wrote was changed or written as checked."""
        shows = self.shows(label, values)
        return shows.any() and (not shows.all() or self.checked_at(label, values).count() > 0)

    def was_marked(self, mark: str) -> pl.Series:
        return self.cells.str.contains(f" {_token(mark, 'marked')}", literal=True).fill_null(False)

    def _time_after(self, token: pl.Expr) -> pl.Series:
        before = " " + token + "@"
        start = pl.lit(self.cells).str.find(before, literal=True) + before.str.len_bytes()
        return pl.select(pl.lit(self.cells).str.slice(start, _TIME_DIGITS).cast(pl.Int64, strict=False)).to_series()


def _at(times: pl.Series) -> pl.Expr:
    return "@" + pl.lit(times).cast(pl.String).str.zfill(_TIME_DIGITS)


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
