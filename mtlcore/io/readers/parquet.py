"""Parquet files, with each of Arrow's types in a form that pandas takes without loss."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtlcore.base.errors import check_expansion, check_size
from mtlcore.io.readers.cells import is_bytes, text_of_bytes


def parquet_to_frame(content: bytes) -> pd.DataFrame:
    """Lists, records and raw bytes keep their Arrow types."""
    _check_limits(content)
    how = {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    table = pq.ParquetFile(pa.BufferReader(content), **how).read(use_threads=False)
    table.validate(full=True)
    for place, field in enumerate(table.schema):
        if (column := _plain(table[place])).type != field.type:
            table = table.set_column(place, field.name, column)
    if saved := table.schema.pandas_metadata:
        # pandas would restore the Arrow types that it saved, or fail on those it cannot name.
        for entry in saved["columns"]:
            if str(entry["numpy_type"]).endswith("[pyarrow]"):
                entry["numpy_type"] = "object"
        table = table.replace_schema_metadata(
            table.schema.metadata | {b"pandas": json.dumps(saved)}
        )
    as_given = {"integer_object_nulls": True, "date_as_object": False, "types_mapper": _kept_type}
    return table.to_pandas(split_blocks=True, self_destruct=True, **as_given)


def _plain(column: Any) -> Any:
    kind = column.type
    if kind == pa.uuid():
        return pa.array([each and str(each) for each in column.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType) and not kind.extension_name.startswith("pandas."):
        stored = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
        return _plain(stored.cast(pa.bool_()) if kind == pa.bool8() else stored)
    if pa.types.is_dictionary(kind) and is_bytes(kind.value_type):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_time(kind):
        # Python's own times have no nanoseconds.
        ticks = column.cast(pa.int32() if pa.types.is_time32(kind) else pa.int64())
        return ticks.cast(pa.int64()).cast(pa.duration(kind.unit))
    if is_bytes(kind) and (text := text_of_bytes(column)) is not None:
        return text
    return column


def _kept_type(kind: Any) -> Any:
    return pd.ArrowDtype(kind) if pa.types.is_nested(kind) or is_bytes(kind) else None


def _check_limits(content: bytes) -> None:
    metadata = pq.read_metadata(pa.BufferReader(content))
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    schema, leaves = metadata.schema.to_arrow_schema(), list(metadata.schema)
    check_size(max(metadata.num_rows, sum(group.num_rows for group in groups)), len(schema))
    check_expansion(sum(group.total_byte_size for group in groups))
    # A long value that is stored once may stand in every row, and a list may repeat one endlessly.
    size = sum(
        group.column(place).num_values * max(leaf.length, 4)
        for place, leaf in enumerate(leaves)
        if leaf.max_repetition_level or leaf.length > 8
        for group in groups
    )
    check_expansion(size)
    if texts := [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]:
        how = {"read_dictionary": texts, "pre_buffer": False, "arrow_extensions_enabled": False}
        file = pq.ParquetFile(pa.BufferReader(content), **how)
        for group in range(len(groups)):
            table = file.read_row_group(group, texts, use_threads=False)
            table.validate(full=True)
            size += sum(_expanded_size(chunk) for column in table for chunk in column.chunks)
            check_expansion(size)


def _expanded_size(array: Any) -> int:
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_expanded_size, array.flatten()))
    if isinstance(array, pa.ExtensionArray):
        return _expanded_size(array.storage)
    return _expanded_size(array.values) if pa.types.is_nested(array.type) else array.nbytes
