"""Labels for text, Czech first."""

__version__ = "0.1.0"
