"""The words of a text column, as inputs for the other columns."""
