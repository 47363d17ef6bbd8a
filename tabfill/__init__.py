"""Fill the missing cells of tables.

imputer = tabfill.fit(frame)
filled = imputer.fill(frame)
imputer.save("sales.tabfill")
"""

from typing import TYPE_CHECKING

from tabfill.errors import TabfillError

if TYPE_CHECKING:
    from tabfill.api import Imputer, fit, load

__version__ = "0.2.0"
__all__ = ["Imputer", "TabfillError", "fit", "load"]


def __getattr__(name: str) -> object:
    # Importing on first use keeps `tabfill --help` clear of Polars.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tabfill import api

    return getattr(api, name)
