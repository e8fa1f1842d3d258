"""The fields of a book record, and the headers under which shops and libraries keep them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from tridic.errors import InputError
from tridic.tables.columns import list_names
from tridic.text.accents import fold

# Where a table has several headers of one field, the one listed first wins.
_HEADERS = {
    "isbn": "ISBN, ISBN-13, ISBN13, ISBN-10, ISBN10, ISBN/EAN, EAN/ISBN, ISBN/ISSN, ISBN/ISMN, Kód ISBN, ISBN kód, "
    "Číslo ISBN, ISBN knihy, ISMN, EAN, EAN13, EAN-13, EAN kód, Kód EAN, Čárový kód, GTIN, GTIN13, Barcode, "
    "Variant Barcode",
    "title": "Title, Název, Název knihy, Název titulu, Název učebnice, Název díla, Název publikace, Název produktu, "
    "Název zboží, Název položky, Hlavní název, Celý název, Titul, Titul knihy, Book title, Product title, "
    "Product name, ProductName, Book name, Item name, Jméno knihy, Názov, Názov knihy, Titel, Kniha, Dílo, Book, "
    "Name, Produkt, Product, Zboží, Položka",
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
    "price": "Price, Cena, Cena s DPH, Cena vč. DPH, Price VAT, Prodejní cena, Cena Kč, Cena v Kč, Běžná cena",
    "category": "Category, Kategorie, CategoryText, Product type, Hlavní kategorie, Default category, "
    "DefaultCategory, Categories",
}
HEADER_ALIASES: dict[str, tuple[str, ...]] = {field: tuple(names.split(", ")) for field, names in _HEADERS.items()}
# What `books import` writes. `ean` holds an item's code where that is no valid ISBN.
RECORD_COLUMNS = (*HEADER_ALIASES, "ean")
EXPECTED_HEADERS = tuple(
    header for field in ("title", "authors", "isbn", "publisher", "description") for header in HEADER_ALIASES[field]
)

_RANKS = {fold(header): (field, rank) for field, names in HEADER_ALIASES.items() for rank, header in enumerate(names)}
# Google's "g:title", a unit or remark as in "Cena (Kč)", and the number of a repeated header.
_DECORATION = re.compile(r"^\s*g:|\(.*?\)|\[.*?\]|_\d$")


@lru_cache(maxsize=1 << 15)
def _meaning(column: str) -> tuple[str | None, bool, int]:
    plain = _DECORATION.sub("", column)
    field, rank = _RANKS.get(fold(plain), (None, 0))
    return field, plain != column, rank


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


def require_book_columns(columns: Iterable[str], where: str = "the table") -> dict[str, str]:
    """Like `find_book_columns`, but a table without titles is an error."""
    columns = list(columns)
    found = find_book_columns(columns)
    if "title" not in found:
        raise InputError(
            f"{where} has no column of titles; head one 'Název' or 'title'. Its columns are: {list_names(columns)}"
        )
    return found
