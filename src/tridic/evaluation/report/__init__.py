"""Results put into words, for the terminal and for HTML reports."""
