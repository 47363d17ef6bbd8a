"""Profile a table, fit a model to it, and fill it. Each stage returns a plain value."""
