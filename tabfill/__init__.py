"""Fill the missing cells of tables.

imputer = tabfill.fit(frame)
filled = imputer.fill(frame)
imputer.save("sales.tabfill")
"""

from tabfill.errors import CheckFailed, TabfillError

# Importing on first use keeps `tabfill --help` clear of Polars.
lazy import tabfill.sklearn as sklearn  # noqa: F401
lazy from tabfill.api import Imputer, fit, load
lazy from tabfill.api.experiments import evaluate, mask

__version__ = "0.3.0"
__all__ = ["CheckFailed", "Imputer", "TabfillError", "evaluate", "fit", "load", "mask"]
