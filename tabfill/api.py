"""The Python interface. Its options are the command line's, which docs/commands.md describes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from tabfill.checkpoint import read_checkpoint
from tabfill.errors import UsageError
from tabfill.frames import to_polars
from tabfill.imputer import Imputer
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Modelling, Reading, as_tuple
from tabfill.table import sample_rows, split_rows, whole_table

__all__ = ["Imputer", "fit", "load"]


def fit(
    frame: Any,
    *,
    method: str = "blend",
    effort: str = "standard",
    settings: Mapping[str, object] | None = None,
    ignore: str | Iterable[str] = (),
    types: Mapping[str, str] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    label: str | None = None,
    na: str | Iterable[object] = (),
    keep: str | Iterable[object] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Imputer:
    """Learn from a Polars, Arrow or pandas table, with or without holes."""
    if seed < 0:
        raise UsageError("the seed must be at least 0")
    reading = Reading(decimal=decimal, date_format=date_format, na=as_tuple(na), keep=as_tuple(keep))
    chosen = {name: str(value) for name, value in (settings or {}).items()}
    ends = {str(name): (_end(low), _end(high)) for name, (low, high) in (bounds or {}).items()}
    modelling = Modelling(
        as_tuple(ignore),
        {str(name): kind for name, kind in (types or {}).items()},
        ends,
        None if label is None else str(label),
        method,
        effort,
        chosen,
    )
    sample, rows = sample_rows(split_rows(whole_table(to_polars(frame))), seed)
    imputer = Imputer.prepare(sample, rows, reading, modelling, int(seed), Runtime(device, threads))
    _ = imputer.checkpoint
    return imputer


def _end(bound: float | None) -> float | None:
    return None if bound is None else float(bound)


def load(path: str | os.PathLike[str], *, device: str = "auto", threads: int | None = None) -> Imputer:
    """Open a checkpoint that `Imputer.save` or `tabfill fit` wrote."""
    with open(path, "rb") as stream:
        return Imputer.restore(read_checkpoint(stream, os.fspath(path)), Runtime(device, threads), os.fspath(path))
