"""What each column of a table is, and how its cells become numbers and back. Nothing here knows JAX."""
