"""How a file differs from the history that a model was fitted on."""
