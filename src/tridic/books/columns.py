"""The fields of a book record, and the headers under which shops and libraries keep them."""

import re
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from tridic.errors import InputError
from tridic.messages import Message
from tridic.text.accents import fold

# Where a table has several headers of one field, the one listed first wins.
_HEADERS = {
    "isbn": "ISBN, ISBN-13, ISBN13, ISBN-10, ISBN10, ISBN/EAN, EAN/ISBN, ISBN/ISSN, ISBN/ISMN, Kód ISBN, ISBN kód, "
    "Číslo ISBN, ISBN knihy, ISMN, EAN, EAN13, EAN-13, EAN kód, Kód EAN, Čárový kód, GTIN, GTIN13, Barcode, "
    "Variant Barcode",
    "title": "Title, Název, Název knihy, Název titulu, Název učebnice, Název díla, Název publikace, Název produktu, "
    "Název zboží, Název položky, Hlavní název, Celý název, Titul, Titul knihy, Book title, Product title, "
    "Product name, ProductName, Book name, Item name, Jméno knihy, Názov, Názov knihy, Titel, Kniha, Dílo, Book, "
    "Name, Structured title, Produkt, Product, Zboží, Položka",
    "authors": "Authors, Author, Autor, Autoři, Autor/autoři, Autor/ka, Autorka, Autor knihy, Autor díla, "
    "Jméno autora, Hlavní autor, Book author, Author name, Spisovatel, Creator, Writer, Autoren",
    "publisher": "Publisher, Nakladatel, Nakladatelství, Vydavatel, Vydavatelství, Název nakladatelství, Vydal, "
    "Vydavateľstvo, Publishers, Publisher name, Imprint, Verlag, Výrobce, Manufacturer, Značka, Brand, Vendor",
    "description": "Description, Popis, Anotace, Popis knihy, Anotace knihy, Popis produktu, Popis zboží, "
    "Dlouhý popis, Detailní popis, Podrobný popis, Long description, Product description, Annotation, Anotácia, "
    "Popisek, Krátký popis, Stručný popis, Short description, ShortDescription, Summary, Synopsis, Abstract, Blurb, "
    "Obsah, Body",
    "source": "Source, Zdroj, Obchod, E-shop, Eshop, Shop",
    "id": "ID, Item ID, Product ID, Book ID, ID produktu, ID zboží, ID knihy, Kód, Kód knihy, Kód produktu, "
    "Kód zboží, Kód položky, Code, Product code, SKU, Katalogové číslo, Objednací číslo, Přírůstkové číslo, "
    "Inventární číslo",
    "url": "URL, Link, Odkaz, URL adresa, URL produktu, Product URL",
    "price": "Price, Cena, Cena s DPH, Cena vč. DPH, Price VAT, Price with VAT, Prodejní cena, Cena Kč, "
    "Cena v Kč, Běžná cena",
    "category": "Category, Kategorie, Hlavní kategorie, Default category, DefaultCategory, CategoryText, "
    "Product type, Categories",
}
HEADER_ALIASES: dict[str, tuple[str, ...]] = {field: tuple(names.split(", ")) for field, names in _HEADERS.items()}
# What `books import` writes. `ean` holds an item's code where that is no valid ISBN.
RECORD_COLUMNS = (*HEADER_ALIASES, "ean")
EXPECTED_HEADERS = tuple(
    header for field in ("title", "authors", "isbn", "publisher", "description") for header in HEADER_ALIASES[field]
)

_RANKS = {fold(header): (field, rank) for field, names in HEADER_ALIASES.items() for rank, header in enumerate(names)}
# Google's "g:title", a unit or remark as in "Cena (Kč)", and the number of a repeated header.
_DECORATION = re.compile(r"^\s*g:|\(.*?\)|\[.*?\]|_\d$|(?<=^categoryText)\d+$")
# Upgates brackets its headers, and may name a price list: [TITLE], [PRICE_WITH_VAT „Výchozí“].
_BRACKETED = re.compile(r'\s*\[(\w+)(?: [„"].*[“"])?\]\s*')
# A parameter of Shoptet or Upgates with its name. Only some fields are looked for among parameters.
_PARAMETER = re.compile(r'(?:(?:filtering|text)Property:|\[(?:PARAMETER|META) [„"])(.*?)(?:[“"]\])?')
_PARAMETER_FIELDS = ("authors", "publisher", "isbn")
_TEXT_PROPERTY = re.compile(r"textProperty\d*")


@lru_cache(maxsize=1 << 15)
def _meaning(column: str) -> tuple[str | None, bool, int]:
    if parameter := _PARAMETER.fullmatch(column):
        meaning = _meaning(parameter[1])
        return meaning if meaning[0] in _PARAMETER_FIELDS else (None, False, 0)
    if bracketed := _BRACKETED.fullmatch(column):
        column = bracketed[1]
    plain = _DECORATION.sub("", column)
    field, rank = _RANKS.get(fold(plain), (None, 0))
    return field, plain != column, rank


def field_of(header: str) -> str | None:
    """The field that a header, or the name of an element or a parameter, stands for."""
    return _meaning(header)[0]


def with_properties(table: pl.DataFrame) -> pl.DataFrame:
    """`table` with a column for each field that Shoptet keeps in its `textProperty` cells, as in "Autor;Jan Novák"."""
    cells = [column.cast(pl.String) for column in table if _TEXT_PROPERTY.fullmatch(column.name)]
    pairs = [column.str.splitn(";", 2).struct.rename_fields(["name", "value"]).struct.unnest() for column in cells]
    names = {name for pair in pairs for name in pair["name"].drop_nulls().unique()}
    for field in _PARAMETER_FIELDS if pairs else ():
        own = [name for name in names if field_of(name) == field]
        values = pl.concat_str(
            [pl.when(pair["name"].is_in(own)).then(pair["value"]) for pair in pairs], separator="; ", ignore_nulls=True
        )
        # An export may also have a column for the field, which then fills the gaps.
        rivals = [pl.col(column).cast(pl.String) for column in columns_of(field, table.columns)]
        column = rivals[0].meta.output_name() if rivals else f"textProperty:{field}"
        table = table.with_columns(pl.coalesce(values.replace("", None), *rivals[:1]).alias(column))
    return table


def columns_of(field: str, columns: Iterable[str]) -> list[str]:
    """All the `columns` that hold `field`, the likeliest first."""
    ranked = []
    for position, column in enumerate(columns):
        found, decorated, rank = _meaning(column)
        if found == field:
            ranked.append((decorated, rank, column != field, position, column))
    return [entry[-1] for entry in sorted(ranked)]


def find_book_columns(columns: Iterable[str]) -> dict[str, str]:
    """For each field that a table has, its column, whatever the case, diacritics and punctuation of the header."""
    columns = list(columns)
    return {field: found[0] for field in HEADER_ALIASES if (found := columns_of(field, columns))}


def require_book_columns(columns: Iterable[str], where: str | Message) -> dict[str, str]:
    """Like `find_book_columns`, but a table without titles is an error."""
    columns = list(columns)
    found = find_book_columns(columns)
    if "title" not in found:
        raise InputError(
            "no-title-column",
            "{where} has no column of titles; head one 'Název' or 'title'. Its columns are: {columns}",
            where=where,
            columns=columns,
        )
    return found
