"""The page on a fill, and what it keeps of each batch to draw it."""
