"""Models whose score is a sum over a row's terms: the parts of `fast` and `bayes`."""
