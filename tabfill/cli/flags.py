"""The flags that commands share, each declared once."""

import dataclasses
import functools
import inspect
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import structs
from typer import Argument, Option

from tabfill.errors import UsageError, quoted
from tabfill.evaluation import MECHANISMS
from tabfill.model.methods.registry import METHODS
from tabfill.model.runtime.devices import Runtime
from tabfill.options import KINDS, Modelling, Reading


def grouped(panel: str, *names: str, metavar: str | None = None, text: str, **rest: Any) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False, **rest)


_reading, _modelling, _running = (functools.partial(grouped, panel) for panel in ("Reading", "Modelling", "Running"))
_hiding, _knowing = functools.partial(grouped, "Hiding"), functools.partial(grouped, "What you know")


Input = Annotated[
    str | None,
    Argument(metavar="[IN]", help="A CSV or Parquet file; - or nothing for standard input.", show_default=False),
]
Output = Annotated[
    str | None, Option("--output", "-o", metavar="PATH", help="Where to write, instead of standard output.")
]
ModelPath = Annotated[
    str | None, Option("--model", "-m", metavar="PATH", help="Use this checkpoint instead of fitting.")
]
Columns = Annotated[list[str] | None, Option("--columns", metavar="COLS", help="Touch only these columns.")]
Format = Annotated[
    Literal["csv", "parquet"] | None,
    Option("--format", metavar="csv|parquet", help="The output's format, if not what -o names or the input has."),
]
Seed = Annotated[int, _running("--seed", min=0, max=2**63 - 1, metavar="N", text="Repeats a result; 0 by default.")]
Quiet = Annotated[bool, _running("--quiet", "-q", text="Print nothing but errors on standard error.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.", rich_help_panel="Running")]

_DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|", "bar": "|"}


@dataclass
class ReadingFlags:
    delimiter: Annotated[
        str | None, _reading("--delimiter", "-d", metavar="CHAR", text="The separator of cells, such as ';' or tab.")
    ] = None
    encoding: Annotated[
        str | None, _reading("--encoding", metavar="NAME", text="The text encoding, such as cp1252.")
    ] = None
    header: Annotated[
        bool | None,
        _reading("--header/--no-header", text="Whether the first row names the columns; else they are 1 to N."),
    ] = None
    skip_rows: Annotated[
        int | None, _reading("--skip-rows", metavar="N", min=0, text="Lines above the table, which are copied.")
    ] = None
    decimal: Annotated[str | None, _reading("--decimal", metavar="MARK", text="The decimal mark: '.' or ','.")] = None
    date_format: Annotated[
        str | None, _reading("--date-format", metavar="FORMAT", text="How dates are spelled, such as %d/%m/%Y.")
    ] = None
    na: Annotated[
        list[str] | None, _reading("--na", metavar="[COL=]VALUE", text="A further value that marks a hole.")
    ] = None
    keep: Annotated[
        list[str] | None, _reading("--keep", metavar="[COL=]VALUE", text="A value that does not mark a hole.")
    ] = None

    def options(self) -> Reading:
        delimiter = _DELIMITER_NAMES.get((self.delimiter or "").lower(), self.delimiter)
        parsed: dict[str, Any] = {"delimiter": delimiter, "na": tuple(self.na or ()), "keep": tuple(self.keep or ())}
        return Reading(**dataclasses.asdict(self) | parsed)


@dataclass
class ColumnFlags:
    ignore: Annotated[
        list[str] | None,
        _modelling("--ignore", metavar="COLS", text="Leave these columns out of the model, and unchanged."),
    ] = None
    types: Annotated[
        list[str] | None,
        _modelling("--type", metavar="COL=KIND", text=f"Overrule a column's kind: {', '.join(KINDS)}."),
    ] = None
    label: Annotated[
        str | None, _modelling("--label", metavar="COL", text="The target of a later model; it is never filled.")
    ] = None
    time: Annotated[
        list[str] | None,
        _modelling("--time", metavar="COLS", text="The columns that tell a row's time, or .row for the file's order."),
    ] = None
    by: Annotated[
        list[str] | None,
        _modelling("--by", metavar="COLS", text="The columns that tell a row's group, such as a shop."),
    ] = None

    def options(self) -> Modelling:
        time, by = tuple(self.time or ()), tuple(self.by or ())
        return Modelling(tuple(self.ignore or ()), _pairs("--type", self.types), label=self.label, time=time, by=by)


@dataclass
class ModellingFlags(ColumnFlags):
    bounds: Annotated[
        list[str] | None,
        _modelling("--bounds", metavar="COL=LOW:HIGH", text="Keep fills in this range; either end may be left out."),
    ] = None
    method: Annotated[
        list[str] | None, _modelling("--method", metavar="NAME", text=f"One of {', '.join(METHODS)}; blend by default.")
    ] = None
    effort: Annotated[
        str | None, _modelling("--effort", metavar="LEVEL", text="fast, standard (the default) or best.")
    ] = None
    settings: Annotated[
        list[str] | None, _modelling("--set", metavar="NAME=VALUE", text="Change a setting of the method.")
    ] = None
    rows_used: Annotated[
        str | None,
        _modelling("--context", metavar="ROWS", text="The other rows that inform a fill: auto, both, past or none."),
    ] = None
    weights: Annotated[
        str | None, _modelling("--weights", metavar="COL", text="Weigh rows by this column, in training and in scores.")
    ] = None
    order: Annotated[
        list[str] | None, _knowing("--order", metavar="COL=A,B,C", text="The steps of a scale, in order.")
    ] = None
    rule: Annotated[
        list[str] | None, _knowing("--rule", metavar="RULE", text="Such as 'total = qty * price' or 'low <= high'.")
    ] = None
    not_applicable: Annotated[
        list[str] | None,
        _knowing("--not-applicable", metavar="COL=WHEN", text="Leave holes open there: 'hours=age < 16'."),
    ] = None
    constant: Annotated[
        list[str] | None, _knowing("--constant", metavar="COL=VALUE", text="Fill a column with this value.")
    ] = None
    fill_down: Annotated[
        list[str] | None, _knowing("--fill-down", metavar="COLS", text="Fill these from the row above.")
    ] = None
    never: Annotated[
        list[str] | None, _knowing("--never", metavar="COL=VALUE", text="A category that must not be a fill.")
    ] = None

    def options(self) -> Modelling:
        bounds = {name: _range(name, ends) for name, ends in _pairs("--bounds", self.bounds).items()}
        method, effort = self.method[-1] if self.method else "blend", self.effort or "standard"
        settings, context = _pairs("--set", self.settings), (self.rows_used or "auto").lower()
        return structs.replace(
            super().options(),
            bounds=bounds,
            method=method,
            effort=effort,
            settings=settings,
            context=context,
            orders={name: tuple(steps.split(",")) for name, steps in _texts("--order", self.order).items()},
            rules=tuple(self.rule or ()),
            not_applicable=tuple(self.not_applicable or ()),
            constants=_texts("--constant", self.constant),
            fill_down=tuple(self.fill_down or ()),
            never=tuple(self.never or ()),
            weights=self.weights,
        )

    def refuse_beside_model(self) -> None:
        flags = {"types": "type", "settings": "set", "rows_used": "context"}
        if given := [
            f"--{flags.get(name, name).replace('_', '-')}"
            for name, value in dataclasses.asdict(self).items()
            if value not in (None, [], ())
        ]:
            raise UsageError(
                f"{given[0]} belongs to fitting, and a saved model has its own; drop it, or give it to tabfill fit"
            )


@dataclass
class HidingFlags:
    rate: Annotated[
        list[str] | None,
        _hiding("--rate", metavar="SHARE", text="The share of observed cells to hide; 0.2 by default."),
    ] = None
    mechanism: Annotated[
        str | None, _hiding("--mechanism", metavar="NAME", text=f"One of {', '.join(MECHANISMS)}.")
    ] = None
    like: Annotated[
        str | None, _hiding("--like", metavar="FILE", text="Copy the patterns of holes of this file instead.")
    ] = None

    def rates(self) -> tuple[float, ...]:
        return number_list("--rate", self.rate, 0, 1)


@dataclass
class RuntimeFlags:
    device: Annotated[str, _running("--device", metavar="NAME", text="auto (the default), cpu or gpu.")] = "auto"
    threads: Annotated[
        int | None, _running("--threads", metavar="N", min=1, max=1024, text="Use at most this many cores.")
    ] = None

    def start(self) -> Runtime:
        """Call before importing NumPy, Polars or JAX, which size their pools of threads then."""
        runtime = Runtime(self.device, self.threads)
        if self.threads:
            os.environ.update(dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "PJRT_NPROC"), str(self.threads)))
        if self.device == "cpu":
            os.environ["JAX_PLATFORMS"] = "cpu"
        if self.device == "gpu":
            runtime.choose_device(0)
        return runtime


def number_list(flag: str, entries: list[str] | None, low: float, high: float) -> tuple[float, ...]:
    numbers = []
    for word in (word for entry in entries or () for word in entry.split(",")):
        try:
            numbers.append(float(word))
        except ValueError:
            numbers.append(math.nan)
        if not low <= numbers[-1] <= high:
            raise UsageError(f"{flag} takes numbers from {low:g} to {high:g}, not {quoted(word)}")
    return tuple(dict.fromkeys(numbers))


def _pairs(flag: str, entries: list[str] | None) -> dict[str, str]:
    """Read `a=1,b=2`, or repeats. A name may hold commas or equals signs, as a value never does."""
    pairs = {}
    for entry in entries or ():
        pieces = entry.split(",")
        for piece in pieces if all("=" in piece for piece in pieces) else [entry]:
            name, found, value = piece.rpartition("=")
            if not found:
                raise UsageError(f"{flag} takes NAME=VALUE, not {quoted(entry)}")
            pairs[name] = value.strip().lower()
    return pairs


def _texts(flag: str, entries: list[str] | None) -> dict[str, str]:
    """Read repeats of `COL=TEXT`, where the text may hold anything."""
    for entry in entries or ():
        if "=" not in entry:
            raise UsageError(f"{flag} takes COL=VALUE, not {quoted(entry)}")
    return dict(entry.split("=", 1) for entry in entries or ())


def _range(name: str, text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip(" +-") not in ("", "inf") else None for end in text.split(":"))
    except ValueError:
        raise UsageError(
            f"--bounds of {quoted(name)} must be LOW:HIGH, such as 0:100 or 0:, not {quoted(text)}"
        ) from None
    return low, high


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as a flag, and hand the command the dataclass."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in parameters if dataclasses.is_dataclass(one.annotation)
    }
    flat = [
        part
        for one in parameters
        for part in (inspect.signature(groups[one.name]).parameters.values() if one.name in groups else [one])
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        built = {
            name: group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**given, **built)

    run.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run
