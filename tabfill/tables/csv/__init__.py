"""CSV text: locate its cells, tell its rows from its other lines, and splice edits into a copy."""
