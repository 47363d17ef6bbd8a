"""The steps that commands share: opening an input, profiling it, and loading a model."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from tabfill.checkpoint.archive import read_checkpoint
from tabfill.checkpoint.manifest import FittedModel, Profile
from tabfill.cli import process
from tabfill.columns.categories import CategoryColumn
from tabfill.errors import TabfillError, UsageError, quoted
from tabfill.options import Modelling, Reading
from tabfill.pipeline.fit import Progress
from tabfill.pipeline.profile import Profiled, profile_table
from tabfill.tables.batches import Rows, concatenate
from tabfill.tables.csv.dialect import Expectation
from tabfill.tables.csv.input import CsvInput
from tabfill.tables.formats import Table, open_table
from tabfill.tables.output import is_standard_output
from tabfill.tables.sampling import sample_rows
from tabfill.tables.source import Source

Advance = Callable[[str, float | None], None]


def open_source(path: str | None) -> closing[Source]:
    process.reclaim_interrupts()
    return closing(Source(path))


def load_model(path: str) -> FittedModel:
    try:
        with open(path, "rb") as stream:
            return read_checkpoint(stream, quoted(path, 200))
    except OSError as problem:
        raise TabfillError(f"cannot read the model {quoted(path, 200)}: {problem.strerror}") from None


def expectation(profile: Profile | None) -> Expectation:
    if profile is None:
        return Expectation()
    columns = (column for column in profile.schema.used if column.kind != "date")
    contents = {one.name: one.categories if isinstance(one, CategoryColumn) else None for one in columns}
    return Expectation(tuple(profile.schema.names), profile.reading, contents)


def notes_on(table: Table) -> list[str]:
    return table.notes + table.copied.warnings()


def profile_input(table: Table, reading: Reading, modelling: Modelling, seed: int) -> Profiled:
    sample, rows = sample_rows(table.batches(), seed)
    if isinstance(table, CsvInput):
        reading = structs.replace(
            reading, delimiter=table.dialect.syntax.delimiter, assumed_encoding=table.transcoder.encoding
        )
    return profile_table(sample, rows, reading, modelling, table.batches)


def training_progress(advance: Advance) -> Progress:
    return lambda share: advance("Training" if share else "Compiling", share or None)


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


def read_sample(path: str | None, reading: Reading, seed: int, profile: Profile | None = None) -> Rows:
    with open_source(path) as source:
        return sample_rows(open_table(source, reading, expectation(profile)).batches(), seed)[0]


def read_whole(path: str | None, reading: Reading) -> Rows:
    with open_source(path) as source:
        table = open_table(source, reading)
        rows = concatenate([batch.rows() for batch in table.batches()])
        return replace(rows, padding=table.copied.counts.total() - table.copied.titles)
