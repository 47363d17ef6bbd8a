"""Models of a matrix: arrays in, arrays out, and no Polars."""
