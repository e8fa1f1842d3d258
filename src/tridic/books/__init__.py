"""Book records: importing, crawling, cleaning, labelling and sorting them. Each function loads when first used."""

from tridic.lazy import lazy_names

_HOMES = {
    "classify_books": "classify",
    "classify_file": "classify",
    "clean_books": "cleaning",
    "crawl_site": "crawling",
    "import_books": "importing",
    "make_sheet": "sheet",
    "train_books": "training",
}
__all__ = sorted(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
