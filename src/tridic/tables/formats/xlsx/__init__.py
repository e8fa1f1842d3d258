"""Editing an xlsx file in place: the parts that tridic does not touch are copied as they are."""
