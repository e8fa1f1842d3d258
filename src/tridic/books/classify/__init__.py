"""`books classify` and `books train`."""
