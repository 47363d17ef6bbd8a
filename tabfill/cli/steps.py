"""The steps that commands share: opening an input, studying it, and loading a model."""

from collections.abc import Callable
from contextlib import closing

from msgspec import structs

from tabfill.checkpoint import Checkpoint, read_checkpoint
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.files.csv_input import CsvInput
from tabfill.files.dialect import Expectation
from tabfill.files.source import Source
from tabfill.files.tables import Table
from tabfill.imputer import Imputer
from tabfill.methods.runtime import Runtime
from tabfill.options import Modelling, Reading
from tabfill.table import sample_rows

Advance = Callable[[str, float | None], None]


def open_source(path: str | None) -> closing[Source]:
    return closing(Source(path))


def load_checkpoint(path: str) -> Checkpoint:
    try:
        with open(path, "rb") as stream:
            return read_checkpoint(stream, quoted(path, 200))
    except OSError as problem:
        raise TabfillError(f"cannot read the model {quoted(path, 200)}: {problem.strerror}") from None


def load_imputer(path: str, runtime: Runtime) -> Imputer:
    return Imputer.restore(load_checkpoint(path), runtime, quoted(path, 200))


def expectation(imputer: Imputer | None) -> Expectation:
    return Expectation(tuple(imputer.study.schema.names), imputer.study.reading) if imputer else Expectation()


def study_table(
    table: Table, reading: Reading, modelling: Modelling, seed: int, runtime: Runtime, advance: Advance
) -> Imputer:
    advance("Reading", None)
    sample, rows = sample_rows(table.batches(), seed)
    if isinstance(table, CsvInput):
        reading = structs.replace(
            reading, delimiter=table.dialect.delimiter, encoding=reading.encoding or table.transcoder.encoding
        )
    return Imputer.prepare(
        sample,
        rows,
        reading,
        modelling,
        seed,
        runtime,
        lambda share: advance("Training" if share else "Compiling", share or None),
    )


def refuse_overwriting(source: Source, path: str | None, what: str) -> None:
    if source.is_same_file(path):
        raise UsageError(f"{what} would write over the input; name another file")
