"""Map several files, or a partitioned folder, onto an output folder of the same shape."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.files.tables import SUFFIXES

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    path: str
    destination: str
    constants: dict[str, str | None]
    """The columns that stand in the folders' names, as in year=2024."""


def plan_outputs(paths: list[str], folder: str, wanted_format: str | None) -> list[Part]:
    parts: dict[Path, Part] = {}
    for given in map(Path, paths):
        files = _tables_under(given, Path(folder)) if given.is_dir() else [(given, Path(given.name))]
        if not files:
            raise TabfillError(f"the folder {quoted(given, 200)} holds no CSV or Parquet file")
        for path, relative in files:
            if wanted_format and not any(SUFFIXES.get(suffix.lower()) == wanted_format for suffix in relative.suffixes):
                kept = [suffix for suffix in relative.suffixes if suffix.lower() in SUFFIXES]
                relative = relative.with_name(
                    f"{relative.name.rpartition(kept[-1])[0] if kept else relative.name}.{wanted_format}"
                )
            if relative in parts:
                raise UsageError(f"two inputs would both be written to {quoted(Path(folder) / relative, 200)}")
            pairs = (name.split("=", 1) for name in relative.parent.parts if "=" in name)
            parts[relative] = Part(
                str(path),
                str(Path(folder) / relative),
                {unquote(key): None if value == NULL_PARTITION else unquote(value) for key, value in pairs},
            )
    return list(parts.values())


def _tables_under(root: Path, output: Path) -> list[tuple[Path, Path]]:
    """Like Spark, pass over names that start with a dot or an underscore; and over an earlier run's output."""
    found = [
        (path, path.relative_to(root))
        for path in sorted(root.rglob("*"))
        if path.is_file() and SUFFIXES.keys() & set(map(str.lower, path.suffixes))
    ]
    nested = output.resolve() != root.resolve() and output.resolve().is_relative_to(root.resolve())
    return [
        (path, relative)
        for path, relative in found
        if not any(name.startswith((".", "_")) for name in relative.parts)
        and not (nested and path.resolve().is_relative_to(output.resolve()))
    ]
