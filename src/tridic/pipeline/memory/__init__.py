"""The one memory of what people have checked, and the one rule for "the same row"."""
