"""Open an input as the table that its bytes say it is, and an output in the format that its name asks for."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import PurePath
from typing import IO, Any, NamedTuple, Protocol

from tabfill.errors import TabfillError, UsageError
from tabfill.options import Reading
from tabfill.tables import compression
from tabfill.tables.batches import Edits
from tabfill.tables.conversion import ToCsv, ToParquet, Typing
from tabfill.tables.csv.dialect import Expectation
from tabfill.tables.csv.input import CsvInput
from tabfill.tables.csv.output import CsvCopy
from tabfill.tables.output import is_standard_output, whole_or_absent
from tabfill.tables.source import Source, spool
lazy from tabfill.tables.parquet import ParquetInput
lazy from tabfill.tables.parquet_copy import ParquetCopy, refuse_lossy_rewrite

type Table = CsvInput | ParquetInput

SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet", ".parq": "parquet"}
_NEVER_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".feather", ".arrow")
_PARQUET = re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, a workbook or a checkpoint",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"ARROW1\0": "an Arrow file",
    b"SQLite format 3": "an SQLite database",
}


class Writer(Protocol):
    def write(self, batch: Any, edits: Edits) -> None: ...

    def finish(self) -> None: ...


def open_table(source: Source, reading: Reading, expected: Expectation = Expectation()) -> Table:  # noqa: B008
    chunks = source.chunks()
    first = next(chunks, b"") if source.compression else b""
    for magic, what in _OTHER_FORMATS.items():
        if (first or source.head).startswith(magic):
            raise TabfillError(f"{source.name} is {what}; tabfill reads CSV and Parquet")
    if not _PARQUET.match(first or source.head):
        return CsvInput(source, chain([first], chunks), reading, expected)
    return ParquetInput(spool(chain([first], chunks)) if source.compression else source.seekable(), source.name)


class Target(NamedTuple):
    """An output that is open, before anything is known of the edits."""

    stream: IO[bytes]
    format: str

    @property
    def delimiter(self) -> str:
        return "\t" if self.format == "tsv" else ","

    def copies(self, table: Table) -> bool:
        """Whether the table is written back in its own format."""
        if self.format == "tsv" and isinstance(table, CsvInput):
            return table.dialect.syntax.delimiter == self.delimiter
        return self.format == table.format

    def refuse_losses(self, table: Table) -> None:
        if isinstance(table, CsvInput) and not self.copies(table):
            table.transcoder.forbid_assuming()
        elif not isinstance(table, CsvInput) and self.copies(table):
            refuse_lossy_rewrite(table)

    def writer(
        self,
        table: Table,
        typing: Typing,
        words: Mapping[str, Collection[str]] = {},
        stacks_copies: bool = False,
        nullable: frozenset[str] = frozenset(),
    ) -> Writer:
        if isinstance(table, CsvInput):
            if self.copies(table):
                return CsvCopy(table, self.stream, stacks_copies)
            return (
                ToParquet(self.stream, typing) if self.format == "parquet" else ToCsv(self.stream, self.delimiter, [])
            )
        if self.copies(table):
            return ParquetCopy(table, self.stream, words, nullable)
        return ToCsv(self.stream, self.delimiter, table.zoned)


def named_format(path: str | None) -> tuple[str | None, compression.Compression | None]:
    """The format and the compression that an output's name asks for."""
    name = PurePath("" if is_standard_output(path) else path or "")
    packing = compression.by_suffix(name.suffix)
    return SUFFIXES.get((name.with_suffix("") if packing else name).suffix.lower()), packing


def refuse_other_format(path: str | None, remedy: str = "") -> None:
    if (suffix := PurePath(path or "").suffix).lower() in _NEVER_WRITTEN:
        raise UsageError(f"tabfill writes CSV and Parquet, not {suffix}; name a .csv or .parquet file{remedy}")


@contextmanager
def open_target(
    path: str | None, wanted_format: str | None, source: Source, input_format: str, together: ExitStack | None = None
) -> Iterator[Target]:
    named, packing = named_format(path)
    if not wanted_format:
        refuse_other_format(path, ", or give --format")
    chosen = wanted_format or named or input_format
    if source.is_same_file(path):
        if is_standard_output(path):
            raise UsageError("standard output is the input file itself; name it with -o to replace it safely")
        packing = packing or source.compression
    is_copy = chosen == input_format == "csv" and not packing
    with ExitStack() as stack:
        stream = stack.enter_context(whole_or_absent(path, source.status.st_size if is_copy else 0, together))
        if stream.isatty() and chosen == "parquet":
            raise UsageError(
                "Parquet is not written to a terminal; give -o FILE, redirect the output, or use --format csv"
            )
        packed = packing.writer(stream) if packing else stream
        yield Target(packed, chosen)
        # Only success closes the archive, so that a reader of a pipe can tell a failure.
        if packing:
            packed.close()
