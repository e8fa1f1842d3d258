import random

import polars as pl

from tridic.text.accents import strip_accents


def by_polars(texts):
    return texts.str.normalize("NFKD").str.replace_all(r"\p{Mn}+", "").str.to_lowercase()


def test_a_long_column_is_stripped_as_a_short_one_is():
    pick = random.Random(0)
    characters = [chr(code) for code in range(0x2800)]
    mixed = ["".join(pick.choices(characters[:0x530] + characters[0x2000:], k=4)) for _ in range(20_000)]
    cases = [None, "", "Příliš ŽLUŤOUČKÝ kůň…", "ΟΔΟΣ Σ", "a\0Á", "😀 É", "½ ⅓ ™", ""]
    texts = pl.Series("text", [*cases, *characters, *mixed, *cases])
    assert strip_accents(texts).equals(by_polars(texts), check_names=True)
    assert strip_accents(texts)[2] == "prilis zlutoucky kun..."


def test_the_characters_that_grow_most_have_room():
    characters = pl.Series([chr(code) for code in range(1, 0x2800)])
    growth = by_polars(characters).str.len_bytes() / characters.str.len_bytes()
    for character in characters[growth.arg_sort(descending=True).head(5)]:
        texts = pl.Series([character * 1000] * 100)
        assert strip_accents(texts).equals(by_polars(texts))
