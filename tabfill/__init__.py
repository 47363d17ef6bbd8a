"""Fill the missing cells of tables.

imputer = tabfill.fit(frame)
filled = imputer.fill(frame)
imputer.save("sales.tabfill")
"""

import importlib
from typing import TYPE_CHECKING

from tabfill.errors import CheckFailed, TabfillError

if TYPE_CHECKING:
    from tabfill.api import Imputer, fit, load
    from tabfill.api.experiments import evaluate, mask

__version__ = "0.2.0"
__all__ = ["CheckFailed", "Imputer", "TabfillError", "evaluate", "fit", "load", "mask"]


def __getattr__(name: str) -> object:
    # Importing on first use keeps `tabfill --help` clear of Polars.
    if name == "sklearn":
        return importlib.import_module("tabfill.sklearn")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        importlib.import_module("tabfill.api.experiments" if name in ("evaluate", "mask") else "tabfill.api"), name
    )


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
