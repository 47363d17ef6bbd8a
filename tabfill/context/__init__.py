"""Time and groups: which other rows inform a row."""
