"""The Python interface. Its options are the command line's, which docs/commands.md describes."""

from tabfill.api.imputer import Imputer, _unpickle, fit, load

# Stored pickles name `_unpickle` by this path.
__all__ = ["Imputer", "_unpickle", "fit", "load"]
