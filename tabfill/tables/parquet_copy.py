"""Write a Parquet file back with its types, metadata, codecs, encodings and page version."""

import io
import json
import re
from collections.abc import Collection, Mapping
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tabfill.errors import TabfillError, quoted
from tabfill.tables.arrow import edit_arrow, with_room
from tabfill.tables.batches import Edits
from tabfill.tables.parquet import ParquetBatch, ParquetInput

_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZO": "SNAPPY"}
_ENCODINGS = {"DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"}
_VERSION_2_PAGE = b"\x15\x06"
"""How the header of such a page starts. Arrow's metadata does not tell."""


def refuse_lossy_rewrite(table: ParquetInput) -> None:
    """Write the schema alone, and compare."""
    trial = io.BytesIO()
    schema = table.file.schema_arrow
    pq.ParquetWriter(trial, schema, **_type_options(table.file.schema)).close()
    for before, after in zip(table.file.schema, pq.read_metadata(trial).schema, strict=True):
        if _meaning(before) != _meaning(after):
            raise _cannot_keep(table, before.path, _meaning(before).partition(" ")[0])
    for name in re.findall(r"group (?:field_id=\S+ )?(.*?) \(Variant", str(table.file.schema))[:1]:
        if "(Variant" not in str(pq.read_metadata(trial).schema):
            raise _cannot_keep(table, name, "Variant")


def _cannot_keep(table: ParquetInput, name: str, what: str) -> TabfillError:
    cause = f"Arrow cannot write {quoted(name)} back as the {what} that it is"
    return TabfillError(f"{table.name}: {cause}; cast or drop that column first")


def _meaning(leaf: Any) -> str:
    """A column's type, without the details that writers differ in and readers do not mind."""
    logical = json.loads(leaf.logical_type.to_json())
    is_plain = logical["Type"] == "Int" and logical["isSigned"] and f"INT{logical['bitWidth']}" == leaf.physical_type
    if logical["Type"] == "None" or is_plain:
        return str(leaf.physical_type)
    details = [
        logical.get(key) for key in ("bitWidth", "isSigned", "precision", "scale", "isAdjustedToUTC", "timeUnit")
    ]
    return f"{logical['Type']} {details}"


def _type_options(leaves: Any) -> dict[str, bool]:
    kinds = [(leaf.physical_type, json.loads(leaf.logical_type.to_json())) for leaf in leaves]
    return {
        "use_deprecated_int96_timestamps": any(physical == "INT96" for physical, _ in kinds),
        "store_decimal_as_integer": any(kind["Type"] == "Decimal" and "INT" in physical for physical, kind in kinds),
        "write_time_adjusted_to_utc": any(kind["Type"] == "Time" and kind["isAdjustedToUTC"] for _, kind in kinds),
        "use_compliant_nested_type": not any(leaf.path.endswith(".list.item") for leaf in leaves),
    }


class ParquetCopy:
    def __init__(
        self, table: ParquetInput, stream: IO[bytes], words: Mapping[str, Collection[str]], nullable: frozenset[str]
    ) -> None:
        """`words` are those that fills may add to each column."""
        self._table, self._stream, self._nullable = table, stream, nullable
        self._writer: Any = None
        self._wider: dict[str, pa.DataType] = {}
        # The schema is written once, so a dictionary needs room from the start for the fills of any batch.
        for name, field in zip(table.names, table.file.schema_arrow, strict=True):
            if name in words and pa.types.is_dictionary(field.type) and field.type.index_type.bit_width < 32:
                columns = (batch.column(0) for batch in table.file.iter_batches(columns=[field.name]))
                sizes = (len({*column.dictionary.to_pylist(), *words[name]}) for column in columns if column.null_count)
                self._wider[field.name] = with_room(field.type, max(sizes, default=0))

    def write(self, batch: ParquetBatch, edits: Edits) -> None:
        edited = edit_arrow(batch.table, edits, self._nullable)
        fields = [field.with_type(self._wider.get(field.name, field.type)) for field in edited.schema]
        edited = edited.cast(pa.schema(fields, edited.schema.metadata)) if self._wider else edited
        self._writer = self._writer or self._open(edited.schema, len(edits.before))
        self._writer.write_batch(edited)

    def finish(self) -> None:
        self._writer.close()

    def _open(self, schema: pa.Schema, added_before: int) -> Any:
        file = self._table.file
        options: dict[str, Any] = _type_options(file.schema)
        if file.num_row_groups:
            trial = io.BytesIO()
            pq.ParquetWriter(trial, schema, **options).close()
            options |= self._storage_options(list(pq.read_metadata(trial).schema), added_before)
        writer = pq.ParquetWriter(self._stream, schema, **options)
        metadata = file.metadata.metadata or {}
        writer.add_key_value_metadata({key: value for key, value in metadata.items() if key != b"ARROW:schema"})
        return writer

    def _storage_options(self, leaves: list[Any], added_before: int) -> dict[str, Any]:
        """Each column as in the input's first row group. An added one takes the first column's codec."""
        group = self._table.file.metadata.row_group(0)
        chunks = [group.column(leaf) for leaf in range(group.num_columns)]
        codecs = {leaf.path: chunks[0].compression for leaf in leaves}
        encodings = {}
        for leaf, chunk in zip(leaves[added_before:], chunks, strict=False):
            codecs[leaf.path] = chunk.compression
            if leaf.physical_type == chunk.physical_type and not chunk.has_dictionary_page:
                encodings[leaf.path] = min(_ENCODINGS.intersection(chunk.encodings), default="PLAIN")
        is_version_2 = self._table.read_at(chunks[0].data_page_offset, len(_VERSION_2_PAGE)) == _VERSION_2_PAGE
        return {
            "compression": {path: _CODECS.get(codec, codec) for path, codec in codecs.items()},
            "use_dictionary": [path for path in codecs if path not in encodings],
            "column_encoding": encodings or None,
            "data_page_version": "2.0" if is_version_2 else "1.0",
        }
