"""Named regular expressions, matched against a row's text once it is in lower case and without accents."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

import polars as pl
from pydantic_core import SchemaValidator, core_schema

from tridic.text.accents import strip_accents, strip_accents_of


class Patterns:
    def __init__(self, patterns: Mapping[str, str], fields: Sequence[str]) -> None:
        self.patterns, self.fields = patterns, fields

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Patterns, (self.patterns, self.fields)

    def match(self, table: pl.DataFrame) -> bytes:
        """Row by row, a byte for each pattern: 1 if it matches."""
        if not self.patterns:
            return b""
        text = table.select(pl.concat_str(self.fields, separator="\n", ignore_nulls=True).alias("text"))
        plain = strip_accents(text.to_series()).to_frame()
        found = plain.select(pl.col("text").str.contains(one).alias(name) for name, one in self.patterns.items())
        return found.to_numpy(order="c").tobytes()

    def match_row(self, cells: Iterable[str | None]) -> bytes:
        """`match` for one row's cells in `fields`, in far less time than polars takes to plan a query."""
        plain = strip_accents_of("\n".join(filter(None, cells)))
        return bytes([matches(plain) for matches in self._matchers])

    @cached_property
    def _matchers(self) -> list[Callable[[str], bool]]:
        return list(map(matcher, self.patterns.values()))


@lru_cache
def matcher(pattern: str) -> Callable[[str], bool]:
    """polars' `str.contains` for one text."""
    # pydantic has the same engine as polars, Rust's `regex`. Python's `re` has another syntax, and backtracks.
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
