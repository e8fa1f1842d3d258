"""`compare`: candidates, cross-validated on the same folds."""
