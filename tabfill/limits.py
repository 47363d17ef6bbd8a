"""Limits that files, columns and methods must agree on."""

MOST_COLUMNS = 10_000
MOST_CLASSES = 30_000
FEW_VALUES = 20
"""A number column with no more values than this is filled only with them."""
