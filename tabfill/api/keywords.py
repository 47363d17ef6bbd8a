"""The keywords that the Python interface shares, each declared once. Their docstrings are the functions' help."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta, structs

from tabfill.options import Modelling, Reading, as_tuple

Name = str | int
Names = Name | Collection[Name]
Cell = str | bool | int | float
Cells = Cell | Collection[Cell]
Seed = Annotated[int, Meta(ge=0)]


@dataclass(kw_only=True, eq=False, repr=False)
class ColumnOptions:
    """
    na, keep: further values that mark a hole, and usual markers that do not; each may be "COL=VALUE".
    decimal, date_format: how numbers and dates are spelled in columns of text.
    ignore: columns to leave out of the model, and unchanged.
    types: a column's kind, as in {"zip": "categorical"}.
    label: the target of a later model; it is never filled.
    time, by: the columns that tell a row's time and its group.
    seed: repeats a result.
    """

    na: Cells = ()
    keep: Cells = ()
    decimal: str | None = None
    date_format: str | None = None
    ignore: Names = ()
    types: Mapping[Name, str] | None = None
    label: Name | None = None
    time: Names = ()
    by: Names = ()
    seed: Seed = 0


@dataclass(kw_only=True, eq=False, repr=False)
class FitOptions(ColumnOptions):
    """
    method, settings: "blend", "gain" or "dtae-cgan", and changes to its settings.
    effort: "fast", "standard" or "best".
    context: the other rows that inform a fill: "auto", "both", "past" or "none".
    weights: the column that weighs the rows.
    bounds: the range of a column's fills, as in {"age": (0, None)}.
    order: the steps of a scale, as in {"size": ["S", "M", "L"]}.
    rules: such as "total = qty * price" or "low <= high".
    not_applicable: where holes stay open, as in {"hours": "age < 16"}.
    constants: a value to fill a column with, as in {"gift": 0}.
    fill_down: columns to fill from the row above.
    never: categories that must not be a fill, as in {"answer": ["Refused"]}.
    device, threads: "auto", "cpu" or "gpu", and the most threads to use.
    """

    method: str = "blend"
    settings: Mapping[str, Cell] | None = None
    effort: str = "standard"
    context: str | None = None
    weights: Name | None = None
    bounds: Mapping[Name, tuple[float | None, float | None]] | None = None
    order: Mapping[Name, Collection[Cell]] | None = None
    rules: str | Collection[str] = ()
    not_applicable: Mapping[Name, str] | None = None
    constants: Mapping[Name, Cell] | None = None
    fill_down: Names = ()
    never: Mapping[Name, Cells] | None = None
    device: str = "auto"
    threads: int | None = None


def reading_of(options: ColumnOptions) -> Reading:
    na, keep = as_tuple(options.na), as_tuple(options.keep)
    return Reading(decimal=options.decimal, date_format=options.date_format, na=na, keep=keep)


def modelling_of(options: ColumnOptions) -> Modelling:
    modelling = Modelling(
        ignore=as_tuple(options.ignore),
        types=_by_name(options.types),
        label=_name(options.label),
        time=as_tuple(options.time),
        by=as_tuple(options.by),
    )
    if not isinstance(options, FitOptions):
        return modelling
    never = _by_name(options.never)
    return structs.replace(
        modelling,
        method=options.method,
        settings={name: str(value) for name, value in _by_name(options.settings).items()},
        effort=options.effort,
        context=options.context or "auto",
        weights=_name(options.weights),
        bounds=_by_name(options.bounds),
        orders={name: as_tuple(steps) for name, steps in _by_name(options.order).items()},
        rules=as_tuple(options.rules),
        not_applicable=tuple(f"{name}={condition}" for name, condition in _by_name(options.not_applicable).items()),
        constants={name: str(value) for name, value in _by_name(options.constants).items()},
        fill_down=as_tuple(options.fill_down),
        never=tuple(f"{name}={value}" for name, values in never.items() for value in as_tuple(values)),
    )


def _name(column: Name | None) -> str | None:
    return None if column is None else str(column)


def _by_name(given: Mapping[Any, Any] | None) -> dict[str, Any]:
    return {str(name): value for name, value in (given or {}).items()}
