"""Book records: importing, crawling, cleaning, labelling and sorting them. Each function loads when first used."""

import lazy_loader

from tridic.arguments import exported

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    return exported(_load(name), name, globals())
