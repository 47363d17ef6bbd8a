"""The steps that commands share: opening an input, studying it, and loading a model."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from tabfill.checkpoint import Checkpoint, read_checkpoint
from tabfill.cli import process
from tabfill.columns.categories import CategoryColumn
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.files.csv_input import CsvInput
from tabfill.files.dialect import Expectation
from tabfill.files.output import is_standard_output
from tabfill.files.source import Source
from tabfill.files.tables import Table, open_table
from tabfill.imputer import Imputer
from tabfill.model.runtime.devices import Runtime
from tabfill.options import Modelling, Reading
from tabfill.table import Rows, concatenate, sample_rows

Advance = Callable[[str, float | None], None]


def open_source(path: str | None) -> closing[Source]:
    process.reclaim_interrupts()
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
    if imputer is None:
        return Expectation()
    schema = imputer.study.schema
    contents = {
        one.name: one.categories if isinstance(one, CategoryColumn) else None
        for one in schema.used
        if one.kind != "date"
    }
    return Expectation(tuple(schema.names), imputer.study.reading, contents)


def notes_on(table: Table) -> list[str]:
    return table.notes + table.copied.warnings()


def study_table(
    table: Table, reading: Reading, modelling: Modelling, seed: int, runtime: Runtime, advance: Advance
) -> Imputer:
    advance("Reading", None)
    sample, rows = sample_rows(table.batches(), seed)
    if isinstance(table, CsvInput):
        reading = structs.replace(
            reading, delimiter=table.dialect.syntax.delimiter, assumed_encoding=table.transcoder.encoding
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


def refuse_same_file(flag: str, path: str | None, others: Iterable[str | None]) -> None:
    if not is_standard_output(path) and any(
        other and Path(other).resolve() == Path(path or "").resolve() for other in others
    ):
        raise UsageError(
            f"{flag} would write over {quoted(path, 200)}, which this command also uses; name another file"
        )


def read_sample(path: str | None, reading: Reading, seed: int, imputer: Imputer | None = None) -> Rows:
    with open_source(path) as source:
        return sample_rows(open_table(source, reading, expectation(imputer)).batches(), seed)[0]


def read_whole(path: str | None, reading: Reading) -> Rows:
    with open_source(path) as source:
        table = open_table(source, reading)
        rows = concatenate([batch.rows() for batch in table.batches()])
        return replace(rows, padding=table.copied.counts.total() - table.copied.titles)
