"""Correct a row's fills by the rows of the same table that are most like it."""
