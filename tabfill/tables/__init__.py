"""Bytes to rows and back: CSV and Parquet, from files and pipes. Nothing here knows JAX."""
