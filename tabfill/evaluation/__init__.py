"""Hide known cells, fill them, and score the fills."""

from collections.abc import Iterable

from tabfill.errors import UsageError, unknown_name
from tabfill.model.methods.registry import BASELINE_METHODS, METHODS

RUN_MECHANISMS = ("runs", "outages")
MECHANISMS = (
    "mcar",
    "mar",
    "mnar",
    "middle-third",
    "outer-thirds",
    "below-median",
    "paper-mar",
    "paper-mnar",
    *RUN_MECHANISMS,
)
SERIES_BASELINES = ("interpolate", "previous", "group-mean")
BASELINES = ("mean", "knn", "mice", "missforest", "svd", "em", "autoencoder", *BASELINE_METHODS, *SERIES_BASELINES)
ALL_METHODS = (*METHODS, *BASELINES)


def choose_methods(lists: Iterable[str]) -> tuple[str, ...]:
    """From names, comma-separated lists of them, or all."""
    names = [name.strip().lower() for entry in lists for name in entry.split(",")]
    for name in names:
        if name not in (*ALL_METHODS, "all"):
            raise unknown_name("method", name, (*ALL_METHODS, "all"))
    return ALL_METHODS if "all" in names else tuple(dict.fromkeys(names))


def choose_mechanism(name: str | None, has_like: bool) -> str | None:
    if name is None:
        return None
    if has_like:
        raise UsageError("--like stands in for --mechanism; give one of them")
    if name.lower() not in MECHANISMS:
        raise unknown_name("mechanism", name, MECHANISMS)
    return name.lower()
