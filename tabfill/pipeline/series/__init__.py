"""The stages of a table whose rows inform each other: choose its keys, fit, and fill it window by window."""
