"""Book records: importing, crawling, cleaning, labelling and sorting them. Each function loads when first used."""

from importlib import import_module
from typing import Any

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


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
