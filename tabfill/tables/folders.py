"""Map several files, or a partitioned folder, onto an output folder of the same shape."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.tables import compression
from tabfill.tables.formats import SUFFIXES

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
LOGS = {
    "_delta_log": "a Delta table",
    "metadata/*.metadata.json": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}


class Part(NamedTuple):
    path: str
    destination: str | None
    constants: dict[str, str | None]
    """The columns that stand in the folders' names, as in year=2024."""


def refuse_logged_table(path: Path) -> None:
    """Only its log says which of such a table's files count, and it records their sizes."""
    for folder in (path.resolve(), *path.resolve().parents):
        _refuse_log_in(folder)


def _refuse_log_in(folder: Path) -> None:
    for pattern, what in LOGS.items():
        if os.access(folder, os.R_OK) and folder.is_dir() and any(folder.glob(pattern)):
            cause = "whose files mean nothing without its log; fill it by the Spark recipe in docs/python.md"
            raise TabfillError(f"{quoted(folder, 200)} is {what}, {cause}")


def plan_outputs(
    paths: list[str], folder: str, wanted_format: str | None, holds_table: Callable[[Path], bool]
) -> tuple[list[Part], list[Path]]:
    """The tables, and the other files. `holds_table` judges a file whose name does not tell."""
    parts: dict[Path, Part] = {}
    skipped: list[Path] = []
    for given in map(Path, paths):
        files = [(given, Path(given.name))]
        if given.is_dir():
            files = []
            for path in _files_under(given, {Path(folder).resolve()} - {given.resolve()}):
                relative = path.relative_to(given)
                if path.is_file() and not _is_hidden(relative) and (_format_suffix(path) or holds_table(path)):
                    files.append((path, relative))
                else:
                    skipped.append(path)
            if not files:
                raise TabfillError(f"the folder {quoted(given, 200)} holds no CSV or Parquet file")
        for path, relative in files:
            suffix = _format_suffix(relative)
            if wanted_format and SUFFIXES.get(suffix.lower()) != wanted_format:
                stem = relative.name.rpartition(suffix)[0] if suffix else relative.name
                relative = relative.with_name(f"{stem}.{wanted_format}")
            if relative in parts:
                raise UsageError(f"two inputs would both be written to {quoted(Path(folder) / relative, 200)}")
            pairs = (name.split("=", 1) for name in relative.parent.parts if "=" in name)
            constants = {unquote(key): None if value == NULL_PARTITION else unquote(value) for key, value in pairs}
            parts[relative] = Part(str(path), str(Path(folder) / relative), constants)
    return list(parts.values()), skipped


def _files_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, but enters no folder twice, and none that is `seen`, such as an earlier run's output."""
    seen.add(folder.resolve())
    _refuse_log_in(folder)
    for path in sorted(folder.iterdir()):
        if path.is_dir() and path.resolve() not in seen:
            yield from _files_under(path, seen)
        elif not path.is_dir() or path.is_symlink():
            yield path


def _is_hidden(relative: Path) -> bool:
    """As Spark has it: a name that starts with a dot, or with an underscore unless it is a partition's."""
    return any(name.startswith(".") or (name.startswith("_") and "=" not in name) for name in relative.parts)


def _format_suffix(path: Path) -> str:
    suffix = (path.with_suffix("") if compression.by_suffix(path.suffix) else path).suffix
    return suffix if suffix.lower() in SUFFIXES else ""
