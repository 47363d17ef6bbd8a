"""Score another tool's output, given the table with holes and the full one."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabfill.columns.base import fold, is_scalar
from tabfill.columns.learning import learn_schema
from tabfill.columns.reader import SchemaReader
from tabfill.columns.schema import Schema
from tabfill.errors import TabfillError, listed
from tabfill.evaluation.hiding import plain_reader
from tabfill.evaluation.noise import SamplingNoise
from tabfill.evaluation.protocol import Evaluation, Exhibit, summarise
from tabfill.evaluation.scores import Compared, comparable, periods, score
from tabfill.evaluation.setup import Setup
from tabfill.options import Reading, find_column, find_columns, match_column
from tabfill.pipeline.weights import row_weights
from tabfill.tables.batches import Rows


def compare(holed: Rows, truth: Rows, filled: Rows, name: str, setup: Setup) -> Evaluation:
    count, reading, modelling = truth.frame.height, setup.reading, setup.modelling
    schema = learn_schema(truth, reading, modelling).schema
    true = _all_columns(schema, truth, reading, "--truth", count)
    seen, fills = (
        _all_columns(schema, rows, reading, role, count, true)
        for rows, role in ((holed, "the input"), (filled, "--filled"))
    )
    reader, weights, weighing = plain_reader(schema, reading), np.ones(count), None
    if modelling.weights is not None:
        weights, weighing = row_weights(reader, truth, modelling.weights), find_column(modelling.weights, schema.names)
    names = [one for one in find_columns(setup.columns, schema.names) or true if one in true and one != weighing]
    hidden = {one: seen[one].is_null() & true[one].is_not_null() for one in names}
    compared, cycles = [], periods(reader)
    for one in names:
        rows, is_seen = np.flatnonzero(hidden[one].to_numpy() & (weights > 0)), seen[one].is_not_null().to_numpy()
        compared.append(Compared.of(one, true[one], fills[one].gather(rows), rows, is_seen, weights, cycles.get(one)))
    figures = score(compared)
    if not figures["columns"]:
        raise TabfillError("the input has no hole where --truth has a value, so there is nothing to score")
    if strangers := [one for one in names if _differs(seen[one], true[one], seen[one])]:
        raise TabfillError(
            f"the input and --truth disagree in {listed(strangers)}; they must be the same rows in the same order"
        )
    changed = [one for one in names if _differs(fills[one], true[one], seen[one])]
    notes = [f"--filled changed observed cells in {listed(changed)}"] if changed else []
    rate = sum(int(cells.sum()) for cells in hidden.values()) / sum(true[one].count() for one in names)
    facts = {"method": name, "rate": round(rate, 4), "mechanism": "given", "rows": count, "features": len(names)}
    noise = SamplingNoise()
    noise.add(compared, None)
    result = summarise([facts | {"seconds": None} | figures], noise)
    tables = [
        np.column_stack([cells.to_numpy() for cells in table])
        for table in ([true[one].is_null() for one in names], hidden.values())
    ]
    return Evaluation([result], Exhibit(names, tables[0], tables[1], compared), notes=notes)


def _differs(cells: pl.Series, true: pl.Series, seen: pl.Series) -> bool:
    same = cells.is_close(true, rel_tol=1e-6) if true.dtype.is_numeric() else cells == true
    return not same.fill_null(False).filter(seen.is_not_null() & true.is_not_null()).all()


def _all_columns(
    schema: Schema, rows: Rows, reading: Reading, role: str, count: int, like: dict[str, pl.Series] | None = None
) -> dict[str, pl.Series]:
    """The comparable columns, and with them the ids and text that another tool may have filled."""
    if rows.frame.height < count <= rows.frame.height + rows.padding:
        rows = replace(rows, frame=pl.concat([rows.frame, rows.frame.clear(count - rows.frame.height)]))
    if rows.frame.height != count:
        raise TabfillError(f"{role} has {rows.frame.height:,} rows, and --truth has {count:,}")
    if absent := [column.name for column in schema.used if match_column(column.name, rows.frame.columns) is None]:
        raise TabfillError(f"{role} lacks {listed(absent)}")
    reader = SchemaReader(schema, rows.frame.columns, reading, Reading(), {})
    columns = comparable(reader, rows)
    for name, column in reader.others.items():
        if column and column.reason not in ("ignored", "label") and is_scalar(rows.column(name).dtype):
            words = fold(rows.column(name).cast(pl.String)).scatter(
                np.flatnonzero(reader.other_holes(rows, name)), None
            )
            numbers = words.cast(pl.Float64, strict=False).fill_nan(None)
            is_number = like[column.name].dtype.is_numeric() if like else numbers.null_count() == words.null_count()
            columns[column.name] = numbers if is_number else words
    absent_text = {name: cells.clear(count) for name, cells in (like or {}).items()}
    return absent_text | {name: columns[name] for name in schema.names if name in columns}
