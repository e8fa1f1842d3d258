"""Labels for text, Czech first. Each command of the command line is a function here."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and load on first use, so that `tridic --help` needs neither polars nor numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
