"""From a matrix to a trained ensemble."""
