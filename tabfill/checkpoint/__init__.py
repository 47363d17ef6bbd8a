"""The model file, which docs/checkpoints.md describes."""
