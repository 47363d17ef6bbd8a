"""Check each argument of the Python interface against its annotation."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any, Concatenate, Protocol, TypeVar, get_args, get_origin, runtime_checkable

import msgspec
import numpy as np

from tabfill.errors import ArgumentError, unknown_name


@runtime_checkable
class DataFrame(Protocol):
    """A Polars or pandas DataFrame, or an Arrow table or batch."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def columns(self) -> Any: ...


FilePath = str | os.PathLike[str]


def checked[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """The function gets its arguments as plain Python values of the annotated types, or is not called."""
    signature = inspect.signature(function)
    converters = {name: _converter(parameter.annotation) for name, parameter in signature.parameters.items()}

    @functools.wraps(function, updated=())
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        for name in keywords.keys() - converters.keys():
            raise ArgumentError(str(unknown_name("keyword", name, converters.keys() - {"self"})))
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            try:
                bound.arguments[name] = converters[name](value)
            except msgspec.ValidationError as problem:
                raise ArgumentError(f"bad argument {name!r}: {str(problem).replace('`$', f'`{name}')}") from None
        return function(*bound.args, **bound.kwargs)

    return call


def _converter(annotation: Any) -> Callable[[Any], Any]:
    if annotation is inspect.Parameter.empty:
        return lambda value: value
    annotation = annotation.__bound__ if isinstance(annotation, TypeVar) else annotation
    members = get_args(annotation | None)
    if not any(isinstance(msgspec.inspect.type_info(member), msgspec.inspect.CustomType) for member in members):
        return lambda value: msgspec.convert(_plain(value), annotation)
    # msgspec takes no union of classes, such as a path or a model.
    classes = tuple(get_origin(member) or member for member in get_args(annotation) or [annotation])

    def check_class(value: Any) -> Any:
        if not isinstance(value, classes):
            expected = " | ".join(one.__name__ for one in classes if one is not type(None))
            raise msgspec.ValidationError(f"Expected `{expected}`, got `{type(value).__name__}`")
        return value

    return check_class


def _plain(value: Any) -> Any:
    """NumPy's numbers, pandas' indexes and the like, as Python's own types."""
    if isinstance(value, date | time | Decimal | np.datetime64):
        return str(value)
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {_plain(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | DataFrame):
        return tuple(map(_plain, value))
    return value


def with_keywords[Frame: DataFrame, **Parameters, Options, Result](
    options: Callable[Parameters, Options],
) -> Callable[[Callable[[Frame, Options], Result]], Callable[Concatenate[Frame, Parameters], Result]]:
    """Show callers each field of a dataclass as a keyword, with its help, and hand the function the dataclass."""

    def decorate(function: Callable[[Frame, Options], Result]) -> Any:
        @functools.wraps(function)
        def call(frame: Frame, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            return function(frame, options(*arguments, **keywords))

        own = inspect.signature(function)
        parameters = [own.parameters["frame"], *inspect.signature(options).parameters.values()]
        call.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        parts = [function, *inspect.getmro(options)[:-1]]  # type: ignore[arg-type]
        call.__doc__ = "\n\n".join(inspect.cleandoc(part.__doc__ or "") for part in parts)
        return checked(call)

    return decorate
